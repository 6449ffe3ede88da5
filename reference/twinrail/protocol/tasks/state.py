"""The state of one task, from its events. Epoch k belongs to candidate k, and the highest epoch holds the task."""

from __future__ import annotations

from twinrail.protocol.decisions import guards
from twinrail.protocol.errors import Refused
from twinrail.protocol.events import logical_order, positive
from twinrail.protocol.names import machine_of
from twinrail.protocol.proofs import words_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from twinrail.protocol.events import Event

SENT = "sent"
ACKED = "acked"
DONE = "done"
FAILED = "failed"
UNAVAILABLE = "unavailable"
ACK_MIN = 20
LEASE_MIN = 60
TYPES = ("ACK", "RESULT", "DECLINE", "REMIND", "MOVE")


class TaskState:
    def __init__(self, task: Event, events: list[Event]) -> None:
        self.task = task
        self.events = events
        self.candidates = task.texts("candidates")
        self.starts = [task]
        """For each epoch so far, the event that began it."""
        self.acks: dict[int, Event] = {}
        """Each epoch's last ACK. A repeat renews the lease."""
        self.reminders: dict[int, Event] = {}
        self.results: list[Event] = []
        self.late: list[Event] = []
        self.uncounted: dict[str, str | None] = {}
        """By hash: the reason why an event is ignored, or None while it waits for its epoch."""

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def result(self) -> Event | None:
        """When two holders both finished, a success outranks a failure."""
        return min(self.results, key=lambda each: each.flag("failed")) if self.results else None

    @property
    def epoch(self) -> int:
        result = self.result
        return epoch_of(result) if result else len(self.starts) - 1

    @property
    def holder(self) -> str | None:
        return self.candidates[self.epoch] if self.epoch < len(self.candidates) else None

    @property
    def status(self) -> str:
        result = self.result
        if result:
            return FAILED if result.flag("failed") else DONE
        return UNAVAILABLE if self.holder is None else ACKED if self.epoch in self.acks else SENT

    @property
    def open(self) -> bool:
        return not self.results and len(self.starts) <= len(self.candidates)

    @property
    def ack_s(self) -> float:
        return 60 * positive(self.task.fields.get("ack_min"), ACK_MIN)

    @property
    def lease_s(self) -> float:
        return 60 * positive(self.task.fields.get("lease_min"), LEASE_MIN)

    def epoch_held_by(self, machine: str) -> int | None:
        """The epoch that is, or was, this machine's."""
        held = [machine_of(name) for name in self.candidates[: len(self.starts)]]
        return held.index(machine) if machine in held else None


def epoch_of(event: Event) -> int:
    epoch = event.whole("epoch")
    return -1 if epoch is None else epoch


def check_holder(state: TaskState, epoch: int | None, machine: str) -> Refused | None:
    """Only the machine whose turn it is, or was, answers for an epoch."""
    if epoch is not None and 0 <= epoch < len(state.candidates) and machine_of(state.candidates[epoch]) == machine:
        return None
    return Refused("not-holder", f"{machine} does not hold this task; leave it to {state.holder or 'its sender'}")


def check_evidence(evidence: str) -> Refused | None:
    """Delivered is not done, and neither is "done"."""
    if guards.check_substance(words_of(evidence)):
        return Refused("no-evidence", "a result needs evidence; give the output, figure, path or commit that shows it")
    return None


def fold(events: Iterable[Event]) -> TaskState | None:
    """None until the TASK has arrived."""
    ordered = sorted({event.hash: event for event in events}.values(), key=logical_order)
    tasks = [event for event in ordered if event.type == "TASK"]
    if not tasks:
        return None
    state = TaskState(tasks[0], ordered)
    state.uncounted.update((event.hash, "another task has this id") for event in tasks[1:])
    steps = [event for event in ordered if event.type in TYPES]
    steps.sort(key=epoch_of)
    for event in steps:
        _count(state, event)
    return state


def fold_task(events: Iterable[Event]) -> TaskState:
    """For a topic that the index lists as a task, and that therefore has its TASK."""
    state = fold(events)
    assert state is not None
    return state


def _count(state: TaskState, event: Event) -> None:
    """Every step names the epoch that it is about; a MOVE or a DECLINE ends that epoch."""
    epoch = epoch_of(event)
    refusal = None
    if not 0 <= epoch < len(state.candidates):
        refusal = Refused("no-epoch", "it names no epoch of this task")
    elif event.type in ("ACK", "RESULT", "DECLINE"):
        refusal = check_holder(state, epoch, event.actor)
    if not refusal and event.type == "RESULT":
        refusal = check_evidence(event.legacy_text("evidence"))
    if refusal or epoch >= len(state.starts):
        state.uncounted[event.hash] = refusal.reason if refusal else None
    elif event.type == "ACK":
        state.acks[epoch] = event
    elif event.type == "REMIND":
        state.reminders.setdefault(epoch, event)
    elif event.type == "RESULT":
        ended_it = epoch + 1 < len(state.starts) and state.starts[epoch + 1].actor == event.actor
        (state.late if ended_it or event.flag("late") else state.results).append(event)
    elif epoch + 1 == len(state.starts):
        state.starts.append(event)
