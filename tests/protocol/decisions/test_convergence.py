"""Seeded: machines do random things under partitions and skew. Same events, same state, with or without the index."""

import random

import pytest

from twinrail import NotFound, Refused
from twinrail.node.decisions.views import state_view
from twinrail.protocol.codec import parse_event
from twinrail.protocol.decisions.fold import fold
from twinrail.protocol.decisions.state import VERBS


def act(rng, machine, name):
    """Returns the verb, and the decision after it."""
    number = rng.randrange(1000)
    verb, arguments = rng.choice(
        [("accept", ())] * 6
        + [("commit", ())] * 5
        + [("verify", (f"{number % 4} rows",))] * 4
        + [("counter", (f"at {number}",)), ("reject", ()), ("escalate", (f"doubt {number}",))]
        + [("approve", ("go ahead",)), ("deny", ("not now",)), ("settle", (machine.name,))]
    )
    return verb, getattr(machine, verb)(name, *arguments)


def live_through(fleet, seed):
    rng = random.Random(seed)
    machines = fleet("A@x", "B@x", "C@x")
    for machine in machines:
        machine.skew_s = rng.choice([0, 0, -4000, 4000])
    for step in range(90):
        machine, name, roll = rng.choice(machines), f"p{max(0, step // 25 - rng.randrange(2))}", rng.random()
        try:
            if step % 25 == 0 or roll < 0.02:
                options = {"tier": rng.choice([0, 1, 1, 2]), "owner": rng.choice([None, "any"])}
                machine.propose(f"subject {step}", id=f"p{step // 25}", quorum=rng.choice([1, 1, "all"]), **options)
            elif roll < 0.25:
                fleet.sync(*rng.sample(machines, 2))
            elif roll < 0.33:
                fleet.advance(rng.choice([1, 25]))
                machine.tick()
            elif roll < 0.40:
                rng.choice([machine.send, machine.task])("@x", f"text {step}")
            elif roll < 0.45:
                for row in [each for each in machine.pending() if each.action == "ack"][:1]:
                    rng.choice([machine.ack, lambda id, m=machine: m.decline(id, "busy")])(row.id)
            elif roll < 0.50:
                fields = {"position": machine.status(name).position_hash, "proof": "7 rows"}
                write = rng.choice([fleet.forge, fleet.classic])
                write("ROGUE", rng.choice(["COMMIT", "ACCEPT", "VERIFY", "COUNTER"]), name, **fields)
            else:
                before = machine.status(name)
                verb, after = act(rng, machine, name)
                if after != before:
                    assert before.status in VERBS[verb][0]
                    assert after.status in VERBS[verb][1]
        except (Refused, NotFound):
            pass
    fleet.sync()
    return rng, machines


@pytest.mark.parametrize("seed", range(12))
def test_all_machines_agree_whatever_the_order_and_the_index(fleet, seed):
    rng, machines = live_through(fleet, seed)
    decisions = machines[0].decisions(all=True)
    for machine in machines:
        assert (machine.decisions(all=True), machine.tasks(all=True)) == (decisions, machines[0].tasks(all=True))
        answers = machine.pending(), machine.decisions(), machine.read(peek=True), machine.problems()
        machine.lose_index()
        assert (machine.pending(), machine.decisions(), machine.read(peek=True), machine.problems()) == answers
    lines = [line for path in machines[0].folder.glob("_decisions/log-*") for line in path.read_bytes().splitlines()]
    for decision in decisions:
        events = [event for event in map(parse_event, lines) if event.proposal_id == decision.id]
        for _ in range(10):
            shuffled = events + rng.choices(events, k=5)
            rng.shuffle(shuffled)
            assert state_view(fold(shuffled)) == decision
        if decision.done:
            assert len({proof.machine for proof in decision.proofs}) >= 2
        if decision.status == "committed" and decision.tier == 2:
            assert any(each.type == "HUMAN_APPROVED" for each in decision.events)
