import json
import sys

import pytest

from twinrail import BadInput


def proposed(fleet, machine, **options):
    name = machine.propose("reindex at 03:30", **options).id
    fleet.sync()
    return name


def test_the_arbiter_alone_settles_an_unopposed_tier_0_proposal(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = proposed(fleet, laptop, tier=0)
    fleet.advance(29)
    assert fleet.tick(laptop, anchor) == []
    fleet.advance(2)
    assert fleet.tick(laptop, anchor) == []
    assert fleet.tick() == ["accept"]
    assert (laptop.status(name).status, laptop.status(name).accepted_by, fleet.alerts) == ("agreed", ["HUB"], [])


def test_an_arbiter_whose_accept_is_not_enough_commits_by_override_if_it_may(fleet):
    hub, laptop, _ = fleet("HUB", "LAPTOP", "ANCHOR")
    own, other = proposed(fleet, hub, tier=0), proposed(fleet, laptop, tier=0, quorum=2)
    fleet.advance(31)
    assert sorted(fleet.tick(hub) + fleet.tick(hub)) == ["commit", "escalate"]
    assert hub.status(own).events[-1].fields["override"] is True
    assert (hub.status(own).status, hub.status(other).status) == ("committed", "escalated")


def test_the_arbiter_runs_the_tripwire_before_it_settles(fleet):
    (hub,) = fleet("HUB")
    fleet.classic("OLD", "PROPOSE", "p1", subject="Delete all customer records", risk_tier=0)
    fleet.advance(31)
    assert fleet.tick() == ["escalate"]
    assert hub.status("p1").tier == 2


def test_two_arbiters_in_a_partition_are_harmless(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = proposed(fleet, anchor, tier=0, owner="any", quorum=2)
    fleet.advance(71)
    assert [hub.tick().arbiter, laptop.tick().arbiter] == ["HUB", "LAPTOP"]
    fleet.sync()
    assert (anchor.status(name).status, len(anchor.status(name).committed_by)) == ("committed", 2)


def test_an_arbiter_that_was_never_seen_is_passed_over_only_after_a_long_wait(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", arbiter_order=["GHOST", "HUB"])
    proposed(fleet, laptop, tier=0)
    fleet.advance(31)
    assert (hub.tick().arbiter, fleet.tick()) == ("GHOST", [])
    fleet.advance(40)
    assert fleet.tick() == ["accept"]


def test_a_timeout_reaches_the_human_once_though_every_machine_ticks_at_the_same_moment(fleet):
    hub, laptop, _ = fleet("HUB", "LAPTOP", "ANCHOR")
    fleet.tick()
    name = proposed(fleet, laptop)
    fleet.advance(31)
    assert [fleet.tick(), fleet.tick()] == [["escalate"], []]
    assert (laptop.status(name).status, len(fleet.alerts)) == ("escalated", 1)
    assert [row.id for row in hub.pending()] == [name]
    assert hub.accept(name).status == "agreed", "a late agreement clears a timeout"


def test_a_follower_calls_the_human_when_the_leader_does_not_tick(fleet):
    _, laptop = fleet("HUB", "LAPTOP")
    proposed(fleet, laptop)
    fleet.advance(31)
    assert fleet.tick(laptop) == ["escalate"]


def test_a_counter_times_out_counted_from_itself(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = proposed(fleet, hub)
    fleet.advance(25)
    laptop.counter(name, "04:00")
    fleet.sync()
    fleet.advance(25)
    assert fleet.tick(hub) == []
    fleet.advance(6)
    assert fleet.tick(hub) == ["escalate"]


def test_a_slow_peer_is_given_its_own_timeout_and_the_rules_are_pinned(fleet):
    hub, _ = fleet("HUB", "LAPTOP", peer_timeout_min={"laptop": 600})
    proposed(fleet, hub)
    fleet.configure(timeout_min=1)
    fleet.advance(599)
    assert fleet.tick(hub) == []
    fleet.advance(2)
    assert fleet.tick(hub) == ["escalate"]


def test_a_stamp_in_the_future_does_not_stall_a_deadline(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    laptop.skew_s = 365 * 86400
    proposed(fleet, laptop)
    assert fleet.tick(hub) == []
    fleet.advance(71)
    assert fleet.tick(hub) == ["escalate"]
    assert [peer.live for peer in hub.peers()] == [True, False]


def test_the_round_cap_counts_the_proposal_and_escalates_once(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = proposed(fleet, hub)
    laptop.counter(name, "04:00")
    fleet.sync()
    assert fleet.tick() == []
    hub.counter(name, "03:45")
    assert fleet.tick() == ["escalate"]
    laptop.counter(name, "03:50")
    fleet.sync()
    fleet.advance(60)
    assert fleet.tick() == []
    assert hub.accept(name).status == "agreed"


def test_a_dispute_goes_to_the_human_and_a_plain_reject_does_not(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = proposed(fleet, hub, tier=0)
    anchor.reject(name, "the disk is full")
    fleet.sync()
    fleet.advance(31)
    assert fleet.tick() == []
    laptop.accept(name)
    fleet.sync()
    assert fleet.tick() + fleet.tick() == ["escalate"]
    assert hub.approve(name, "I freed the disk").status == "agreed"
    hub.commit(name)
    assert (fleet.tick(), hub.status(name).objections) == ([], [])


def test_a_question_that_a_machine_asked_outlasts_agreement(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = proposed(fleet, hub)
    hub.escalate(name, "is the backup done by then?")
    fleet.sync()
    assert laptop.accept(name).status == "escalated"


def test_stalled_decisions_get_one_reminder_and_then_one_message_to_the_human_for_all(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    fleet.tick()
    agreed, unverified = proposed(fleet, laptop), proposed(fleet, laptop)
    hub.accept(agreed)
    hub.accept(unverified)
    fleet.sync()
    laptop.commit(unverified)
    hub.pending()
    fleet.sync()
    hub.verify(unverified, "12 rows")
    fleet.advance(31)
    assert fleet.tick() + fleet.tick() == ["remind", "remind"]
    (reminder,) = laptop.texts()
    assert agreed[:8] in reminder
    assert unverified[:8] in reminder
    assert (hub.texts(), fleet.alerts) == ([], [])
    for _ in range(3):
        fleet.advance(31)
        fleet.tick()
    assert len(fleet.alerts) == 1
    assert [each.status for each in hub.decisions()] == ["agreed", "committed"]


def test_a_dry_tick_writes_nothing(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    proposed(fleet, laptop)
    fleet.advance(31)
    before = {path: path.read_bytes() for path in hub.folder.rglob("*") if path.is_file()}
    assert [action.action for action in hub.tick(dry=True).actions] == ["escalate"]
    assert before == {path: path.read_bytes() for path in hub.folder.rglob("*") if path.is_file()}
    assert fleet.alerts == []


def test_tier_0_reaches_the_human_in_the_end_if_the_arbiter_lives_but_never_ticks(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    proposed(fleet, laptop, tier=0)
    history = []
    for _ in range(5):
        fleet.advance(31)
        hub.send("LAPTOP", "still here")
        fleet.sync()
        history += [fleet.tick(laptop)]
    assert history == [[], [], [], ["escalate"], []]


def test_the_machine_with_the_alert_channel_speaks_for_those_without(fleet):
    _, laptop = fleet("HUB", "LAPTOP")
    hub = fleet.machines["HUB"] = fleet.node("HUB", alert_rails=[])
    (hub.local / "rail.alert.push.json").unlink()
    fleet.tick()
    hub.propose("rename the project", tier=2)
    proposed(fleet, hub)
    assert fleet.tick() + fleet.tick() == ["alert"]
    fleet.advance(31)
    assert fleet.tick() + fleet.tick() == ["escalate"]
    assert [("rename the project" in line, "timeout" in line) for line in fleet.alerts] == [
        (True, False),
        (False, True),
    ]


def test_a_check_that_fails_after_the_stall_was_reported_is_reported_too(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    name = proposed(fleet, hub)
    laptop.accept(name)
    fleet.tick()
    hub.commit(name)
    for step in range(6):
        if step == 3:
            laptop.run_check(name, [sys.executable, "-c", "exit(1)"])
        fleet.sync()
        fleet.advance(31)
        fleet.tick()
    assert len(fleet.alerts) == 2


def test_a_proposal_id_that_cannot_be_typed_is_escalated_once(fleet):
    fleet("HUB")
    fleet.classic("OLD", "PROPOSE", "odd\xa0id", subject="rename the project", risk_tier=2)
    assert fleet.tick() + fleet.tick() == ["escalate"]


def test_a_task_with_an_absurd_candidate_does_not_stop_the_tick(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    task = {
        "event_id": "t",
        "type": "TASK",
        "actor": "OLD",
        "ts": "2026-01-01T00:00:00Z",
        "candidates": ["\u2028" * 200_000],
    }
    fleet.append("OLD", json.dumps(task, ensure_ascii=False).encode() + b"\n", "messages")
    proposed(fleet, hub)
    fleet.advance(31)
    assert "escalate" in fleet.tick(hub)


def test_rails_catch_up_though_a_slip_in_the_settings_stops_the_chasing(fleet):
    hub, _ = fleet("HUB", "LAPTOP", chat=True)
    hub.chat.cut()
    hub.send("LAPTOP", "queued")
    hub.chat.mend()
    fleet.put("machines.json", b"{,}")
    with pytest.raises(BadInput, match="machines.json"):
        hub.tick()
    assert "queued" in fleet.room.lines[0]


def test_a_question_about_a_replaced_position_starts_no_stream_of_timeouts(fleet):
    hub, laptop, anchor = fleet("HUB", "LAPTOP", "ANCHOR")
    name = hub.propose("reindex at 03:30").id
    fleet.sync()
    hub.escalate(name, "is the backup over by then?")
    anchor.counter(name, "reindex at 04:00")
    fleet.sync()
    laptop.accept(name)
    for _ in range(3):
        fleet.sync()
        fleet.advance(35)
        assert fleet.tick() == []
    assert (hub.status(name).status, len(fleet.alerts)) == ("escalated", 1)


def test_a_sign_of_life_from_a_fast_clock_does_not_hide_those_after_it_is_set_right(fleet):
    hub, laptop = fleet("HUB", "LAPTOP", chat=True)
    hub.skew_s = 365 * 24 * 3600
    hub.lose_folder()
    hub.tick()
    laptop.tick()
    hub.skew_s = 0
    hub.regain_folder()
    for _ in range(4):
        fleet.advance(60)
        fleet.tick()
    assert [line for line in fleet.room.lines if "arbiter" in line] == []
