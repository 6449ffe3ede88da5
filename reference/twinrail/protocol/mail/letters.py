"""What messages and tasks put into inboxes, who gets it, and who has read it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from twinrail.protocol.event_types import Member, Msg, Notice, Read
from twinrail.protocol.events import DECISIONS, MAX_ID_CHARS, Draft, Event, strings
from twinrail.protocol.names import ALL, HUMAN, inbox, is_group, machine_of
from twinrail.protocol.projects import overlap
from twinrail.protocol.record import Record
from twinrail.protocol.tasks.state import TaskState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import MessageKind, SpokenKind

MAX_TOPICS_PER_EVENT = 100
TASK_DUTIES = ("review", "returned")
DUTIES = (
    *("respond", "commit", "verify", "lost", *TASK_DUTIES),
    *("agreed", "approved", "denied", "rejected", "countered", "cancelled", "failed"),
)
"""The kinds of letter that only a reader who asks for them gets: steps to take, and answers to its proposals."""


class Letter:
    __slots__ = ("event", "kind", "mark", "offer", "project", "text", "to", "topic")

    def __init__(self, topic: str, mark: str, kind: MessageKind, event: Event, to: Sequence[str], text: str) -> None:
        self.topic = topic
        self.mark = mark
        """Its name in a READ. Two machines that say the same thing make one letter, with one mark."""
        self.kind = kind
        self.event = event
        self.to = to
        self.text = text
        self.project = event.project
        self.offer: TaskState | None = None
        """The task that it asks its reader to take."""

    @property
    def sender(self) -> str:
        return self.event.origin or self.event.writer

    def may_reach(self, machine: str) -> bool:
        """Whether some agent of this machine could get it. What went to its board does not come this way too."""
        if machine in self.event.board:
            return False
        if len(self.to) == 1:
            return machine_of(self.to[0]) == machine or is_group(self.to[0])
        return any(is_group(target) or machine_of(target) == machine for target in self.to)


class Joining(Record):
    """Where an agent's first join lies among the messages."""

    seq: int
    seen: Mapping[str, int]
    """Each machine's `n` at that time."""
    since_s: float
    """What was said before this is old."""
    slow_since_s: Mapping[str, float]
    """The same moment by the clocks of the machines that were behind."""

    def spares(self, event: Event) -> bool:
        """A stamp makes old only what was here before the joining."""
        was_here = event.seq < self.seq and event.n <= self.seen.get(event.actor, 0)
        return was_here and event.time_s < self.slow_since_s.get(event.actor, self.since_s)


NOT_JOINED = Joining(0, {}, 0.0, {})


class Reader:
    """One inbox, and what it listens to."""

    def __init__(
        self,
        machine: str,
        agent: str,
        capabilities: Collection[str],
        memberships: Sequence[Member],
        joining: Joining,
        is_misdated: Callable[[Event], bool],
        within: str = "",
        with_duties: bool = False,
    ) -> None:
        """`memberships` are its last MEMBER events. Messages that its `joining` spares come only if they name it."""
        self.machine, self.agent, self.name = machine, agent, inbox(machine, agent)
        self.capabilities, self.joining, self._is_misdated = capabilities, joining, is_misdated
        self.within = within
        """The project that limits what it gets."""
        self.with_duties = with_duties
        self.channels = {each.to: each for each in memberships if each.present}
        self._kept = {topic for each in memberships for topic in each.unread}

    def gets(self, letter: Letter) -> bool:
        """Mail to a machine reaches each of its agents. Nobody gets their own broadcast."""
        event = letter.event
        if not letter.may_reach(self.machine) or (letter.kind in TASK_DUTIES and not self.with_duties):
            return False
        if self.name in letter.to or (letter.topic in self._kept and letter.to[0][:1] == "#"):
            return True
        if not overlap(self.within, letter.project):
            return False
        if self.joining.spares(event) and letter.kind not in ("task", *TASK_DUTIES):
            return False
        for target in letter.to:
            if target == self.machine:
                return True
            if target == ALL or (target[:1] == "@" and target[1:] in self.capabilities):
                return event.actor != self.machine if letter.kind == "notice" else letter.sender != self.name
            if target in self.channels:
                return letter.sender != self.name and self._came_after(self.channels[target], event)
        return False

    def _came_after(self, joining: Member, event: Event) -> bool:
        """Clocks decide only for a message that crossed the joining on the way, and only if neither is in doubt."""
        last = joining.seen.get(event.actor)
        if type(last) is int and event.n <= last:
            return False
        named = isinstance(event, Msg) and self.name in event.recipients
        return named or event.time_s >= joining.time_s or self._is_misdated(event) or self._is_misdated(joining)


