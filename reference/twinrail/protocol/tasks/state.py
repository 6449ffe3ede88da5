"""The state of one task. It passes through legs: a round of work, its review, and if that fails the next round."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from twinrail.protocol.decisions.state import DEFAULT_ROUND_CAP
from twinrail.protocol.event_types import (
    Ack,
    Block,
    Cancel,
    Decline,
    Held,
    Notice,
    Remind,
    ResultEvent,
    ReviewEvent,
    Start,
    TaskEvent,
    successor_id,
)
from twinrail.protocol.events import Event, Timer, positive
from twinrail.protocol.names import machine_of, renamed
from twinrail.protocol.text import one_line
from twinrail.quick import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Final

    from twinrail.protocol.vocabulary import TaskStatus

WAITING: Final = "waiting"
SENT: Final = "sent"
ACKED: Final = "acked"
IN_REVIEW: Final = "in-review"
DONE: Final = "done"
FAILED: Final = "failed"
UNAVAILABLE: Final = "unavailable"
CANCELLED: Final = "cancelled"
BLOCKED: Final = "blocked"
OPEN = (WAITING, SENT, ACKED, IN_REVIEW)
ENDED_BADLY = (FAILED, UNAVAILABLE, CANCELLED)

ANY_REVIEWER = "any"
ACK_MIN = 20
LEASE_MIN = 60
DEFAULT_TIER = 1


class Leg:
    """One job that is passed along candidates. Epoch k belongs to candidate k, and the highest epoch has it."""

    def __init__(self, start: Event, candidates: Sequence[str], round: int, of: ResultEvent | None = None) -> None:
        self.candidates, self.round = candidates, round
        self.of = of
        """The result that is reviewed. None for work."""
        self.starts: list[Event] = [start]
        """For each epoch so far, the event that began it."""
        self.acks: dict[int, Ack] = {}
        """Each epoch's last ACK. A repeat renews the lease."""
        self.reminders: dict[int, Remind] = {}
        self.holds: dict[int, Held] = {}
        self.result: ResultEvent | None = None
        """The one that stands among `results`."""
        self.results: list[ResultEvent] = []
        self.verdict: ReviewEvent | None = None

    @property
    def name(self) -> str:
        """Tells it from the task's other legs. The first has none."""
        return f"-{self.round}{self.of.hash[:8] if self.of else ''}" if self.round or self.of else ""

    @property
    def epoch(self) -> int:
        return (self.result.epoch or 0) if self.result else len(self.starts) - 1

    @property
    def holder(self) -> str | None:
        return self.candidate(self.epoch)

    @property
    def ack(self) -> Ack | None:
        """The holder's last."""
        return self.acks.get(self.epoch)

    def candidate(self, epoch: int) -> str | None:
        return self.candidates[epoch] if 0 <= epoch < len(self.candidates) else None

    def epoch_held_by(self, machine: str) -> int | None:
        """The epoch that is, or was, this machine's."""
        held = [machine_of(name) for name in self.candidates[: len(self.starts)]]
        return held.index(machine) if machine in held else None

    def has_declined(self, machine: str) -> bool:
        return any(isinstance(each, Decline) and each.actor == machine for each in self.starts)


