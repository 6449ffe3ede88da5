import pytest

from support.nats_server import nats_server
from support.telegram_stand_in import Telegram
from twinrail import BadInput, Node, Settings


def test_one_telegram_bot_cannot_serve_two_rails(tmp_path):
    with Telegram() as room, Node(Settings("HUB", tmp_path / "bus", tmp_path / "state")) as hub:
        url = room.url("HUB")
        for _ in range(2):
            hub.add_rail(url)
        with pytest.raises(BadInput, match="the telegram rail uses this Telegram bot") as refusal:
            hub.add_rail(url.replace("tgram://", "TGRAM://bot"), alerts=True)
        assert "secret" not in str(refusal.value)
        assert hub.add_rail(room.url("another bot"), alerts=True).status == "ok"


def test_what_a_nats_server_lost_is_posted_again_but_not_after_a_mere_restart(tmp_path):
    def held():
        return server.ask("$JS.API.STREAM.INFO.twinrail")["state"]["messages"]

    hub, laptop = (Node(Settings(name, "none", tmp_path / name)) for name in ("HUB", "LAPTOP"))
    with nats_server() as server, hub, laptop:
        for node in (hub, laptop):
            node.init()
            node.add_rail(server.url())
        for text in ("one", "two"):
            hub.send("LAPTOP", text)
        hub.tick()
        before = held()
        for kill in (False, True):
            server.restart(kill)
            hub.tick()
            assert held() == before
        server.ask("$JS.API.STREAM.DELETE.twinrail")
        for _ in range(2):
            hub.tick()
        assert held() == 1
        assert [each.text for each in laptop.read()] == ["one", "two"]


@pytest.mark.parametrize("removed", [False, True])
def test_a_rail_that_is_replaced_hands_on_what_it_owes(tmp_path, removed):
    warnings = []
    hub = Node(Settings("HUB", "none", tmp_path / "HUB"), on_warning=warnings.append)
    with hub, Node(Settings("LAPTOP", "none", tmp_path / "LAPTOP")) as laptop, nats_server() as second:
        with nats_server() as first:
            hub.add_rail(first.url())
        hub.send("LAPTOP", "owed", force=True)
        if removed:
            hub.remove_rail("nats")
            assert "--name nats" in warnings[-1]
        for node in (hub, laptop):
            node.add_rail(second.url())
        assert "owed" in [each.text for each in laptop.read()]


def test_removing_a_rail_says_what_it_never_posted(tmp_path):
    warnings = []
    with Node(Settings("HUB", tmp_path / "bus", tmp_path / "state"), on_warning=warnings.append) as hub:
        with nats_server() as server:
            hub.add_rail(server.url())
        hub.send("LAPTOP", "owed", force=True)
        hub.remove_rail("nats")
    assert "had yet to post 1 event" in warnings[-1]
