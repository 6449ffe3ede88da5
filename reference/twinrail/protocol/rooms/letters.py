"""The mail that forms, stops and claims make when they end."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.protocol.event_types import ClaimEvent, FormEvent, StopEvent
from twinrail.protocol.events import Event
from twinrail.protocol.mail.letters import Letter
from twinrail.protocol.names import inbox
from twinrail.protocol.rooms import claims, forms
from twinrail.protocol.rooms.pace import lifted_by


def letters(first: Event, events: Sequence[Event], marks: set[tuple[str, str, str]]) -> list[Letter]:
    """`first` began its topic, and `marks` are the topic's read marks."""
    if isinstance(first, FormEvent) and (form := forms.fold(first, events)) and form.end:
        return [Letter(first.id, form.end.hash[:12], "answer", form.end, form.askers, forms.report(form))]
    if isinstance(first, StopEvent) and (resume := lifted_by(events)):
        told = sorted(inbox(machine, agent) for machine, agent, mark in marks if mark == "stop" and agent)
        text = f"the stop of {first.to} is lifted"
        return [Letter(first.id, f"resume {name}", "resume", resume, (name,), text) for name in told]
    if isinstance(first, ClaimEvent) and (lost := claims.losses(first, events)):
        return [Letter(first.id, "lost", "notice", lost[0], (first.writer,), lost[0].text)]
    return []
