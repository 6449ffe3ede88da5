"""Who is there, and who hears a channel."""

import json

import pytest

from support.agents import agents, meet, refusal
from twinrail import BadInput, NotFound


def test_an_agent_is_invisible_until_it_joins_and_never_tells_its_path(fleet, tmp_path):
    hub, laptop = fleet("HUB", "LAPTOP")
    project = tmp_path / "private-clients" / "shop"
    project.mkdir(parents=True)
    (tmp_path / "worktree").mkdir()
    (tmp_path / "worktree" / "HEAD").write_text("ref: refs/heads/fix/cart\n")
    (project / ".git").write_text(f"gitdir: {tmp_path / 'worktree'}\n")
    api = fleet.node("HUB", agent="api")
    api.send("LAPTOP", "hello")
    fleet.sync()
    assert (laptop.agents(), api.whoami().joined) == ([], False)
    assert all("agents" not in peer.to_json() for peer in laptop.peers())
    refusal("not_joined", api.set_status, "testing")
    refusal("not_agent", hub.join)

    api.join(project=project, status="fixing\nthe cart")
    written = len(hub.written("messages"))
    api.join(project=project)
    assert len(hub.written("messages")) == written
    fleet.sync()
    (seen,) = laptop.peers()[0].agents
    assert (seen.name, seen.folder, seen.branch, seen.status) == ("HUB/api", "shop", "fix/cart", "fixing the cart")
    assert not any(b"private-clients" in path.read_bytes() for path in laptop.folder.rglob("*") if path.is_file())
    api.leave()
    fleet.sync()
    assert laptop.agents() == []


def test_ping_tells_idle_busy_and_quiet_without_an_event(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    written = api.written("messages"), web.written("messages")
    assert web.ping("api").state == "busy"
    api.watch(0)
    fleet.sync()
    assert web.ping("HUB/api").state == "idle"
    fleet.advance(11)
    assert web.ping("api").state == "quiet"
    api.set_activity("busy")
    fleet.sync()
    assert (web.ping("api").state, web.ping("hub").state) == ("busy", "live")
    assert (api.written("messages"), web.written("messages")) == written
    with pytest.raises(NotFound, match="HUB/api"):
        web.ping("HUB/apy")


def test_presence_travels_on_a_chat_while_the_folder_is_gone(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    api = fleet.node("HUB", agent="api", chat=True)
    api.join()
    fleet.sync()
    laptop.agents()
    hub.lose_folder()
    laptop.lose_folder()
    fleet.advance(11)
    api.set_activity("idle")
    assert laptop.ping("api").state == "idle"


def test_a_bare_name_reaches_its_agent_unless_two_bear_it(fleet):
    api, web, _ = agents(fleet, "HUB/api", "LAPTOP/web", "LAPTOP/api")
    api.send("Web", "by name")
    fleet.sync()
    assert [(x.to, x.text) for x in web.read()] == [("LAPTOP/web", "by name")]
    with pytest.raises(BadInput) as caught:
        web.send("api", "which one?")
    assert (caught.value.code, caught.value.extras) == ("ambiguous", {"candidates": ["HUB/api", "LAPTOP/api"]})


def test_a_new_agent_is_spared_old_broadcasts_but_not_its_own_mail(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    hub.send_many([("ALL", "old news"), ("LAPTOP/web", "for you")])
    fleet.advance(3 * 24 * 60)
    hub.send("ALL", "today")
    fleet.sync()
    web = fleet.node("LAPTOP", agent="web")
    web.join()
    assert web.texts() == ["for you", "today"]


def test_only_members_get_a_channel_and_only_from_when_they_joined(fleet):
    api, web, docs = agents(fleet, "HUB/api", "LAPTOP/web", "LAPTOP/docs")
    api.skew_s = 3600
    meet(fleet, "#Release", api)
    api.send("#release", "before")
    api.set_topic("release", "ship 1.2")
    fleet.sync()
    meet(fleet, "release", web)
    api.send("#release", "during")
    fleet.sync()
    assert (web.texts(), docs.texts(), api.texts()) == (["during"], [], [])
    assert [x.to_json() for x in docs.channels()] == [
        {"name": "#release", "topic": "ship 1.2", "members": ["HUB/api", "LAPTOP/web"]}
    ]
    assert refusal("not_member", docs.send, "#release", "psst") == {"room": "#release"}
    web.leave_channel("release")
    api.send("#release", "after")
    fleet.sync()
    web.join_channel("release")
    web.lose_index()
    assert web.texts() == []
    human = fleet.machines["LAPTOP"]
    assert [x.text for x in human.transcript("#release").entries] == ["after", "during", "before"]
    with pytest.raises(NotFound, match="#release"):
        human.send("#relaese", "a slip")


def test_a_message_that_crosses_a_join_on_the_way_arrives(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    api.join_channel("ops")
    api.send("#ops", "too early")
    web.join_channel("ops")
    api.send("#ops", "in time")
    fleet.sync()
    assert web.texts() == ["in time"]


def test_a_damaged_presence_file_costs_only_its_news(fleet):
    _, web = agents(fleet, "HUB/api", "LAPTOP/web")
    for content in ('{"api": ["idle", 1', "[]", json.dumps({"api": ["idle", 1e999, "x"]})):
        (web.folder / "_agents" / "HUB.json").write_text(content)
        assert web.ping("api").state == "busy"
