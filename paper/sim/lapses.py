"""What the first human signed out of sight of their removal lapses. The second signs it again, if told to."""

from __future__ import annotations

from functools import partial

from sim import promises as p
from sim.machine import Machine
from sim.promises import require
from sim.register import body
from sim.world import World
from twinrail import Node


def sign_again(world: World) -> bool:
    """Says whether anything was written. The human goes by the product's advice, and leaves out an intruder's part."""
    register, written = world.register, len(world.history.by_line)
    if not register.statements("remove-human"):
        return False
    for machine in (each for name, each in world.machines.items() if name not in register.leaving):
        for name in (*_advised(machine, "keys revoke"), *_advised(machine, "retire")):
            if register.statements("revoke", name):
                revoke = partial(Node.revoke_key, machine=name, key=register.key)
                world.run(machine, f"has the human revoke {name} again", revoke)
        if names := [name for name in _advised(machine, "keys admit") if name in register.admitted()]:
            admit = partial(Node.admit, machines=names, key=register.key)
            world.run(machine, f"has the human admit {', '.join(names)} again", admit)
        world.sync.everything(world.machines.values())
    return written < len(world.history.by_line)


def revocations_stand(world: World) -> None:
    """After healing: the human was told of each that lapsed, so none of those machines counts."""
    for machine in world.machines.values():
        held = machine.held()
        for fact in world.register.statements("revoke"):
            if fact.line in held and world.register.has_lapsed(held, fact):
                name = body(fact)["machine"]
                counts = any(each.machine == name and each.status == "signing" for each in machine.node.keys().machines)
                require(not counts, p.REVOKED, f"{machine.name} counts {name}, whose revocation lapsed unnoticed")


def _advised(machine: Machine, command: str) -> list[str]:
    """The machines that it says to run this on."""
    lapsed = (each for each in machine.node.problems() if each.kind == "lapsed")
    fixes = (each.fix.partition(f"`twinrail {command} ")[2] for each in lapsed)
    return sorted({name for fix in fixes for name in fix.partition("--key")[0].split()})
