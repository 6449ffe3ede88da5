"""The blackboard: notes that last, and wake nobody."""

from __future__ import annotations

from twinrail.node.context import Context
from twinrail.node.rooms import pace as gate
from twinrail.node.rooms.acting import act, draft, looked
from twinrail.node.rooms.views import Note
from twinrail.node.transaction import Transaction
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import Damage, Draft, Event, parse_time
from twinrail.protocol.mail.letters import author
from twinrail.protocol.names import subject_name
from twinrail.protocol.text import one_line

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_JUST_BEFORE_S = 1e-6


def add(context: Context, text: str, topic: str) -> Note:
    subject, text = subject_name(topic), context.clean(text, "the note")

    def steps(_: Transaction) -> list[Draft]:
        gate.unless_stopped(context)
        gate.spend(context)
        return [draft(context, "NOTE", context.messages.current(topics.NOTES + subject), subject=subject, text=text)]

    return _view(act(context, steps)[0])


def listed(context: Context, topic: str | None, since: str | None, limit: int) -> list[Note]:
    if type(limit) is not int or not 0 < limit < 1e9:
        raise BadInput("the limit is a whole number, 1 or more")
    ledger, after_s = context.messages, _after_s(context, since.strip()) if since else -1.0
    shelves = [topics.NOTES + subject_name(topic)] if topic else ledger.listings(topics.NOTES)
    found = [event for shelf in shelves for event in ledger.newest(shelf, limit, above=after_s)]
    return [_view(event) for event in sorted(found, key=lambda each: (each.time_s, each.id))[-limit:]]


def _after_s(context: Context, since: str) -> float:
    count = since[:-1]
    if count.isascii() and count.isdigit() and len(count) < 6 and since[-1].lower() in _UNITS_S:
        return context.clock() - int(count) * _UNITS_S[since[-1].lower()]
    try:
        time = f"{since}T00:00:00" if len(since) == 10 else f"{since}:00" if len(since) == 16 else since
        return parse_time(time) - _JUST_BEFORE_S
    except Damage:
        pass
    try:
        match = context.ledgers.find(since, topics.NOTE)
        name, _, events = match.id, match.kind, match.events
    except BadInput:
        raise BadInput(
            f"'{one_line(since, 40)}' is no time and no note's id; write 2h, 3d, 2026-07-11 or 2026-07-11T03:30:00Z"
        ) from None
    return min(event.time_s for event in events if event.id == name)


def _view(event: Event) -> Note:
    return Note(event.id, event.legacy_text("subject"), author(event), event.text, event.ts)


def notes_verb(context: Context, topic: str | None, since: str | None, limit: int) -> list[Note]:
    from twinrail.node.rooms import notes

    return notes.listed(looked(context), topic, since, limit)
