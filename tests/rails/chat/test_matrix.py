import json

import pytest

from support.rail_ends import End, arrived, parcel
from support.synapse import synapse
from twinrail.rails.chat import matrix as matrix_module
from twinrail.rails.rail import RailDown, Throttled


def test_people_see_the_line_alone_and_no_bookkeeping(matrix):
    hub, laptop = End(matrix.url("HUB", by_alias=True)), End(matrix.url("LAPTOP"))
    hub.send(parcel(1))
    hub.send(parcel(2, headline=""))
    assert matrix.texts() == [parcel(1).headline]
    assert laptop.read() == arrived([parcel(1), parcel(2)])


def test_an_alert_rings_and_traffic_does_not(matrix):
    End(matrix.url("HUB")).send(parcel(1))
    End(matrix.url("HUB"), two_way=False).send(parcel(2))
    assert [event["content"]["msgtype"] for event in matrix.events()[-2:]] == ["m.notice", "m.text"]


def test_a_post_whose_reply_was_lost_is_not_shown_twice(matrix):
    hub = End(matrix.url("HUB"))
    hub.send(parcel(1))
    retry = End(matrix.url("HUB"))
    retry.memos = dict(hub.memos)
    hub.send(parcel(2))
    retry.send(parcel(2))
    assert len(matrix.texts()) == 2


def test_history_and_new_posts_are_paged_and_history_is_bounded(matrix, monkeypatch):
    monkeypatch.setattr(matrix_module, "PAGE_EVENTS", 3)
    monkeypatch.setattr(matrix_module, "HISTORY_POSTS", 6)
    hub, laptop = End(matrix.url("HUB")), End(matrix.url("LAPTOP"))
    End(matrix.url("LAPTOP")).read()
    for number in range(8):
        hub.send(parcel(number))
    assert set(laptop.read()) == set(arrived(map(parcel, range(2, 8))))
    for number in range(8, 15):
        hub.send(parcel(number))
    assert laptop.read() == arrived(map(parcel, range(8, 15)))


def test_a_place_that_the_server_does_not_know_starts_over(matrix):
    hub = End(matrix.url("HUB"))
    hub.send(parcel(1))
    hub.memos["pull"] = json.dumps({"next": "from another server"})
    assert hub.read() == arrived([parcel(1)])


def test_only_a_persons_own_unedited_words_are_talk(matrix):
    hub = End(matrix.url("HUB"))
    hub.read()
    asked = matrix.say("ok 0", msgtype="m.notice")
    edited = matrix.say("ok 1")
    new_content = {"m.new_content": {"msgtype": "m.text", "body": "no 1"}}
    matrix.say("* no 1", **new_content, **{"m.relates_to": {"rel_type": "m.replace", "event_id": edited}})
    matrix.say("> <@hub:localhost> say\n> ok 2\n\nno 2", **{"m.relates_to": {"m.in_reply_to": {"event_id": asked}}})
    matrix.say("ok 3", name="stranger", displayname="person")
    hub.read()
    assert [(talk.account, talk.text) for talk in hub.talk] == [
        (matrix.person, "no 2"),
        ("@stranger:localhost", "ok 3"),
    ]


def test_each_setup_mistake_names_its_fix(matrix):
    server = matrix.server
    for login, room, advice in [
        ("wrong", matrix.id, "check the token"),
        (server.token("outsider"), matrix.id, "invite the account"),
        (server.token("outsider"), "#nowhere:localhost", "alias"),
    ]:
        end = End(f"matrix://{login}@127.0.0.1:{server.port}/{room}")
        for call in (end.read, lambda end=end: end.send(parcel(1))):
            with pytest.raises(RailDown, match=advice):
                call()


def test_neither_throttling_nor_a_restart_loses_a_post():
    with synapse(message_limit={"per_second": 0.01, "burst_count": 10}) as server:
        room = server.room()
        hub, laptop, sent = End(room.url("HUB")), End(room.url("LAPTOP")), []
        laptop.read()
        with pytest.raises(Throttled) as caught:
            for number in range(30):
                hub.send(parcel(number))
                sent.append(parcel(number))
        assert 10 < caught.value.retry_after_s <= 101
        server.stop()
        server.start()
        hub.send(parcel(len(sent)))
        assert laptop.read() == arrived([*sent, parcel(len(sent))])


def test_a_token_that_has_expired_is_named_as_such(matrix):
    server = matrix.server
    end = End(f"matrix://{server.expired_token('HUB')}@127.0.0.1:{server.port}/{matrix.alias}")
    for call in (end.read, lambda: end.send(parcel(1))):
        with pytest.raises(RailDown, match="the access token has expired; get one that lasts"):
            call()


def test_an_encrypted_reply_in_the_alert_room_is_loud_and_holds_up_no_plain_one(matrix):
    hub = End(matrix.url("HUB"), two_way=False)
    hub.read()
    matrix.encrypt()
    matrix.say_encrypted()
    with pytest.raises(RailDown, match="is encrypted"):
        hub.read()
    matrix.say("ok 1a2b3c4d")
    hub.read()
    assert [talk.text for talk in hub.talk] == ["ok 1a2b3c4d"]
