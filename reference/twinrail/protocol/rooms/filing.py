"""Where the index files the events of rooms, and which of them become mail.

A state that changes often, such as the floor, is one topic for each change. All of them lie on one shelf, and the
top one counts, so nothing is ever refolded.
"""

from __future__ import annotations

from twinrail.protocol.mail.letters import Letter, author, is_human
from twinrail.protocol.names import inbox
from twinrail.protocol.rooms import claims, forms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.protocol.events import Event

    Filed = tuple[str, bool, float, str]
    """kind, open, place, shelf"""


def file(event: Event, events: Sequence[Event]) -> Filed | None:
    """`event` began its topic. None for one that does not count."""
    filing = event.filing()
    if filing is None:
        return None
    if event.type == "FORM":
        form = forms.fold(event, events)
        return (filing.kind, form.status == forms.OPEN, filing.rank, filing.listing) if form else None
    listing = "" if event.type == "CLAIM" and not claims.stands(event, events) else filing.listing
    return filing.kind, event.type == "STOP" and lifted_by(events) is None, filing.rank, listing


def lifted_by(events: Sequence[Event]) -> Event | None:
    """A RESUME lifts the stops that it names, so one made elsewhere at the same time still holds."""
    resumes = [event for event in events if event.type == "RESUME" and is_human(event)]
    return min(resumes, key=lambda each: each.hash, default=None)


def letters(event: Event, events: Sequence[Event], marks: set[tuple[str, str, str]]) -> list[Letter]:
    """`event` began its topic, and `marks` are the topic's read marks."""
    if event.type == "FORM":
        form = forms.fold(event, events)
        if form and form.end and form.status != forms.WITHDRAWN:
            return [Letter(event.id, form.end.hash[:12], "answer", form.end, form.askers, forms.report(form))]
    elif event.type == "STOP" and (resume := lifted_by(events)):
        told = sorted(inbox(machine, agent) for machine, agent, mark in marks if mark == "stop" and agent)
        text = f"the stop of {event.legacy_text('to')} is lifted"
        return [Letter(event.id, f"resume {name}", "resume", resume, (name,), text) for name in told]
    elif event.type == "CLAIM" and (lost := [each for each in events if each.type == "LOST"]):
        first = min(lost, key=lambda each: each.hash)
        return [Letter(event.id, "lost", "notice", first, (author(event),), first.text)]
    return []
