"""What senders, holders, reviewers and the human do with tasks that have a review, an order, a tier or a queue."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from sim import holders, work
from sim.dice import Dice
from sim.history import DANGER
from sim.machine import Machine
from sim.world import CAPABILITY, World
from twinrail import Node, Task

AGENTS = ("", "", "api", "web")
"""The empty name is a script, or the human."""
_NEXT: dict[str, dict[str, float]] = {
    "held": {"approve": 6, "deny": 1.5, "take": 1.5, "cancel": 0.7},
    "waiting": {"take": 3, "look": 2, "cancel": 0.7, "retry": 0.2},
    "sent": {"finish": 6, "take": 2, "look": 1, "decline": 0.7, "cancel": 0.7},
    "acked": {"finish": 8, "take": 0.5, "decline": 0.5, "cancel": 0.7, "pass": 0.3},
    "in-review": {"pass": 8, "fail": 4, "take": 1, "decline": 0.5, "finish": 0.3, "cancel": 0.4},
    "failed": {"retry": 1},
    "unavailable": {"retry": 4, "finish": 1},
    "cancelled": {"retry": 3, "take": 3, "finish": 1, "look": 1},
    "blocked": {"retry": 1, "take": 1, "cancel": 1},
    "done": {"cancel": 1, "fail": 1, "retry": 1},
}
_INTEREST = {"in-review": 2, "waiting": 0.4, "cancelled": 0.5, "blocked": 0.2, "done": 0.1}
_HUMANS = ("approve", "deny")


def plan(world: World, machine: Machine, dice: Dice) -> None:
    if dice.chance(0.6):
        work.fetch(world, machine)
    tasks = [fact.topic for fact in world.history.of_type("TASK")]
    decisions = [fact.topic for fact in world.history.of_type("PROPOSE") if not fact.fields.get("task")]
    after = dice.some(tasks[-2:], 0.5) + dice.some(decisions[-1:], 0.5)
    target = dice.pick([f"@{CAPABILITY}", f"@{CAPABILITY}", dice.pick(world.setup.machines)])
    carries = bool(after) and after[-1] in decisions and dice.chance(0.6)
    text = "" if carries else f"{DANGER if dice.chance(0.15) else 'train model'} {world.number()}"
    review = dice.pick(["", "", "any", "any", "any", "any", f"@{CAPABILITY}", dice.pick(world.setup.machines)])
    tier, queue = dice.pick([0, 1, 1, 1, 1, 1, 2]), dice.chance(0.15)
    terms = [
        f"tier {tier}",
        *[f"review {review}"] * bool(review),
        *["queued"] * queue,
        *(f"after {x[:8]}" for x in after),
    ]
    world.run(
        machine,
        f'gives {target} "{text}" ({", ".join(terms)})',
        lambda node: node.task(target, text, review=review, after=after, tier=tier, queue=queue),
        dice.pick(AGENTS),
    )


def advance(world: World, machine: Machine, dice: Dice) -> None:
    """The next step on some task, as the machine that saw most of it would choose it."""
    seen = sorted((each for other in world.machines.values() for each in other.tasks), key=lambda x: len(x.events))
    tasks = {each.id: each for each in seen}
    if all(each.done for each in tasks.values()):
        plan(world, machine, dice)
        return
    task = tasks[dice.weighted({x.id: 0.2 if x.retried_as else _INTEREST.get(x.status, 1) for x in tasks.values()})]
    verb = dice.weighted(_NEXT["held" if _is_held(world, task) else task.status])
    name, _, agent = (_whose(task, verb, dice) if dice.chance(0.85) else "").partition("/")
    machine = world.machines.get(name, machine)
    if not (name and verb in ("cancel", "retry")) and verb not in _HUMANS:
        agent = dice.pick(["", "", "", "api", "web"] if name else AGENTS)
    if dice.chance(0.8):
        work.fetch(world, machine)
    world.run(machine, *_step(world, machine, task, verb, dice), agent)


def _is_held(world: World, task: Task) -> bool:
    questions = (fact.topic for fact in world.history.of_type("PROPOSE") if fact.fields.get("task") == task.id)
    return any(world.history.by_topic[name][-1].type == "ESCALATE" for name in questions)


def _whose(task: Task, verb: str, dice: Dice) -> str:
    """Now and then a holder passes its own work."""
    if verb in ("cancel", "retry"):
        return task.from_
    if task.status == "in-review" and verb != "finish" and dice.chance(0.75):
        return task.reviewer or ""
    return "" if verb in _HUMANS else task.holder or task.candidates[0]


def _step(world: World, machine: Machine, task: Task, verb: str, dice: Dice) -> tuple[str, Callable[[Node], object]]:
    name, number, failed = task.id, world.number(), dice.chance(0.2)
    proof = dice.pick([f"saw {number} rows"] * 4 + ["looks good", task.result.evidence if task.result else ""])
    verbs: dict[str, tuple[str, Callable[[Node], object]]] = {
        "look": ("looks for", partial(holders.look, world, machine)),
        "take": ("acks", partial(holders.take, world, machine, name)),
        "finish": (
            "reports a failure of" if failed else "finishes",
            partial(holders.finish, world, machine, name, f"loss 0.{number}", failed),
        ),
        "decline": ("declines", lambda node: node.decline(name, "busy")),
        "pass": (f'passes, with "{proof}",', lambda node: node.verify(name, proof)),
        "fail": ("fails the review of", lambda node: node.reject(name, f"row {number} is wrong")),
        "approve": ("has the human approve", lambda node: node.approve(name, "go ahead", key=world.register.key)),
        "deny": ("has the human deny", lambda node: node.deny(name, "no", key=world.register.key)),
        "cancel": ("cancels", lambda node: node.cancel(name, "not needed")),
        "retry": ("retries", lambda node: world.retried.setdefault(name, node.retry(name).id)),
    }
    return f"{verbs[verb][0]} {name[:8]}", verbs[verb][1]


def listen(world: World, machine: Machine, dice: Dice) -> None:
    work.read(world, machine, agent=dice.pick(AGENTS), pending=True)


def withdraw(world: World, machine: Machine, dice: Dice) -> None:
    """Mostly by the proposer, and when it matters most: with the commit due."""
    seen = [each for other in world.machines.values() for each in other.decisions if not each.done]
    if seen:
        decision = dice.pick([each for each in seen if each.status == "agreed"] * 5 + seen)
        machine = world.machines[decision.proposer] if dice.chance(0.7) else machine
        name = decision.id
        world.run(machine, f"withdraws {name[:8]}", lambda node: node.cancel(name, "not needed"), dice.pick(AGENTS))


def supersede(world: World, machine: Machine, dice: Dice) -> None:
    if machine.decisions:
        older, name, subject = dice.pick(machine.decisions).id, f"d{world.number()}", work.wording(world, dice)
        what = f'proposes {name} "{subject}" in place of {older[:8]}'
        world.run(machine, what, lambda node: node.propose(subject, id=name, supersedes=older), dice.pick(AGENTS))
