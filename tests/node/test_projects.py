"""Two projects on one fleet, also while a machine runs an older twinrail."""

import json
from contextlib import suppress

import pytest

from support.agents import refusal
from support.projects import outdate, project
from twinrail import Refused
from twinrail.text import render


@pytest.fixture
def within(fleet, tmp_path):
    def node(machine, name, agent="", **options):
        return fleet.node(machine, agent=agent, work_dir=project(tmp_path, name), **options)

    return node


def test_a_second_project_on_the_fleet_sees_none_of_it(fleet, within, tmp_path):
    hub, laptop = fleet("HUB", "LAPTOP@gpu")
    planner, human = within("HUB", "shop", "planner"), within("LAPTOP", "blog")
    shop, blog = within("LAPTOP", "shop", "api"), within("LAPTOP", "blog", "web")
    (tmp_path / "schema.sql").write_text("create table orders")
    decision = planner.propose("reindex at 03:30")
    sent = planner.send("ALL", "for all")
    planner.send("@gpu", "for gpus")
    planner.handoff(tmp_path / "schema.sql", "ALL")
    planner.note("orders are slow")
    planner.claim(["src"])
    planner.send("LAPTOP", "for the machine")
    planner.send("LAPTOP/web", "by name")
    hub.send("ALL", "of no project")
    fleet.sync()

    assert blog.peek().count == 3
    assert blog.texts() == ["for the machine", "by name", "of no project"]
    assert [each.text for each in blog.transcript().entries] == ["of no project", "by name", "for the machine"]
    assert [blog.pending(), blog.decisions(), blog.browse("decision").entries, blog.notes(), blog.claims()] == [[]] * 5
    assert (blog.status(decision.id).project, blog.status(sent.id).project) == ("shop", "shop")
    for other in (shop, human, fleet.node("LAPTOP", agent="outsider")):
        assert other.texts() == ["for all", "for gpus", "schema.sql", "for the machine", "of no project"]
        found = [*other.pending(), *other.decisions(), *other.notes(), *other.claims()]
        assert [each.to_json()["project"] for each in found] == ["shop"] * 4
    assert "project=shop" in render.decision_row(human.decisions()[0], fleet.now_s)
    assert "project" not in laptop.transcript().entries[0].to_json()


def test_one_agent_name_in_two_folders_has_two_queues(fleet, within):
    fleet("HUB", "LAPTOP")
    for name in ("shop", "blog"):
        within("HUB", name).send_many([("ALL", f"{name} {number}") for number in range(60)])
    fleet.sync()
    shop, blog = within("LAPTOP", "shop", "api"), within("LAPTOP", "blog", "api")
    assert (shop.peek().count, blog.peek().count) == (60, 60)
    assert (shop.texts(limit=1), blog.texts(limit=1)) == (["shop 0"], ["blog 0"])
    assert (len(shop.texts()), blog.peek().count) == (59, 59)


def test_a_busy_project_pushes_nothing_off_anothers_pages(fleet, within):
    fleet("HUB")
    for name in ("blog", "shop"):
        for number in range(3):
            within("HUB", name).note(f"{name} {number}")
            within("HUB", name).send("ALL", f"{name} {number}")
    blog = within("HUB", "blog", "web")
    assert [each.text for each in blog.notes("general", limit=2)] == ["blog 1", "blog 2"]
    first = blog.transcript(limit=2)
    last = blog.transcript(before=first.older, limit=2)
    assert ([each.text for each in (*first.entries, *last.entries)], last.older) == (
        ["blog 2", "blog 1", "blog 0"],
        None,
    )
    assert [each.last.text for each in blog.conversations()] == ["blog 2"]
    assert blog.search("shop").entries == []


def test_two_projects_claim_one_path_and_a_claim_of_none_clashes_with_both(fleet, within):
    hub, _ = fleet("HUB", "LAPTOP")
    shop, blog, other = within("HUB", "shop", "api"), within("HUB", "blog", "api"), within("LAPTOP", "blog", "web")
    shop.claim(["src"])
    blog.claim(["src"])
    assert [each.project for each in blog.release()] == ["blog"]
    other.claim(["src"])
    fleet.sync()
    assert sorted((each.project, each.holder) for each in hub.claims()) == [("blog", "LAPTOP/web"), ("shop", "HUB/api")]
    hub.claim(["docs"])
    for node, path in ((hub, "src/db.py"), (shop, "docs"), (blog, "docs"), (blog, "src")):
        with pytest.raises(Refused, match="has claimed"):
            node.claim([path])


def test_a_reminder_of_a_decision_stays_in_its_project(fleet, within):
    hub, laptop = fleet("HUB", "LAPTOP")
    decision = within("HUB", "shop").propose("reindex at 03:30")
    fleet.sync()
    laptop.accept(decision.id)
    fleet.sync()
    fleet.advance(31)
    assert fleet.tick(hub) == ["remind"]
    assert (len(within("HUB", "shop", "api").texts()), within("HUB", "blog", "web").texts()) == (1, [])


def test_a_projects_decision_is_made_among_the_upgraded_machines(fleet, within):
    old, hub, laptop = fleet("OLD", "HUB", "LAPTOP", peer_timeout_min={"OLD": 600})
    outdate(fleet, old)
    shop = within("HUB", "shop")
    decision = shop.propose("reindex at 03:30", quorum="all")
    fleet.sync()
    assert laptop.accept(decision.id).status == "agreed"
    assert "OLD" not in json.dumps(hub.written()[0]["rules"])
    assert [each["v"] for each in (*hub.written(), *laptop.written())] == [2, 2]
    assert "OLD cannot read" in shop.warnings[0]
    for options in ({"owner": "OLD"}, {"quorum": 2}):
        with pytest.raises(Refused, match="upgrade it on OLD"):
            shop.propose("vacuum", **options)
    assert hub.propose("vacuum", owner="OLD", quorum=2).project == ""


