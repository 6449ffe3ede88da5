"""Machines that leave, and machines that change their name."""

import sys

import pytest

from support.keys import forge_statement, kinds, newcomer, refused, register, settle, signed, unsigned
from twinrail import BadInput, NotFound
from twinrail.protocol.errors import INCOMPLETE

pytestmark = pytest.mark.usefixtures("good_signatures_remembered")


@pytest.fixture(params=["open", "closed"])
def trio(request, fleet):
    """With the keywords of the human's verbs."""
    names = ("HUB", "LAPTOP@gpu", "PI@gpu")
    if request.param == "open":
        return (*unsigned(fleet, *names), {})
    hub, laptop, pi = signed(fleet, *names)
    anna = register(fleet, hub)
    hub.admit(["LAPTOP", "PI"], key=anna.key)
    settle(fleet)
    return hub, laptop, pi, {"key": anna.key}


def test_nothing_new_can_be_given_to_a_retired_machine(fleet, trio):
    hub, _, _, human = trio
    hub.send("PI", "goodbye")
    hub.retire("PI", **human)
    for give in (
        lambda: hub.propose("reindex at 03:30", owner="pi"),
        lambda: hub.task("PI", "train the ranker", force=True),
        lambda: hub.task("LAPTOP", "train the ranker", review="PI"),
        lambda: hub.send("PI/api", "are you there?", force=True),
        lambda: hub.send("PI", "are you there?"),
    ):
        with pytest.raises(NotFound, match="PI is retired"):
            give()
    assert hub.decisions(all=True) == hub.tasks(all=True) == []


@pytest.mark.parametrize("late_min", [0, 90])
def test_the_claims_of_a_retired_machine_end_with_it(fleet, trio, late_min):
    hub, laptop, pi, human = trio
    pi.claim(["src/db.py"], minutes=120)
    fleet.advance(late_min)
    laptop.claims()
    fleet.sync()
    refused("claimed", laptop.claim, ["src"])
    hub.retire("PI", **human)
    # One that came late would outlast its stamp, until its holder's clock was seen to pass that.
    fleet.advance(late_min / 2)
    fleet.sync()
    assert [machine.claims() for machine in (hub, laptop, pi)] == [[], [], []]
    laptop.claim(["src"])
    fleet.sync()
    assert [each.holder for each in hub.claims()] == ["LAPTOP"]


def test_a_retry_goes_to_the_new_name_of_a_machine(fleet, trio):
    hub, laptop, pi, human = trio
    name = hub.task("PI", "train the ranker").id
    hub.cancel(name, "not yet")
    settle(fleet)
    pi.retire("PI", to="NAS", **human)
    fleet.sync(fleet.node("PI"), hub, laptop)
    settle(fleet)
    assert hub.retry(name).holder == "NAS"


def test_a_rename_does_not_warn_that_neither_name_counts_between_its_steps(fleet, trio):
    _, _, pi, human = trio
    pi.warnings.clear()
    pi.retire("PI", to="NAS", **human)
    assert pi.warnings == ["PI is now NAS; restart the agents and workers that are running here"]


def test_a_retired_machine_is_no_peer_and_holds_up_no_quorum_or_pruning(fleet, trio):
    hub, laptop, pi, human = trio
    decision = hub.propose("reindex at 03:30", quorum="all")
    hub.send("ALL", "the build is green")
    settle(fleet)
    laptop.accept(decision.id)
    laptop.read()
    settle(fleet)
    assert [each.action for each in hub.retire("PI", **human)] == ["release"]
    assert hub.commit(decision.id).status == "committed"
    settle(fleet)
    for machine in (laptop, newcomer(fleet)):
        assert machine.decision(decision.id).status == "committed" and not machine.decision(decision.id).voided
    assert [each.name for each in laptop.peers()] == ["HUB", "LAPTOP"]
    with pytest.raises(NotFound, match="PI is retired"):
        laptop.task("PI", "train the ranker")
    refused("retired", pi.send, "HUB", "still here")
    fleet.advance(3 * 24 * 60)
    fleet.tick(hub, laptop)
    assert not [each for each in hub.monitor().problems if "PI" in each.what]
    assert hub.archive(prune_messages_days=1).pruned == 1


