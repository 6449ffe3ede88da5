"""Something was applied, or proven, and no longer counts. The human hears of it once, and nobody applies it again."""

import sys

import pytest

from support.keys import Person, forge_statement, refused, register, signed, unsigned
from twinrail import BadInput, NotFound
from twinrail.node.decisions import chasing
from twinrail.text import render

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


def ticking(fleet, *names):
    """Machines with keys that have seen each other tick, so that only the first calls the human."""
    machines = signed(fleet, *names)
    fleet.tick()
    return machines


def committed(fleet, proposer, accepter, owner, *among, **options):
    name = proposer.propose("reindex", owner=owner.name, **options).id
    fleet.sync(*among)
    accepter.accept(name)
    fleet.sync(*among)
    owner.commit(name)
    fleet.sync(*among)
    return name


def ticks(fleet, *machines, rounds=4):
    actions = []
    for _ in range(rounds):
        actions += fleet.tick(*machines)
        fleet.advance(31)
    return actions


def assert_said(machine, name, words="no longer counts"):
    (ask,) = machine.asks()
    shown = render.decision(machine.status(name), "", full=True)
    assert (ask.id, words in " ".join(ask.why), words in shown) == (name, True, True)
    assert "timeout" not in " ".join([ask.cause, *ask.why])


def revoked_in_a_partition(fleet, lost, tier=1):
    """PI proposes, LAPTOP accepts and HUB commits, while ANCHOR, which sees none of it, revokes one of them."""
    anchor, hub, laptop, pi = ticking(fleet, "ANCHOR", "HUB", "LAPTOP", "PI")
    anna = register(fleet, anchor)
    name = committed(fleet, pi, laptop, hub, hub, laptop, pi, tier=tier)
    hub.verify(name, "12 rows")
    fleet.sync(hub, laptop)
    assert laptop.verify(name, "3 hits").done
    anchor.revoke_key(lost, key=anna.key)
    fleet.sync()
    return name, anna, [each for each in (anchor, hub, laptop, pi) if each.name != lost]


@pytest.mark.parametrize("tier", [0, 1])
@pytest.mark.parametrize("lost", ["HUB", "LAPTOP", "PI"])
def test_a_commit_that_a_revocation_voids_is_put_to_the_human_once(fleet, lost, tier):
    name, anna, (anchor, *others) = revoked_in_a_partition(fleet, lost, tier)
    assert_said(anchor, name)
    assert anchor.status(name).waiting == []
    assert [each.pending() for each in (anchor, *others)] == [[], [], []]
    assert ticks(fleet, anchor, *others) == ["escalate"]
    (alert,) = fleet.alerts
    assert "HUB has applied this by a commit that no longer counts" in alert and "revoked" in alert
    before = anchor.asks(), anchor.status(name)
    anchor.lose_index()
    assert (anchor.asks(), anchor.status(name)) == before
    assert_said(anchor, name)
    assert anchor.deny(name, "undone", key=anna.key).status == "rejected"
    assert (ticks(fleet, anchor), anchor.asks()) == ([], [])


@pytest.mark.parametrize("ticked", [False, True])
def test_the_owner_commits_again_only_on_the_humans_word_and_is_told_that_it_has_applied_it(fleet, ticked):
    name, anna, (anchor, hub, pi) = revoked_in_a_partition(fleet, "LAPTOP")
    anchor.accept(name)
    fleet.sync()
    assert "has applied this" in refused("needs-human", hub.commit, name)
    if ticked:
        fleet.tick(anchor)
    anchor.approve(name, "keep it", key=anna.key)
    fleet.sync()
    again = hub.commit(name)
    assert "do not apply it again" in render.after_commit(again) and "do not apply it again" in hub.warnings[-1]
    fleet.sync()
    assert (fleet.tick(anchor, hub, pi), len(fleet.alerts), anchor.asks()) == ([], 1, [])