def conversation(sender: str, to: str) -> str:
    """A group's name, or two inboxes in order."""
    if is_group(to) or to == HUMAN:
        return to
    return f"{sender} {to}" if sender < to else f"{to} {sender}"


def message_letters(topic: str, events: Sequence[Event]) -> list[Letter]:
    """The letters of a topic that is a message or a notice."""
    found = {}
    for event in events:
        if isinstance(event, Msg) and event.id == topic:
            mark = event.hash[:12]
            found[mark] = Letter(topic, mark, spoken_kind(event), event, (event.to,), event.text)
        elif isinstance(event, Notice) and topic == (event.topic or event.id):
            letter = Letter(topic, "notice", "notice", event, event.to, event.text)
            if "notice" not in found or event.hash < found["notice"].event.hash:
                found["notice"] = letter
    return list(found.values())


def first_letter(topic: str, events: Sequence[Event]) -> Letter:
    """The one that stands for such a topic, the same on every machine."""
    return min(message_letters(topic, events), key=lambda each: each.event.hash)


def spoken_kind(message: Event) -> SpokenKind:
    if not isinstance(message, Msg):
        return "notice"
    if "file" in message.fields:
        return "handoff"
    return "human" if message.human and message.may_be_human else "message"


def duty_topic(decision_id: str) -> str:
    """Where the read marks of a decision's letters lie in the message ledger."""
    return f"~duty:{decision_id}"[:MAX_ID_CHARS]


def read_marks(topic: str, events: Sequence[Event]) -> set[tuple[str, str, str]]:
    """Every (machine, agent, mark) that was read."""
    marks = set()
    for event in events:
        if isinstance(event, Read) and isinstance(topics := event.topics, dict):
            for mark in strings(topics.get(topic)):
                marks.add((event.actor, event.agent, mark))
    return marks


def marks_read_by(machine: str, agent: str, topic: str, events: Sequence[Event]) -> set[str]:
    return {mark for *reader, mark in read_marks(topic, events) if reader == [machine, agent]}


def has_read(marks: set[tuple[str, str, str]], recipient: str, mark: str) -> bool:
    return any(
        read == mark and machine == machine_of(recipient) and recipient in (machine, inbox(machine, agent))
        for machine, agent, read in marks
    )


def read_by(letter: Letter, events: Sequence[Event]) -> dict[str, bool]:
    """Each recipient that is known, and whether its own READ says that it has read the letter."""
    marks = read_marks(letter.topic, events)
    named = [each for each in letter.to if not is_group(each)]
    by_agent = any(each.startswith("#") for each in letter.to)
    readers = {inbox(machine, agent if by_agent else "") for machine, agent, mark in marks if mark == letter.mark}
    others = [] if named else sorted(readers)
    known = letter.event.recipients if isinstance(letter.event, Msg) else ()
    return {name: has_read(marks, name, letter.mark) for name in (*named, *known, *others)}


def is_delivered(
    message: Event,
    events: Sequence[Event],
    machines_in: Callable[[str], Collection[str]],
    absent_from: Callable[[str], Collection[str]],
    is_out: Callable[[str], bool],
) -> bool:
    """Read by somebody, and by everybody that it was for. A group that was empty stands for its machines now.

    A project's broadcast does not wait for the machines that are `absent_from` that project, and nothing waits
    for one that `is_out` of the fleet.
    """
    read = read_by(first_letter(message.id, [message]), events)
    now_in_group = machines_in(message.to) if isinstance(message, Msg) and not message.recipients else ()
    awaited = {name for name in read if not read[name]} | set(now_in_group).difference([message.actor], read)
    gone = {name for name in awaited if is_out(machine_of(name))}
    absent = absent_from(message.project) if message.project else ()
    return (any(read.values()) or bool(gone) and gone == awaited) and (awaited - gone).issubset(absent)


def receipts(shown: Sequence[Letter], agent: str) -> list[Draft]:
    """Read marks are events, so they outlive the local state and tell the sender the truth."""
    marks: dict[str, list[str]] = {}
    for letter in shown:
        topic = duty_topic(letter.topic) if letter.event.LEDGER == DECISIONS else letter.topic
        marks.setdefault(topic, []).append(letter.mark)
    pairs = list(marks.items())
    return [
        Read(agent=agent, topics=dict(pairs[start : start + MAX_TOPICS_PER_EVENT]))
        for start in range(0, len(pairs), MAX_TOPICS_PER_EVENT)
    ]
