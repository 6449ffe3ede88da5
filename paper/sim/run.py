"""Carrying out a plan, and shrinking one that fails."""

from __future__ import annotations

import hashlib
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple
from unittest.mock import patch

from sim import archiving, faults, forgers, guarding, healing, keys, planning, renaming, rogue, safety, work
from sim.dice import Dice
from sim.history import Fact, History
from sim.machine import Machine
from sim.plan import Plan
from sim.promises import NO_ERROR, Violation
from sim.world import World

_STEPS: dict[str, Callable[[World, Machine, Dice], None]] = {
    "propose": work.propose,
    "decide": work.decide,
    "human": work.human,
    "task": work.task,
    "work": work.work,
    "send": work.send,
    "read": work.read,
    "claim": work.claim,
    "release": work.release,
    "plan": planning.plan,
    "advance": planning.advance,
    "listen": planning.listen,
    "withdraw": planning.withdraw,
    "supersede": planning.supersede,
    "attempt": guarding.attempt,
    "rule": guarding.rule,
    "found": keys.found,
    "machine key": keys.machine_key,
    "human key": keys.human_key,
    "admit": keys.admit,
    "expel": keys.expel,
    "impersonate": forgers.impersonate,
    "usurp": forgers.usurp,
    "play human": forgers.play_human,
    "archive": archiving.archive,
    "tick": work.tick,
    "forge": rogue.forge,
    "meddle": rogue.meddle,
    "sync": faults.sync,
    "deliver": faults.deliver,
    "wait": faults.wait,
    "restart": faults.restart,
    "partition": faults.partition,
    "stale copy": faults.stale_copy,
    "half-synced file": faults.half_synced,
    "conflict copy": faults.conflict_copy,
    "corrupt line": faults.corrupt_line,
    "torn line": faults.torn_line,
    "rollback": faults.rollback,
    "power cut": faults.power_cut,
    "lost index": faults.lost_index,
    "lost state": faults.lost_state,
    "dead folder": faults.dead_folder,
    "bad chat": faults.bad_chat,
    "bad alert channel": faults.bad_alert_channel,
    "clock skew": faults.clock_skew,
}


class Run(NamedTuple):
    violation: Violation | None
    trace: list[str]
    counts: Counter[str]
    digest: str
    """Of the trace and of every event, so that two runs can be told to be the same."""


def execute(plan: Plan) -> Run:
    world, violation = World(plan.setup), None
    stand_ins = _stand_ins(world)
    try:
        for step in plan.steps:
            dice, said = Dice(step.seed), len(world.trace)
            world.crash = Dice(step.seed + 1) if step.crash else None
            _STEPS[step.kind](world, world.machines[step.machine], dice)
            world.crash = None
            world.counts[f"step {step.kind}"] += len(world.trace) > said
            safety.check(world)
        healing.heal(world)
        if plan.setup.keys:
            renaming.rename(world)
    except Violation as error:
        violation = error
    except Exception:
        violation = Violation(NO_ERROR, traceback.format_exc(limit=-4))
    finally:
        stand_ins.close()
    _tally(world)
    digest = hashlib.sha256(b"\n".join([*world.history.by_line, *map(str.encode, world.trace)])).hexdigest()
    return Run(violation, world.trace, world.counts, digest)


def _stand_ins(world: World) -> ExitStack:
    stack = ExitStack()
    # The product paces itself by the monotonic clock, which must not bring real time into a run.
    stack.enter_context(patch("time.monotonic", lambda: world.now_s))
    stack.enter_context(patch("twinrail.ledger.trust.keygen.Keygen", world.keygen))
    if world.setup.archives:
        stack.enter_context(patch("twinrail.rails.folder.rail.SEGMENT_BYTES", archiving.SEGMENT_BYTES))
    return stack