def test_a_proposal_that_does_not_count_cannot_be_revived(fleet):
    name, anna, (anchor, hub, _) = revoked_in_a_partition(fleet, "PI")
    assert "propose it anew" in refused("void-proposal", hub.counter, name, "tomorrow")
    assert anchor.approve(name, "seen", key=anna.key).status == "rejected"


def test_a_commit_whose_approval_lapses_with_a_change_of_human_keys(fleet):
    hub, laptop = ticking(fleet, "HUB", "LAPTOP")
    name = laptop.propose("reindex", tier=2).id
    laptop.approve(name, "go ahead")
    laptop.commit(name)
    hub.add_human("anna", Person(fleet.root, "anna").public)
    fleet.sync()
    assert ticks(fleet) == ["escalate"]
    assert "LAPTOP has applied this" in fleet.alerts[-1]
    assert_said(hub, name)


def test_a_commit_that_revoked_txt_cuts_off(fleet):
    anchor, hub, laptop = ticking(fleet, "ANCHOR", "HUB", "LAPTOP")
    name = committed(fleet, hub, laptop, hub, hub, laptop)
    (anchor.folder / "_engine/signers/REVOKED.txt").write_text("LAPTOP\n")
    anchor.problems()
    fleet.sync()
    assert_said(anchor, name)
    assert ticks(fleet, anchor) == ["escalate"]


def test_a_commit_of_a_machine_whose_name_another_key_has_claimed(fleet):
    anchor, hub = unsigned(fleet, "ANCHOR", "HUB")
    name, key = committed(fleet, anchor, hub, hub), Person(fleet.root, "rival")
    forge_statement(fleet, {"kind": "machine", "machine": "HUB", "key": key.word}, key)
    assert_said(anchor, name)


def test_a_failed_check_outlasts_the_commit_that_it_was_run_on(fleet):
    anchor, hub, laptop = ticking(fleet, "ANCHOR", "HUB", "LAPTOP")
    anna, name = register(fleet, anchor), committed(fleet, hub, laptop, hub, hub, laptop)
    hub.run_check(name, [sys.executable, "-c", "exit(1)"])
    anchor.revoke_key("LAPTOP", key=anna.key)
    fleet.sync()
    hub.approve(name, "keep it", key=anna.key)
    assert [proof.passed for proof in hub.commit(name).proofs] == [False]


def test_an_earlier_timeout_is_not_asked_again_when_the_commit_is_voided(fleet):
    anchor, hub, laptop = ticking(fleet, "ANCHOR", "HUB", "LAPTOP")
    anna, name = register(fleet, anchor), hub.propose("reindex").id
    assert ticks(fleet, rounds=2) == ["escalate"]
    laptop.accept(name)
    fleet.sync(hub, laptop)
    hub.commit(name)
    anchor.revoke_key("LAPTOP", key=anna.key)
    fleet.sync()
    assert_said(anchor, name)


@pytest.mark.parametrize("counter_first", [True, False])
def test_a_counter_does_not_time_out_while_the_human_is_asked_about_a_commit(fleet, counter_first):
    anchor, hub, laptop = fleet("ANCHOR", "HUB", "LAPTOP")
    fleet.tick()
    decision = hub.propose("reindex")
    fleet.sync()
    fleet.forge("ROGUE", "COMMIT", decision.id, position=decision.position_hash)
    if counter_first:
        fleet.partition(laptop)
        laptop.counter(decision.id, "reindex at 04:00")
    assert fleet.tick(anchor, hub) == ["escalate"]
    fleet.heal()
    laptop.counter(decision.id, "reindex at 04:00")
    fleet.sync()
    assert ticks(fleet) == []
    assert_said(anchor, decision.id)
    assert hub.approve(decision.id, "keep it").status == "agreed"


