"""Mail as callers see it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from twinrail.protocol.events import Event
from twinrail.protocol.mail.letters import Letter, first_letter, read_by
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.protocol.vocabulary import Delivery, MessageKind, RailState, ReceiptStatus


class Receipt(Record):
    to: str
    status: ReceiptStatus
    """`sent`, `read`, `acked` or `done`; for a task also `failed`, `declined`, `moved` or `late`."""


class Message(Record, omit_empty=("unverified", "file", "project")):
    id: str
    from_: str
    to: str
    text: str
    ts: str
    kind: MessageKind
    """`message`, `human`, `handoff`, `task`, `result`, `answer`, `stop`, `resume`, or twinrail's own `notice`.

    With `pending`, also the kinds of duty, whose `id` is that of the decision or the task.
    """
    unverified: bool = False
    """It was found on the board, where anybody can write any name."""
    file: str | None = None
    """Where the checked copy of a handed-over file lies."""
    project: str = ""


class Page(list[Message]):
    """Messages, oldest first."""

    more: int = 0
    """How many are unread beyond these. Counting ends near 10,000."""

    def to_json(self) -> list[dict[str, Any]]:
        return [message.to_json() for message in self]


class Stop(Record):
    id: str
    room: str
    by: str
    reason: str
    ts: str


class Peek(Record, frozen=False):
    count: int
    senders: Sequence[str]
    preview: Sequence[Message]
    """The first three, each cut to one line."""
    stops: Sequence[Stop]


class MessageStatus(Record, omit_empty=("project",), frozen=False):
    id: str
    status: Delivery
    """`read` once every recipient has read it; until then `sent`."""
    from_: str
    to: str
    text: str
    receipts: Sequence[Receipt]
    unverified: bool = False
    project: str = ""


class Sent(Record, frozen=False):
    id: str
    rails: Mapping[str, RailState]
    """`ok`, `down` or `off` for each rail. `ok` says that the rail took it, not that anybody has read it."""

    @property
    def delivered(self) -> bool:
        return "ok" in self.rails.values()


class Handoff(Record, frozen=False):
    id: str
    to: str
    name: str
    size_bytes: int
    sha256: str
    rails: Mapping[str, RailState]


def message_view(letter: Letter) -> Message:
    event, to = letter.event, ", ".join(letter.to)
    return Message(
        letter.topic, letter.sender, to, letter.text, event.ts, letter.kind, event.from_board, None, event.project
    )


def stop_view(stop: Event) -> Stop:
    return Stop(stop.id, stop.addressee(), stop.writer, stop.text, stop.ts)


def message_status(topic: str, events: Sequence[Event]) -> MessageStatus:
    letter = first_letter(topic, events)
    receipts = [Receipt(name, "read" if read else "sent") for name, read in read_by(letter, events).items()]
    status: Delivery = "read" if receipts and all(each.status == "read" for each in receipts) else "sent"
    return MessageStatus(
        topic,
        status,
        letter.sender,
        ", ".join(letter.to),
        letter.text,
        receipts,
        letter.event.from_board,
        letter.event.project,
    )
