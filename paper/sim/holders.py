"""The moments at which a holder starts: it is shown a task, takes it, or reports on it.

Each is held against the events that its machine had by then. No fold and no guard of the product is asked.
"""

from __future__ import annotations

from collections.abc import Iterator

from sim import grounds
from sim import promises as p
from sim.history import DANGER, Fact, History
from sim.machine import Machine
from sim.promises import require
from sim.world import World
from twinrail import Node, Pending, Task


def look(world: World, machine: Machine, node: Node) -> list[Pending]:
    found = node.pending()
    for item in found:
        if item.action in ("ack", "result"):
            starts(world, machine, item.id, item.position, "is shown")
    return found


def take(world: World, machine: Machine, name: str, node: Node) -> None:
    task = node.ack(name)
    if task.status == "acked":
        starts(world, machine, name, task.text, "takes")


def finish(world: World, machine: Machine, name: str, evidence: str, failed: bool, node: Node) -> Task:
    """A report that comes after its turn is kept, but is no start."""
    task = node.result(name, "trained", evidence=evidence, failed=failed)
    if task.result and task.result.evidence == evidence:
        starts(world, machine, name, task.text, "works on")
    return task


def starts(world: World, machine: Machine, name: str, text: str, how: str) -> None:
    """`text` is what the holder was told to do. The history does not yet have what the running verb wrote."""
    known, says = world.history.among(machine.held()), f"{machine.name} {how} {name[:8]}"
    require(not grounds.must_be_cancelled(known, name), p.CANCELLED, f"{says}, and knows that it is cancelled")
    if any(fact.actor == machine.name for fact in world.history.of_type("ACK", name)):
        return
    task = grounds.task_of(known, name)
    world.counts.update(f"start {kind}" for kind in _kinds(task))
    for need in task.fields.get("after", ()):
        require(grounds.is_met(known, need), p.ORDER, f"{says}, before {need[:8]}")
    positions = []
    if task.fields.get("carries"):
        committed = grounds.committed(known, task.fields["decisions"][0])
        positions = [each for each in committed if text.startswith(each.wording)]
        approved = _is_released(known, name, text)
        require(positions or approved, p.ORDER, f'{says} as "{text}", which is not what was committed')
    # What a task comes after is quoted below its own words. That has had its own check, and is no order to do it again.
    order = text.partition("\n\nit comes after #")[0]
    # A sender that skips the tripwire gets its words shown, as in a message. Taking the task runs the tripwire again.
    dangerous = DANGER in order and not (task.forged and how == "is shown")
    if dangerous or task.fields.get("risk_tier") == 2:
        approved = _is_released(known, name, text) or any(grounds.is_approved(known, each) for each in positions)
        require(approved, p.TASK_APPROVAL, f'{says}: "{text}"')


def _is_released(known: History, name: str, text: str) -> bool:
    """The human has said yes to a question about this task, in these words."""
    questions = [fact for fact in known.of_type("PROPOSE") if fact.fields.get("task") == name]
    return any(
        text.startswith(each.fields["details"].get("text", "\0")) and grounds.is_approved(known, each)
        for each in questions
    )


def _kinds(task: Fact) -> Iterator[str]:
    fields = task.fields
    yield from ["after a task"] * (len(fields.get("after", ())) > len(fields.get("decisions", ())))
    yield from ["after a decision"] * bool(fields.get("decisions"))
    yield from ["of a carried position"] * bool(fields.get("carries"))
    yield from ["at tier 2"] * (fields.get("risk_tier") == 2)
    yield from ["of a retry"] * bool(fields.get("retry_of"))
