"""Archiving and pruning, and the checks that they lose nothing."""

from __future__ import annotations

from sim import promises as p
from sim.dice import Dice
from sim.disk import Disk
from sim.history import Fact
from sim.machine import BUS, Machine
from sim.promises import require
from sim.register import STRANGER, body
from sim.world import CAPABILITY, World

SEGMENT_BYTES = 600
"""In a run that archives, so that a few events close a segment."""


def archive(world: World, machine: Machine, dice: Dice) -> None:
    """A power cut may take lines that were not yet synced when archiving began, as it may at any other time."""
    days = dice.pick([None, 0.0, 0.0, 0.01])
    before, held = _state(machine), machine.held()
    unsynced, crashes = held - machine.synced(), machine.crashes
    what = "archives" + ", and prunes" * (days is not None)
    world.run(machine, what, lambda node: node.archive(older_than_days=0, prune_messages_days=days))
    if dice.chance(0.5):
        machine.end_process()
        machine.disk.drop_indexes()
    after = _state(machine)
    gained, lost = machine.held() - held, held - machine.held() - world.history.pruned()
    cut_off = machine.crashes > crashes and lost and lost <= unsynced
    if not cut_off and all(fact.type == "PRUNE" for line, fact in world.history.by_line.items() if line in gained):
        require(before == after, p.ARCHIVED, f"{machine.name} shows another state after archiving")
    world.observe(machine, acknowledged=True)


def _state(machine: Machine) -> object:
    return machine.node.decisions(all=True), machine.shown_tasks()


def own_prune(world: World, prune: Fact) -> None:
    """Only the writer's own chat may go, and only once everybody that it was for has been shown it.

    Nothing waits for a machine that is out of the fleet. A stranger is, once its pruner knows of an admission.
    """
    closed = any(fact.line in prune.knew for fact in world.register.statements("admit"))
    out = world.register.leaving.union([STRANGER] * closed)
    for fact in world.history.pruned_by(prune):
        require(fact.type == "MSG" and fact.actor == prune.actor, p.PRUNED, f"{prune} takes {fact}")
        to = fact.fields["to"]
        for name in fact.fields.get("recipients") or [to] * (to not in ("ALL", f"@{CAPABILITY}")):
            shown = any(key[0].partition("/")[0] == name and key[1] == fact.topic for key in world.displayed)
            require(shown or name in out, p.PRUNED, f"{prune} takes what {name} has not read")


def newcomer_agrees(world: World) -> None:
    """After healing: the folder alone, with its archives and tombstones, gives the state that the machines show."""
    if any(fact.forged and body(fact)["kind"] == "machine" for fact in world.history.of_type("KEY")):
        return  # Between rival keys each machine stays with the one that it saw first.
    first, reader = next(iter(world.machines.values())), world.newcomer("READER", Disk())
    for path in first.disk.under(BUS):
        reader.disk.put(path, first.disk.data[path])
    try:
        same = _outline(reader) == _outline(first)
    finally:
        reader.disk.drop_indexes()
    require(same, p.ARCHIVED, f"a machine that reads only the folder shows another state than {first.name}")


def _outline(machine: Machine) -> object:
    decisions = {each.id: (each.status, [x.hash for x in each.events]) for each in machine.node.decisions(all=True)}
    return decisions, {each.id: (each.status, [x.hash for x in each.events]) for each in machine.shown_tasks()}