class TaskState:
    """What the events of one task add up to. `fold` makes it."""

    status: TaskStatus = WAITING
    round = 0
    """How many reviews have failed."""
    leg: Leg | None = None
    """The latest of this round. None while the round waits."""
    work: Leg | None = None
    """The latest round of work."""
    reviews: Sequence[Leg] = ()
    start: Start | None = None
    """That of the first round."""
    blocks: Sequence[Block] = ()
    """Those that stand."""
    followed: Collection[str] = ()
    cancel: Cancel | None = None
    retried = False
    heirs: Mapping[str, str] = {}
    """The new name of each machine that was renamed meanwhile. Candidates and the sender go by those."""

    def __init__(self, task: TaskEvent, events: list[Event]) -> None:
        self.task = task
        self.events = events
        self.late: list[ResultEvent] = []
        self.uncounted: dict[str, str | None] = {}
        """By hash: the reason why an event is ignored, or None while it waits for its leg or epoch."""

    @property
    def id(self) -> str:
        return self.task.id

    def named(self, target: str) -> str:
        return renamed(target, self.heirs) if self.heirs else target

    @property
    def sender(self) -> str:
        """For a task that was found on the board, the name that its file bears."""
        return self.task.origin or self.named(self.task.first_sender or self.task.writer)

    @property
    def text(self) -> str:
        return (self.task.carries and self.start and self.start.text) or self.task.text

    @property
    def tier(self) -> int:
        return DEFAULT_TIER if self.task.risk_tier is None else self.task.tier

    @property
    def open(self) -> bool:
        return self.status in OPEN

    @property
    def holder(self) -> str | None:
        return self.work.holder if self.work else None

    @property
    def result(self) -> ResultEvent | None:
        return self.work.result if self.work else None

    @property
    def failed_review(self) -> ReviewEvent | None:
        """The one that sent it back for this round."""
        return self.reviews[self.round - 1].verdict if self.round else None

    @property
    def denial(self) -> Block | None:
        return next((each for each in self.blocks if each.denied), None)

    @property
    def ending(self) -> Event | None:
        """What ended or blocked it; while it is in review, its result."""
        leg = self.leg
        if self.cancel or leg is None:
            return self.cancel or self.denial or next(iter(self.blocks), None)
        return leg.verdict or leg.of or leg.result or (leg.starts[-1] if self.status == UNAVAILABLE else None)

    @property
    def needs(self) -> list[str]:
        """What it comes after. A task that was retried has given its place to its successor."""
        found = []
        for name in self.task.after:
            while name in self.followed:
                name = successor_id(name)
            found.append(name)
        return found

    @property
    def question_id(self) -> str:
        """Of the decision by which the human releases this round. Empty if the round does not wait for them."""
        if self.round and self.round >= self.round_cap and self.failed_review:
            return _derived_id(self.failed_review, "again")
        return self.first_question_id if not self.round else ""

    @property
    def first_question_id(self) -> str:
        """A carried position has been before the human as a decision."""
        return _derived_id(self.task, "start") if self.tier >= 2 and not self.task.carries else ""

    def own_question_id(self, machine: str) -> str:
        """Of the decision by which a holder asks about a risk that the sender has not."""
        return _derived_id(self.task, machine)

    @property
    def waits_for(self) -> list[str]:
        """The tasks and decisions whose next event may move it."""
        if self.status not in (WAITING, BLOCKED):
            return []
        return [name for name in (*self.needs, *(each.cause for each in self.blocks), self.question_id) if name]

    @property
    def on_duty(self) -> Sequence[str]:
        """Whose step is next. A review that has run out of candidates falls to all of them who did not decline."""
        leg = self.leg
        if leg is None or not self.open:
            return ()
        if leg.holder:
            return (leg.holder,)
        return [name for name in leg.candidates if not leg.has_declined(machine_of(name))]

    @property
    def ack_s(self) -> float:
        return 60 * positive(self.task.ack_min, ACK_MIN)

    @property
    def lease_s(self) -> float:
        return 60 * positive(self.task.lease_min, LEASE_MIN)

    @property
    def round_cap(self) -> float:
        return positive(self.task.round_cap, DEFAULT_ROUND_CAP)

    @property
    def timer(self) -> Timer | None:
        """None unless somebody has the turn. A queue waits for its last candidate however long."""
        leg = self.leg
        if not (leg and self.open and leg.candidate(leg.epoch + self.task.queue)):
            return None
        if ack := leg.ack:
            return Timer(ack, self.lease_s)
        return Timer(leg.reminders.get(leg.epoch) or leg.starts[leg.epoch], self.ack_s)

    @property
    def owes_notice(self) -> bool:
        """Nobody took it or its review, and the human has yet to be told."""
        leg = self.leg
        if not leg or leg.holder or (self.retried and not leg.of) or self.status not in (UNAVAILABLE, IN_REVIEW):
            return False
        return not any(isinstance(each, Notice) and each.step == leg.name for each in self.events)


def _derived_id(event: Event, purpose: str) -> str:
    return sha256(f"{event.hash} {purpose}".encode()).hexdigest()[:32]


def describe_move(event: Event) -> str:
    reason = one_line(event.text, 120)
    return f"{event.actor} declined ({reason})" if isinstance(event, Decline) else reason
