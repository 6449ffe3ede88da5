"""When this machine first saw a time stamp that lay in the future, so that a fast clock never stalls a deadline."""

from __future__ import annotations

from twinrail.protocol.errors import StorageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.events import Event
    from twinrail.system.state import State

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
