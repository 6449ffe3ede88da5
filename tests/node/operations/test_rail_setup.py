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