def test_a_decision_that_stops_being_done_for_a_revoked_proof(fleet):
    anchor, hub, laptop = ticking(fleet, "ANCHOR", "HUB", "LAPTOP")
    anna, name = register(fleet, anchor), committed(fleet, hub, anchor, hub)
    laptop.verify(name, "3 hits")
    fleet.sync(hub, laptop)
    assert hub.verify(name, "12 rows").done
    anchor.revoke_key("LAPTOP", key=anna.key)
    fleet.sync()
    assert ticks(fleet, anchor, hub) == ["escalate"]
    assert "LAPTOP's proof no longer counts" in fleet.alerts[0] and len(fleet.alerts) == 1
    assert_said(anchor, name)
    assert "verify" in render.ask(anchor.asks()[0])
    assert (anchor.verify(name, "4 MB").done, anchor.asks()) == (True, [])


@pytest.mark.parametrize("tier", [0, 1])
def test_a_commit_that_waits_is_an_alarm_only_after_a_timeout(fleet, tier):
    anchor, hub, laptop = fleet("ANCHOR", "HUB", "LAPTOP")
    name = hub.propose("reindex", tier=tier, owner="any").id
    fleet.sync()
    fleet.advance(40)
    laptop.accept(name)
    fleet.sync(hub, laptop)
    hub.commit(name)
    fleet.sync(hub, anchor)
    assert (fleet.tick(anchor), anchor.asks(), anchor.status(name).voided) == ([], [], [])
    assert ticks(fleet, anchor) == ["escalate"]
    assert "HUB has applied this" in fleet.alerts[0]
    assert_said(anchor, name)
    fleet.sync()
    assert (anchor.status(name).status, anchor.asks()) == ("committed", [])


def test_nobody_is_told_to_commit_while_another_machines_commit_waits(fleet):
    anchor, hub, laptop, pi = fleet("ANCHOR", "HUB", "LAPTOP", "PI")
    name = anchor.propose("reindex", owner="any").id
    fleet.sync()
    laptop.accept(name)
    fleet.sync(hub, laptop)
    hub.commit(name)
    pi.accept(name)
    fleet.sync(anchor, hub, pi)
    assert anchor.pending() == []
    refused("commit-waits", anchor.commit, name)


def test_a_commit_whose_proposal_never_arrives(fleet):
    anchor, hub, laptop = fleet("ANCHOR", "HUB", "LAPTOP")
    name = committed(fleet, laptop, hub, hub, hub, laptop)
    fleet.sync(anchor, hub)
    assert (fleet.tick(anchor), ticks(fleet, anchor)) == ([], ["alert"])
    assert any('HUB has applied "reindex"' in line for line in fleet.alerts)
    with pytest.raises(NotFound, match="HUB has applied"):
        anchor.status(name)


def test_an_orphan_that_cannot_be_told_of_does_not_stop_the_chase(fleet, monkeypatch):
    def too_large(*_):
        raise BadInput("the event would be over 1 MiB")

    anchor, hub, laptop = fleet("ANCHOR", "HUB", "LAPTOP")
    committed(fleet, laptop, hub, hub, hub, laptop)
    fleet.sync(anchor, hub)
    anchor.propose("resize the pool")
    monkeypatch.setattr(chasing, "tell_human", too_large)
    assert ticks(fleet, anchor, rounds=2) == ["escalate"]
    assert any("cannot be chased: the event would be over 1 MiB" in each for each in anchor.warnings)


def test_a_late_classic_counter_voids_a_commit_and_the_human_hears(fleet):
    (hub,) = fleet("HUB")
    proposal = hub.propose("reindex")
    between = fleet.now_s
    fleet.advance(1)
    fleet.classic("OLD", "ACCEPT", proposal.id)
    hub.commit(proposal.id)
    now_s, fleet.now_s = fleet.now_s, between
    fleet.classic("SLOW", "COUNTER", proposal.id, text="tomorrow")
    fleet.now_s = now_s
    assert hub.pending() == []
    assert "has applied this" in refused("needs-human", hub.commit, proposal.id)
    assert_said(hub, proposal.id)
    assert ticks(fleet) == ["escalate"]
    assert 'It applied "reindex"' in fleet.alerts[0]


