import json

import pytest

from support import keys
from twinrail import StorageError
from twinrail.console import routes, server


@pytest.fixture
def hub(fleet):
    return fleet("HUB", "LAPTOP")[0]


def test_every_data_route_needs_the_token(serve, hub):
    client = serve(hub)
    for method, paths in (("GET", routes.READS), ("POST", routes.ACTIONS)):
        for path in paths:
            for wrong in (None, "Bearer ", f"Bearer {client.token[:-1]}", "Bearer \xe9"):
                assert client.request(method, path, Authorization=wrong)[0] == 401
    assert hub.stops() == []
    assert client.request("GET", f"/api/state?token={client.token}", Authorization=None)[0] == 200
    assert not any(client.token.encode() in path.read_bytes() for path in hub.local.rglob("*") if path.is_file())


def test_other_pages_and_other_hosts_are_refused(serve, hub):
    client = serve(hub)
    for origin in ("http://site.example", "null", f"http://127.0.0.1:{client.port + 1}"):
        assert client.request("POST", "/api/stop", "{}", Origin=origin)[0] == 403
    for host in (f"site.example:{client.port}", "localhost.site.example", "localhost:1@site.example"):
        assert [client.request("GET", path, Host=host)[0] for path in ("/", "/api/state")] == [403, 403]
    assert client.request("GET", "/api/stop")[0] == 405
    assert hub.stops() == []
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.request("POST", "/api/stop", "{}", **tunnel)[0] == 200


def test_only_the_pages_own_files_are_served_and_under_a_strict_policy(serve, hub):
    client = serve(hub)
    status, headers, _ = client.request("GET", "/", Authorization=None)
    policy = headers["Content-Security-Policy"]
    assert status == 200 and "default-src 'none'" in policy and "unsafe" not in policy
    assert [client.request("GET", path)[0] for path in ("/../server.py", "/static/main.js")] == [404, 404]


def test_bad_requests_get_a_reason_and_write_nothing(serve, hub):
    client = serve(hub)
    assert client.request("POST", "/api/say", b" " * (server.MAX_BODY_BYTES + 1))[0] == 413
    for body in (b"", b"[]", b"\xff", b"[" * 100_000, b'{"to": 1, "text": "x"}', b'{"to": "ALL", "text": "\\ud800"}'):
        status, _, reply = client.request("POST", "/api/say", body)
        assert (status, json.loads(reply)["error"]) == (400, "bad-input")
    for query in ("list?kind=x", "list?kind=task&before=x", "list?kind=task&status=x", "transcript?before=x", "item"):
        assert client.request("GET", f"/api/{query}")[0] == 400
    assert client.post("say", to="NOBODY", text="hello")[0] == 404
    assert hub.written("messages") == []


def test_a_yes_never_reaches_a_counter_that_the_page_has_not_shown(fleet, serve):
    hub, laptop = fleet("HUB", "LAPTOP")
    topic = hub.propose("archive the logs", tier=2).id
    client = serve(hub)
    (shown,) = client.get("state")["asks"]
    fleet.sync()
    laptop.counter(topic, "archive the backups too")
    fleet.sync()
    for verb in ("approve", "deny"):
        status, reply = client.post(verb, id=topic, reason="read it", position=shown["position_hash"])
        assert (status, reply["error"]) == (409, "position-changed")
        assert client.post(verb, id=topic, reason="read it")[0] == 400
    assert hub.decision(topic).answer is None


def test_without_the_key_the_gate_holds(fleet, serve):
    hub, _ = keys.signed(fleet, "HUB", "LAPTOP")
    keys.register(fleet, hub)
    decision = hub.propose("archive the logs", tier=2)
    status, reply = serve(hub).post("approve", id=decision.id, reason="read it", position=decision.position_hash)
    assert (status, reply["error"]) == (409, "needs-signature")


def test_a_broken_setting_is_named_and_does_not_hide_the_brake(fleet, serve, hub):
    client = serve(hub)
    fleet.put("_decisions/consensus.json", b'{"leader_down_min": "soon"}')
    assert "leader_down_min" in " ".join(client.get("state")["faults"])
    assert client.post("stop")[0] == 200
    assert [each["room"] for each in client.get("state")["stops"]] == ["ALL"]


def test_a_broken_setting_does_not_make_the_commands_ask_for_a_key(fleet, serve, hub):
    asked = hub.propose("move to the new office", id="move", tier=2)
    fleet.put("_decisions/consensus.json", b'{"leader_down_min": "soon"}')
    (ask,) = serve(hub).get("state")["asks"]
    assert ask["no"] == f"twinrail deny move REASON --position {asked.position_hash[:8]}"


def test_a_message_is_reported_as_sent_though_its_conversation_cannot_be_looked_up(serve, hub, monkeypatch):
    def fail(*_, **__):
        raise StorageError("the disk is full")

    monkeypatch.setattr(hub, "transcript", fail)
    status, sent = serve(hub).post("say", to="LAPTOP", text="hello")
    assert (status, hub.status(sent["id"]).text) == (200, "hello")
    assert any("the disk is full" in each for each in hub.warnings)


def test_the_commands_that_the_page_shows_name_the_position_or_the_rival(serve, fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    asked = hub.propose("move to the new office", id="move", tier=2)
    for machine in (hub, laptop):
        machine.propose(f"reindex on {machine.name}", id="reindex")
    fleet.sync()
    asks = {each["id"]: each for each in serve(hub).get("state")["asks"]}
    assert asks["move"]["no"] == f"twinrail deny move REASON --position {asked.position_hash[:8]}"
    rivals = asks["reindex"]["rivals"]
    assert len(rivals) == 2
    assert [each["command"] for each in rivals] == [f"twinrail settle reindex {each['hash'][:8]}" for each in rivals]
