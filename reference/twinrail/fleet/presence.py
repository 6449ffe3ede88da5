"""A machine's presence, and how old it is.

The time is inside the file, since sync tools keep, drop or invent file times.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from twinrail.fleet.shared_files import texts_by_name
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import Event, format_time, parse_time, strings
from twinrail.protocol.names import capability_name, machine_name
from twinrail.protocol.record import Record
from twinrail.system.state import CacheFile, State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_PRESENCE_CHARS = 16 * 1024
_MAX_SIGHTINGS = 5000
_SLACK_S = 1.0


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
    gate: bool = False
    """It knows of a human's key, so a reader that knows of none lacks an event."""

    def encode(self) -> bytes:
        times = {"seen": self.seen_s, "since": self.since_s, "ticked": self.ticked_s}
        fields = {name: format_time(time_s) for name, time_s in times.items() if time_s}
        fields.update({"installed": self.installed} if self.installed else {})
        flags = {name: True for name, is_set in (("alerts", self.alerts), ("gate", self.gate)) if is_set}
        return json.dumps(
            {"machine": self.machine, **fields, **flags, "capabilities": list(self.capabilities)}
        ).encode()


class Beacon(Record):
    """This machine's presence, for the rails other than the folder."""

    line: bytes
    every_s: float
    """How often it must go out for the machine to count as live. A chat is bothered with it no more often."""


def parse(text: str) -> Presence | None:
    """None for a file that is half-synced or damaged. The next refresh replaces it."""
    return _parsed(text[:MAX_PRESENCE_CHARS])


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Presence | None:
    """Most verbs read every machine's presence, and few change between two verbs."""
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
            fields.get("gate") is True,
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, BadInput):
        return None


def by_machine(texts: Iterable[tuple[str, str]]) -> dict[str, Presence]:
    """Those that can be read, and that bear the name under which they were found."""
    return {each.machine: each for name, text in texts if (each := parse(text)) and each.machine == name.upper()}


def heard_file(state: State) -> CacheFile[dict[str, str]]:
    """The text of each machine's latest presence that came by another rail than the folder."""
    return CacheFile(state, "heard-presence", texts_by_name)


class Sightings:
    """When this machine first saw each stamp that lay in the future, so that a fast clock stops no timer."""

    def __init__(self, state: State, now_s: float, warn: Callable[[str], None]) -> None:
        self._file, self._now_s, self._warn = CacheFile(state, "future-stamps", _parse_sightings), now_s, warn
        self._sightings = self._file.read()

    def age_s(self, name: str, stamp_s: float) -> float:
        """How long ago `name` bore this stamp: counted from the stamp, or from first sight if that was earlier."""
        kept_stamp_s, first_seen_s = self._sightings.get(name, (None, 0.0))
        if kept_stamp_s == stamp_s and first_seen_s <= self._now_s:
            return self._now_s - first_seen_s
        if stamp_s > self._now_s + _SLACK_S:
            self._remember(name, stamp_s)
        return max(0.0, self._now_s - stamp_s)

    def event_age_s(self, event: Event) -> float:
        return self.age_s(event.hash[:16], event.time_s)

    def known_s(self, name: str) -> float:
        """How long ago this machine first asked about `name`, for when no stamp can be gone by."""
        if name not in self._sightings:
            self._remember(name, self._now_s)
        stamp_s, _ = self._sightings[name]
        return self.age_s(name, stamp_s)

    def _remember(self, name: str, stamp_s: float) -> None:
        self._sightings.pop(name, None)
        self._sightings[name] = stamp_s, self._now_s
        self._file.write(dict(list(self._sightings.items())[-_MAX_SIGHTINGS:]), warn=self._warn)


def _parse_sightings(stored: dict[str, Any]) -> dict[str, tuple[float, float]]:
    return {name: (float(stamp_s), float(first_seen_s)) for name, (stamp_s, first_seen_s) in stored.items()}
