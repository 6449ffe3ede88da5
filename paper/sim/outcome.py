"""The checks after healing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from sim import promises as p
from sim import work
from sim.history import Fact
from sim.promises import require
from sim.world import CAPABILITY, World


def survivors(world: World) -> set[bytes]:
    """The events of which some machine's local state, or the chat, has a copy."""
    lines = {parcel.line for post in (*world.room.posts, *world.room.delayed) for parcel in post}
    return lines.union(*(machine.held() for machine in world.machines.values())) & world.history.by_line.keys()


def in_the_folder(world: World) -> set[bytes]:
    first = next(iter(world.machines.values()))
    return {line for path in first.shards() for line in first.disk.data[path].split(b"\n")[:-1]}


def all_hold(world: World, survived: set[bytes]) -> bool:
    return not _lacking(world, survived)


def nothing_lost(world: World, survived: set[bytes]) -> None:
    lacking = _lacking(world, survived)
    require(not lacking, p.DURABLE, lacking)


def _lacking(world: World, survived: set[bytes]) -> str:
    """A copy that only lies in the folder counts if it is still there, as the sync tool may overwrite it unread."""
    held = {name: machine.held() for name, machine in world.machines.items()}
    anywhere = survived.union(in_the_folder(world), *held.values())
    for line, fact in world.history.by_line.items():
        if line in anywhere and (without := [name for name, lines in held.items() if line not in lines]):
            return f"{fact} survives, but never reaches {', '.join(without)}"
    return ""


def unfinished(world: World) -> str:
    """Something that has neither ended nor reached the human. Nothing if there is none."""
    machine = next(iter(world.machines.values()))
    posted = [world.history.by_line[parcel.line] for post in world.alert_room.posts for parcel in post]
    told = {name for fact in posted for name in _tells_of(world, fact)}
    for decision in machine.decisions:
        ended = decision.status == "rejected" or (decision.done and not decision.objections)
        if not ended and decision.id not in told:
            return f"{decision.id} is {decision.status}, and the human has not heard of it"
    for task in machine.tasks:
        if task.status in ("sent", "acked") or (task.status == "unavailable" and task.id not in told):
            return f"task {task.id[:8]} is {task.status}, and the human has not heard of it"
    return ""


def _tells_of(world: World, alert: Fact) -> Iterator[str]:
    """A notice about many things shows the first, counts the rest, and has a marker for the event behind each."""
    yield alert.topic
    for marker in alert.fields.get("topics", ()):
        start = marker.partition(":")[2]
        for name, fact in world.history.by_hash.items():
            if len(start) == 16 and name.startswith(start):
                yield from _tells_of(world, fact)


def asked_once(world: World, calm_from: int) -> None:
    """From `calm_from` on the machines saw each other tick. Before it, each side of a partition may have asked."""
    first: dict[object, Fact] = {}
    held = next(iter(world.machines.values())).held()
    for number, fact in enumerate(world.history.by_line.values()):
        for cause in _causes(fact) if fact.line in held else ():
            earlier = first.setdefault(cause, fact)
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


def _causes(fact: Fact) -> list[object]:
    fields = fact.fields
    if fact.type == "ESCALATE":
        reason = fields["text"] if fields["cause"] == "asked" else sorted(fields.get("about", ()))
        return [(fields["position"], fields["cause"], str(reason))]
    if fact.type == "NOTICE" and fields.get("human"):
        return list(fields.get("topics") or [fact.topic])
    return []


def same_state(world: World) -> None:
    first, *others = world.machines.values()
    claims = bool(world.history.of_type("CLAIM"))
    views = {x.name: (x.decisions, x.tasks, x.node.claims() if claims else []) for x in world.machines.values()}
    for other in others:
        for what, one, two in zip(("decisions", "tasks", "claims"), views[first.name], views[other.name]):
            require(one == two, p.SAME_STATE, f"{first.name} and {other.name} show different {what}")


def mail_shown(world: World) -> None:
    messages = world.history.of_type("MSG")
    for machine in world.machines.values() if messages or world.read else ():
        work.read(world, machine)
        held, names = machine.held(), [machine.name]
        for fact in messages:
            group = ["ALL", *[f"@{CAPABILITY}"] * (machine.name in world.setup.workers)]
            if fact.line in held and fact.fields["to"] in names + group * (fact.actor != machine.name):
                shown = (machine.name, fact.topic) in world.displayed
                require(shown, p.DELIVERED, f'{machine.name} is never shown "{fact.fields["text"]}"')
