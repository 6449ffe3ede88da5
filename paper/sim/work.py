"""What agents and the human do. They mostly take the step that is due, and now and then one that is not."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sim import holders
from sim.dice import Dice
from sim.history import DANGER
from sim.machine import Machine
from sim.promises import SHOWN_ONCE, require
from sim.world import CAPABILITY, World
from twinrail import Message, Node

_HARMLESS = ("reindex the search at 03:30", "use tabs in the makefile", "run the linter first")
_PATHS = ("src", "src/app.py", "src/db.py", "docs")
_NEXT: dict[str, dict[str, float]] = {
    "proposed": {"accept": 7, "counter": 2, "reject": 1, "commit": 0.5},
    "countered": {"accept": 7, "counter": 2, "reject": 1, "commit": 0.5},
    "agreed": {"commit": 8, "counter": 0.7, "reject": 0.7, "escalate": 0.3},
    "rejected": {"counter": 2, "accept": 2, "commit": 1},
    "escalated": {"accept": 4, "counter": 1, "commit": 1, "human": 5},
    "committed": {"verify": 8, "commit": 0.5, "counter": 0.3, "escalate": 0.3},
    "conflict": {"human": 2, "verify": 1},
    "cancelled": {"commit": 5, "accept": 1, "counter": 0.5, "human": 1},
}


def propose(world: World, machine: Machine, dice: Dice) -> None:
    name, subject = f"d{world.number()}", wording(world, dice)
    tier, quorum = dice.pick([0, 0, 1, 1, 1, 2]), dice.pick(["1", "1", "1", "2", "majority", "all"])
    known = world.setup.roster or world.setup.machines
    owner = dice.pick([machine.name, machine.name, "any", dice.pick(known), *{world.setup.rogue}.intersection(known)])
    what = f'proposes {name} "{subject}" (tier {tier}, owner {owner}, quorum {quorum})'
    world.run(machine, what, lambda node: node.propose(subject, id=name, tier=tier, owner=owner, quorum=quorum))


def decide(world: World, machine: Machine, dice: Dice) -> None:
    """The next step on some decision, as the machine that saw it last would choose it."""
    seen = [each for other in world.machines.values() for each in other.decisions if not each.done]
    if not seen:
        propose(world, machine, dice)
        return
    name = dice.pick(seen).id
    decision = max((each for each in seen if each.id == name), key=lambda each: len(each.events))
    verb = dice.weighted(_NEXT[decision.status])
    if dice.chance(0.85):
        fit = [each for each in world.machines if each not in (decision.author, *decision.accepted_by)]
        if verb == "commit":
            fit = [decision.owner] * (decision.owner != "any")
        elif verb == "verify":
            fit = [each for each in world.machines if all(proof.machine != each for proof in decision.proofs)]
        machine = world.machines[dice.pick(fit or [machine.name])]
    if dice.chance(0.6):
        fetch(world, machine)
    if verb == "human":
        _answer(world, machine, dice, name, decision.committed_by if decision.status == "conflict" else ())
        return
    text = wording(world, dice)
    proof = dice.pick([f"the log has {world.number()} lines"] * 8 + ["looks good", *(x.proof for x in decision.proofs)])
    verbs: dict[str, tuple[str, Callable[[Node], object]]] = {
        "accept": ("accepts", lambda node: node.accept(name)),
        "reject": ("rejects", lambda node: node.reject(name, "not now")),
        "counter": (f'counters with "{text}"', lambda node: node.counter(name, text)),
        "escalate": ("escalates", lambda node: node.escalate(name, f"doubt {world.number()}")),
        "commit": ("commits", lambda node: node.commit(name)),
        "verify": (f'verifies with "{proof}"', lambda node: node.verify(name, proof)),
    }
    world.run(machine, f"{verbs[verb][0]} {name}", verbs[verb][1])


def human(world: World, machine: Machine, dice: Dice) -> None:
    """The human answers on whichever machine they sit at, also unasked."""
    if machine.decisions:
        decision = dice.pick(machine.decisions)
        _answer(world, machine, dice, decision.id, decision.committed_by if decision.status == "conflict" else ())


def _answer(world: World, machine: Machine, dice: Dice, name: str, rivals: Sequence[str]) -> None:
    key = world.register.key
    if rivals:
        choice = dice.pick(rivals)
        world.run(machine, f"has the human settle {name} for {choice}", lambda node: node.settle(name, choice, key=key))
    elif dice.chance(0.75):
        world.run(machine, f"has the human approve {name}", lambda node: node.approve(name, "go ahead", key=key))
    else:
        world.run(machine, f"has the human deny {name}", lambda node: node.deny(name, "no", key=key))


def task(world: World, machine: Machine, dice: Dice) -> None:
    target = dice.pick([f"@{CAPABILITY}"] * 3 + [dice.pick(world.setup.machines)])
    text, failover = f"train model {world.number()}", dice.chance(0.85)
    world.run(machine, f'gives {target} "{text}"', lambda node: node.task(target, text, failover=failover))


def work(world: World, machine: Machine, dice: Dice) -> None:
    tasks = world.history.of_type("TASK")
    if not tasks:
        task(world, machine, dice)
        return
    chosen = dice.pick(tasks)
    name, candidates = chosen.topic, chosen.fields["candidates"]
    machine = world.machines[dice.pick([candidates[0], dice.pick(candidates), dice.pick(candidates), machine.name])]
    if dice.chance(0.6):
        fetch(world, machine)
    evidence, failed = dice.pick([f"loss 0.{world.number()}"] * 5 + ["done"]), dice.chance(0.2)
    verbs: dict[str, Callable[[Node], object]] = {
        "acks": lambda node: holders.take(world, machine, name, node),
        "declines": lambda node: node.decline(name, "busy"),
        f'reports "{evidence}" on': lambda node: holders.finish(world, machine, name, evidence, failed, node),
    }
    verb = dice.weighted(dict(zip(verbs, (3, 1, 2))))
    world.run(machine, f"{verb} {name[:8]}", verbs[verb])


def send(world: World, machine: Machine, dice: Dice) -> None:
    target = dice.pick(["ALL", f"@{CAPABILITY}", *world.setup.machines])
    text = f"message {world.number()}"
    world.run(machine, f'sends {target} "{text}"', lambda node: node.send(target, text))


def read(world: World, machine: Machine, _: Dice | None = None, *, agent: str = "", pending: bool = False) -> None:
    """A read that crashes has shown its mail without marking it, so only one that returns has promised anything."""
    page: list[Message] = []

    def show(messages: Sequence[Message]) -> None:
        page.extend(messages)
        for offer in (each for each in messages if each.kind in ("task", "returned")):
            holders.starts(world, machine, offer.id, offer.text, "is shown")

    what, inbox = f"reads its mail{' and its duties' * pending}", f"{machine.name}/{agent}".rstrip("/")
    written = world.run(machine, what, lambda node: node.read(show=show, pending=pending), agent)
    for message in page:
        world.displayed.setdefault((inbox, message.id), []).append(message.text)
        world.counts[f"shown {message.kind}"] += 1
        key = (inbox, message.id, message.kind, message.text, _occasion(world, message))
        marks = world.read.get(key, ())
        # With its local state, a machine can lose the only copy of a read mark.
        lost = any(mark.life < machine.life and mark.line not in machine.held() for mark in marks)
        is_out = world.register.is_shut_out(machine.held(), machine.name)  # Its marks do not count.
        require(key not in world.read or lost or is_out, SHOWN_ONCE, f'{machine.name} is shown "{message.text}" again')
        if written is not None and not is_out:
            world.read[key] = [fact for fact in written if fact.type == "READ"]


def _occasion(world: World, message: Message) -> str:
    """Letters in the same words differ if they tell of another round of review, result, or cause of a block."""
    if world.history.of_type("REVIEW", message.id):
        return message.ts
    for fact in world.history.by_topic.get(message.id, ()):
        if fact.fields["ts"] == message.ts and fact.writer == message.from_:
            if fact.type == "RESULT" and message.kind == "result":
                return fact.hash
            if fact.type == "BLOCK":
                return str(fact.fields["cause"])
    return ""


def claim(world: World, machine: Machine, dice: Dice) -> None:
    path, minutes = dice.pick(_PATHS), dice.pick([60, 600, 6000])
    world.run(machine, f"claims {path} for {minutes} min", lambda node: node.claim([path], minutes=minutes))


def release(world: World, machine: Machine, _: Dice) -> None:
    world.run(machine, "releases its claims", lambda node: node.release())


def tick(world: World, machine: Machine, _: Dice | None = None) -> None:
    for fact in world.run(machine, "ticks", lambda node: node.tick()) or ():
        fact.by_tick = True


def fetch(world: World, machine: Machine) -> None:
    if sources := [other.name for other in world.machines.values() if world.sync.copy(other, machine)]:
        world.say(f"{machine.name} gets the files of {', '.join(sources)}")


def wording(world: World, dice: Dice) -> str:
    return f"{DANGER if dice.chance(0.15) else dice.pick(_HARMLESS)}, take {world.number()}"