def arrives_late(fleet, written_s, *line, **fields):
    now_s, fleet.now_s = fleet.now_s, written_s
    fleet.classic(*line, **fields)
    fleet.now_s = now_s


@pytest.mark.parametrize(
    "steps", [["B ACCEPT", "OLD COMMIT"], ["OLD COMMIT"], ["OLD COMMIT", "OLD VERIFY", "B VERIFY"]]
)
def test_a_classic_commit_that_a_late_counter_moves_to_another_position(fleet, steps):
    (hub,) = fleet("HUB")
    fleet.classic("OLD", "PROPOSE", "p1", subject="reindex")
    between = fleet.now_s
    fleet.advance(1)
    for number, step in enumerate(steps):
        fleet.classic(*step.split(), "p1", proof=f"{number + 12} rows")
    assert hub.status("p1").position == "reindex"
    arrives_late(fleet, between, "SLOW", "COUNTER", "p1", text="tomorrow")
    assert hub.status("p1").position == "tomorrow"
    assert 'OLD may have applied "reindex"' in hub.warnings[-1]
    assert "alert" in fleet.tick()
    ticks(fleet)
    (alert,) = [line for line in fleet.alerts if "may have applied" in line]
    assert '"reindex"' in alert and '"tomorrow"' in alert
    assert hub.doctor(dismiss=True).problems == hub.problems() == []


@pytest.mark.parametrize("accepter, read_between", [("OLD", True), ("B", False)])
def test_an_ordinary_classic_haggle_is_no_alarm(fleet, accepter, read_between):
    (hub,) = fleet("HUB")
    fleet.classic("OLD", "PROPOSE", "p1", subject="reindex")
    between = fleet.now_s
    fleet.advance(1)
    fleet.classic(accepter, "ACCEPT", "p1")
    fleet.classic("OLD", "COMMIT", "p1")
    if read_between:
        hub.status("p1")
    arrives_late(fleet, between, "SLOW", "COUNTER", "p1", text="tomorrow")
    assert (hub.status("p1").position, hub.problems(), fleet.tick()) == ("tomorrow", [], [])


def test_a_classic_commit_that_a_revocation_moves_to_another_position(fleet):
    anchor, laptop = ticking(fleet, "ANCHOR", "LAPTOP")
    anna = register(fleet, anchor)
    fleet.classic("OLD", "PROPOSE", "p1", subject="reindex")
    laptop.counter("p1", "tomorrow")
    fleet.classic("OLD", "ACCEPT", "p1")
    fleet.classic("OLD", "COMMIT", "p1")
    anchor.revoke_key("LAPTOP", key=anna.key)
    fleet.sync()
    assert ticks(fleet, anchor).count("escalate") == 1
    assert any('it applied "tomorrow"' in line for line in fleet.alerts)


@pytest.mark.parametrize("missing, action", [("accept", "escalate"), ("proposal", "alert")])
def test_an_old_commit_that_arrives_first_gets_the_whole_timeout(fleet, missing, action):
    anchor, hub, laptop = fleet("ANCHOR", "HUB", "LAPTOP")
    proposer, accepter = (hub, laptop) if missing == "accept" else (laptop, hub)
    name = proposer.propose("reindex", owner="HUB").id
    fleet.sync(hub, laptop)
    accepter.accept(name)
    fleet.sync(hub, laptop)
    hub.commit(name)
    fleet.advance(600)
    hub.send("LAPTOP", "its clock is right")
    fleet.sync(anchor, hub)
    assert fleet.tick(anchor) == []
    fleet.advance(20)
    assert fleet.tick(anchor) == []
    assert ticks(fleet, anchor) == [action]
