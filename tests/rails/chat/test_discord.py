import pytest

from support.rail_ends import End, arrived, parcel
from twinrail.rails.chat.rail import HISTORY_POSTS
from twinrail.rails.rail import RailDown


@pytest.fixture
def pair(discord):
    return End(discord.url("HUB")), End(discord.url("LAPTOP"))


def test_markup_is_escaped_and_the_frame_is_small_print(discord, pair):
    pair[0].send(parcel(1, headline="HUB: *a* _b_ `c` [d] \\"))
    line, frame = discord.messages[0]["content"].split("\n")
    assert line == r"HUB: \*a\* \_b\_ \`c\` \[d] \\"
    assert frame.startswith("-# ~tr1")


def test_a_post_whose_reply_was_lost_is_not_shown_twice(discord, pair):
    discord.script.append(lambda handler: discord.answer(discord.requests[-1]))
    with pytest.raises(RailDown):
        pair[0].send(parcel(1))
    assert len(discord.messages) == 1
    pair[0].send(parcel(1))
    assert len(discord.messages) == 1


def test_a_missing_intent_is_loud_and_loses_nothing(discord, pair):
    hub, laptop = pair
    discord.content_intent = False
    hub.send(parcel(1))
    with pytest.raises(RailDown, match="Message Content intent"):
        laptop.read()
    discord.content_intent = True
    discord.say("", author={"id": "1", "bot": True}, embeds=[{"title": "build passed"}])
    assert laptop.read() == arrived([parcel(1)])


def test_a_first_pull_reads_only_recent_history_and_later_ones_everything(discord, pair):
    for count, expected in [(HISTORY_POSTS + 50, HISTORY_POSTS), (HISTORY_POSTS + 50, HISTORY_POSTS + 50)]:
        said = [discord.say("chatter")["id"] for _ in range(count)]
        pair[0].talk.clear()
        pair[0].read()
        assert sorted(talk.id for talk in pair[0].talk) == said[-expected:]


def test_only_a_persons_own_unedited_words_are_talk(discord, pair):
    discord.say("edited", edited_timestamp="2026-07-11T03:30:00+00:00")
    discord.say("a webhook", webhook_id="5")
    discord.say("forwarded", message_reference={"type": 1})
    discord.say("a thread's name", type=18)
    discord.say("no 1", type=19, message_reference={"type": 0}, referenced_message={"content": "ok 1"})
    pair[0].read()
    assert [talk.text for talk in pair[0].talk] == ["no 1"]


@pytest.mark.parametrize("two_way", [True, False])
def test_a_reply_that_discord_hides_is_read_once_it_is_shown(discord, two_way):
    hub = End(discord.url("HUB"), two_way)
    hub.send(parcel(1))
    hub.read()
    discord.content_intent = False
    discord.say("ok 1a2b3c4d")
    with pytest.raises(RailDown, match="Message Content intent"):
        hub.read()
    discord.content_intent = True
    hub.read()
    assert [talk.text for talk in hub.talk] == ["ok 1a2b3c4d"]
