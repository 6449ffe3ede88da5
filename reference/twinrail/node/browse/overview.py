"""What spans both ledgers: looking an id up, what awaits this machine, and what is wrong with the files.

These are run the most, so whatever needs more than the folds belongs elsewhere.
"""

from __future__ import annotations

from twinrail.node.browse.views import Pending
from twinrail.node.context import Context
from twinrail.node.decisions.views import Decision, decision_view
from twinrail.node.history import withheld
from twinrail.node.mail.views import MessageStatus, message_status
from twinrail.node.tasks.views import Task, task_view
from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import Problem
from twinrail.protocol.projects import concerns
from twinrail.protocol.tasks.state import SENT, TaskState, check_turn, fold_task
from twinrail.protocol.topics import DECISION, MESSAGE, TASK


def status(context: Context, id: str) -> Decision | Task | MessageStatus:
    context.refresh()
    topic = context.ledgers.find(id, DECISION, TASK, MESSAGE)
    if topic.kind == DECISION:
        return decision_view(context.decisions, fold_decision(topic.events))
    if topic.kind == TASK:
        job = task_view(fold_task(topic.events))
        return job.replace(ignored=[*job.ignored, *withheld(context.messages, topic.id)])
    return message_status(topic.id, topic.events)


def pending(context: Context) -> list[Pending]:
    context.refresh()
    context.board.take_in(context.writer)
    found, within = [], context.within
    for topic, events in context.decisions.awaiting():
        state = fold_decision(events)
        if concerns(within, state.root.event):
            found.append((state.root.event.time_s, _pending_decision(topic, state, context.machine)))
    for _, events in context.messages.awaiting():
        job = fold_task(events)
        if not check_turn(job, context.machine, context.agent):
            found.append((job.task.time_s, _pending_task(job)))
    return [step for _, step in sorted(found, key=lambda each: (each[0], each[1].id))]


def problems(context: Context) -> list[Problem]:
    context.refresh()
    return context.receiver.problems()


def _pending_decision(topic: str, state: DecisionState, machine: str) -> Pending:
    now, action = state.position, duties.owed_by(state, machine) or ""
    return Pending(
        topic,
        action,
        now.author,
        state.subject,
        now.text,
        now.details,
        state.tier,
        now.event.hash,
        project=state.project,
    )


def _pending_task(job: TaskState) -> Pending:
    task, action = job.task, "ack" if job.status == SENT else "result"
    terms = {name: text for name, text in (("criteria", task.criteria), ("scope", task.scope)) if text}
    return Pending(job.id, action, job.sender, task.text, task.text, terms or None, None, None, task.from_board)
