"""The checks of a fleet with keys: what a machine counts, held against who really wrote it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from sim import promises as p
from sim.history import Fact
from sim.machine import Machine
from sim.promises import require
from sim.register import HUMANS, STRANGER, Forgery, body
from sim.world import World
from twinrail import BadInput


def check(world: World, machine: Machine, held: Collection[bytes]) -> None:
    """`held` is what the machine had before it was asked."""
    shown = {entry.hash for each in machine.decisions for entry in each.events}
    shown.update(entry.hash for each in machine.tasks for entry in each.events)
    for fact, statement, promise, _ in (*world.register.forgeries, *_after_the_end(world)):
        if fact.type == "RETIRED" and fact.fields["machine"] in world.register.leaving:
            continue
        if fact.line in held and world.register.knows(held, statement) and not _was_kept(world, fact, statement):
            counts = fact.hash in shown or (fact.type == "MSG" and _is_found(machine, fact))
            counts = counts and not _is_vouched_for(world, fact, machine.held())
            require(not counts, promise, f"{machine.name} counts {fact}, and knows {statement.actor}'s statement")
            world.counts[f"ignored: {promise}"] += 1
    _true_keys(world, machine, held)


def _after_the_end(world: World) -> Iterator[Forgery]:
    """What a machine wrote past all that was known of it when it was revoked, or left out."""
    register = world.register
    for name in sorted(register.leaving):
        ends, promise = register.statements("revoke", name), p.REVOKED
        if not ends and name not in register.admitted():
            ends, promise = [fact for fact in register.statements("admit") if not body(fact)["parent"]], p.MEMBERS
        own = [fact for fact in world.history.by_line.values() if fact.actor == name]
        known = [fact for fact in own if any(fact.line in end.knew for end in ends)]
        for fact in own if len(ends) == 1 else ():
            if all(fact.fields["n"] > each.fields["n"] for each in known if each.ledger == fact.ledger):
                # The human's signature holds whichever machine carried it.
                yield from [Forgery(fact, ends[0], promise)] * ("warrant" not in fact.fields)


def _was_kept(world: World, fact: Fact, statement: Fact) -> bool:
    """A statement keeps what counted for its writer, who may not yet have known better."""
    others = (each for each in world.history.of_type("KEY") if fact.line in each.knew)
    return any(not world.register.knows(each.knew, statement) for each in others)


def _is_vouched_for(world: World, fact: Fact, held: Collection[bytes]) -> bool:
    """A signature covers the lines before it. So a thief's does, for a reader who does not know of its key's end.

    That thief could as well have signed them. A statement that is written by such a reader keeps them.
    """
    register = world.register
    for later, end, _, stolen in register.forgeries:
        if stolen and _follows(world, later, fact):
            unaware = later.line in held and not register.knows(held, end)
            if unaware or _was_kept(world, later, end):
                return True
    return False


def _follows(world: World, later: Fact, earlier: Fact) -> bool:
    before = world.history.by_hash.get(later.fields["prev"])
    return before is not None and (before is earlier or _follows(world, before, earlier))


def _is_found(machine: Machine, message: Fact) -> bool:
    try:
        machine.node.status(message.topic)
    except BadInput:
        return False
    return True


def _true_keys(world: World, machine: Machine, held: Collection[bytes]) -> None:
    register, keys, says = world.register, machine.node.keys(), f"{machine.name} shows"
    removed = any(register.knows(held, fact) for fact in register.statements("remove-human"))
    for human in (each for each in keys.humans if each.status == "active"):
        is_true = human.public_key.split()[1] == HUMANS.get(human.name) and not (removed and human.name == "first")
        require(is_true, p.TRUE_KEYS, f"{says} {human.name} as a human")
    closed = any(register.knows(held, fact) for fact in register.statements("admit"))
    for key in keys.machines:
        name, what = key.machine, f"{says} {key.machine} as {key.status}"
        if name == STRANGER:
            require(not (closed and key.status == "signing"), p.MEMBERS, what)
        elif key.status == "signing":
            require(register.made.get(key.public_key.split()[1]) == name, p.TRUE_KEYS, f"{what}, with a thief's key")
        elif key.status in ("revoked", "retired", "contested"):
            require(name in register.leaving, p.TRUE_KEYS, f"{what}, though nobody who may has said so")


def own_event(world: World, fact: Fact) -> None:
    """A machine that knows of a departure gives the departed no part."""
    gone, fields = world.register.gone(fact.knew), fact.fields
    rules = fields.get("rules", {}) if fact.type == "PROPOSE" else {}
    named = {*rules.get("voters", ()), *rules.get("arbiter_order", ()), rules.get("owner")}
    named.update(fields["candidates"] if fact.type == "TASK" else ())
    require(gone.isdisjoint(named), p.RETIRED, f"{fact} gives a part to {sorted(gone.intersection(named))}")


def members_count(world: World) -> None:
    """After healing: nothing that a machine in good standing proposed or asked is lost to a change of keys."""
    machine = next(iter(world.machines.values()))
    shown, held = {each.id for each in machine.decisions} | {each.id for each in machine.tasks}, machine.held()
    for fact in (*world.history.of_type("PROPOSE"), *world.history.of_type("TASK")):
        if fact.line in held and not fact.forged and fact.actor not in world.register.leaving:
            require(fact.topic in shown, p.MEMBERS_COUNT, f"{machine.name} does not count {fact}")
    gone = world.register.gone(held)
    for task in (each for each in machine.tasks if each.status in ("sent", "acked")):
        require(task.holder not in gone, p.RETIRED, f"{task.holder} still holds {task.id[:8]}")
