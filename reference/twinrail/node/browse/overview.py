"""What spans both ledgers: looking things up, what awaits this machine, its peers, and `tick`."""

from __future__ import annotations

from twinrail.node.context import Context
from twinrail.node.history import withheld
from twinrail.node.mail import targets
from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.errors import Refused
from twinrail.protocol.events import format_time
from twinrail.protocol.tasks.state import SENT, check_turn, fold_task
from twinrail.protocol.text import short
from twinrail.protocol.topics import DECISION, MESSAGE, TASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.browse.views import Peer, Pending
    from twinrail.node.decisions.views import Decision
    from twinrail.node.mail.views import MessageStatus
    from twinrail.node.tasks.views import Task
    from twinrail.protocol.errors import Problem


def status(context: Context, id: str) -> Decision | Task | MessageStatus:
    context.refresh()
    match = context.ledgers.find(id, DECISION, TASK, MESSAGE)
    topic, kind, events = match.id, match.kind, match.events
    if kind == DECISION:
        from twinrail.node.decisions.views import decision_view

        return decision_view(fold_decision(events), withheld(context.decisions, topic))
    from twinrail.node.mail.views import message_status
    from twinrail.node.tasks.views import task_view

    if kind != TASK:
        return message_status(topic, events)
    job = task_view(fold_task(events))
    return job.replace(ignored=[*job.ignored, *withheld(context.messages, topic)])


def pending(context: Context) -> list[Pending]:
    from twinrail.node.browse.views import Pending

    found = []
    targets.look_for_tasks(context)
    for topic, events in context.decisions.awaiting():
        state = fold_decision(events)
        now, step = state.position, duties.owed_by(state, context.machine) or ""
        row = Pending(topic, step, now.author, state.subject, now.text, now.details, state.tier, now.event.hash)
        found.append((state.root.event.time_s, topic, row))
    for topic, events in context.messages.awaiting():
        job = fold_task(events)
        if not check_turn(job, context.machine, context.agent):
            event, step = job.task, "ack" if job.status == SENT else "result"
            terms = {name: event.legacy_text(name) for name in ("criteria", "scope") if event.legacy_text(name)}
            text = event.text
            row = Pending(topic, step, job.sender, text, text, terms or None, None, None)
            row.unverified = "origin" in event.fields
            found.append((event.time_s, topic, row))
    return [row[2] for row in sorted(found, key=lambda row: row[:2])]


def peers(context: Context) -> list[Peer]:
    from twinrail.node.browse.views import Peer
    from twinrail.node.rooms import directory
    from twinrail.node.rooms.agents import describe

    context.refresh()
    fleet, load, found = context.fleet(), context.messages.open_by_holder(), []
    agents = describe(context, directory.joined(context.messages))
    for name, member in fleet.members.items():
        live, sign, silent_s = fleet.is_live(name), fleet.presence.get(name), fleet.silent_s.get(name)
        seen = None if silent_s is None else format_time(fleet.now_s - silent_s)
        since = (format_time(sign.since_s) if sign else seen) if live else None
        peer = Peer(name, live, member.capabilities, since, seen, load.get(name, 0), member.label, member.role)
        found.append(peer.replace(agents=tuple(each for each in agents if each.name.startswith(f"{name}/"))))
    unlisted = [name for name in targets.board_readers(context, fleet) if name not in fleet.members]
    return found + [Peer(name, False, [], None, None, load.get(name, 0), "", "board") for name in unlisted]


def problems(context: Context) -> list[Problem]:
    context.refresh()
    return [problem for ledger in context.ledgers for problem in context.receiver.problems(ledger)]


def scan(context: Context) -> list[Task]:
    """A robot that scans has received its tasks, and is still at work on those that it sees again."""
    from twinrail.node.tasks.verbs import ack

    names, found = [row.id for row in pending(context) if row.action in ("ack", "result")], []
    with context.writer.batch():
        for name in names:
            try:
                found.append(ack(context, name))
            except Refused as refusal:
                context.warn(f"task #{short(name)} is left out: {refusal}")
    return found
