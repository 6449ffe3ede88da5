"""Ledgers that classic machines wrote, alone or together with twinrail."""

from hashlib import sha256

import pytest


def story(fleet, *steps, **proposal):
    (hub,) = fleet("HUB")
    fleet.classic("OLD", "PROPOSE", "p1", subject="reindex", **proposal)
    for step in steps:
        actor, kind, *words = step.split(" ", 2)
        fleet.classic(actor, kind, "p1", text="".join(words), proof="".join(words))
    return hub.status("p1")


@pytest.mark.parametrize(
    ("tier", "steps", "status"),
    [
        (1, ["B ACCEPT"], "agreed"),
        (1, ["B ACCEPT", "C COUNTER later"], "countered"),
        (1, ["B COUNTER later", "OLD ACCEPT"], "agreed"),
        (1, ["B REJECT"], "rejected"),
        (0, ["B LEADER_OVERRIDE"], "agreed"),
        (0, ["OLD COMMIT"], "committed"),
        (1, ["B ACCEPT", "OLD COMMIT", "B COMMIT"], "conflict"),
        ("2", ["B ACCEPT", "OLD COMMIT"], "escalated"),
        (2, ["OLD ESCALATE", "B HUMAN_APPROVED yes", "OLD COMMIT"], "committed"),
        (2, ["OLD ESCALATE", "B COUNTER more", "B HUMAN_APPROVED yes"], "escalated"),
        (2, ["B COUNTER more", "OLD ESCALATE", "B HUMAN_APPROVED yes"], "agreed"),
    ],
)
def test_a_classic_story_ends_as_it_should(fleet, tier, steps, status):
    assert story(fleet, *steps, risk_tier=tier).status == status


@pytest.mark.parametrize(
    ("fields", "tier"), [({}, 1), ({"risk_tier": "0"}, 0), ({"risk_tier": "high"}, 2), ({"risk_tier": [1]}, 2)]
)
def test_a_tier_that_is_missing_or_unreadable_errs_towards_care(fleet, fields, tier):
    assert story(fleet, **fields).tier == tier


def test_a_classic_commit_stands_on_the_position_that_was_approved(fleet):
    decision = story(fleet, "B HUMAN_APPROVED yes", "B COUNTER ten times as much", "OLD COMMIT", risk_tier=2)
    assert (decision.status, decision.position) == ("committed", "reindex")


@pytest.mark.parametrize(
    ("steps", "done"),
    [
        (["OLD COMMIT", "OLD VERIFY 12 rows", "B VERIFY 3 hits"], True),
        (["B VERIFY 3 hits", "OLD COMMIT", "OLD VERIFY 12 rows"], False),
        (["OLD COMMIT", "Laptop VERIFY 12 rows", "laptop VERIFY 3 hits"], False),
        (["OLD COMMIT", "OLD VERIFY 12 rows", "B VERIFY lgtm"], False),
    ],
)
def test_classic_proofs_meet_the_same_guards(fleet, steps, done):
    assert story(fleet, "B ACCEPT", *steps).done == done


@pytest.mark.parametrize("ts", ["2001-01-01T00:00:00Z", "2001-01-01T02:00:00.5+02:00", "2001-01-01 00:00:00"])
def test_a_classic_accept_counts_though_its_clock_is_behind_the_proposal(fleet, ts):
    (hub,) = fleet("HUB")
    name = hub.propose("reindex").id
    fleet.classic("OLD", "ACCEPT", name, ts=ts)
    assert hub.commit(name).status == "committed"


def test_a_classic_machine_takes_part_and_finds_what_it_needs_in_our_events(fleet):
    (hub,) = fleet("HUB")
    name = hub.propose("reindex", owner="any").id
    fleet.classic("OLD", "COUNTER", name, text="tomorrow")
    hub.accept(name)
    fleet.classic("OLD", "COMMIT", name)
    fleet.classic("OLD", "VERIFY", name, proof="12 rows")
    assert hub.verify(name, "3 hits").done
    hub.send("HUB", "mail stays out of the decisions")
    assert [(each["type"], each["proposal_id"]) for each in hub.written()] == [
        (x, name) for x in ("PROPOSE", "ACCEPT", "VERIFY")
    ]


def test_a_classic_commit_of_what_nobody_accepted_is_ignored_and_escalated_on_our_proposal(fleet):
    (hub,) = fleet("HUB")
    name = hub.propose("reindex", owner="any").id
    fleet.classic("OLD", "COMMIT", name)
    assert fleet.tick() + fleet.tick() == ["escalate"]
    assert (hub.status(name).status, len(hub.status(name).ignored)) == ("escalated", 1)