def test_a_retired_machines_accept_stands_and_speaks_for_nobody_else(fleet, trio):
    hub, _, pi, human = trio
    decision = hub.propose("reindex at 03:30", quorum="all", owner="PI")
    settle(fleet)
    pi.accept(decision.id)
    settle(fleet)
    hub.retire("PI", **human)
    assert hub.decision(decision.id).status == "proposed"


def test_its_tasks_and_reviews_move_on_at_once(fleet, trio):
    hub, laptop, pi, human = trio
    queued = hub.task("@gpu", "train the ranker", queue=True)
    only = hub.task("LAPTOP", "charge the battery", queue=True)
    reviewed = pi.task("HUB", "write the report", review="@gpu")
    settle(fleet)
    hub.result(reviewed.id, "written", evidence="report.md has 40 lines")
    assert queued.holder == "LAPTOP"
    hub.retire("LAPTOP", **human)
    settle(fleet)
    assert hub.status(only.id).status == "unavailable"
    assert {each.id for each in pi.pending()} == {queued.id, reviewed.id}
    assert laptop.pending() == []


def test_work_that_crossed_the_retirement_is_freed_by_a_tick(fleet, trio):
    hub, laptop, _, human = trio
    hub.retire("PI", **human)
    task, decision = laptop.task("PI", "train", queue=True), laptop.propose("reindex at 03:30", quorum="all")
    settle(fleet)
    hub.accept(decision.id)
    fleet.tick(hub, laptop)
    assert (laptop.status(task.id).status, laptop.status(decision.id).status) == ("unavailable", "agreed")


def test_the_human_gives_its_decision_a_new_owner_and_lifts_its_failed_check(fleet, trio):
    hub, laptop, pi, human = trio
    owned, checked = pi.propose("reindex at 03:30"), hub.propose("keep the cache for 14 days")
    settle(fleet)
    laptop.accept(owned.id), laptop.accept(checked.id)
    settle(fleet)
    hub.commit(checked.id), hub.verify(checked.id, "cache.conf line 3 reads days=14")
    settle(fleet)
    pi.run_check(checked.id, [sys.executable, "-c", "raise SystemExit(1)"])
    laptop.verify(checked.id, "the build log reports 14 days")
    settle(fleet)
    assert all("twinrail approve" in each.reason for each in hub.retire("PI", **human))
    fleet.tick(hub, laptop)
    assert [each.id for each in hub.asks()] == [owned.id] and not hub.decision(checked.id).done
    assert laptop.approve(owned.id, "LAPTOP takes over", **human).owner == "LAPTOP"
    assert hub.approve(checked.id, "PI had a broken disk", **human).done
    settle(fleet)
    refused("not-owner", hub.commit, owned.id)
    laptop.commit(owned.id)
    settle(fleet)
    assert hub.decision(owned.id).status == "committed" and newcomer(fleet).decision(checked.id).done


def test_the_human_hears_that_a_replaced_owner_had_committed_unseen(fleet, trio):
    hub, laptop, pi, human = trio
    name = pi.propose("reindex at 03:30").id
    settle(fleet)
    laptop.accept(name)
    settle(fleet)
    fleet.partition(pi)
    pi.commit(name)
    hub.retire("PI", **human)
    hub.approve(name, "HUB takes over", **human)
    hub.lose_folder()
    assert "a retired machine's commit" in refused(INCOMPLETE, hub.commit, name)
    hub.regain_folder()
    hub.commit(name)
    fleet.heal()
    fleet.sync()
    fleet.tick(hub, laptop)
    assert any("reindex at 03:30" in line and "PI" in line for line in fleet.alerts)


