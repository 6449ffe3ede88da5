"""Where the index files the events of rooms, and which of them become mail.

A state that changes often, such as the floor, is one topic for each change. All of them lie on one shelf, and the
top one counts, so nothing is ever refolded.
"""

from __future__ import annotations

from twinrail.protocol import topics as t
from twinrail.protocol.events import MAX_COUNTER
from twinrail.protocol.mail import Letter, author, is_human
from twinrail.protocol.names import HUMAN, inbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.protocol.events import Event

    Filed = tuple[str, bool, float, str]
    """kind, open, place, shelf"""


def file(event: Event, events: Sequence[Event]) -> Filed | None:
    """`event` began its topic. None for one that does not count."""
    kind, room = event.type, event.text("to")
    if kind == "FORM":
        from twinrail.protocol.rooms import forms

        form = forms.fold(event, events)
        return (t.FORM, form.status == forms.OPEN, event.time_s, t.SAID + HUMAN) if form else None
    if kind == "STOP":
        return t.STOP, lifted_by(events) is None, event.time_s, t.SAID + room
    if kind == "CLAIM":
        from twinrail.protocol.rooms import claims

        return t.CLAIM, False, claims.expires_s(event), t.CLAIMS if claims.stands(event, events) else ""
    if kind == "NOTE":
        return t.NOTE, False, event.time_s, t.NOTES + event.text("subject")
    if kind == "FLOOR":
        return _floor(event)
    if kind == "RESET":
        return (t.STATE, False, event.seq, t.HUMAN_TO + room) if is_human(event) else None
    shelf = {
        "AGENT": t.AGENT + author(event),
        "MEMBER": f"{t.MEMBER}{author(event)} {room}",
        "TOPIC": t.TOPIC + room,
        "HAND": f"{t.HAND}{room} {event.text('who')}",
        "RENEW": f"{t.RENEWED}{event.text('floor')} {author(event)}",
    }.get(kind)
    return (t.STATE, False, event.seq, shelf) if shelf else None


def _floor(event: Event) -> Filed | None:
    """Each change names the next term. Of two with one term a clear wins, and otherwise the higher id."""
    term, action = event.whole("term"), event.text("action")
    counts = {
        "take": event.text("holder") == author(event),
        "pass": bool(event.text("holder")),
        "drop": not event.text("holder"),
        "clear": not event.text("holder") and is_human(event),
    }
    if term is None or not 0 < term < MAX_COUNTER or not counts.get(action):
        return None
    return t.STATE, False, term + (action == "clear") / 2, t.FLOOR + event.text("to")


def lifted_by(events: Sequence[Event]) -> Event | None:
    """A RESUME lifts the stops that it names, so one made elsewhere at the same time still holds."""
    resumes = [event for event in events if event.type == "RESUME" and is_human(event)]
    return min(resumes, key=lambda each: each.hash, default=None)


def letters(event: Event, events: Sequence[Event], marks: set[tuple[str, str, str]]) -> list[Letter]:
    """`event` began its topic, and `marks` are the topic's read marks."""
    if event.type == "FORM":
        from twinrail.protocol.rooms import forms

        form = forms.fold(event, events)
        if form and form.end and form.status != forms.WITHDRAWN:
            return [Letter(event.id, form.end.hash[:12], "answer", form.end, form.askers, forms.report(form))]
    elif event.type == "STOP" and (resume := lifted_by(events)):
        told = sorted(inbox(machine, agent) for machine, agent, mark in marks if mark == "stop" and agent)
        text = f"the stop of {event.text('to')} is lifted"
        return [Letter(event.id, f"resume {name}", "resume", resume, (name,), text) for name in told]
    elif event.type == "CLAIM" and (lost := [each for each in events if each.type == "LOST"]):
        first = min(lost, key=lambda each: each.hash)
        return [Letter(event.id, "lost", "notice", first, (author(event),), first.text("text"))]
    return []
