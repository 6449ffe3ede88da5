"""The events behind a decision or a task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from twinrail.ledger.ledger import Ledger
from twinrail.protocol.event_types import Propose
from twinrail.protocol.events import Event
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Entry(Record, frozen=False):
    """One event in a history."""

    event_id: str
    type: str
    actor: str
    ts: str
    hash: str
    text: str
    reason: str
    """Why it does not count, or why the human is asked. Otherwise empty."""
    fields: Mapping[str, Any]
    """The event as it was written."""

    def to_json(self) -> dict[str, Any]:
        return {**self.fields, "hash": self.hash, **({"reason": self.reason} if self.reason else {})}


def entry(event: Event, reason: str = "") -> Entry:
    return Entry(event.id, event.type, event.actor, event.ts, event.hash, _said(event), reason, event.fields)


def _said(event: Event) -> str:
    """Classic machines put their words under `reason`."""
    if isinstance(event, Propose):
        return event.subject
    said = (event.fields.get(key) for key in ("text", "proof", "reason"))
    return next((each for each in said if each and isinstance(each, str)), "")


def ignored(events: Sequence[Event], uncounted: Mapping[str, str | None]) -> list[Entry]:
    return [entry(each, reason) for each in events if (reason := uncounted.get(each.hash))]


def withheld(ledger: Ledger, topic: str) -> list[Entry]:
    """The events of a topic that do not count, for want of a signature that does."""
    return [entry(event, event.withheld) for event in ledger.withheld(topic)]
