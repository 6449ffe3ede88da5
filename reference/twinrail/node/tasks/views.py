"""A task as callers see it."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.node.history import Entry, entry, ignored
from twinrail.node.mail.views import Receipt
from twinrail.protocol.content import Content
from twinrail.protocol.event_types import Decline, Read, ResultEvent, ReviewEvent, successor_id
from twinrail.protocol.mail import letters
from twinrail.protocol.projects import Code
from twinrail.protocol.proofs import Check
from twinrail.protocol.record import Record
from twinrail.protocol.tasks.letters import offer_mark
from twinrail.protocol.tasks.state import DEFAULT_TIER, DONE, IN_REVIEW, Leg, TaskState
from twinrail.protocol.text import one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.protocol.vocabulary import ReceiptStatus, TaskStatus, WorkerRole

PROGRESS_CHARS = 300


class Result(Record, omit_empty=("details", "code")):
    machine: str
    text: str
    evidence: str
    failed: bool
    late: bool
    details: Any = None
    code: Code | None = None


class Review(Record, omit_empty=("check", "code")):
    machine: str
    passed: bool
    text: str
    """The proof, or what is wrong."""
    result: Result
    """The one that it judged."""
    check: Check | None = None
    code: Code | None = None


class Input(Record, omit_empty=("result", "details")):
    """What a task came after."""

    id: str
    text: str
    """That task's text, or that decision's position."""
    result: Result | None = None
    details: Any = None
    """Of a position."""


_SELDOM_SET = ("details", "risks", "queue", "review", "reviewer", "reviews", "result_hash", "inputs", "progress", "why")


class Task(Record, omit_empty=(*_SELDOM_SET, "retry_of", "retried_as", "one_installation"), frozen=False):
    id: str
    status: TaskStatus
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
    verified: bool = False
    """It is done, and a second machine's review says so."""
    tier: int = DEFAULT_TIER
    after: Sequence[str] = ()
    project: str | None = None
    ts: str = ""
    details: Any = None
    risks: Sequence[str] = ()
    queue: bool = False
    review: str = ""
    """Who may review it: `any`, a machine or `@capability`."""
    reviewer: str | None = None
    """Whose duty the review is now."""
    reviews: Sequence[Review] = ()
    result_hash: str = ""
    """Of the result that is in review."""
    inputs: Sequence[Input] = ()
    """Once it has started: what each of `after` came to."""
    progress: str = ""
    """The latest line of its holder or reviewer."""
    why: str = ""
    """Why it is not moving, if it is not."""
    retry_of: str = ""
    retried_as: str = ""
    one_installation: Sequence[str] = ()
    """Its holder and its reviewer, if they were one installation under two names."""

    @property
    def done(self) -> bool:
        return self.status == DONE


class Wire:
    """What a worker and the function that it has called tell each other."""

    cancelled = False
    progress = ""

    def attach(self, task: Task) -> RunningTask:
        running = RunningTask(**vars(task))
        vars(running)["_wire"] = self
        return running


class RunningTask(Task, frozen=False):
    """The task that a worker's function is given. Neither addition blocks, so an async function may use them."""

    _wire = Wire()

    @property
    def cancelled(self) -> bool:
        """The function should return: the task was cancelled or has moved on, its time is up, or the worker ends."""
        return self._wire.cancelled

    def post_progress(self, text: str) -> None:
        """Show one line as the task's `progress`. The latest is posted, every five seconds at most."""
        self._wire.progress = one_line(Content().text(text, "the progress", required=False), PROGRESS_CHARS)


class Launcher(Record, frozen=False):
    name: str
    command: Sequence[str]
    trust: Sequence[str]
    folder: str
    """Where the command runs."""
    role: WorkerRole = "launcher"
    """A `worker` takes plain tasks instead of those for a fresh agent, and a `reviewer` takes reviews."""

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_json().items() if (key, value) != ("role", "launcher")}


def task_view(state: TaskState) -> Task:
    """From the task's own events. `describing.describe` adds what other topics and the fleet tell."""
    event, work, leg = state.task, state.work, state.leg
    reviewing = leg if state.status == IN_REVIEW else None
    return Task(
        id=state.id,
        status=state.status,
        holder=state.holder,
        epoch=work.epoch if work else 0,
        from_=state.sender,
        to=event.to,
        text=state.text,
        criteria=event.criteria,
        scope=event.scope,
        candidates=work.candidates if work else event.candidates,
        failover=not event.no_failover,
        result=final_result(state),
        late_results=[_result(each, late=True) for each in state.late],
        receipts=receipts(state, work) if work else [],
        events=[
            entry(each) for each in state.events if each.hash not in state.uncounted and not isinstance(each, Read)
        ],
        ignored=ignored(state.events, state.uncounted),
        unverified=event.from_board,
        verified=state.status == DONE and bool(event.review),
        tier=state.tier,
        after=state.needs,
        project=event.project or None,
        ts=event.ts,
        details=event.details,
        risks=event.risks,
        queue=event.queue,
        review=event.review,
        reviewer=reviewing.holder if reviewing else None,
        reviews=[_review(each.verdict, each.of) for each in state.reviews if each.verdict and each.of],
        result_hash=reviewing.of.hash if reviewing and reviewing.of else "",
        progress=leg.ack.text if leg and leg.ack and state.open else "",
        retry_of=event.retry_of,
        retried_as=successor_id(state.id) if state.retried else "",
    )


def final_result(state: TaskState) -> Result | None:
    if denial := state.denial:
        return Result(denial.actor, denial.text, f"decision {short(denial.cause)}", failed=True, late=False)
    return _result(state.result) if state.result else None


def _result(event: ResultEvent, *, late: bool = False) -> Result:
    return Result(event.actor, event.text, event.evidence, event.failed, late, event.details, Code.of(event.code))


def _review(event: ReviewEvent, of: ResultEvent) -> Review:
    return Review(event.actor, not event.failed, event.text, _result(of), Check.of(event.check), Code.of(event.code))


def receipts(state: TaskState, work: Leg) -> list[Receipt]:
    return [Receipt(name, _receipt(state, work, k)) for k, name in enumerate(work.candidates[: len(work.starts)])]


def _receipt(state: TaskState, work: Leg, epoch: int) -> ReceiptStatus:
    for result in work.results:
        if result.epoch == epoch:
            return "failed" if result.failed else "done"
    if any((each.round or 0, each.epoch) == (work.round, epoch) for each in state.late):
        return "late"
    if epoch + 1 < len(work.starts):
        return "declined" if isinstance(work.starts[epoch + 1], Decline) else "moved"
    if epoch in work.acks:
        return "acked"
    marks = letters.read_marks(state.id, state.events)
    return "read" if letters.has_read(marks, work.candidates[epoch], offer_mark(work, epoch)) else "sent"
