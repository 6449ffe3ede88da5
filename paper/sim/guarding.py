"""Agents try dangerous commands, the human answers, and each release is held against the history. Nothing is run."""

from __future__ import annotations

from functools import partial

from sim import grounds, work
from sim.dice import Dice
from sim.machine import Machine
from sim.promises import COMMAND_APPROVAL, ONE_RELEASE, require
from sim.world import Attempt, World
from twinrail import Node

# The last three look the same once their secrets are redacted.
_COMMANDS = (
    "git push --force",
    *(f"git push --force https://bo:{x}@example.org/r" for x in ("s3cret", "0ther", "th1rd")),
)
_VERBS = {"approve": 7, "deny": 2, "cancel": 0.7, "counter": 0.7, "commit": 0.5}


def attempt(world: World, machine: Machine, dice: Dice) -> None:
    """Mostly what was tried before, or nearly that."""
    fresh = Attempt(machine.name, dice.pick(["api", "web", ""]), dice.pick(["/shop", "/blog"]), dice.pick(_COMMANDS))
    approved = [each for name, each in world.attempts.items() if world.history.of_type("HUMAN_APPROVED", name)]
    earlier = list(world.attempts.values())[-2:] + approved[-2:] * 3
    tried = dice.pick(earlier) if earlier and dice.chance(0.85) else fresh
    if dice.chance(0.3):
        part = dice.pick([*Attempt._fields, "command", "command"])
        tried = tried._replace(**{part: getattr(fresh, part)})
    machine, released, known = world.machines[tried.machine], list[str](), len(world.new)
    if dice.chance(0.8):
        work.fetch(world, machine)

    def verb(node: Node) -> None:
        clearance = node.guard(tried.command, folder=tried.folder, until=lambda: True)
        world.counts[f"command {clearance.status}"] += 1
        released.extend([clearance.id] * clearance.may_run)

    world.run(machine, f'tries "{tried.command}" in {tried.folder}', verb, tried.agent)
    world.attempts.update((fact.topic, tried) for fact, _ in world.new[known:] if fact.type == "PROPOSE")
    for name in released:
        _check_release(world, machine, tried, name)


def _check_release(world: World, machine: Machine, tried: Attempt, name: str) -> None:
    says, known = f"{tried} is released by {name[:8]}", world.history.among(machine.held())
    require(world.attempts.get(name) == tried, COMMAND_APPROVAL, f"{says}, which asked {world.attempts.get(name)}")
    (question,) = known.of_type("PROPOSE", name)
    stands = grounds.is_approved(known, question) and not grounds.must_be_withdrawn(known, name)
    require(stands, COMMAND_APPROVAL, f"{says}, on no approval that stands")
    require(name not in world.released, ONE_RELEASE, f"{says} again")
    world.released.add(name)


def rule(world: World, machine: Machine, dice: Dice) -> None:
    """The human answers one of the latest questions. Now and then a machine tries to have a say instead."""
    if not world.attempts:
        return
    name, verb = dice.pick(list(world.attempts)[-2:]), dice.weighted(_VERBS)
    if dice.chance(0.85):
        work.fetch(world, machine)
    world.run(machine, f"has a {verb} for {name[:8]}", partial(_answer, verb, name))


def _answer(verb: str, name: str, node: Node) -> None:
    getattr(node, verb)(name, *["git status"] * (verb != "commit"))
