"""Whoever must act on a task hears of it, and nobody acts on what they have not seen."""

import pytest

from support.agents import refusal
from twinrail import NotFound, Refused
from twinrail.node import waiting
from twinrail.text import render

DANGEROUS = "DROP TABLE customers on production"


@pytest.fixture
def held(fleet):
    """A task that only the holder's own terms find dangerous, and an agent whose ACK was refused for that."""
    hub, one, two = fleet("HUB", "ONE@gpu", "TWO@gpu")
    (one.folder / "tier_tripwire.txt").write_text("frobnicate\n")
    agent, name = fleet.node("ONE", agent="api"), hub.task("@gpu", "frobnicate the ledger").id
    fleet.sync()
    assert agent.texts() == ["frobnicate the ledger"]
    refusal("needs-human", agent.ack, name)
    fleet.sync()
    assert (agent.texts(pending=True), agent.pending()) == ([], [])
    return hub, one, two, agent, name


def test_an_agent_whose_ack_was_refused_is_woken_by_the_approval(fleet, held):
    hub, _, _, agent, name = held
    hub.approve(name, "it is only a copy")
    fleet.sync()
    (letter,) = agent.watch(0, pending=True)
    assert (letter.id, "the human has approved" in letter.text) == (name, True)
    assert (agent.texts(pending=True), agent.ack(name).status) == ([], "acked")


def test_an_agent_whose_ack_was_refused_hears_of_the_denial_and_so_does_the_sender(fleet, held):
    hub, _, _, agent, name = held
    hub.deny(name, "we need that ledger")
    fleet.sync()
    assert ["we need that ledger" in each.text for each in agent.watch(5, pending=True)] == [True]
    fleet.sync()
    assert (hub.status(name).status, "we need that ledger" in hub.texts()[0]) == ("failed", True)


@pytest.mark.parametrize(("answer", "status"), [("approve", "sent"), ("deny", "failed")])
def test_a_task_that_the_human_is_asked_about_is_not_passed_to_a_machine_that_would_not_ask(
    fleet, held, answer, status
):
    hub, _, two, _, name = held
    for _ in range(3):
        fleet.advance(25)
        fleet.tick()
    getattr(hub, answer)(name, "I have read it")
    fleet.sync()
    fleet.tick()
    assert (hub.status(name).holder, hub.status(name).status, two.pending()) == ("ONE", status, [])


@pytest.mark.parametrize("pending", [False, True])
@pytest.mark.parametrize("by", ["approval", "commit"])
def test_a_watch_wakes_when_a_decision_releases_a_task(fleet, monkeypatch, pending, by):
    hub, gpu = fleet("HUB", "GPU")
    decision = hub.propose("use tabs").id
    name = hub.task("GPU", "reformat", **({"tier": 2} if by == "approval" else {"after": [decision]})).id
    fleet.sync()
    gpu.accept(decision)
    gpu.read(pending=True)
    fleet.sync()
    hub.approve(name, "go ahead") if by == "approval" else hub.commit(decision)
    monkeypatch.setitem(waiting.changes.__kwdefaults__, "at_least_every_s", 3600)
    looks = []

    def until():
        looks.append(None)
        if len(looks) == 3:
            gpu.shard(of="HUB").write_bytes(hub.shard().read_bytes())
        return len(looks) > 30

    assert name in [each.id for each in gpu.watch(until=until, pending=pending)]


def test_the_sender_hears_once_that_no_reviewer_was_found(fleet):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    name = hub.task("GPU", "count", review="PI").id
    fleet.sync()
    gpu.result(name, "1204", evidence="wc -w")
    fleet.sync()
    pi.decline(name, "I cannot read it")
    fleet.sync()
    assert (hub.texts(), hub.texts()) == (["no reviewer has taken this task's result: count"], [])


def test_the_sender_hears_once_that_the_reviews_have_reached_their_cap(fleet):
    hub, gpu = fleet("HUB", "GPU", round_cap=1)
    planner = fleet.node("HUB", agent="planner")
    name = planner.task("GPU", "count", review="any").id
    fleet.sync()
    gpu.result(name, "1204", evidence="wc -w")
    fleet.sync()
    hub.reject(name, "it is 1205")
    (text,) = planner.texts()
    assert ("the human is asked" in text, "it is 1205" in text, planner.texts()) == (True, True, [])


def test_a_blocked_task_stays_in_the_list_until_somebody_acts(fleet):
    hub, _ = fleet("HUB", "GPU")
    decision = hub.propose("use both").id
    name = hub.task("GPU", "reformat", after=[decision]).id
    hub.cancel(decision, "never mind")
    assert [(each.id, each.status) for each in hub.tasks()] == [(name, "blocked")]
    with pytest.raises(Refused, match="cancel it"):
        hub.retry(name)
    hub.cancel(name, "nor this")
    assert hub.tasks() == []


def test_the_human_reads_a_tasks_text_once_and_all_of_it(fleet):
    hub, _ = fleet("HUB", "GPU")
    hub.task("GPU", "tidy the attic", tier=2, scope="attic/")
    hub.task("GPU", "tidy the cellar\nand the shed", tier=2)
    attic, cellar = sorted(map(render.ask, hub.asks()), key=lambda text: "cellar" in text)
    assert (attic.count("tidy the attic"), "attic/" in attic, "cellar\\nand the shed" in cellar) == (1, True, True)


@pytest.mark.parametrize("read_by", ["letter", "ack", "hash"])
def test_a_review_is_of_the_result_that_the_reviewer_read(fleet, read_by):
    hub, gpu, pi = fleet("HUB", "GPU", "PI")
    name = hub.task("GPU", "count", review="any").id
    fleet.sync()
    first = gpu.result(name, "1204", evidence="wc -w").result_hash
    fleet.sync()
    {"letter": lambda: pi.read(pending=True), "ack": lambda: pi.ack(name), "hash": list}[read_by]()
    hub.reject(name, "it misses a file")
    fleet.sync()
    second = gpu.result(name, "7", evidence="wc -l").result_hash
    fleet.sync()
    said = {"position": first} if read_by == "hash" else {}
    refusal("result-changed", pi.verify, name, "I count 1204 too", **said)
    refusal("result-changed", pi.reject, name, "1204 is too many", **said)
    assert second[:8] in render.task(pi.status(name))
    assert pi.verify(name, "I count 7 lines too", position=second[:8]).verified


def test_accepting_a_task_says_what_it_is(fleet):
    hub, _ = fleet("HUB", "GPU")
    with pytest.raises(NotFound, match="is a task"):
        hub.accept(hub.task("GPU", "count").id)


@pytest.fixture
def board(fleet):
    hub, _ = fleet("HUB", "GPU")
    fleet.put("machines.json", b'{"machines": {"PHONE": {"board": true}}}')
    path = hub.folder / "inbox-PHONE__from-HUB.md"
    return hub, lambda: path.read_text() if path.exists() else ""


def test_the_board_gets_a_dangerous_task_on_the_humans_word_and_not_on_a_start(fleet, board):
    hub, posted = board
    name = hub.task("PHONE", DANGEROUS).id
    fleet.forge_message("PI", "START", topic=name)
    hub.tick()
    assert DANGEROUS not in posted()
    other = hub.task("PHONE", "pay the invoice").id
    hub.approve(other, "it is due")
    hub.tick()
    assert "TASK: pay the invoice" in posted()


def test_the_board_hears_that_its_task_was_cancelled(board):
    hub, posted = board
    hub.cancel(hub.task("PHONE", "water the plants").id, "it has rained")
    assert "this task was cancelled (it has rained): water the plants" in posted()
