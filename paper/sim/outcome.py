"""The checks after healing."""

from __future__ import annotations

import gzip
from collections import Counter
from collections.abc import Iterator

from sim import holders, work
from sim import promises as p
from sim.history import Fact
from sim.machine import BUS, Machine
from sim.promises import require
from sim.world import CAPABILITY, World
from twinrail import Claim, Decision

_MOVING = {"proposed", "countered", "agreed", "escalated", "conflict", "waiting", "sent", "acked", "in-review"}
"""What has one of these is checked in its own right."""


def survivors(world: World) -> set[bytes]:
    """The events of which some machine's local state, or the chat, has a copy."""
    lines = {parcel.line for post in (*world.room.posts, *world.room.delayed) for parcel in post}
    return lines.union(*(machine.held() for machine in world.machines.values())) & world.history.by_line.keys()


def in_the_folder(world: World) -> set[bytes]:
    first = next(iter(world.machines.values()))
    shards = [first.disk.data[path] for path in first.shards()]
    shards += [gzip.decompress(first.disk.data[path]) for path in first.disk.under(BUS) if path.endswith(".gz")]
    return {line for shard in shards for line in shard.split(b"\n")[:-1]}


def all_hold(world: World, survived: set[bytes]) -> bool:
    return not _lacking(world, survived)


def nothing_lost(world: World, survived: set[bytes]) -> None:
    lacking = _lacking(world, survived)
    require(not lacking, p.DURABLE, lacking)


def _lacking(world: World, survived: set[bytes]) -> str:
    """A copy that only lies in the folder counts if it is still there, as the sync tool may overwrite it unread."""
    held = {name: machine.held() for name, machine in world.machines.items()}
    anywhere = survived.union(in_the_folder(world), *held.values()) - world.history.pruned()
    for line, fact in world.history.by_line.items():
        if (
            line in anywhere
            and not fact.is_intruders
            and (without := [name for name, lines in held.items() if line not in lines])
        ):
            return f"{fact} survives, but never reaches {', '.join(without)}"
    return ""


def unfinished(world: World) -> str:
    """Something that has neither ended nor reached the human. Nothing if there is none."""
    machine = next(iter(world.machines.values()))
    told = _told(world)
    for decision in machine.decisions:
        only_asks = _task_of(world, decision) or decision.id in world.attempts
        released = decision.status in ("agreed", "committed") and only_asks
        ended = decision.status in ("rejected", "cancelled") or released or (decision.done and not decision.objections)
        if not ended and decision.id not in told:
            return f"{decision.id} is {decision.status}, and the human has not heard of it"
    asked = _asked(world, machine, told)
    unended = {each.id for each in machine.tasks if each.status in ("waiting", "sent", "acked", "in-review")}
    for task in (each for each in machine.tasks if each.id not in asked):
        if task.status == "sent" and unended.intersection(task.after):
            continue  # It started too early, and still waits for a step that is judged in its own right.
        unclaimed = task.status == "in-review" or (task.status == "unavailable" and not task.retried_as)
        running = task.status in ("sent", "acked") or task.reviewer
        if not (task.queue and running) and (running or (unclaimed and task.id not in told)):
            return f"task {task.id[:8]} is {task.status}, and the human has not heard of it"
    return ""


def stuck(world: World) -> str:
    """A task that waits, though not for anything that somebody knows to be theirs. Nothing if there is none."""
    machine, told = next(iter(world.machines.values())), _told(world)
    status = {each.id: each.status for each in machine.decisions} | {each.id: each.status for each in machine.tasks}
    asked = _asked(world, machine, told)
    for task in (each for each in machine.tasks if each.id not in asked):
        needs = [status.get(name, "missing") for name in task.after]
        if task.status == "waiting" and not (task.id in told or _MOVING.intersection(needs)):
            return f"task {task.id[:8]} waits, and nobody has heard of it; what it needs is {needs}"
        duty = task.reviewer or (task.status in ("sent", "acked") and task.holder)
        # One that has started, and whose need is not met after all, is kept from its holder. Only `status` says so.
        is_due = task.queue and task.id not in told and {"done", "committed"}.issuperset(needs)
        if is_due and duty and task.id not in _shown_to(world, duty):
            return f"task {task.id[:8]} is queued for {duty}, which is not shown it"
        for name in task.after if task.status == "blocked" else ():
            if world.retried.get(name) in status:
                return f"task {task.id[:8]} does not follow the retry of {name[:8]}"
    return ""


def _shown_to(world: World, inbox: str) -> set[str]:
    name, _, agent = inbox.partition("/")
    machine = world.machines[name]
    machine.act_as(agent)
    shown = {item.id for item in holders.look(world, machine, machine.node)}
    machine.act_as("")
    return shown


def blocks_told(world: World) -> None:
    for task in (each for each in next(iter(world.machines.values())).tasks if each.status == "blocked"):
        name, _, agent = task.from_.partition("/")
        work.read(world, world.machines[name], agent=agent)
        shown = any("is blocked" in text for text in world.displayed.get((task.from_, task.id), ()))
        require(shown, p.PLANS_MOVE, f"{task.from_} is never told that {task.id[:8]} is blocked")


