import json

import pytest

from support.ntfy_server import ntfy_server
from support.rail_ends import End, arrived, parcel
from twinrail import Node, Settings
from twinrail.rails.chat import ntfy as ntfy_module
from twinrail.rails.rail import RailDown, Throttled


def test_bookkeeping_does_not_ring(ntfy):
    hub = End(ntfy.url("HUB"))
    hub.send(parcel(1))
    hub.send(parcel(2, headline=""))
    assert [message.get("priority") for message in ntfy.messages()] == [None, 1]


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
