"""A machine's sign of life. The time is inside the file, since sync tools keep, drop or invent file times."""

from __future__ import annotations

import json
from functools import lru_cache

from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import format_time, parse_time, strings
from twinrail.protocol.names import capability_name, machine_name
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.protocol.events import Event
    from twinrail.system.state import State

MAX_PRESENCE_CHARS = 16 * 1024


class Presence(Record):
    machine: str
    seen_s: float
    since_s: float
    """When it came back after its last long silence."""
    ticked_s: float
    """When `tick` last ran there; 0 for never."""
    capabilities: Sequence[str]
    """Those given to `init`, repeated here for peers that share a rail but no folder."""
    installed: str = ""
    """When its local state was made. Two values under one name are two machines."""
    alerts: bool = False
    """Its tick has a human-alert channel."""

    def encode(self) -> bytes:
        times = {"seen": self.seen_s, "since": self.since_s, "ticked": self.ticked_s}
        fields = {name: format_time(time_s) for name, time_s in times.items() if time_s}
        fields.update({"installed": self.installed} if self.installed else {})
        flags = {"alerts": True} if self.alerts else {}
        return json.dumps(
            {"machine": self.machine, **fields, **flags, "capabilities": list(self.capabilities)}
        ).encode()


def parse(text: str) -> Presence | None:
    """None for a file that is half-synced or damaged. The next refresh replaces it."""
    return _parsed(text[:MAX_PRESENCE_CHARS]) if isinstance(text, str) else None


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Presence | None:
    """Most verbs read every machine's sign, and few signs change between two verbs."""
    try:
        fields = json.loads(text)
        seen_s = parse_time(fields["seen"])
        return Presence(
            machine_name(fields["machine"]),
            seen_s,
            parse_time(fields["since"]) if "since" in fields else seen_s,
            parse_time(fields["ticked"]) if "ticked" in fields else 0.0,
            [capability_name(name) for name in strings(fields.get("capabilities"))],
            str(fields.get("installed", ""))[:40],
            fields.get("alerts") is True,
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, BadInput):
        return None


_NOTE = "future-stamps"
_MAX_KEPT = 5000
_SLACK_S = 1.0


class Sightings:
    def __init__(self, state: State, now_s: float) -> None:
        self._state, self._now_s = state, now_s
        self._first_seen = state.load(_NOTE)

    def age_s(self, name: str, stamp_s: float) -> float:
        """How long ago `name` bore this stamp: counted from the stamp, or from first sight if that was earlier."""
        kept = self._first_seen.get(name)
        if isinstance(kept, list) and len(kept) == 2 and kept[0] == stamp_s and kept[1] <= self._now_s:
            return self._now_s - float(kept[1])
        if stamp_s > self._now_s + _SLACK_S:
            self._remember(name, stamp_s)
        return max(0.0, self._now_s - stamp_s)

    def event_age_s(self, event: Event) -> float:
        return self.age_s(event.hash[:16], event.time_s)

    def known_s(self, name: str) -> float:
        """How long ago this machine first asked about `name`, for when no stamp can be gone by."""
        if name not in self._first_seen:
            self._remember(name, self._now_s)
        return self.age_s(name, self._first_seen[name][0])

    def _remember(self, name: str, stamp_s: float) -> None:
        self._first_seen.pop(name, None)
        self._first_seen[name] = [stamp_s, self._now_s]
        try:
            self._state.save(_NOTE, dict(list(self._first_seen.items())[-_MAX_KEPT:]))
        except StorageError:
            pass  # Whatever would be written at the deadline could not be stored either.
