"""Whether each agent is idle or busy. It changes too often for events, so each machine keeps it in one small file."""

from __future__ import annotations

import json
from collections.abc import Callable

from twinrail.fleet import own_files
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import Draft, legacy_draft
from twinrail.protocol.names import inbox
from twinrail.system.files import describe
from twinrail.system.state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet

IDLE = "idle"
BUSY = "busy"
QUIET_AFTER_S = 600.0
PROFILE = ("folder", "branch", "status", "since")
_FOLDER = "_agents"
_NOTE = "pulse"
_FORGET_AFTER_S = 30 * 86400.0
_MAX_BYTES = 1024 * 1024


def quiet_after_s(fleet: Fleet) -> float:
    try:
        return min(QUIET_AFTER_S, fleet.down_s)
    except BadInput:
        return QUIET_AFTER_S


class Heartbeat:
    def __init__(
        self,
        machine: str,
        agent: str,
        state: State,
        folder: BusFolder,
        messages: Ledger,
        fleet: Callable[[], Fleet],
        clock: Callable[[], float],
        warn: Callable[[str], None],
    ) -> None:
        self._machine, self._agent, self._state, self._folder = machine, agent, state, folder
        self._messages, self._fleet, self._clock, self._warn = messages, fleet, clock, warn

    def beat(self, activity: str) -> list[Draft]:
        """Show that this agent lives, if it has joined. Returns the events that this takes, which is mostly none."""
        if not self._agent:
            return []
        now_s, last = self._clock(), _beats(self._state.load(_NOTE)).get(self._agent)
        if last and last[0] == activity and last[1] <= now_s < last[2]:
            return []
        name = inbox(self._machine, self._agent)
        profile = self._messages.current(topics.AGENT + name)
        if profile is None or not profile.flag("present"):
            return []
        fleet, drafts = self._fleet(), []
        quiet_s = quiet_after_s(fleet)
        shared = self._write((activity, now_s, now_s + quiet_s / 10))
        if not shared and not 0 <= now_s - profile.time_s < quiet_s / 2:
            # Other rails carry only events.
            fields = {name: profile.fields.get(name) for name in PROFILE}
            drafts.append(legacy_draft("AGENT", {"agent": self._agent, "present": True, "state": activity, **fields}))
        if any(each.legacy_text("holder") == name for each in self._messages.currents(topics.FLOOR)):
            from twinrail.node.rooms import floor

            drafts += floor.renewals(self._messages, fleet, self._machine, self._agent)
        return drafts

    def _write(self, latest: tuple[str, float, float]) -> bool:
        """Whether other machines will see it."""
        state, folder = self._state, self._folder
        with state.lock:
            kept = {k: v for k, v in _beats(state.load(_NOTE)).items() if latest[1] - v[1] < _FORGET_AFTER_S}
            beats = {**kept, self._agent: latest}
            state.save(_NOTE, beats)
            if not folder.shared or folder.fault():
                return False
            try:
                own_files.write_own(state.files, folder, f"{_FOLDER}/{self._machine}.json", json.dumps(beats).encode())
            except OSError as error:
                self._warn(f"cannot show this agent's presence in {folder.path} ({describe(error)})")
                return False
        return True


def of_machine(state: State, folder: BusFolder, me: str, machine: str) -> dict[str, tuple[str, float, float]]:
    """For each agent: its state, when that was said, and when it is due again."""
    if machine == me:
        return _beats(state.load(_NOTE))
    try:
        return _beats(json.loads(state.files.read(folder.join(f"{_FOLDER}/{machine}.json"), 0, _MAX_BYTES)))
    except (OSError, ValueError, RecursionError):
        return {}


def _beats(file: object) -> dict[str, tuple[str, float, float]]:
    return {
        agent: (row[0], row[1], row[2])
        for agent, row in (file.items() if isinstance(file, dict) else ())
        if isinstance(row, list) and len(row) == 3 and row[0] in (IDLE, BUSY)
        if all(type(time_s) in (int, float) and 0 <= time_s < 1e12 for time_s in row[1:])
    }