def claw(fleet, name, *steps):
    """Each step is `SEQ ACTOR TYPE WORDS`, and is stamped later than the one before. A SEQ of `-` is classic."""
    for step in steps:
        seq, actor, kind, *words = step.split(" ", 3)
        fields = {"text": "".join(words), "proof": "".join(words), **({} if seq == "-" else {"seq": int(seq)})}
        fleet.classic(actor, kind, name, **fields)
    return fleet.machines["HUB"].status(name)


@pytest.mark.parametrize(
    ("tier", "steps", "status"),
    [
        (1, ["3 C COUNTER later", "2 B ACCEPT"], "countered"),
        (1, ["3 B ACCEPT", "2 C COUNTER later"], "agreed"),
        (1, ["2 C COUNTER later", "- B ACCEPT"], "agreed"),
        (1, ["- B ACCEPT", "2 C COUNTER later"], "countered"),
        (1, ["5 D ESCALATE", "- C COUNTER later", "4 B REJECT", "6 D HUMAN_APPROVED yes"], "escalated"),
        (0, ["2 OLD LEADER_OVERRIDE"], "committed"),
        (1, ["2 B REJECT", "3 OLD LEADER_OVERRIDE"], "committed"),
        (1, ["2 B LEADER_OVERRIDE", "2 C COMMIT"], "conflict"),
        (1, ["2 B LEADER_OVERRIDE", "2 C LEADER_OVERRIDE"], "committed"),
        (1, ["2 B LEADER_OVERRIDE", "3 B COMMIT"], "committed"),
        (1, ["- B LEADER_OVERRIDE"], "agreed"),
        (2, ["2 B LEADER_OVERRIDE"], "escalated"),
        (2, ["2 B HUMAN_APPROVED yes", "3 B LEADER_OVERRIDE"], "agreed"),
    ],
)
def test_claw_consensus_is_read_by_its_own_order_and_its_own_override(fleet, tier, steps, status):
    fleet("HUB")
    fleet.classic("OLD", "PROPOSE", "p1", subject="reindex", risk_tier=tier, seq=1)
    assert claw(fleet, "p1", *steps).status == status


@pytest.mark.parametrize("seq", ["3", "-"])
def test_an_overridden_and_verified_decision_of_claw_consensus_stays_done(fleet, seq):
    (hub,) = fleet("HUB")
    fleet.classic("OLD", "PROPOSE", "p1", subject="reindex", risk_tier=0, seq=1)
    steps = "2 B COUNTER later", f"{seq} OLD LEADER_OVERRIDE", "4 OLD VERIFY 12 rows", "5 B VERIFY 3 hits"
    decision = claw(fleet, "p1", *steps)
    fleet.advance(600)
    assert (decision.done, decision.position, fleet.tick(), hub.pending()) == (True, "later", [], [])


@pytest.mark.parametrize(
    ("options", "steps", "closed"),
    [
        ({"tier": 0, "owner": "any"}, ["9 OLD LEADER_OVERRIDE"], True),
        ({"tier": 1, "owner": "any"}, ["8 B ACCEPT", "9 OLD LEADER_OVERRIDE"], True),
        ({"tier": 1, "owner": "any"}, ["9 OLD LEADER_OVERRIDE"], False),
        ({"tier": 2, "owner": "any"}, ["9 OLD LEADER_OVERRIDE"], False),
        ({"tier": 0}, ["9 OLD LEADER_OVERRIDE"], False),
        ({"tier": 0, "owner": "any"}, ["8 B REJECT", "9 OLD LEADER_OVERRIDE"], False),
        ({"tier": 0, "owner": "any"}, ["8 B COUNTER later", "9 STRANGER LEADER_OVERRIDE"], False),
    ],
)
def test_an_override_closes_our_proposal_only_where_that_allows_it(fleet, options, steps, closed):
    hub, _ = fleet("HUB", "OLD")
    decision = claw(fleet, hub.propose("reindex", **options).id, *steps)
    assert (decision.status == "committed", len(decision.ignored)) == (closed, not closed)
    assert ("escalate" in fleet.tick(hub)) != closed


def test_an_override_that_an_older_twinrail_has_committed_on_stays_an_accept(fleet):
    (hub,) = fleet("HUB")
    proposal = hub.propose("reindex")
    line = fleet.classic("OLD", "LEADER_OVERRIDE", proposal.id, seq=2)
    basis = [sha256(line[:-1]).hexdigest()]
    fleet.forge("HUB", "COMMIT", proposal.id, position=proposal.position_hash, basis=basis)
    assert (hub.status(proposal.id).status, hub.status(proposal.id).ignored) == ("committed", [])
