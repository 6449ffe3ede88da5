"""The state of one task, its guards and its fold. Epoch k belongs to candidate k, and the highest epoch holds it."""

from __future__ import annotations

from collections.abc import Iterable

from twinrail.protocol.errors import BadInput, Refused, TwinrailError
from twinrail.protocol.event_types import Ack, Decline, Move, Notice, Remind, ResultEvent, TaskEvent, TaskStep
from twinrail.protocol.events import Event, Timer, logical_order, positive
from twinrail.protocol.names import inbox, machine_of
from twinrail.protocol.proofs import is_stock, words_of
from twinrail.protocol.text import one_line

SENT = "sent"
ACKED = "acked"
DONE = "done"
FAILED = "failed"
UNAVAILABLE = "unavailable"
ACK_MIN = 20
LEASE_MIN = 60


class TaskState:
    def __init__(self, task: TaskEvent, events: list[Event]) -> None:
        self.task = task
        self.events = events
        self.candidates = task.candidates
        self.starts: list[TaskEvent | Move | Decline] = [task]
        """For each epoch so far, the event that began it."""
        self.acks: dict[int, Ack] = {}
        """Each epoch's last ACK. A repeat renews the lease."""
        self.reminders: dict[int, Remind] = {}
        self.results: list[ResultEvent] = []
        self.late: list[ResultEvent] = []
        self.uncounted: dict[str, str | None] = {}
        """By hash: the reason why an event is ignored, or None while it waits for its epoch."""

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def sender(self) -> str:
        """For a task that was found on the board, the name that its file bears."""
        return self.task.origin or self.task.writer

    @property
    def result(self) -> ResultEvent | None:
        """When two holders both finished, a success outranks a failure."""
        return min(self.results, key=lambda each: each.failed) if self.results else None

    @property
    def epoch(self) -> int:
        result = self.result
        return _epoch_of(result) if result else len(self.starts) - 1

    @property
    def holder(self) -> str | None:
        return self.candidate(self.epoch)

    @property
    def ack(self) -> Ack | None:
        """The holder's last."""
        return self.acks.get(self.epoch)

    @property
    def status(self) -> str:
        if result := self.result:
            return FAILED if result.failed else DONE
        return UNAVAILABLE if self.holder is None else ACKED if self.ack else SENT

    @property
    def open(self) -> bool:
        return not self.results and len(self.starts) <= len(self.candidates)

    @property
    def ack_s(self) -> float:
        return 60 * positive(self.task.ack_min, ACK_MIN)

    @property
    def lease_s(self) -> float:
        return 60 * positive(self.task.lease_min, LEASE_MIN)

    @property
    def timer(self) -> Timer | None:
        """None once the task has ended."""
        if not self.open:
            return None
        if ack := self.ack:
            return Timer(ack, self.lease_s)
        return Timer(self.reminders.get(self.epoch) or self.starts[self.epoch], self.ack_s)

    @property
    def owes_notice(self) -> bool:
        """Nobody took it, and the human has yet to be told."""
        return self.status == UNAVAILABLE and not any(isinstance(each, Notice) for each in self.events)

    def candidate(self, epoch: int) -> str | None:
        return self.candidates[epoch] if 0 <= epoch < len(self.candidates) else None

    def epoch_held_by(self, machine: str) -> int | None:
        """The epoch that is, or was, this machine's."""
        held = [machine_of(name) for name in self.candidates[: len(self.starts)]]
        return held.index(machine) if machine in held else None


def describe_move(event: Event) -> str:
    reason = one_line(event.text, 120)
    return f"{event.actor} declined ({reason})" if isinstance(event, Decline) else reason


def check_holder(state: TaskState, epoch: int | None, machine: str) -> Refused | None:
    """Only the machine whose turn it is, or was, answers for an epoch."""
    if epoch is not None and machine_of(state.candidate(epoch) or "") == machine:
        return None
    return Refused("not-holder", f"{machine} does not hold this task; leave it to {state.holder or 'its sender'}")


def check_turn(state: TaskState, machine: str, agent: str) -> Refused | None:
    """The task is open and this agent's. Among the agents of one machine, the first to ACK is the accountable one."""
    epoch = state.epoch_held_by(machine)
    if epoch is None:
        return check_holder(state, epoch, machine)
    if state.results:
        return Refused("finished", f"the task is already {state.status}; there is nothing left to do")
    if epoch != state.epoch:
        return Refused("moved", f"the task has moved on to {state.holder or 'nobody'}; stop working on it")
    taker = state.candidates[epoch].partition("/")[2] or (state.ack.agent if state.ack else "")
    if agent and taker and agent != taker:
        return Refused("not-holder", f"{inbox(machine, taker)} holds this task; leave it to that agent")
    return None


def check_resend(state: TaskState) -> TwinrailError | None:
    """One that is still open would run twice, and one from the board would gain a sender whom workers trust."""
    if state.status != UNAVAILABLE:
        return BadInput("only a task that ran out of candidates can be sent again; this one may still be taken")
    if state.task.from_board:
        reason = "anybody may have put that task on the board; if you want it done, send it yourself"
        return Refused("unverified", reason)
    return None


def check_evidence(evidence: str) -> Refused | None:
    """Delivered is not done, and neither is "done"."""
    if is_stock(words_of(evidence)):
        return Refused("no-evidence", "a result needs evidence; give the output, figure, path or commit that shows it")
    return None


def fold(events: Iterable[Event]) -> TaskState | None:
    """None until the TASK has arrived."""
    ordered = sorted({event.hash: event for event in events}.values(), key=logical_order)
    tasks = [event for event in ordered if isinstance(event, TaskEvent)]
    if not tasks:
        return None
    state = TaskState(tasks[0], ordered)
    state.uncounted.update((event.hash, "another task has this id") for event in tasks[1:])
    for step in sorted((event for event in ordered if isinstance(event, TaskStep)), key=_epoch_of):
        _count(state, step)
    return state


def fold_task(events: Iterable[Event]) -> TaskState:
    """For a topic that the index lists as a task, and that therefore has its TASK."""
    state = fold(events)
    assert state is not None
    return state


def _count(state: TaskState, step: TaskStep) -> None:
    """Every step names the epoch that it is about; a MOVE or a DECLINE ends that epoch."""
    epoch = _epoch_of(step)
    if refusal := _check_step(state, step, epoch):
        state.uncounted[step.hash] = refusal.reason
    elif epoch >= len(state.starts):
        state.uncounted[step.hash] = None
    elif isinstance(step, Ack):
        state.acks[epoch] = step
    elif isinstance(step, Remind):
        state.reminders.setdefault(epoch, step)
    elif isinstance(step, ResultEvent):
        ended_it = epoch + 1 < len(state.starts) and state.starts[epoch + 1].actor == step.actor
        (state.late if ended_it or step.late else state.results).append(step)
    elif isinstance(step, (Move, Decline)) and epoch + 1 == len(state.starts):
        state.starts.append(step)


def _check_step(state: TaskState, step: TaskStep, epoch: int) -> Refused | None:
    if state.candidate(epoch) is None:
        return Refused("no-epoch", "it names no epoch of this task")
    if isinstance(step, (Remind, Move)):
        return None  # Any machine may chase.
    refusal = check_holder(state, epoch, step.actor)
    return refusal or (check_evidence(step.evidence) if isinstance(step, ResultEvent) else None)


def _epoch_of(step: TaskStep) -> int:
    return -1 if step.epoch is None else step.epoch
