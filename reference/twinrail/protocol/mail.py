"""What the events of one topic in the message ledger put into inboxes, and who has read it."""

from __future__ import annotations

from twinrail.protocol import task as t
from twinrail.protocol.events import Draft, strings
from twinrail.protocol.names import ALL, inbox, machine_of
from twinrail.protocol.task_drafts import describe_move, sender
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from twinrail.protocol.events import Event
    from twinrail.protocol.task import TaskState

MAX_TOPICS_PER_EVENT = 100


class Letter:
    __slots__ = ("event", "kind", "mark", "text", "to", "topic")

    def __init__(self, topic: str, mark: str, kind: str, event: Event, to: Sequence[str], text: str) -> None:
        self.topic = topic
        self.mark = mark
        """Its name in a READ. Two machines that say the same thing make one letter, with one mark."""
        self.kind = kind
        self.event = event
        self.to = to
        self.text = text

    @property
    def sender(self) -> str:
        return inbox(self.event.actor, self.event.text("agent").lower())

    def reaches(self, machine: str, agent: str, capabilities: Collection[str]) -> bool:
        """Mail to a machine reaches each of its agents. Nobody gets their own broadcast."""
        me = inbox(machine, agent)
        for target in self.to:
            if target in (machine, me):
                return True
            if target == ALL or (target[:1] == "@" and target[1:] in capabilities):
                return self.event.actor != machine if self.kind == "notice" else self.sender != me
        return False

    def may_reach(self, machine: str) -> bool:
        """Whether some agent of this machine could get it, whatever its capabilities."""
        return any(target == ALL or target[:1] == "@" or machine_of(target) == machine for target in self.to)


def letters(topic: str, events: Sequence[Event], task: TaskState | None) -> list[Letter]:
    if task:
        return _task_letters(task)
    found = {}
    for event in events:
        if event.type == "MSG":
            mark = event.hash[:12]
            found[mark] = Letter(topic, mark, "message", event, (event.text("to"),), event.text("text"))
        elif event.type == "NOTICE" and topic == (event.text("topic") or event.id):
            letter = Letter(topic, "notice", "notice", event, event.texts("to"), event.text("text"))
            if "notice" not in found or event.hash < found["notice"].event.hash:
                found["notice"] = letter
    return list(found.values())


def _task_letters(state: TaskState) -> list[Letter]:
    """The holder hears of the task, a replaced holder that it moved on, and the sender of how it ended."""
    found, epoch, text = [], state.epoch, state.task.text("text")

    def add(mark: str, kind: str, event: Event, to: str, text: str) -> None:
        found.append(Letter(state.id, mark, kind, event, (to,), text))

    if state.status == t.SENT:
        add(task_mark(epoch), "task", state.task, state.candidates[epoch], text)
        if epoch in state.reminders:
            reminder = f"this task still awaits your ACK: {one_line(text)}"
            add(f"remind-{epoch}", "notice", state.reminders[epoch], state.candidates[epoch], reminder)
    for earlier, move in enumerate(state.starts[1:]):
        if move.type == "MOVE" and earlier in state.acks and not (state.result and earlier == epoch):
            moved = f"stop, this task has moved on ({describe_move(move)}): {one_line(text)}"
            add(f"moved-{earlier}", "notice", move, state.candidates[earlier], moved)
    for result in (*state.results, *state.late):
        outcome = ("late, " if result in state.late else "") + (t.FAILED if result.flag("failed") else t.DONE)
        report = f"{outcome}: {result.text('text')}\nevidence: {result.text('evidence')}"
        add(result.hash[:12], "result", result, sender(state), report)
    if state.status == t.UNAVAILABLE:
        add("unavailable", "notice", state.starts[-1], sender(state), f"nobody took this task: {one_line(text)}")
    return found


def task_mark(epoch: int) -> str:
    return f"task-{epoch}"


def read_marks(topic: str, events: Sequence[Event]) -> set[tuple[str, str, str]]:
    """Every (machine, agent, mark) that was read."""
    marks = set()
    for event in events:
        if event.type == "READ":
            topics = event.fields.get("topics")
            for mark in strings(topics.get(topic)) if type(topics) is dict else ():
                marks.add((event.actor, event.text("agent"), mark))
    return marks


def receipts(shown: Sequence[Letter], agent: str) -> list[Draft]:
    """Read marks are events, so they outlive the local state and tell the sender the truth."""
    marks: dict[str, list[str]] = {}
    for letter in shown:
        marks.setdefault(letter.topic, []).append(letter.mark)
    pairs = list(marks.items())
    return [
        Draft("READ", {"agent": agent, "topics": dict(pairs[start : start + MAX_TOPICS_PER_EVENT])})
        for start in range(0, len(pairs), MAX_TOPICS_PER_EVENT)
    ]
