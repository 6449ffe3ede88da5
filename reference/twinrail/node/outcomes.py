"""`wait`: for what becomes of a task or a decision, chasing its timeouts meanwhile as `tick` would."""

from __future__ import annotations

from functools import partial

from twinrail.node.context import Context
from twinrail.node.decisions.chasing import DecisionChase
from twinrail.node.decisions.views import Decision, decision_view
from twinrail.node.tasks import verbs as tasks
from twinrail.node.tasks.views import Task
from twinrail.node.waiting import Until, changes
from twinrail.protocol.decisions.duties import is_answered
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import LEDGERS
from twinrail.protocol.topics import DECISION, TASK

_CHASE_EVERY_S = 10.0


def wait(context: Context, given: str, timeout_s: float | None, done: bool, until: Until) -> Task | Decision:
    """A task comes first, should the id start both."""
    context.refresh()
    try:
        topic = context.ledgers.find(given, TASK, DECISION)
    except BadInput:
        if not context.messages.starting_with(str(given).strip().lstrip("#"), 1):
            raise
        topic = context.ledgers.find(given, TASK)
    if topic.kind == TASK:
        return tasks.wait(context, topic.id, timeout_s, until)
    return _wait_for_decision(context, topic.id, timeout_s, done, until)


def _wait_for_decision(context: Context, id: str, timeout_s: float | None, done: bool, until: Until) -> Decision:
    chased_s = float("-inf")
    for _ in changes(context, timeout_s, *context.ledgers, at_least_every_s=1.0, until=until):
        now_s = context.clock()
        if not 0 <= now_s - chased_s < _CHASE_EVERY_S and id in dict(context.decisions.due(now_s)):
            chased_s = now_s
            with context.writer.in_passing("the decision is not chased from here"):
                _chase(context, id)
        state = fold_decision(context.ledgers.find(id, DECISION).events)
        if not state.open or (not done and is_answered(state, context.machine)):
            break
    return decision_view(context.decisions, context.fleet(), state)


def _chase(context: Context, id: str) -> None:
    """Every rail is read first, since silence can count as consent."""
    context.refresh(rails=True)
    with context.write(*LEDGERS, fresh=True, upkeep=True) as tx:
        DecisionChase(tx, partial(context.deferred.overlooked_risks, tx.fleet, context.settings)).run(only=id)
    context.refresh(rails=False)
