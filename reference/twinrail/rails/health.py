"""Which rails are down, so that each outage and each return is announced once."""

from __future__ import annotations

from twinrail.protocol.record import Record
from twinrail.protocol.text import minutes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from twinrail.ledger.logs.shards import BusFolder
    from twinrail.system.state import State

FOLDER = "folder"
SYNC = "sync"
_NOTE = "rail-health"


class Outcome(Record):
    status: str
    """`ok`; `idle` when there was nothing to try it with; `behind` when it works but has not taken all; `down`."""
    reason: str


OK = Outcome("ok", "")


class Health:
    """A rail is down while any of its ways (`push`, `pull`, the folder's `sync`) is. Callers hold the state lock."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.outages: dict[str, Any] = state.load(_NOTE)
        self._changed = False

    def note(self, way: str, outcomes: Mapping[str, Outcome], machine: str, now_s: float) -> list[tuple[str, str]]:
        """Take in what happened, and return what is news, as (rail, text)."""
        news = []
        for rail, outcome in outcomes.items():
            outage = self.outages.get(rail)
            told = bool(outage and outage["ways"].keys() - {SYNC})
            if outcome.status == "down" and not (outage and way in outage["ways"]):
                self.outages.setdefault(rail, {"since_s": now_s, "ways": {}})["ways"][way] = outcome.reason
                self._changed = True
                if not told:
                    news.append((rail, f"the {rail} rail is down on {machine}: {outcome.reason}"))
            elif outcome.status == "ok" and outage and way in outage["ways"]:
                del outage["ways"][way]
                self._changed = True
                if not outage["ways"]:
                    lasted = minutes(max(0.0, now_s - self.outages.pop(rail)["since_s"]))
                    news.append((rail, f"the {rail} rail is back on {machine} after {lasted}, and caught up"))
        return news

    def note_sync(self, reason: str, now_s: float) -> None:
        """The monitor tells of this way itself, so there is no news."""
        ways = self.outages.get(FOLDER, {}).get("ways", {})
        if ways.get(SYNC, "") == reason:
            return
        self._changed = True
        if reason:
            self.outages.setdefault(FOLDER, {"since_s": now_s, "ways": ways})["ways"][SYNC] = reason
        elif ways.pop(SYNC) and not ways:
            del self.outages[FOLDER]

    def forget(self, rail: str) -> None:
        self._changed = self.outages.pop(rail, None) is not None or self._changed

    def save(self) -> None:
        if self._changed and self.outages:
            self._state.save(_NOTE, self.outages)
        elif self._changed:
            self._state.files.remove(self._state.path(f"{_NOTE}.json"))


def folder_is_healthy(state: State, folder: BusFolder) -> bool:
    return folder.fault() is None and FOLDER not in Health(state).outages
