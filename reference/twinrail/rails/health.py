"""Which rails are down, so that each outage and each return is announced once."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from twinrail.protocol.record import Record
from twinrail.protocol.text import minutes
from twinrail.system.local_state import CacheFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = "folder"
# The ways in which a rail can fail. `SYNC` is the folder's: what is written there does not reach every peer.
PUSH = "push"
PULL = "pull"
SYNC = "sync"


class RailOutcome(Record):
    status: str
    """`ok`; `idle` when there was nothing to try it with; `behind` when it works but has not taken all; `down`."""
    reason: str = ""

    @property
    def works(self) -> bool:
        return self.status in ("ok", "idle")


OK = RailOutcome("ok")


class Outage(Record):
    since_s: float
    ways: dict[str, str]
    """Why each way fails."""


class Health:
    """A rail is down while any of its ways is. Whoever changes this holds the state lock.

    It is a cache: without it, the next failure begins the outage anew, and is announced a second time.
    """

    def __init__(self, state: State) -> None:
        self._file = CacheFile(state, "rail-health", _parse)
        self.outages = self._file.read()
        self._changed = False

    def faults(self, rail: str) -> dict[str, str]:
        """Why each of its ways that fails does so."""
        return self.outages[rail].ways if rail in self.outages else {}

    def record(self, way: str, outcomes: Mapping[str, RailOutcome], machine: str, now_s: float) -> dict[str, str]:
        """Take in what happened, and return the news of each rail that has any."""
        news = {}
        for rail, outcome in outcomes.items():
            faults = self.faults(rail)
            if outcome.status == "down" and way not in faults:
                if not faults.keys() - {SYNC}:
                    news[rail] = rail_is_down(rail, machine) + outcome.reason
                self._fail(rail, way, outcome.reason, now_s)
            elif outcome.status == "ok" and way in faults and (ended := self._mend(rail, way)):
                lasted = minutes(max(0.0, now_s - ended.since_s))
                news[rail] = f"the {rail} rail is back on {machine} after {lasted}, and caught up"
        return news

    def record_sync(self, fault: str, now_s: float) -> None:
        """The monitor tells of this way itself, so there is no news."""
        if fault == self.faults(FOLDER).get(SYNC, ""):
            return
        if fault:
            self._fail(FOLDER, SYNC, fault, now_s)
        else:
            self._mend(FOLDER, SYNC)

    def forget(self, rail: str) -> None:
        if self.outages.pop(rail, None):
            self._changed = True

    def save(self, warn: Callable[[str], None]) -> None:
        """Raises `OSError`."""
        if self._changed and self.outages:
            self._file.write(self.outages, warn=warn)
        elif self._changed:
            self._file.remove()

    def _fail(self, rail: str, way: str, reason: str, now_s: float) -> None:
        self.outages.setdefault(rail, Outage(now_s, {})).ways[way] = reason
        self._changed = True

    def _mend(self, rail: str, way: str) -> Outage | None:
        """Returns the outage, if this ends it."""
        del self.outages[rail].ways[way]
        self._changed = True
        return None if self.outages[rail].ways else self.outages.pop(rail)


def _parse(stored: dict[str, Any]) -> dict[str, Outage]:
    return {
        rail: Outage(expect(each["since_s"], float), {way: expect(why, str) for way, why in each["ways"].items()})
        for rail, each in stored.items()
    }


def rail_is_down(rail: str, machine: str) -> str:
    """How a notice starts, before its reason. Machines know each other's notices of one fault by it."""
    return f"the {rail} rail is down on {machine}: "
