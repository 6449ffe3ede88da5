"""Decisions whose clocks, or whose number of events, are out of the ordinary."""

import json
import sys

import pytest

from twinrail.protocol.codec import parse_event
from twinrail.protocol.decisions.fold import fold
from twinrail.protocol.events import FOLLOW_UP_TO, LATEST_S, MAX_COUNTER, format_time

RULES = {"owner": "HUB", "quorum": 1}


@pytest.mark.parametrize("seq", [FOLLOW_UP_TO, MAX_COUNTER])
@pytest.mark.parametrize("stamp", [{}, {"ts": format_time(LATEST_S)}])
def test_a_proposal_with_the_highest_clock_can_still_be_countered_and_committed(fleet, stamp, seq):
    hub, laptop = fleet("HUB", "LAPTOP")
    fleet.forge("ZED", "PROPOSE", "p", subject="reindex", rules=RULES, seq=seq, **stamp)
    for machine, text in ((laptop, "at 3"), (hub, "at 4"), (laptop, "at 5"), (hub, "at 6")):
        assert machine.counter("p", text).position == text
        fleet.sync()
    for _ in range(4):
        assert laptop.reject("p").status == "rejected"
        assert laptop.accept("p").status == "agreed"
    fleet.sync()
    assert (hub.commit("p").status, hub.status("p").position) == ("committed", "at 6")


def test_a_classic_event_does_not_undo_a_commit_on_a_counter_from_a_slow_clock(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    first = hub.propose("reindex", id="p").position_hash
    second = hub.counter("p", "at 3").position_hash
    fleet.forge("ZED", "COUNTER", "p", position=second, text="at 4", ts="2020-01-01T00:00:00Z")
    hub.accept("p")
    assert hub.commit("p").position_hash not in (first, second)
    fleet.classic("OLD", "ESCALATE", "p", text="what is this?")
    assert (hub.status("p").status, hub.status("p").position) == ("committed", "at 4")


def test_the_human_can_answer_a_question_about_a_conflict_whose_rival_never_arrives(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    position = hub.propose("reindex", id="p").position_hash
    fleet.forge("ZED", "ESCALATE", "p", position=position, cause="conflict", about=["0" * 64], text="two proposals")
    assert hub.status("p").status == "escalated"
    assert hub.approve("p", "there is only this one").status == "agreed"
    fleet.forge("ZED", "PROPOSE", "p", subject="the other", rules=RULES)
    assert hub.status("p").status == "conflict"


def steps_to_fold(kinds, rounds, tier):
    """Lines of Python that the fold of a classic decision runs."""
    story = ["PROPOSE", *kinds.split() * rounds]
    events = []
    for at, kind in enumerate(story):
        envelope = {"event_id": str(at), "type": kind, "actor": "B" if kind == "ACCEPT" else "A", "ts": format_time(at)}
        events.append(parse_event(json.dumps({**envelope, "risk_tier": tier}).encode()))
    steps = 0

    def count(*_):
        nonlocal steps
        steps += 1
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        fold(events)
    finally:
        sys.settrace(before)
    return steps


@pytest.mark.parametrize("tier", [1, 2])
@pytest.mark.parametrize(
    "kinds",
    ["COUNTER", "COUNTER ESCALATE", "COUNTER ESCALATE HUMAN_APPROVED", "COUNTER ACCEPT REJECT COMMIT", "ACCEPT COMMIT"],
)
def test_the_work_of_a_fold_grows_in_step_with_the_events(kinds, tier):
    assert steps_to_fold(kinds, 400, tier) < 12 * steps_to_fold(kinds, 50, tier)


def test_the_human_is_told_when_a_classic_accept_turns_out_to_answer_a_counter_that_came_late(fleet):
    hub, _ = fleet("HUB", "LAPTOP")
    hub.propose("reindex", id="p")
    countered_at = format_time(fleet.now_s + 0.5)
    fleet.classic("OLD", "ACCEPT", "p")
    assert hub.commit("p").status == "committed"
    fleet.classic("OLDER", "COUNTER", "p", text="at 4", ts=countered_at)
    assert fleet.tick(hub) == ["escalate"] and "a commit that does not count" in fleet.alerts[-1]
    assert hub.status("p").status == "escalated"
