"""The blackboard: notes that last, and wake nobody."""

from __future__ import annotations

from twinrail.node.decisions import clean
from twinrail.node.results.rooms import Note
from twinrail.node.rooms import gate
from twinrail.node.rooms.acting import act, draft
from twinrail.node.site import Site
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import Damage, Draft, Event, parse_time
from twinrail.protocol.mail import author
from twinrail.protocol.names import subject_name
from twinrail.protocol.text import one_line
from twinrail.rails.outbox import Outbox

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_JUST_BEFORE_S = 1e-6


def add(site: Site, text: str, topic: str) -> Note:
    subject, text = subject_name(topic), clean(site, text, "the note")

    def steps(_: Outbox) -> list[Draft]:
        gate.unless_stopped(site)
        gate.spend(site)
        return [draft(site, "NOTE", site.messages.current(topics.NOTES + subject), subject=subject, text=text)]

    return _view(act(site, steps)[0])


def listed(site: Site, topic: str | None, since: str | None, limit: int) -> list[Note]:
    if type(limit) is not int or not 0 < limit < 1e9:
        raise BadInput("the limit is a whole number, 1 or more")
    ledger, after_s = site.messages, _after_s(site, since.strip()) if since else -1.0
    shelves = [topics.NOTES + subject_name(topic)] if topic else ledger.shelves(topics.NOTES)
    found = [event for shelf in shelves for event in ledger.newest(shelf, limit, above=after_s)]
    return [_view(event) for event in sorted(found, key=lambda each: (each.time_s, each.id))[-limit:]]


def _after_s(site: Site, since: str) -> float:
    count = since[:-1]
    if count.isascii() and count.isdigit() and len(count) < 6 and since[-1].lower() in _UNITS_S:
        return site.clock() - int(count) * _UNITS_S[since[-1].lower()]
    try:
        time = f"{since}T00:00:00" if len(since) == 10 else f"{since}:00" if len(since) == 16 else since
        return parse_time(time) - _JUST_BEFORE_S
    except Damage:
        pass
    try:
        name, _, events = site.find(since, topics.NOTE)
    except BadInput:
        raise BadInput(
            f"'{one_line(since, 40)}' is no time and no note's id; write 2h, 3d, 2026-07-11 or 2026-07-11T03:30:00Z"
        ) from None
    return min(event.time_s for event in events if event.id == name)


def _view(event: Event) -> Note:
    return Note(event.id, event.text("subject"), author(event), event.text("text"), event.text("ts"))
