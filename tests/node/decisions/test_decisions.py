import sys

import pytest

from twinrail import BadInput, NotFound, Refused


def refused(code, verb, *args, **options):
    with pytest.raises(Refused) as caught:
        verb(*args, **options)
    assert caught.value.code == code


def committed(fleet, hub, other, **options):
    decision = hub.propose("reindex at 03:30", **options)
    fleet.sync()
    other.accept(decision.id)
    fleet.sync()
    hub.commit(decision.id)
    fleet.sync()
    return decision.id


def test_a_decision_goes_from_propose_to_done_and_pending_leads_the_way(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")

    def owed():
        fleet.sync()
        return [[row.action for row in machine.pending()] for machine in (hub, laptop)]

    name = hub.propose("reindex at 03:30", details={"at": "03:30"}).id
    assert owed() == [[], ["respond"]]
    laptop.counter(name, "04:00, after the backup")
    assert owed() == [["respond"], []]
    hub.accept(name)
    assert owed() == [["commit"], []]
    applied = hub.commit(name)
    assert (applied.position, applied.details) == ("04:00, after the backup", None)
    assert owed() == [["verify"], ["verify"]]
    assert not hub.verify(name, "the index holds 1204 rows").done
    assert owed() == [[], ["verify"]]
    assert laptop.verify(name, "a search for 'tea' gives 3 hits").done
    assert owed() == [[], []]
    assert hub.decisions() == []
    assert hub.decisions(all=True) == [laptop.status(name[:6])]


def test_an_accept_does_not_carry_over_to_a_counter(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = hub.propose("reindex at 03:30").id
    fleet.sync()
    anchor.counter(name, "04:00, after the backup")
    fleet.advance(1)
    laptop.accept(name)
    fleet.sync()
    assert hub.status(name).status == "countered"
    refused("not-agreed", hub.commit, name)


def test_naming_the_position_that_was_read_keeps_an_answer_from_a_later_counter(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    first = hub.propose("reindex at 03:30")
    hub.counter(first.id, "reindex twice")
    fleet.sync()
    for verb, args in ((laptop.accept, ()), (laptop.approve, ("fine by me",)), (hub.commit, ())):
        refused("position-changed", verb, first.id, *args, position=first.position_hash[:8])


def test_a_fast_clock_does_not_void_an_accept(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.skew_s = 86400
    name = committed(fleet, hub, laptop)
    stamps = [event.ts for event in laptop.status(name).events]
    assert laptop.status(name).status == "committed"
    assert stamps == sorted(set(stamps)), "classic machines order by ts"


def test_nobody_accepts_their_own_position_in_any_spelling(fleet):
    (hub,) = fleet("HUB")
    name = hub.propose("reindex").id
    refused("self-accept", fleet.node("hub", agent="helper").accept, name)
    fleet.forge("Hub", "ACCEPT", name, position=hub.status(name).position_hash)
    assert hub.status(name).status == "proposed"
    assert "wrote this position" in hub.status(name).ignored[0].reason


def test_approval_of_ten_euros_does_not_cover_a_counter_of_ten_thousand(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("Pay 10 EUR for the domain").id
    assert hub.approve(name, "it is our domain").status == "agreed"
    fleet.sync()
    assert laptop.counter(name, "10,000").status == "escalated"
    fleet.sync()
    hub.accept(name)
    refused("needs-human", hub.commit, name)
    assert len(fleet.alerts) == 2
    assert "10,000" in fleet.alerts[1]


@pytest.mark.parametrize(
    "counter", [{"text": "and drop the users table"}, {"text": "also", "details": {"run": ["rm", "-rf", "/srv"]}}]
)
def test_a_counter_does_not_escape_the_tripwire_and_the_tier_never_drops(fleet, counter):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("tidy the index", tier=0).id
    fleet.sync()
    assert laptop.counter(name, **counter).tier == 2
    fleet.sync()
    assert hub.counter(name, "just tidy the index", tier=0).tier == 2


def test_the_fleet_adds_its_own_terms_to_the_tripwire(fleet):
    (hub,) = fleet("HUB")
    fleet.put("tier_tripwire.txt", "# ours\r\nBluebird  # the old billing host\r\n".encode("utf-16"))
    assert hub.propose("look at bluebird").risks == ["fleet: Bluebird"]
    assert hub.propose("look at ours, the old host").tier == 1


def test_the_human_reads_what_a_proposal_does_in_its_own_words(fleet):
    (hub,) = fleet("HUB")
    fleet.put("tier_tripwire.txt", b"ledgerd")
    decision = hub.propose("tidy up after ledgerd", details={"sql": "DROP TABLE carts;"}, tier=0)
    assert decision.risks == ["destructive: drops a table: DROP TABLE carts", "fleet: ledgerd"]
    assert "it drops a table: DROP TABLE carts; it mentions ledgerd" in fleet.alerts[0]


def test_a_reason_does_not_quote_the_start_of_a_secret(fleet):
    (hub,) = fleet("HUB")
    decision = hub.propose("rm -rf /srv/a/folder/with/a/rather/long/name ghp_" + "aB3dE5gH7jK9" * 3)
    assert decision.tier == 2
    assert "aB3d" not in f"{decision.risks} {fleet.alerts}"


def test_details_are_not_read_as_the_rest_of_a_long_subject(fleet):
    (hub,) = fleet("HUB")
    assert hub.propose("look into why the nightly import has become so slow", details="delete old logs").tier == 2


def test_terms_are_read_as_people_list_them_and_an_unclear_line_is_named(fleet):
    (hub,) = fleet("HUB")
    fleet.put("tier_tripwire.txt", b'1. "ledgerd", cold store\n\nbluebird|redwing\n')
    assert hub.propose("restart ledgerd").tier == 2
    (warning,) = (each for each in hub.warnings if "unclear" in each)
    assert warning.startswith("line 3 of ")
    assert "tier_tripwire.txt is unclear (bluebird|redwing)" in warning


def test_an_exempt_phrase_is_committed_without_the_human_but_not_what_stands_beside_it(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    fleet.put("tier_tripwire.txt", b"!preview bucket")
    name = hub.propose("empty the preview bucket").id
    fleet.sync()
    laptop.accept(name)
    fleet.sync()
    assert (hub.commit(name).status, fleet.alerts) == ("committed", [])
    assert hub.propose("empty the preview bucket and the database").tier == 2


def test_a_failing_tripwire_raises_the_tier_and_says_so(fleet, monkeypatch):
    (hub,) = fleet("HUB")
    monkeypatch.setattr("twinrail.protocol.tripwire.scan.readings", lambda text: [][0])
    assert hub.propose("reindex at 03:30", tier=0).tier == 2
    assert "it could not be checked, as the tripwire failed" in fleet.alerts[0]


@pytest.mark.parametrize("verb", ["accept", "commit"])
def test_a_mislabelled_proposal_from_elsewhere_is_caught_at_accept_and_at_commit(fleet, verb):
    (hub,) = fleet("HUB")
    fleet.classic("OLD", "PROPOSE", "p1", subject="Delete all customer records", risk_tier=0)
    fleet.classic("OLDER", "ACCEPT", "p1")
    if verb == "accept":
        hub.accept("p1")
    refused("needs-human", hub.commit, "p1")
    refused("needs-human", hub.commit, "p1")
    assert (hub.status("p1").status, hub.status("p1").tier, len(fleet.alerts)) == ("escalated", 2, 1)


def test_a_tier_2_proposal_alerts_the_human_once_and_is_listed(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("rename the project", tier=2, details={"to": "tworail"}).id
    fleet.sync()
    laptop.accept(name)
    fleet.advance(60)
    fleet.tick()
    (alert,) = fleet.alerts
    assert all(part in alert for part in ("HUB", "rename the project", "tworail", f"twinrail approve {name[:8]}"))
    assert [each.status for each in laptop.decisions()] == ["escalated"]
    refused("needs-human", hub.commit, name)
    laptop.approve(name, "go ahead")
    fleet.sync()
    assert hub.commit(name).status == "committed"


def test_an_agent_cannot_play_the_human(fleet):
    (hub,) = fleet("HUB")
    name = hub.propose("rename the project", tier=2).id
    refused("not-human", fleet.node("HUB", agent="coder").approve, name, "the owner approved")


def test_a_denial_stands_against_any_accept(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.escalate(hub.propose("reindex").id, "not sure about the time").id
    hub.deny(name, "not this week")
    fleet.sync()
    assert laptop.accept(name).status == "rejected"
    assert laptop.decisions() == []


def test_a_rejected_proposal_is_not_committed_until_the_reject_is_taken_back(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = hub.propose("reindex").id
    fleet.sync()
    laptop.accept(name)
    anchor.reject(name, "the disk is full")
    fleet.sync()
    refused("rejected", hub.commit, name)
    anchor.accept(name)
    fleet.sync()
    assert hub.commit(name).status == "committed"


@pytest.mark.parametrize(("quorum", "needed"), [(1, 1), (3, 3), ("majority", 2), ("all", 4)])
def test_a_quorum_counts_the_machines_other_than_the_author(fleet, quorum, needed):
    hub, *others = fleet("HUB", "B", "C", "D", "E")
    name = hub.propose("reindex", quorum=quorum).id
    statuses = []
    for machine in others:
        fleet.sync()
        statuses.append(machine.accept(name).status)
    assert statuses.index("agreed") + 1 == needed


def test_a_machine_that_joins_later_does_not_change_a_pinned_quorum(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex", quorum="all").id
    (late,) = fleet("LATE")
    refused("not-a-voter", late.accept, name)
    assert laptop.accept(name).status == "agreed"


def test_an_owner_prevents_a_split_brain(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex").id
    fleet.sync()
    laptop.accept(name)
    refused("not-owner", laptop.commit, name)


def test_without_an_owner_two_commits_are_a_conflict_which_the_human_settles(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex", owner="any").id
    fleet.tick()
    laptop.accept(name)
    fleet.sync()
    hub.commit(name)
    laptop.commit(name)
    fleet.sync()
    assert hub.status(name).status == "conflict"
    refused("conflict", hub.verify, name, "12 rows")
    assert [fleet.tick(), fleet.tick(), fleet.tick()] == [["escalate"], [], []]
    assert len(fleet.alerts) == 1
    settled = hub.settle(name, "laptop")
    assert (settled.status, settled.committed_by, settled.escalations) == ("committed", ["LAPTOP"], [])
    assert hub.settle(name, "laptop") == settled
    assert fleet.tick() + fleet.tick() == []


def test_a_second_machine_is_not_told_to_apply_what_is_committed(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    refused("committed", laptop.commit, committed(fleet, hub, laptop, owner="any"))


def test_a_late_objection_does_not_undo_a_commit_but_reaches_the_human(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = hub.propose("reindex").id
    fleet.sync()
    laptop.accept(name)
    fleet.tick()
    anchor.reject(name, "the disk is full")
    laptop.counter(name, "tomorrow")
    hub.commit(name)
    fleet.sync()
    decision = anchor.status(name)
    assert (decision.status, decision.position, len(decision.objections)) == ("committed", "reindex", 2)
    assert fleet.tick() + fleet.tick() == ["escalate"]
    assert "the disk is full" in fleet.alerts[0]


def test_an_event_waits_for_the_proposal_and_the_accept_that_it_names(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = hub.propose("rename the project", tier=2).id
    fleet.sync(hub, laptop)
    laptop.approve(name, "go ahead")
    fleet.sync(laptop, anchor)
    with pytest.raises(NotFound, match="not its first event"):
        anchor.commit(name)
    assert anchor.decisions(all=True) == []
    fleet.sync(hub, laptop)
    hub.commit(name)
    (fresh,) = fleet("FRESH")
    fresh.shard(of="LAPTOP").unlink()
    assert (fresh.status(name).status, [each.type for each in fresh.status(name).waiting]) == ("escalated", ["COMMIT"])
    fleet.sync()
    assert fresh.status(name).status == "committed"


def test_a_reused_id_inherits_nothing(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("Pay 10 EUR", id="pay")
    hub.approve("pay", "small enough")
    refused("id-taken", hub.propose, "Pay 10,000 EUR", id="pay")
    laptop.propose("Pay 10,000 EUR", id="pay")
    fleet.sync()
    assert laptop.status("pay").status == "conflict"
    refused("conflict", laptop.commit, "pay")
    assert hub.settle("pay", "LAPTOP").status == "escalated"


def test_a_commit_that_no_verb_would_write_is_ignored_and_reaches_the_human(fleet):
    hub, _ = fleet("HUB", "ROGUE")
    decision = hub.propose("rename the project", tier=2, owner="ROGUE")
    fleet.forge("ROGUE", "COMMIT", decision.id, position=decision.position_hash, risk_tier=0)
    fleet.forge("ROGUE", "COMMIT", decision.id, position=decision.position_hash, override=True)
    assert (hub.status(decision.id).status, len(hub.status(decision.id).ignored)) == ("escalated", 2)
    assert [action.action for action in hub.tick().actions + hub.tick().actions] == ["escalate"]


def test_verify_does_not_come_before_commit(fleet):
    (hub,) = fleet("HUB")
    name = hub.propose("reindex").id
    refused("not-committed", hub.verify, name, "12 rows")
    refused("not-committed", hub.run_check, name, ["no-such-program"])


@pytest.mark.parametrize(
    "proof", ["", " ", "ok", "LGTM!", "Looks good to me.", "all tests pass", "+1", "👍", "ｄｏｎｅ", "ver\u200bified"]
)
def test_a_rubber_stamp_is_refused(fleet, proof):
    hub, laptop = fleet("HUB", "LAPTOP")
    refused("rubber-stamp", hub.verify, committed(fleet, hub, laptop), proof)


def test_one_machine_does_not_verify_twice_nor_another_copy_its_proof(fleet):
    hub, laptop = fleet("HUB", "Laptop")
    name = committed(fleet, hub, laptop)
    laptop.verify(name, "The index holds 1204 rows")
    assert not fleet.node("laptop").verify(name, "a search gives 3 hits").done
    fleet.sync()
    refused("copied-proof", hub.verify, name, "A  search gives 3\thits.")


def test_proofs_are_graded_and_a_fleet_can_require_evidence(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    lenient = committed(fleet, hub, laptop)
    fleet.configure(require_evidence=True)
    strict = committed(fleet, hub, laptop)
    assert hub.verify(lenient, "the search feels quicker").proofs[0].grade == "claim"
    refused("bare-claim", hub.verify, strict, "the search feels quicker")
    assert hub.verify(strict, "see /var/log/reindex.log").proofs[0].grade == "evidence"


def test_two_machines_that_ran_the_same_check_are_independent_and_a_failure_blocks_done(fleet, tmp_path):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name, flag = committed(fleet, hub, laptop), tmp_path / "fixed"
    check = [
        sys.executable,
        "-c",
        f"import os; print('x' * 9000, 'end'); exit(0 if os.path.exists({str(flag)!r}) else 7)",
    ]
    failed = anchor.run_check(name, check).proofs[0]
    assert (failed.grade, failed.passed, failed.check.exit_code, failed.check.command) == ("check", False, 7, check)
    assert failed.check.tail.rstrip().endswith("x end")
    assert len(failed.check.tail) == 2000
    flag.touch()
    hub.run_check(name, check)
    laptop.run_check(name, check)
    fleet.sync()
    assert not hub.status(name).done
    refused("check-failed", anchor.verify, name, "never mind, 12 rows are there")
    assert anchor.run_check(name, check).done


def test_a_check_that_hangs_fails_and_one_that_cannot_start_is_bad_input(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = committed(fleet, hub, laptop)
    with pytest.raises(BadInput, match="cannot run"):
        hub.run_check(name, ["no-such-program"])
    hung = hub.run_check(name, [sys.executable, "-c", "import time; time.sleep(60)"], timeout_s=0.1)
    assert [proof.check.exit_code for proof in hung.proofs] == [124]


def test_nothing_from_a_ledger_is_executed(fleet, tmp_path):
    hub, laptop = fleet("HUB", "LAPTOP")
    name, trace = committed(fleet, hub, laptop), tmp_path / "ran"
    laptop.run_check(name, [sys.executable, "-c", f"open({str(trace)!r}, 'w')"])
    trace.unlink()
    fleet.advance(500)
    fleet.tick()
    assert hub.verify(name, "12 rows").proofs[0].check
    assert not trace.exists()


def test_repeating_a_verb_writes_nothing_and_succeeds(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    steps = [
        lambda: hub.propose("reindex", id="r"),
        lambda: laptop.reject("r"),
        lambda: laptop.counter("r", "tomorrow"),
        lambda: hub.accept("r"),
        lambda: hub.escalate("r", "is tomorrow a holiday?"),
        lambda: hub.deny("r", "it is"),
        lambda: hub.approve("r", "it is not, after all"),
        lambda: hub.commit("r"),
        lambda: hub.verify("r", "12 rows"),
    ]
    for count, step in enumerate(steps, 1):
        assert step() == step()
        fleet.sync()
        assert len(hub.written() + laptop.written()) == count


def test_an_id_may_be_any_unambiguous_start_and_an_exact_match_wins(fleet):
    (hub,) = fleet("HUB")
    for name in ("job", "job-1", "job-2"):
        hub.propose(f"about {name}", id=name)
    assert hub.status("#job").id == "job"
    with pytest.raises(BadInput, match="job-1, job-2"):
        hub.status("job-")
    with pytest.raises(BadInput):
        hub.status("")


def nested(depth):
    return [nested(depth - 1)] if depth > 1 else ["x"]


@pytest.mark.parametrize(
    "options",
    [
        {"subject": " "},
        {"subject": "x" * (256 * 1024 + 1)},
        {"details": "x" * 256 * 1024},
        {"details": nested(33)},
        {"details": {"x": float("nan")}},
        {"details": {"x": object()}},
        {"tier": 3},
        {"tier": "high"},
        {"id": "../x"},
        {"id": ""},
        {"owner": "LAPTPO"},
        {"quorum": 0},
        {"quorum": "most"},
    ],
)
def test_bad_input_writes_nothing(fleet, options):
    hub, _ = fleet("HUB", "LAPTOP")
    with pytest.raises(BadInput):
        hub.propose(**{"subject": "reindex", **options})
    assert hub.written() == []


def test_what_is_just_within_the_limits_arrives_whole(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    deep, long = hub.propose("reindex", details=nested(32)), hub.send("LAPTOP", "é" * 128 * 1024)
    fleet.sync()
    assert laptop.status(deep.id).details == nested(32)
    assert len(laptop.status(long.id).text) == 128 * 1024


def test_a_secret_never_reaches_a_file(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    token, digest = "ghp_" + "a1B2c3" * 6, "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
    name = hub.propose(f"use {token}", details={"password": "Tr0ub4dor&3xyz", "sha": digest}).id
    hub.counter(name, f"or {token}")
    hub.send("LAPTOP", f"here: {token}")
    hub.task("LAPTOP", "log in", criteria=f"with {token}")
    stored = b"".join(path.read_bytes() for path in fleet.root.rglob("*") if path.is_file())
    assert token.encode() not in stored
    assert b"Tr0ub4dor" not in stored
    assert digest.encode() in stored
    assert sum("secret was replaced" in warning for warning in hub.warnings) == 4


@pytest.mark.parametrize("denier", [0, 1])
def test_a_denial_stands_against_an_approval_that_did_not_know_of_it(fleet, denier):
    machines = fleet("A", "B")
    name = machines[0].propose("rename the project", tier=2).id
    fleet.sync()
    machines[1 - denier].approve(name, "go ahead")
    machines[denier].deny(name, "on second thought, no")
    fleet.sync()
    refused("rejected", machines[0].commit, name)
    assert machines[0].approve(name, "yes after all").status == "agreed"


def test_a_counter_does_not_get_round_a_denial(fleet):
    (hub,) = fleet("HUB")
    name = hub.deny(hub.propose("reindex", tier=0).id, "not this week").id
    assert hub.counter(name, "reindex").status == "escalated"
    fleet.advance(31)
    assert (fleet.tick(), len(fleet.alerts)) == ([], 1)


@pytest.mark.parametrize(("yes", "no"), [("accept", "reject"), ("approve", "deny")])
def test_a_commit_that_names_a_yes_and_the_no_that_replaced_it_does_not_count(fleet, yes, no):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = hub.propose("reindex", owner="any").id
    fleet.sync()
    getattr(laptop, yes)(name, "it suits me")
    decision = getattr(laptop, no)(name, "it does not after all")
    basis = [each.hash for each in decision.events[1:]]
    fleet.forge("ROGUE", "COMMIT", name, position=decision.position_hash, basis=basis)
    assert (laptop.status(name).status, len(laptop.status(name).ignored)) == ("rejected", 1)


def test_a_commit_that_arrives_after_the_settlement_is_a_new_conflict(fleet):
    a, b, c = fleet("A", "B", "C")
    name = a.propose("reindex", owner="any").id
    fleet.tick()
    b.accept(name)
    fleet.sync()
    for machine in (a, b, c):
        machine.commit(name)
    fleet.sync(a, b)
    a.tick()
    a.settle(name, "A")
    fleet.sync()
    assert (fleet.tick() + fleet.tick(), len(fleet.alerts)) == (["escalate"], 2)
