"""What spans both ledgers: looking an id up, what awaits this machine, and what is wrong with the files.

These are run the most, so whatever needs more than the folds belongs elsewhere.
"""

from __future__ import annotations

from twinrail.node.browse.views import Pending
from twinrail.node.context import Context
from twinrail.node.decisions.views import Decision, decision_view
from twinrail.node.history import withheld
from twinrail.node.mail.views import MessageStatus, message_status
from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import Problem
from twinrail.protocol.projects import concerns
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.tasks.guards import is_for
from twinrail.protocol.tasks.state import IN_REVIEW, SENT, TaskState
from twinrail.protocol.topics import DECISION, MESSAGE, TASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.tasks.views import Task
    from twinrail.protocol.vocabulary import DecisionStep, TaskStep


def status(context: Context, id: str) -> Decision | Task | MessageStatus:
    context.refresh()
    context.advance_plans()
    topic = context.ledgers.find(id, DECISION, TASK, MESSAGE)
    if topic.kind == DECISION:
        return decision_view(context.decisions, context.fleet(), fold_decision(topic.events))
    if topic.kind == TASK:
        job = context.deferred.describe_task(context, fold_task(topic.events))
        return job.replace(ignored=[*job.ignored, *withheld(context.messages, topic.id)])
    return message_status(topic.id, topic.events)


def pending(context: Context) -> list[Pending]:
    context.refresh()
    context.take_in_board()
    context.advance_plans()
    found, within = [], context.within
    for topic, events in context.decisions.awaiting():
        state = fold_decision(events)
        if concerns(within, state.root.event) and (owed := duties.owed_by(state, context.machine)):
            found.append((state.root.event.time_s, _pending_decision(topic, state, owed)))
    for _, events in list(context.messages.awaiting()):
        job = fold_task(events)
        if is_for(job, context.machine, context.agent, within) and context.briefing(job) is not None:
            found.append((job.task.time_s, _pending_task(job)))
    return [step for _, step in sorted(found, key=lambda each: (each[0], each[1].id))]


def problems(context: Context) -> list[Problem]:
    context.refresh()
    return context.receiver.problems()


def _pending_decision(topic: str, state: DecisionState, action: DecisionStep) -> Pending:
    now = state.position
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
    task, result, failure = job.task, job.result if job.status == IN_REVIEW else None, job.failed_review
    terms = {"criteria": task.criteria, "scope": task.scope, "details": task.details}
    if result:
        terms.update(result=result.text, evidence=result.evidence)
    elif failure:
        terms.update(failed_review=failure.text)
    action: TaskStep = "review" if result else "ack" if job.status == SENT else "result"
    given = {name: each for name, each in terms.items() if each} or None
    return Pending(
        job.id,
        action,
        job.sender,
        job.text,
        job.text,
        given,
        None,
        result.hash if result else None,
        task.from_board,
        task.project,
    )
