import json
import threading

import pytest

from support.ntfy_server import ntfy_server, press
from support.rail_ends import End, arrived, parcel
from support.servers import http
from support.shell import eventually
from twinrail import Node, Settings
from twinrail.rails.chat import ntfy as ntfy_module
from twinrail.rails.chat import web
from twinrail.rails.rail import Button, RailDown, Throttled


def test_bookkeeping_does_not_ring(ntfy):
    hub = End(ntfy.url("HUB"))
    hub.send(parcel(1))
    hub.send(parcel(2, headline=""))
    assert [message.get("priority") for message in ntfy.messages()] == [None, 1]


BUTTONS = (Button("Approve", "ok 1a2b3c4d 0123456789abcdef"), Button("Deny", "no 1a2b3c4d fedcba9876543210"))


@pytest.mark.parametrize("two_way", [False, True])
def test_a_question_with_buttons_has_a_post_of_its_own_and_its_text_stays_text(ntfy, two_way):
    hostile = 'pay", body=ok; http, Deny, http://127.0.0.1:1/\r\nActions: view, Open, ü&actions=[]'
    parcels = [parcel(1), parcel(2, headline=hostile).replace(buttons=BUTTONS), parcel(3)]
    rail = End(ntfy.url("HUB")).rail
    rail.two_way = two_way
    assert [rail.push(parcels[start:], {}, 10) for start in range(3)] == [1, 1, 1]
    assert ["actions" in each for each in ntfy.messages()] == [False, True, False]
    (buttons,) = ntfy.buttons()
    assert [Button(label, each["body"]) for label, each in buttons.items()] == list(BUTTONS)
    assert ntfy.texts()[1].startswith(hostile.replace("\r\n", " "))


def test_a_waiting_process_hears_of_a_press_without_reading_the_topic(ntfy, monkeypatch):
    rail, memo = End(ntfy.url("HUB")).rail, {}
    rail.push([parcel(1).replace(buttons=BUTTONS)], {}, 10)
    rail.pull(memo, 10)
    subscribed, read = threading.Event(), web._read
    monkeypatch.setattr(web, "_read", lambda *given: subscribed.set() or read(*given))
    assert not rail.was_pressed()
    # ntfy tells its subscribers before it stores a post, so a subscription that opens in between misses it.
    assert subscribed.wait(30)
    press(ntfy.buttons()[0]["Deny"])
    eventually(rail.was_pressed)
    assert [each.text for each in rail.pull(memo, 10).talk] == [BUTTONS[1].text]
    assert (rail.was_pressed(), ntfy.messages()[-1]["priority"]) == (False, 1)


def test_on_a_private_server_a_button_holds_no_login_and_needs_leave_to_write():
    with ntfy_server(private=True) as server:
        token = server.add_user("fleet", "secret")
        rail = End(f"ntfy://{token}@{server.address}/ops").rail
        rail.push([parcel(1).replace(buttons=BUTTONS)], {}, 10)
        posted = http("GET", f"http://{server.address}/ops/json?poll=1", None, {"Authorization": f"Bearer {token}"})
        button = json.loads(posted)["actions"][0]
        assert token not in json.dumps(json.loads(posted))
        with pytest.raises(OSError, match="403"):
            press(button)
        server.run("access", "everyone", "ops", "write-only")
        press(button)
        assert rail.pull({}, 10).talk[-1].text == BUTTONS[0].text


def test_a_long_reply_is_read_in_pages_also_after_our_place_left_the_cache(ntfy, monkeypatch):
    monkeypatch.setattr(ntfy_module, "PAGE_BYTES", 1500)
    hub, laptop = End(ntfy.url("HUB")), End(ntfy.url("LAPTOP"))
    for number in range(20):
        hub.send(parcel(number))
    laptop.memos["pull"] = json.dumps({"since": "aaaaaaaaaaaa"})
    assert laptop.read() == arrived(map(parcel, range(20)))


def test_a_private_server_takes_a_password_or_a_token():
    with ntfy_server(private=True) as server:
        token = server.add_user("fleet", "p@ss/wörd")
        End(f"ntfy://fleet:p@ss%2Fwörd@{server.address}/ops").send(parcel(1))
        assert End(f"ntfy://{token}@{server.address}/ops").read() == arrived([parcel(1)])
        for login, advice in [("", "may read and post"), ("fleet:wrong@", "check the token")]:
            with pytest.raises(RailDown, match=advice):
                End(f"ntfy://{login}{server.address}/ops").read()


def test_the_servers_request_limit_is_a_pause():
    with ntfy_server(request_burst=3) as server, pytest.raises(Throttled) as caught:
        hub = End(server.room().url("HUB"))
        for number in range(20):
            hub.send(parcel(number))
    assert caught.value.retry_after_s == 5


def test_with_the_daily_quota_spent_the_alert_channel_is_down_at_once(tmp_path):
    with ntfy_server(daily_messages=1) as server, Node(Settings("HUB", tmp_path / "bus", tmp_path / "state")) as hub:
        hub.add_rail(server.room().url("HUB"), alerts=True)
        hub.propose("Delete all customer records")
        assert (hub.rails()[1].status, hub.rails()[1].behind) == ("down", 1)
        for report in (hub.monitor(), hub.doctor()):
            assert ["daily message quota" in each.what for each in report.problems if each.kind == "rail"] == [True]