def test_word_of_a_retirement_counts_only_with_the_humans_statement(fleet):
    hub, _, _ = unsigned(fleet, "HUB", "LAPTOP", "PI")
    hub.retire("PI")
    anna = register(fleet, hub)
    decision = hub.propose("reindex at 03:30", owner="LAPTOP")
    forge_statement(fleet, {"kind": "retire", "machine": "LAPTOP"})
    fleet.forge("INTRUDER", "RETIRED", decision.id, machine="LAPTOP")
    assert [each.name for each in hub.peers() if each.name != "INTRUDER"] == ["HUB", "LAPTOP"]
    assert hub.approve(decision.id, "fine by me", key=anna.key).owner == "LAPTOP"
    refused("needs-signature", hub.retire, "LAPTOP")
    refused("not-human", fleet.node("HUB", agent="coder").retire, "LAPTOP", key=anna.key)
    with pytest.raises(NotFound, match="LAPTOP"):
        hub.retire("LAPTPO", key=anna.key)


def test_a_revoked_machine_that_returns_voids_nothing_that_was_decided_without_it(fleet):
    hub, laptop, pi = signed(fleet, "HUB", "LAPTOP", "PI")
    anna = register(fleet, hub)
    decision = hub.propose("reindex at 03:30", quorum="all")
    settle(fleet)
    laptop.accept(decision.id)
    settle(fleet)
    hub.revoke_key("PI", key=anna.key)
    hub.commit(decision.id)
    settle(fleet)
    key = pi.init_key(replace=True)
    settle(fleet)
    hub.trust_key("PI", key.fingerprint, key=anna.key)
    settle(fleet)
    assert len(laptop.peers()) == 3 and laptop.decision(decision.id).status == "committed"


def test_a_renamed_machine_keeps_its_work_and_its_one_voice(fleet, trio):
    hub, laptop, pi, human = trio
    fleet.configure(leader="LAPTOP")
    held, done = hub.task("LAPTOP", "train the ranker"), hub.task("LAPTOP", "write the report", review="any")
    proposed, applied = laptop.propose("reindex at 03:30"), laptop.propose("keep the cache for 14 days")
    settle(fleet)
    hub.accept(applied.id)
    settle(fleet)
    laptop.ack(held.id), laptop.result(done.id, "written", evidence="report.md has 40 lines")
    laptop.commit(applied.id), laptop.verify(applied.id, "cache.conf line 3 reads days=14")
    laptop.retire("LAPTOP", to="book", **human)
    fleet.sync(fleet.node("LAPTOP"), hub, pi)
    settle(fleet)
    assert [(each.name, each.capabilities) for each in hub.peers()] == [("BOOK", ["gpu"]), ("HUB", []), ("PI", ["gpu"])]
    assert hub.tick().arbiter == "BOOK" and kinds(hub) == []
    refused("self-accept", laptop.accept, proposed.id)
    refused("self-review", laptop.verify, done.id, "it has all 40 lines, as it should")
    assert not laptop.verify(applied.id, "the build log reports 14 days").done
    laptop.result(held.id, "trained", evidence="loss 0.21 in run 7")
    hub.accept(proposed.id)
    settle(fleet)
    laptop.commit(proposed.id)
    settle(fleet)
    assert (pi.status(held.id).status, pi.status(proposed.id).status) == ("done", "committed")
    refused("retired", fleet.node("LAPTOP").send, "HUB", "under the old name")


def test_a_host_that_changed_its_name_and_accepted_its_own_proposal_is_one_voice_again(fleet):
    hub, laptop = unsigned(fleet, "HUB", "LAPTOP")
    decision = laptop.propose("reindex at 03:30")
    laptop._reopen(laptop.settings.replace(machine="BOOK"))
    assert laptop.accept(decision.id).status == "agreed"
    laptop.retire("LAPTOP", to="BOOK")
    assert laptop.decision(decision.id).status == "proposed"
    with pytest.raises(BadInput, match="run it there"):
        hub.retire("LAPTOP", to="PAD")
    refused("name-taken", laptop.retire, "BOOK", to="HUB")


def test_a_new_process_sends_nothing_to_a_retired_machine(fleet, trio):
    hub, _, _, human = trio
    hub.retire("PI", **human)
    with pytest.raises(NotFound, match="PI is retired"):
        fleet.node("HUB").send("PI", "are you there")
    sent = fleet.node("HUB").send("@gpu", "who is free")
    assert [each.to for each in hub.status(sent.id).receipts] == ["LAPTOP"]