def test_a_timeout_is_settled_although_the_leader_is_outdated(fleet, within):
    old, hub, laptop = fleet("OLD", "HUB", "LAPTOP")
    fleet.tick()
    outdate(fleet, old)
    shop = within("LAPTOP", "shop")
    trivial, usual = shop.propose("rename a log", tier=0), shop.propose("reindex at 03:30")
    fleet.sync()
    fleet.advance(31)
    fleet.tick(hub, laptop)
    assert (shop.status(trivial.id).accepted_by, shop.status(usual.id).status) == (["HUB"], "escalated")


def test_the_human_is_asked_and_reminded_although_an_outdated_machine_speaks_for_all(fleet, within):
    old, hub = fleet("OLD", "HUB", leader_down_min=600)
    fleet.machines["PI"] = without_a_channel = within("PI", "shop", alert_rails=[])
    without_a_channel.init()
    fleet.tick(old, hub)
    outdate(fleet, old)
    without_a_channel.propose("move the warehouse", tier=2)
    fleet.sync()
    fleet.tick(hub)
    fleet.tick(hub)
    (left,) = [each for each in hub.written("messages") if each["type"] == "UNHEARD"]
    assert left["v"] == 1
    assert "[shop] ESCALATE" in left["line"]
    fleet.advance(241)
    assert fleet.tick(hub) + fleet.tick(hub) == ["alert"]
    assert "move the warehouse" in fleet.alerts[-1]


def test_pruning_waits_for_no_machine_that_would_never_read_the_broadcast(fleet, within):
    hub, _, _, old = fleet("HUB", "LAPTOP", "PI", "OLD@gpu")
    outdate(fleet, old)
    shop, api = within("HUB", "shop"), within("LAPTOP", "shop", "api")
    api.join()
    within("PI", "blog", "web").join()
    sent = shop.send("ALL", "orders are slow")
    assert "OLD cannot read" in shop.warnings[0]
    with pytest.raises(Refused, match="upgrade it on OLD"):
        shop.send("@gpu", "train it")
    fleet.sync()
    assert [each.to for each in hub.status(sent.id).receipts] == ["LAPTOP", "PI"]
    assert hub.archive(prune_messages_days=0).pruned == 0
    api.read()
    fleet.sync()
    assert hub.archive(prune_messages_days=0).pruned == 1


def test_doctor_and_peers_name_the_machines_to_upgrade(fleet):
    hub, old = fleet("HUB", "OLD")
    fleet.tick()
    outdate(fleet, old)
    report = hub.doctor()
    assert report.problems == []
    assert ["runs on OLD" in each.what for each in report.notes if each.kind == "outdated"] == [True]
    assert [each.to_json().get("outdated") for each in hub.peers()] == [None, True]


def test_every_front_finds_the_project_from_its_own_folder(shell, tmp_path):
    shop, blog = project(tmp_path, "shop"), project(tmp_path, "blog")
    shell.join("HUB")
    shell.cwd = shop
    assert shell.json("HUB", "whoami")["project"] == "shop"
    shell.json("HUB", "send", "ALL", "orders are slow")

    def hook(folder):
        event = b'{"hook_event_name": "UserPromptSubmit"}'
        return shell("HUB", "hook", stdin=event, env={"CLAUDE_PROJECT_DIR": str(folder)}).out

    assert ("waiting" in hook(shop), hook(blog)) == (True, "")
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "whoami"}}
    assert "project=blog" in shell("HUB", "mcp", "--project", str(blog), stdin=json.dumps(call).encode() + b"\n").out


@pytest.mark.parametrize("asked_by", ["sender", "holder", "reviewer"])
def test_the_question_about_a_task_stays_in_its_project(fleet, within, asked_by):
    hub, laptop, pi = fleet("HUB", "LAPTOP", "PI", round_cap=1)
    (laptop.folder / "tier_tripwire.txt").write_text("frobnicate\n")
    text = {"sender": "drop table zebra", "holder": "frobnicate the zebra", "reviewer": "count the zebra"}[asked_by]
    name = within("HUB", "shop", "planner").task("LAPTOP", text, review="PI").id
    fleet.sync()
    with suppress(Refused):
        laptop.result(name, "4 stripes", evidence="zebra.log")
        fleet.sync()
        pi.reject(name, "there are 5")
    fleet.sync()
    blog = within("PI", "blog", "web")
    assert [blog.asks(), blog.decisions(), blog.search("zebra").entries] == [[]] * 3
    assert [each.project for each in hub.asks()] == ["shop"]
    hub.approve(name, "go on")
    fleet.sync()
    assert laptop.ack(name).status == "acked"


def test_an_agent_neither_declines_nor_reviews_another_projects_task(fleet, within):
    _, laptop, _ = fleet("HUB", "LAPTOP", "PI")
    name = within("HUB", "shop", "planner").task("LAPTOP", "count", review="PI").id
    fleet.sync()
    refusal("other-project", within("LAPTOP", "blog", "web").decline, name, "not mine")
    laptop.result(name, "1204", evidence="wc -w")
    fleet.sync()
    blog, proof = within("PI", "blog", "web"), "I count 1204 too"
    refusal("other-project", blog.ack, name)
    refusal("other-project", blog.verify, name, proof)
    assert within("PI", "shop", "api").verify(name, proof).verified
