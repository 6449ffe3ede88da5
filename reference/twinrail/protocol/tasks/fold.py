"""From the events of one task to its state. Order of arrival, repeats and clocks change nothing.

1. A task passes through *legs*: a round of work, its review, and if that fails the next round. Each step from ACK to
   REVIEW names its `round`, and in a review the result that it is `of`.
2. Within a leg, epoch k, from 0, belongs to candidate k, and the highest epoch holds it. Only that candidate's machine
   can ACK, decline or give a result. Any machine may remind or move. A result completes the task unless its holder had
   seen the move, and so marked it `late`.
3. A task with `after` or at tier 2 has no leg before a START, and nor has a round past the cap. A step written before
   the START does not count.
4. A REVIEW counts only from a machine that the task names, and never from the one that gave the result.
5. A CANCEL counts from the sender or from a writer that is no agent, and outranks everything else.
6. A BLOCK counts until there is a START, or a FOLLOW of its cause.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import (
    Ack,
    Block,
    Cancel,
    Decline,
    Follow,
    Held,
    Move,
    Remind,
    Renamed,
    ResultEvent,
    Retry,
    ReviewEvent,
    Start,
    TaskEvent,
    TaskStep,
)
from twinrail.protocol.events import Event, logical_order
from twinrail.protocol.names import machine_of
from twinrail.protocol.tasks import guards
from twinrail.protocol.tasks.state import (
    ACKED,
    BLOCKED,
    CANCELLED,
    DONE,
    FAILED,
    IN_REVIEW,
    SENT,
    UNAVAILABLE,
    WAITING,
    Leg,
    TaskState,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import TaskStatus


def fold(events: Iterable[Event]) -> TaskState | None:
    """None until the TASK has arrived."""
    ordered = sorted({event.hash: event for event in events}.values(), key=logical_order)
    task = next((event for event in ordered if isinstance(event, TaskEvent)), None)
    return _TaskFold(TaskState(task, ordered)).run() if task else None


def fold_task(events: Iterable[Event]) -> TaskState:
    """For a topic that the index lists as a task, and that therefore has its TASK."""
    state = fold(events)
    assert state is not None
    return state


class _TaskFold:
    def __init__(self, state: TaskState) -> None:
        self.state, self.task = state, state.task
        self.steps: dict[tuple[int, str], list[TaskStep]] = {}
        """By round, and by the result that they review."""
        self.starts: dict[int, Start] = {}
        self.blocks: list[Block] = []
        self.followed: set[str] = set()

    def run(self) -> TaskState:
        state = self.state
        state.heirs = {each.machine: each.heir for each in state.events if isinstance(each, Renamed)}
        for event in state.events:
            self._sort_in(event)
        state.start, state.followed = self.starts.get(0), self.followed
        opener: Event | None = state.start if self.task.waits else self.task
        while opener and (failure := self._round(opener)):
            state.round, state.leg = state.round + 1, None
            # Past the cap, each round waits for the human.
            opener = failure if state.round < state.round_cap else self.starts.get(state.round)
        if state.leg is None:
            standing = (each for each in self.blocks if each.denied or each.cause not in self.followed)
            state.blocks = [each for each in standing if (each.round or 0) == state.round]
        for steps in self.steps.values():
            state.uncounted.update((step.hash, None) for step in steps)
        state.status = _status(state)
        return state

    def _sort_in(self, event: Event) -> None:
        state = self.state
        if isinstance(event, TaskStep):
            self.steps.setdefault((event.round or 0, event.of), []).append(event)
        elif isinstance(event, TaskEvent):
            if event is not self.task:
                state.uncounted[event.hash] = "another task has this id"
        elif isinstance(event, Start):
            self.starts.setdefault(event.round or 0, event)
        elif isinstance(event, Block):
            self.blocks.append(event)
        elif isinstance(event, Follow):
            self.followed.add(event.cause)
        elif isinstance(event, Retry):
            state.retried = True
        elif isinstance(event, Cancel) and not self._refused(
            event, guards.check_sender(state, event.actor, event.agent)
        ):
            state.cancel = state.cancel or event

    def _round(self, opener: Event) -> ReviewEvent | None:
        """The work and its review. Returns the review if that failed."""
        state = self.state
        state.leg = state.work = work = self._leg(Leg(opener, self._candidates(), state.round))
        # When two holders both finished, a success outranks a failure, and one that was reviewed the other.
        work.result = min(work.results, key=lambda each: each.failed, default=None)
        reviews = [self._review(each) for each in work.results if not each.failed] if self.task.review else ()
        if not reviews:
            return None
        state.leg = review = min(reviews, key=lambda each: each.verdict.failed if each.verdict else 2)
        work.result, state.reviews = review.of, [*state.reviews, review]
        return review.verdict if review.verdict and review.verdict.failed else None

    def _candidates(self) -> Sequence[str]:
        """Work that failed its review goes back to the agent that did it."""
        last, named = self.state.result, self.state.named
        candidates = list(map(named, self.task.candidates))
        if last is None:
            return candidates
        return [named(last.writer), *(name for name in candidates if machine_of(name) != named(last.actor))]

    def _review(self, result: ResultEvent) -> Leg:
        named = self.state.named
        others = [name for name in map(named, self.task.reviewers) if machine_of(name) != named(result.actor)]
        return self._leg(Leg(result, others, self.state.round, result))

    def _leg(self, leg: Leg) -> Leg:
        for step in sorted(self.steps.pop((leg.round, leg.of.hash if leg.of else ""), ()), key=_epoch_of):
            if isinstance(step, ReviewEvent):
                self._judge(leg, step)
            elif not self._refused(step, _check_step(leg, step, self.state.named(step.actor))):
                self._count(leg, step)
        return leg

    def _count(self, leg: Leg, step: TaskStep) -> None:
        """Every step names the epoch that it is about; a MOVE or a DECLINE ends that epoch."""
        epoch = _epoch_of(step)
        if epoch >= len(leg.starts):
            self.state.uncounted[step.hash] = None
        elif isinstance(step, Ack):
            leg.acks[epoch] = step
        elif isinstance(step, Remind):
            leg.reminders.setdefault(epoch, step)
        elif isinstance(step, Held):
            leg.holds.setdefault(epoch, step)
        elif isinstance(step, ResultEvent):
            ended_it = epoch + 1 < len(leg.starts) and leg.starts[epoch + 1].actor == step.actor
            (self.state.late if ended_it or step.late else leg.results).append(step)
        elif isinstance(step, (Move, Decline)) and epoch + 1 == len(leg.starts):
            leg.starts.append(step)

    def _judge(self, leg: Leg, review: ReviewEvent) -> None:
        """Of two reviews that crossed, one that failed stands."""
        if leg.of is None:
            self._refused(review, Refused("no-result", "it names no result"))
            return
        refusal = guards.check_reviewer(self.state, leg.of, review.actor) or guards.check_verdict(
            self.task, leg.of, review.text, review.check.get("exit_code"), review.failed
        )
        if not self._refused(review, refusal) and (leg.verdict is None or review.failed > leg.verdict.failed):
            leg.verdict = review

    def _refused(self, event: Event, refusal: Refused | None) -> bool:
        if refusal:
            self.state.uncounted[event.hash] = refusal.reason
        return refusal is not None


def _check_step(leg: Leg, step: TaskStep, machine: str) -> Refused | None:
    if leg.candidate(_epoch_of(step)) is None:
        return Refused("no-epoch", "it names no epoch of this task")
    if isinstance(leg.starts[0], Start) and logical_order(step) < logical_order(leg.starts[0]):
        return Refused(WAITING, "it was written while the task was still waiting")
    if isinstance(step, (Remind, Move)):
        return None  # Any machine may chase.
    if refusal := guards.check_holder(leg, step.epoch, machine):
        return refusal
    if not isinstance(step, ResultEvent):
        return None
    return Refused(IN_REVIEW, "a reviewer gives no result") if leg.of else guards.check_evidence(step.evidence)


def _status(state: TaskState) -> TaskStatus:
    leg = state.leg
    if state.cancel:
        return CANCELLED
    if leg is None:
        return FAILED if state.denial else BLOCKED if state.blocks else WAITING
    if leg.of:
        return DONE if leg.verdict else IN_REVIEW
    if leg.result:
        return FAILED if leg.result.failed else DONE
    return UNAVAILABLE if leg.holder is None else ACKED if leg.ack else SENT


def _epoch_of(step: TaskStep) -> int:
    return -1 if step.epoch is None else step.epoch
