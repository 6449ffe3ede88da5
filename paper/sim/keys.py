"""What machines and the human do with keys: making, rotating, revoking, admitting and retiring."""

from __future__ import annotations

from functools import partial
from itertools import permutations

from sim import work
from sim.dice import Dice
from sim.machine import Machine
from sim.register import HUMANS, body, key_path
from sim.world import World
from twinrail import Node, Refused
from twinrail.protocol.keys.signatures import fingerprint

_STAYING = 2


def found(world: World, machine: Machine, dice: Dice) -> None:
    """The fleet starts with no keys, with machines' keys, with a human too, or closed to strangers."""
    stage = dice.pick([0, 1, 2, 2, 3, 3, 3])
    world.crash = None
    for each in world.machines.values() if stage else ():
        if each is machine or dice.chance(0.9):
            world.run(each, "makes a key", lambda node: node.init_key())
    for move in (human_key, admit)[: max(0, stage - 1)]:
        world.sync.everything(world.machines.values())
        move(world, machine, dice)
    world.sync.everything(world.machines.values())


def machine_key(world: World, machine: Machine, _: Dice) -> None:
    if world.register.statements("machine", machine.name):
        world.run(machine, "rotates its key", lambda node: node.rotate_key())
    else:
        world.run(machine, "makes a key", lambda node: node.init_key())


def human_key(world: World, machine: Machine, _: Dice) -> None:
    """The first human registers, then adds a second, who then removes the first. Each is tried until it is written."""
    register = world.register
    work.fetch(world, machine)
    if not register.statements("first-human"):
        world.run(machine, "registers the first human", lambda node: node.add_human("first", key_path("first")))
        register.human = "first" if register.statements("first-human") else ""
    elif not register.statements("add-human"):
        world.run(machine, "adds a second human", lambda node: _add_second(node, register.key))
    elif not register.statements("remove-human"):
        world.run(machine, "removes the first human", lambda node: node.remove_human("first", key=key_path("second")))
        register.human = "second" if register.statements("remove-human") else "first"


def _add_second(node: Node, key: str | None) -> None:
    """Told that no human is registered, the second does not wait for the sync, and so becomes a rival."""
    try:
        node.add_human("second", key_path("second"), key=key)
    except Refused as refusal:
        if refusal.code != "no-human":
            raise
        node.add_human("second", key_path("second"))


def reconcile(world: World) -> None:
    """Rival first humans do as they are told: each adds the other, if possible where they registered.

    If the second has dismissed the first instead, the machines that ask for it are told to trust the second.
    """
    if world.register.statements("dismiss"):
        trust = partial(Node.trust_key, name="second", fingerprint=fingerprint(HUMANS["second"]))
        for machine in world.machines.values():
            if any("has been dismissed" in each.what for each in machine.node.problems()):
                world.run(machine, "trusts the second human", trust)
        return
    roots = {body(fact)["name"]: fact.actor for fact in world.register.statements("first-human")}
    staying = [name for name in world.machines if name not in world.register.leaving]
    for signer, other in permutations(roots, 2):
        machine = world.machines[roots[signer] if roots[signer] in staying else staying[0]]
        add = partial(Node.add_human, name=other, public_key_file=key_path(other), key=key_path(signer))
        world.run(machine, f"has the {signer} human add the {other}", add)
        world.sync.everything(world.machines.values())


def admit(world: World, machine: Machine, dice: Dice) -> None:
    """The first admission may leave a machine out, and a later one lets it in."""
    register = world.register
    if not register.human:
        human_key(world, machine, dice)
        return
    work.fetch(world, machine)
    names = [name for name in world.machines if register.statements("machine", name) and name not in register.leaving]
    if register.statements("admit"):
        names = [name for name in world.machines if name not in register.admitted()][:1]
    elif names and dice.chance(0.4):
        names.remove(dice.pick(names))
    left_out = world.machines.keys() - {*names, machine.name, *register.admitted()}
    if names and _may_leave(world, left_out):
        world.run(machine, f"has the human admit {', '.join(names)}", lambda node: node.admit(names, key=register.key))
        register.leaving |= left_out if register.statements("admit") else set()


def expel(world: World, machine: Machine, dice: Dice) -> None:
    """The human revokes or retires a machine, or one revokes its own key."""
    register, name = world.register, dice.pick(world.setup.machines)
    if register.statements("revoke", name) or not _may_leave(world, {name}):
        return
    if dice.chance(0.6):
        work.fetch(world, machine)
    if not register.human or dice.chance(0.2):
        if register.statements("machine", name):
            world.run(world.machines[name], "revokes its own key", lambda node: node.revoke_key(name))
    elif dice.chance(0.5):
        world.run(machine, f"has the human revoke {name}", lambda node: node.revoke_key(name, key=register.key))
    else:
        world.run(machine, f"has the human retire {name}", lambda node: node.retire(name, key=register.key))
    register.leaving |= {name} if register.statements("revoke", name) else set()


def _may_leave(world: World, names: set[str]) -> bool:
    return len(world.machines.keys() - world.register.leaving - names) >= _STAYING