def _asked(world: World, machine: Machine, told: set[str]) -> set[str | None]:
    """The tasks about which a question is open, and was posted."""
    return {_task_of(world, x) for x in machine.decisions if x.status == "escalated" and x.id in told}


def _task_of(world: World, decision: Decision) -> str | None:
    """The task that it releases, if it is only that."""
    return world.history.by_topic[decision.id][0].fields.get("task")


def _told(world: World) -> set[str]:
    posted = [world.history.by_line[parcel.line] for post in world.alert_room.posts for parcel in post]
    return {name for fact in posted for name in _tells_of(world, fact)}


def _tells_of(world: World, alert: Fact) -> Iterator[str]:
    """A notice about many things shows the first, counts the rest, and has a marker for the event behind each."""
    yield alert.topic
    for marker in alert.fields.get("topics", ()):
        start = marker.partition(":")[2]
        yield start.partition(":")[0]
        for name, fact in world.history.by_hash.items():
            if len(start) == 16 and name.startswith(start):
                yield from _tells_of(world, fact)


def asked_once(world: World, calm_from: int) -> None:
    """From `calm_from` on the machines saw each other tick. Before it, each side of a partition may have asked."""
    first: dict[object, Fact] = {}
    held = next(iter(world.machines.values())).held()
    for number, fact in enumerate(world.history.by_line.values()):
        for cause in _causes(fact) if fact.line in held else ():
            earlier = first.setdefault((cause, _is_shut_out(world, fact) and fact.actor), fact)
            same_run = earlier.acknowledged and (earlier.actor, earlier.life) == (fact.actor, fact.life)
            # An accept asks at once where it finds the need, so two that cross each other both do.
            calm = number >= calm_from and fact.by_tick
            require(
                earlier is fact or not (calm or same_run),
                p.ASKED_ONCE,
                f"{fact} repeats {earlier}: {fact.fields.get('text')}",
            )
    for line, posts in Counter(parcel.line for post in world.alert_room.posts for parcel in post).items():
        fact = world.history.by_line[line]
        machine = world.machines[fact.actor]
        # A machine that cannot tell whether a post arrived has to post again.
        doubts = machine.crashes + (machine.alerts.unsure_posts if machine.alerts else 0)
        require(posts <= 1 + doubts, p.ASKED_ONCE, f"{fact} is posted {posts} times")


def _is_shut_out(world: World, alert: Fact) -> bool:
    """The statement that put its machine out had not seen it. It must silence no member, as a thief could write it."""
    register = world.register
    ends = register.statements("revoke", alert.actor) or register.statements("admit")
    return alert.actor in register.leaving and any(alert.line not in end.knew for end in ends)


def _causes(fact: Fact) -> list[object]:
    fields = fact.fields
    if fact.type == "ESCALATE":
        reason = fields["text"] if fields["cause"] == "asked" else sorted(fields.get("about", ()))
        return [(fields["position"], fields["cause"], str(reason))]
    if fact.type == "NOTICE" and fields.get("human"):
        return list(fields.get("topics") or [(fact.topic, fields.get("step"))])
    return []


def same_state(world: World) -> None:
    first, *others = world.machines.values()
    views = {x.name: (_decisions(world, x), x.tasks, _claims(world, x)) for x in world.machines.values()}
    for other in others:
        for what, one, two in zip(("decisions", "tasks", "claims"), views[first.name], views[other.name]):
            require(one == two, p.SAME_STATE, f"{first.name} and {other.name} show different {what}")


def _decisions(world: World, machine: Machine) -> list[Decision]:
    """An intruder's line may be lost before it has reached everybody, and is then listed as ignored only by some.

    What rests on it is ignored by those, and waits on the others. It has to count on none.
    """
    everywhere = set.intersection(*(each.held() for each in world.machines.values()))
    uneven: set[str] = set()
    for line, fact in world.history.by_line.items():
        named = (fact.fields.get("commit"), *fact.fields.get("basis", ()))
        if (fact.is_intruders and line not in everywhere) or not uneven.isdisjoint(named):
            uneven.add(fact.hash)
    lists = ("ignored", "waiting", "voided")
    return [
        each.replace(**{name: [x for x in getattr(each, name) if x.hash not in uneven] for name in lists})
        for each in machine.decisions
    ]


def _claims(world: World, machine: Machine) -> list[Claim]:
    """One that came before its stamp runs from first sight, so each machine has its own end for it."""
    claims = machine.node.claims() if world.history.of_type("CLAIM") else []
    return [each for each in claims if each.id not in world.early_claims]


def mail_shown(world: World) -> None:
    """A pruned message was judged then: one inbox on each machine that it was for had been shown it."""
    pruned = world.history.pruned()
    messages = [fact for fact in world.history.of_type("MSG") if fact.line not in pruned]
    for machine in world.machines.values() if messages or world.read else ():
        work.read(world, machine)
        held, names = machine.held(), [machine.name]
        for fact in messages:
            group = ["ALL", *[f"@{CAPABILITY}"] * (machine.name in world.setup.workers)]
            counts = not fact.forged and world.register.leaving.isdisjoint([fact.actor, machine.name])
            if counts and fact.line in held and fact.fields["to"] in names + group * (fact.actor != machine.name):
                shown = (machine.name, fact.topic) in world.displayed
                require(shown, p.DELIVERED, f'{machine.name} is never shown "{fact.fields["text"]}"')
