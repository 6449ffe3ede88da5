import json

import pytest

from support.rail_ends import End, arrived, parcel
from twinrail.rails.chat import telegram as telegram_module
from twinrail.rails.rail import RailDown, Throttled


@pytest.fixture
def pair(telegram):
    return End(telegram.url("HUB")), End(telegram.url("LAPTOP"))


def test_the_fold_covers_exactly_the_frame(telegram, pair):
    pair[0].send(parcel(1, "😀 done"))
    (message,) = telegram.messages
    (fold,) = message["entities"]
    units = message["text"].encode("utf-16-le")
    assert units[2 * fold["offset"] :][: 2 * fold["length"]].decode("utf-16-le") == message["text"].split("\n")[1]


@pytest.mark.parametrize("notice_expired", [False, True])
def test_the_rail_follows_a_group_that_becomes_a_supergroup(telegram, pair, notice_expired):
    hub, laptop = pair
    telegram.become_supergroup()
    if notice_expired:
        telegram.bots["LAPTOP"].updates.clear()
    for number in (1, 2):
        hub.send(parcel(number))
        assert laptop.read() == arrived([parcel(number)])


def test_updates_are_confirmed_only_after_they_were_stored(telegram, pair):
    hub, laptop = pair
    hub.send(parcel(1))
    laptop.rail.pull({}, 30)
    assert laptop.read() == arrived([parcel(1)])
    laptop.read()
    assert telegram.bots["LAPTOP"].updates == []


def test_ids_that_start_again_after_an_idle_week_lose_nothing(telegram, pair, monkeypatch):
    hub, laptop = pair
    hub.send(parcel(1))
    laptop.read()
    telegram.idle_for_a_week()
    later_s = telegram_module.time.time() + 7 * 24 * 3600
    monkeypatch.setattr(telegram_module.time, "time", lambda: later_s)
    hub.send(parcel(2))
    assert laptop.read() == arrived([parcel(2)])


def test_machines_that_share_an_alert_bot_all_see_the_answer(telegram):
    hub, laptop = (End(telegram.url("alerts"), two_way=False) for _ in range(2))
    telegram.say("ok 1a2b3c4d")
    for end in (hub, hub, hub, laptop):
        end.read()
    assert len(hub.talk) == len(laptop.talk) == 1
    for number in range(250):
        telegram.say(f"chatter {number}")
    hub.read()
    assert len(hub.talk) == 251


def test_only_a_persons_own_words_in_our_chat_are_talk(telegram, pair):
    telegram.say("forwarded", forward_origin={"type": "user"})
    telegram.say("edited", edit_date=1)
    telegram.say("inline", via_bot={"id": 1})
    telegram.say("anonymous", sender_chat={"id": telegram.chat})
    telegram.say("a bot", **{"from": {"id": 1, "is_bot": True}})
    telegram.say("elsewhere", chat={"id": -1009999999999, "type": "supergroup"})
    telegram.say("no 1", reply_to_message={"text": "ok 1"})
    pair[0].read()
    assert [talk.text for talk in pair[0].talk] == ["no 1"]


@pytest.mark.parametrize(
    ("said", "two_way", "kind", "advice"),
    [
        ("can't use getUpdates method while webhook is active", False, RailDown, "deleteWebhook"),
        ("terminated by other getUpdates request", True, RailDown, "a bot of its own"),
        ("terminated by other getUpdates request", False, Throttled, "another machine"),
    ],
)
def test_a_second_reader_of_the_bot_is_explained(telegram, said, two_way, kind, advice):
    telegram.script.append((409, {"ok": False, "error_code": 409, "description": f"Conflict: {said}"}))
    with pytest.raises(RailDown, match=advice) as caught:
        End(telegram.url("HUB"), two_way).read()
    assert type(caught.value) is kind


@pytest.mark.parametrize("two_way", [True, False])
def test_a_quick_second_read_neither_waits_nor_is_cut_to_one_update(telegram, two_way):
    hub = End(telegram.url("HUB"), two_way)
    for _ in range(3):
        hub.read()
    for text in ("ok 1", "ok 2", "ok 3"):
        telegram.say(text)
    hub.read()
    assert (telegram.long_polls, [talk.text for talk in hub.talk]) == (0, ["ok 1", "ok 2", "ok 3"])


def test_a_page_that_is_cut_to_one_update_is_not_taken_for_the_last(telegram, pair):
    hub, laptop = pair
    hub.send(parcel(1), parcel(2))
    hub.send(parcel(3))
    laptop.pull()
    for number in (4, 5):
        hub.send(parcel(number))
    laptop.rail.pull(json.loads(laptop.memos["pull"]), 30)  # Its process is killed before it stores anything.
    assert laptop.read() == arrived([parcel(4), parcel(5)])
