"""The last act of a run with keys: a machine takes a new name, and tries to have a second voice under it."""

from __future__ import annotations

from contextlib import suppress

from sim import promises as p
from sim import safety
from sim.machine import LEDGERS, Machine
from sim.promises import require
from sim.world import World
from twinrail import Node, Refused


def rename(world: World) -> None:
    old, witness, *_ = (each for name, each in world.machines.items() if name not in world.register.leaving)
    heir = world.newcomer(f"{old.name}-2", old.disk)
    world.run(old, "accepts and verifies all that it can", lambda node: _vouch(world, node))
    if (
        world.run(old, f"becomes {heir.name}", lambda x: x.retire(old.name, to=heir.name, key=world.register.key))
        is None
    ):
        return
    old.end_process()
    world.say(f"{heir.name} accepts and verifies all that it can")
    _vouch(world, heir.node)
    sent = heir.node.send(witness.name, "under a new name")
    _credit(world, heir, old)
    world.sync.scan(old)
    world.sync.everything(world.machines.values())
    safety.check_decisions(world, witness)
    require(sent.id in [each.id for each in witness.node.read()], p.MEMBERS_COUNT, f"{heir.name} does not count")
    peers = [each.name for each in witness.node.peers()]
    require(heir.name in peers and old.name not in peers, p.RETIRED, f"{witness.name} shows the peers {peers}")
    world.counts["with a rename"] += 1


def _vouch(world: World, node: Node) -> None:
    for decision in node.decisions():
        with suppress(Refused):
            if decision.status == "committed":
                node.verify(decision.id, f"saw {world.number()} rows")
            else:
                node.accept(decision.id)


def _credit(world: World, heir: Machine, old: Machine) -> None:
    """The history knows both names for one machine, so the usual checks count them as one voice."""
    for ledger in LEDGERS:
        for line in heir.logs(ledger)[0].split(b"\n")[:-1]:
            if fact := world.history.add(ledger, line, old.life):
                fact.actor = old.name
