"""Whether each agent is idle or busy. It changes too often for events, so each machine keeps it in one small file."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping

from twinrail.fleet import own_files
from twinrail.fleet.fleet import FleetView
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput
from twinrail.protocol.event_types import AgentEvent
from twinrail.protocol.events import Draft
from twinrail.protocol.names import inbox
from twinrail.protocol.record import Record
from twinrail.protocol.rooms import floor
from twinrail.system.files import describe, look_again
from twinrail.system.local_state import CacheFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Final

IDLE: Final = "idle"
BUSY: Final = "busy"
QUIET: Final = "quiet"
_FOLDER = "_agents"
_FORGET_AFTER_S = 30 * 86400.0
_MAX_BYTES = 1024 * 1024


class Beat(Record):
    activity: str
    seen_s: float
    due_s: float
    """Until then the same activity need not be written again."""


class Beats(Record):
    """One machine's file: `{agent: [state, seen, due again]}`, in seconds since 1970."""

    by_agent: Mapping[str, Beat]

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Beats:
        """A row that makes no sense costs that row alone."""
        rows = {agent: row for agent, row in stored.items() if isinstance(row, list) and len(row) == 3}
        return cls(
            {
                agent: Beat(activity, *times)
                for agent, (activity, *times) in rows.items()
                if activity in (IDLE, BUSY, QUIET) and all(type(x) in (int, float) and 0 <= x < 1e12 for x in times)
            }
        )

    def to_json(self) -> dict[str, Any]:
        return {agent: [beat.activity, beat.seen_s, beat.due_s] for agent, beat in self.by_agent.items()}


class Heartbeat:
    def __init__(
        self,
        agent: str,
        state: State,
        folder: BusFolder,
        messages: Ledger,
        fleet: Callable[[], FleetView],
        clock: Callable[[], float],
        warn: Callable[[str], None],
    ) -> None:
        self._machine, self._agent, self._state, self._folder = messages.machine, agent, state, folder
        self._messages, self._fleet, self._clock, self._warn = messages, fleet, clock, warn
        self._file = _own_file(state)

    def beat(self, activity: str) -> list[Draft]:
        """Show that this agent lives, if it has joined. Returns the events that this takes, which is mostly none."""
        if not self._agent:
            return []
        now_s, last = self._clock(), self._file.read().by_agent.get(self._agent)
        if last and last.activity == activity and last.seen_s <= now_s < last.due_s:
            look_again(last.due_s)
            return []
        name = inbox(self._machine, self._agent)
        profile = self._messages.current(topics.AGENT + name)
        if not isinstance(profile, AgentEvent) or not profile.present:
            return []
        fleet, drafts = self._fleet(), []
        quiet_s = quiet_after_s(fleet)
        shared = self._write(self._agent, Beat(activity, now_s, now_s + quiet_s / 10))
        if not shared and (profile.state == QUIET or not 0 <= now_s - profile.time_s < quiet_s / 2):
            drafts.append(_as_event(profile, activity))
        return drafts + floor.renewals(self._messages, self._agent, name, fleet.sightings.event_age_s)

    def stop(self, agent: str) -> list[Draft]:
        """Show that one of this machine's agents is quiet, until its next beat."""
        profile, now_s = self._messages.current(topics.AGENT + inbox(self._machine, agent)), self._clock()
        if not isinstance(profile, AgentEvent) or not profile.present:
            return []
        now_s = max(now_s, profile.time_s)
        return [] if self._write(agent, Beat(QUIET, now_s, now_s)) else [_as_event(profile, QUIET)]

    def _write(self, agent: str, latest: Beat) -> bool:
        """Whether other machines will see it."""
        folder, forget_s = self._folder, latest.seen_s - _FORGET_AFTER_S
        with self._state.lock:
            kept = {name: beat for name, beat in self._file.read().by_agent.items() if beat.seen_s > forget_s}
            beats = Beats({**kept, agent: latest})
            self._file.write(beats, warn=self._warn)
            if not folder.shared or folder.fault():
                return False
            try:
                data = json.dumps(beats.to_json()).encode()
                own_files.write_own(self._state.files, folder, f"{_FOLDER}/{self._machine}.json", data)
            except OSError as error:
                self._warn(f"cannot show this agent's presence in {folder.path} ({describe(error)})")
                return False
        return True


def quiet_after_s(fleet: FleetView) -> float:
    """How long an agent counts as there after a heartbeat, and so keeps the floor."""
    try:
        return min(floor.MAX_LEASE_S, fleet.down_s)
    except BadInput:
        return floor.MAX_LEASE_S


def of_machine(state: State, folder: BusFolder, me: str, machine: str) -> Beats:
    if machine == me:
        return _own_file(state).read()
    try:
        data = state.files.read(folder.join(f"{_FOLDER}/{machine}.json"), 0, _MAX_BYTES)
        return Beats.parse(expect(json.loads(data), dict))
    except (OSError, ValueError, TypeError, RecursionError):
        return Beats({})


def _own_file(state: State) -> CacheFile[Beats]:
    return CacheFile(state, "pulse", Beats.parse)


def _as_event(last: AgentEvent, activity: str) -> Draft:
    """The other rails carry only events."""
    return AgentEvent(
        agent=last.agent,
        present=True,
        state=activity,
        folder=last.folder,
        branch=last.branch,
        status=last.status,
        since=last.since,
        works_in=last.works_in,
    )