def shrink(plan: Plan, promise: str) -> Plan:
    """Leave out steps, in ever smaller stretches, and then crashes, for as long as the same promise is broken."""

    def fails(smaller: Plan) -> bool:
        violation = execute(smaller).violation
        return violation is not None and violation.promise == promise

    stretch = len(plan.steps)
    while stretch:
        before, start = len(plan.steps), 0
        while start < len(plan.steps):
            smaller = plan._replace(steps=plan.steps[:start] + plan.steps[start + stretch :])
            plan, start = (smaller, start) if fails(smaller) else (plan, start + stretch)
        stretch = stretch // 2 if stretch > 1 or before == len(plan.steps) else 1
    for place, step in enumerate(plan.steps):
        calmer = plan._replace(steps=[*plan.steps[:place], step._replace(crash=False), *plan.steps[place + 1 :]])
        plan = calmer if step.crash and fails(calmer) else plan
    return plan


def story(plan: Plan, run: Run) -> str:
    """A tick that did nothing is left out once the faults are mended."""
    setup = plan.setup
    facts = {
        "machines": setup.machines,
        "in machines.json": setup.roster,
        "on the chat": setup.on_chat,
        "with an alert channel": setup.with_alerts,
        "rogue": [setup.rogue] * bool(setup.rogue),
    }
    lines: list[str] = []
    mended = False
    for line in run.trace:
        mended = mended or line.startswith("every fault is mended")
        if not (mended and line.endswith(" ticks")) and not (lines and mended and line == lines[-1]):
            lines.append(line)
    head = "; ".join(f"{what}: {', '.join(names)}" for what, names in facts.items() if names)
    return "\n".join([f"  {head}", *(f"  {number:3}. {line}" for number, line in enumerate(lines, 1))])


def _tally(world: World) -> None:
    counts, first = world.counts, next(iter(world.machines.values()))
    counts[f"fleet of {len(world.machines)}"] += 1
    counts["events"] += len(world.history.by_line)
    counts.update(f"decision {'done' if each.done else each.status}" for each in first.decisions)
    counts.update(f"task {each.status}" for each in first.tasks)
    counts.update(f"reached {status}" for _, status in world.reached)
    counts.update(f"wrote {name}" for fact in world.history.by_line.values() for name in _rare(world.history, fact))
    counts["harsh runs"] += world.setup.harsh
    counts["with keys"] += bool(world.register.statements("machine"))
    counts["with members"] += bool(world.register.statements("admit"))
    counts["with departures"] += bool(world.register.leaving)
    counts["with archives"] += any(path.endswith(".gz") for path in world.sync.versions)
    counts["with pruning"] += bool(world.history.of_type("PRUNE"))
    counts["superseded"] += sum(bool(each.superseded_by) for each in first.decisions)
    counts.update(f"escalation {fact.fields['cause']}" for fact in world.history.of_type("ESCALATE"))
    for machine in world.machines.values():
        machine.disk.drop_indexes()


def _rare(history: History, fact: Fact) -> Iterator[str]:
    """The events that show a run to have got far, and those that crossed another."""
    if fact.forged:
        yield f"a forged {fact.type}"
    elif fact.type == "KEY":
        yield f"the statement {fact.fields['deed']['kind']}"
    elif fact.type == "REVIEW":
        yield f"a review that {'failed' if fact.fields.get('failed') else 'passed'}"
    elif fact.type in ("START", "BLOCK", "FOLLOW", "RETRY", "CANCEL", "HELD"):
        yield (
            fact.type
            + " past the round cap" * (fact.type != "HELD" and "round" in fact.fields)
            + " on a denial" * ("denied" in fact.fields)
        )
    elif fact.type == "REJECT" and fact.fields.get("withdrawn"):
        yield "a withdrawal" + " that crossed a commit" * bool(history.of_type("COMMIT", fact.topic))
    elif fact.type == "TASK" and fact is not history.by_topic[fact.topic][0]:
        yield "a retry that crossed another"
