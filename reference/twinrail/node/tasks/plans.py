"""Moving the tasks that wait. Whoever looks at the ledger does it, so a plan goes on while its sender sleeps."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.ledger.ledgers import Ledgers
from twinrail.node.context import Context
from twinrail.node.decisions.grounds import require_grounds, time_of_use
from twinrail.node.operations.views import Action, action_of
from twinrail.node.transaction import Transaction
from twinrail.protocol.decisions import fold as decision_fold
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import Refused, StorageError
from twinrail.protocol.event_types import Start
from twinrail.protocol.events import DECISIONS, LEDGERS, Draft, Event
from twinrail.protocol.tasks import fold as task_fold
from twinrail.protocol.tasks import plans
from twinrail.protocol.tasks.state import TaskState
from twinrail.protocol.text import short
from twinrail.protocol.topics import DECISION, TASK

_READER = "plans"


class Folds:
    """Tasks and decisions by their whole id, each folded once, with what a transaction has added to them."""

    def __init__(self, ledgers: Ledgers) -> None:
        self._ledgers = ledgers
        self._tasks: dict[str, TaskState | None] = {}
        self._decisions: dict[str, DecisionState | None] = {}
        self.known = plans.Known(self.task, self.decision, lambda id: ledgers.decisions.successors([id]).get(id))

    def task(self, id: str) -> TaskState | None:
        if id not in self._tasks:
            self._tasks[id] = task_fold.fold(self._ledgers.messages.events_of(id))
        return self._tasks[id]

    def decision(self, id: str) -> DecisionState | None:
        if id not in self._decisions:
            self._decisions[id] = decision_fold.fold(self._ledgers.decisions.events_of(id))
        return self._decisions[id]

    def add(self, state: TaskState, events: Sequence[Event]) -> TaskState:
        """The task as it stands with those of the events that are its own."""
        own = [each for each in events if each.topic == state.id]
        self._tasks[state.id] = state = task_fold.fold_task([*state.events, *own]) if own else state
        return state


def advance(context: Context, dry: bool) -> list[Action]:
    """Only what has changed since the last look is folded, however many tasks wait."""
    context.refresh(DECISIONS, rails=False)
    try:
        with context.state.lock.if_possible():
            looked_to = [(ledger, ledger.last_change()) for ledger in context.ledgers]
            news = {*context.messages.news_for(_READER, TASK), *context.decisions.news_for(_READER, DECISION)}
        if not news:
            return []
        actions, is_whole = _move_all(context, news, dry)
        if is_whole and not dry:
            for ledger, last_change in looked_to:
                ledger.caught_up(_READER, last_change)
    except StorageError as error:
        context.warn(f"the tasks that wait cannot be moved: {error}")
        return []
    return actions


def _move_all(context: Context, news: set[str], dry: bool) -> tuple[list[Action], bool]:
    """What it did, and whether nothing had to be put off."""
    waiting = context.messages.waiting()
    due = [name for name, ids in waiting.items() if name in news or not news.isdisjoint(ids)]
    if not due:
        return [], True
    followers: dict[str, list[str]] = {}
    for name, ids in waiting.items():
        for id in ids:
            followers.setdefault(id, []).append(name)
    actions, is_whole = [], True
    with context.write(*LEDGERS, fresh=True, quiet=True, dry=dry) as tx:
        folds = Folds(tx.ledgers)
        for name in due:
            try:
                steps = move(tx, folds, state) if (state := folds.task(name)) else []
            except Refused as refusal:
                tx.warn(f"task #{short(name)} goes on waiting: {refusal}")
                is_whole = False
                continue
            actions += [action_of(name, step, step.text) for step in steps]
            if steps and not dry:
                due += followers.get(name, ())
    return actions, is_whole


def move(tx: Transaction, folds: Folds, state: TaskState) -> list[Draft]:
    """Add all that is due for one task, and return it."""
    taken: list[Draft] = []
    while steps := plans.next_steps(state, folds.known, _now_s(tx, folds, state)):
        if isinstance(steps[0], Start):
            require_approvals_stand(tx, folds, state, state.question_id)
        taken += steps
        before, state = state, folds.add(state, tx.add(*steps))
        if state is before:
            break
    return taken


def require_approvals_stand(tx: Transaction, folds: Folds, state: TaskState, question_id: str) -> None:
    """A task rests on an approval as a commit does, so this machine must lack nothing that could void it."""
    for decision in filter(None, map(folds.decision, filter(None, (*state.task.decisions, question_id)))):
        if decision.position.approved:
            require_grounds(tx, decision)


def _now_s(tx: Transaction, folds: Folds, state: TaskState) -> float:
    question = folds.decision(state.question_id) if state.question_id else None
    return time_of_use(tx, question) if question else tx.fleet.now_s
