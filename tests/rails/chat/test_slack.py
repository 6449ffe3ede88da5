import pytest

from support.rail_ends import End, arrived, long_parcel, parcel
from twinrail.rails.chat.rail import HISTORY_POSTS
from twinrail.rails.rail import RailDown


@pytest.fixture
def pair(slack):
    return End(slack.url("HUB")), End(slack.url("LAPTOP"))


def test_people_see_the_line_alone_with_no_markup(slack, pair):
    pair[0].send(parcel(1, "*a* & b"))
    assert slack.texts() == [parcel(1, "*a* & b").headline]
    assert slack.requests[0].json["mrkdwn"] is False


@pytest.mark.parametrize("fate", ["dropped", "refused"])
@pytest.mark.parametrize("first", [parcel(1), long_parcel(1, 9000)], ids=["short", "long"])
def test_frames_move_into_the_text_when_metadata_does_not_stick(slack, pair, fate, first):
    hub, laptop = pair
    slack.metadata = fate
    hub.send(first)
    hub.send(parcel(2))
    assert set(laptop.read()) == set(arrived([first, parcel(2)]))
    assert sum("metadata" in request.json for request in slack.requests) == 1


@pytest.mark.parametrize("newest_first", [True, False])
def test_nothing_is_missed_in_either_page_order_while_posts_keep_coming(slack, pair, newest_first):
    hub, laptop = pair
    slack.page_limit, slack.newest_first = 15, newest_first
    laptop.read()
    for number in range(50):
        hub.send(parcel(number))
    got = list(laptop.pull().parcels)
    hub.send(parcel(50))
    slack.script.append((200, {"ok": False, "error": "invalid_cursor"}))
    got += laptop.pull().parcels
    got += laptop.pull().parcels
    hub.send(parcel(51))
    assert set(got + laptop.read() + laptop.read()) == set(arrived(map(parcel, range(52))))
    assert laptop.read() == []


def test_a_first_pull_reads_only_recent_history(slack, pair):
    for number in range(HISTORY_POSTS + 500):
        slack.say(str(number))
    pair[0].read()
    assert {talk.text for talk in pair[0].talk} == set(map(str, range(500, HISTORY_POSTS + 500)))


def test_only_a_persons_own_unedited_words_are_talk(slack, pair):
    slack.say("edited", edited={"user": slack.person})
    slack.say("an app, in the person's name", bot_id="B9")
    slack.say("joined", subtype="channel_join")
    slack.say("shared", attachments=[{"is_share": True}])
    slack.say("no 1 &lt;", subtype="thread_broadcast")
    pair[0].read()
    assert [talk.text for talk in pair[0].talk] == ["no 1 &lt;"]


def test_a_failure_with_status_200_names_its_fix(slack, pair):
    slack.script += [(200, {"ok": False, "error": "not_in_channel"})] * 2
    for call in (pair[0].read, lambda: pair[0].send(parcel(1))):
        with pytest.raises(RailDown, match="not_in_channel.*invite the bot"):
            call()
