"""Mail as callers see it."""

from __future__ import annotations

from twinrail.protocol import mail
from twinrail.protocol.names import inbox, machine_of
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from twinrail.protocol.events import Event


class Receipt(Record):
    to: str
    status: str
    """`sent`, `read`, `acked` or `done`; for a task also `failed`, `declined`, `moved` or `late`."""


class Message(Record):
    id: str
    from_: str
    to: str
    text: str
    ts: str
    kind: str
    """`message`, `task`, `result`, or `notice` for what twinrail itself says."""


class MessageStatus(Record):
    id: str
    status: str
    """`read` once every recipient has read it; until then `sent`."""
    from_: str
    to: str
    text: str
    receipts: Sequence[Receipt]


class Sent(Record):
    id: str
    rails: Mapping[str, str]
    """`ok`, `down` or `off` for each rail. `ok` says that the rail took it, not that anybody has read it."""

    @property
    def delivered(self) -> bool:
        return "ok" in self.rails.values()


def message_view(letter: mail.Letter) -> Message:
    return Message(letter.topic, letter.sender, ", ".join(letter.to), letter.text, letter.event.text("ts"), letter.kind)


def message_status(topic: str, events: Sequence[Event]) -> MessageStatus:
    """A recipient has read it only when its own READ says so."""
    letter = min(mail.letters(topic, events, None), key=lambda each: each.event.hash)
    marks = mail.read_marks(topic, events)
    named = [each for each in letter.to if each != "ALL" and not each.startswith("@")]
    others = [] if named else sorted({machine for machine, _, mark in marks if mark == letter.mark})
    recipients = dict.fromkeys([*named, *letter.event.texts("recipients"), *others])
    receipts = [Receipt(name, "read" if has_read(marks, name, letter.mark) else "sent") for name in recipients]
    status = "read" if receipts and all(each.status == "read" for each in receipts) else "sent"
    return MessageStatus(topic, status, letter.sender, ", ".join(letter.to), letter.text, receipts)


def has_read(marks: set[tuple[str, str, str]], recipient: str, mark: str) -> bool:
    return any(
        read == mark and machine == machine_of(recipient) and recipient in (machine, inbox(machine, agent))
        for machine, agent, read in marks
    )
