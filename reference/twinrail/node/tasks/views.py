"""A task as callers see it."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.node.history import Entry, entry, ignored
from twinrail.node.mail.views import Receipt
from twinrail.protocol.event_types import Decline, Read, ResultEvent
from twinrail.protocol.mail import letters
from twinrail.protocol.record import Record
from twinrail.protocol.tasks.state import TaskState


class Result(Record):
    machine: str
    text: str
    evidence: str
    failed: bool
    late: bool


class Task(Record):
    id: str
    status: str
    holder: str | None
    epoch: int
    from_: str
    to: str
    text: str
    criteria: str
    scope: str
    candidates: Sequence[str]
    failover: bool
    result: Result | None
    late_results: Sequence[Result]
    receipts: Sequence[Receipt]
    events: Sequence[Entry]
    ignored: Sequence[Entry]
    unverified: bool = False
    """It was found on the board, where anybody can write any name."""


class Launcher(Record):
    name: str
    command: Sequence[str]
    trust: Sequence[str]
    folder: str
    """Where the command runs."""


def task_view(state: TaskState) -> Task:
    event = state.task
    return Task(
        id=state.id,
        status=state.status,
        holder=state.holder,
        epoch=state.epoch,
        from_=state.sender,
        to=event.to,
        text=event.text,
        criteria=event.criteria,
        scope=event.scope,
        candidates=state.candidates,
        failover=not event.no_failover,
        result=_result(state.result, late=False) if state.result else None,
        late_results=[_result(each, late=True) for each in state.late],
        receipts=[Receipt(name, _receipt(state, k)) for k, name in enumerate(state.candidates[: len(state.starts)])],
        events=[
            entry(each) for each in state.events if each.hash not in state.uncounted and not isinstance(each, Read)
        ],
        ignored=ignored(state.events, state.uncounted),
        unverified=event.from_board,
    )


def _result(event: ResultEvent, *, late: bool) -> Result:
    return Result(event.actor, event.text, event.evidence, event.failed, late)


def _receipt(state: TaskState, epoch: int) -> str:
    for result in state.results:
        if result.epoch == epoch:
            return "failed" if result.failed else "done"
    if any(each.epoch == epoch for each in state.late):
        return "late"
    if epoch + 1 < len(state.starts):
        return "declined" if isinstance(state.starts[epoch + 1], Decline) else "moved"
    if epoch in state.acks:
        return "acked"
    marks = letters.read_marks(state.id, state.events)
    return "read" if letters.has_read(marks, state.candidates[epoch], letters.task_mark(epoch)) else "sent"
