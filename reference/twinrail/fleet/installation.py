"""Noticing two accidents: one name that two installations use, and one installation that uses two names.

The evidence travels in presence. It consists of times and of the fleet's own names, and says nothing of the computer.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from twinrail.fleet.fleet import MAX_OTHER_NAMES, FleetView, Presence, Span
from twinrail.fleet.settings import FoundState, local_states
from twinrail.fleet.sightings import TRAVEL_S, is_the_systems, running_s
from twinrail.protocol.errors import DamagedState, Problem, StorageError
from twinrail.protocol.events import Event, format_time
from twinrail.protocol.record import Record, cached_property
from twinrail.system.files import changed_s, inode
from twinrail.system.local_state import CacheFile, DurableFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PRESENCE_EVERY_S = 5.0
"""A verb that writes shows presence, unless its process has done so this lately."""
_ROUNDING_S = 0.001
_ONE_RESTORE_IN_S = 7 * 86400.0
_PLACES_KEPT = 4


class Installation(Record, omit_empty=True):
    """What tells this machine from another that uses its name."""

    born_s: float
    """When its local state was made; 0 before its first presence."""
    twin_s: float
    """When it last found a twin's presence; 0 for never."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Installation:
        return cls(expect(stored.get("born_s", 0), float), expect(stored.get("twin_s", 0), float))

    def is_twins(self, found: Presence | None) -> bool:
        """A presence from before this installation is that of the one which it replaced."""
        if not (found and found.installed and self.born_s):
            return False
        return found.installed != format_time(self.born_s) and found.seen_s > self.born_s


class _Trail(Record):
    """What tells this local state from a copy of it, which has the same `Installation`."""

    shown_s: float
    """The time in its latest presence."""
    places: Sequence[int]
    """The inodes that its folder has had, the latest last."""
    restored_s: float
    """When it last took a presence that it had not written for that of its lost original."""
    other_names: Mapping[str, Span]

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> _Trail:
        names = {name: Span(float(x["from_s"]), float(x["to_s"])) for name, x in stored.get("other_names", {}).items()}
        places = [int(each) for each in stored.get("places", ())]
        return cls(float(stored.get("shown_s", 0)), places, float(stored.get("restored_s", 0)), names)


def installation_file(state: State) -> DurableFile[Installation]:
    return DurableFile(state, "installation", Installation.parse, "let this machine count as newly installed")


def _trail_file(state: State) -> CacheFile[_Trail]:
    return CacheFile(state, "shown", _Trail.parse)


# One name, two installations


class _PresenceCheck:
    """The latest presence in this machine's name, held against its local state. Make it under the state lock."""

    def __init__(self, fleet: FleetView) -> None:
        self._fleet, self._found = fleet, fleet.presence_of(fleet.machine)
        self._file, self._place = _trail_file(fleet.state), inode(fleet.state.folder)
        self.own, self._trail = installation_file(fleet.state).read(), self._file.read()

    @property
    def twin_s(self) -> float:
        """When this installation, or its twin, last noticed the other."""
        now_s, found = self._fleet.now_s, self._found
        # A state that is synced between two computers is never behind, but comes back to a place that it had left.
        if self.own.is_twins(found) or self._place in self._trail.places[:-1] or self._copy_is_active():
            return now_s
        told_s = found.twin_s if found and found.twin_s <= now_s + TRAVEL_S else 0.0
        return told_s if told_s > self.own.twin_s + _ROUNDING_S else self.own.twin_s

    def leave_trail(self, other_names: Mapping[str, Span]) -> None:
        """Before the new presence goes out, so that no other process here takes it for a copy's."""
        now_s, trail = self._fleet.now_s, self._trail
        shown_s = trail.shown_s if now_s < trail.shown_s < now_s + TRAVEL_S else now_s
        places = [*(each for each in trail.places if each != self._place), self._place][-_PLACES_KEPT:]
        restored_s = now_s if self._is_behind() else trail.restored_s
        self._file.write(_Trail(shown_s, places, restored_s, other_names), in_place=True, warn=self._drop_trail)

    def _drop_trail(self, _: str) -> None:
        """One that stands still would make each later presence look like a copy's."""
        with suppress(OSError, StorageError):
            self._file.remove()

    def _is_behind(self) -> bool:
        """Whether the presence is later than any that this state has made. An older twinrail here leaves no trail."""
        found, shown_s = self._found, self._trail.shown_s
        if not (found and shown_s and found.installed == format_time(self.own.born_s) and found.reads > 1):
            return False
        return shown_s + _ROUNDING_S < found.seen_s <= self._fleet.now_s + TRAVEL_S

    def _copy_is_active(self) -> bool:
        """A restored state is behind too, but only once, and only by what was shown before it was put here."""
        if not (self._found and self._is_behind()):
            return False
        again = 0 <= self._fleet.now_s - self._trail.restored_s < _ONE_RESTORE_IN_S
        return again or self._found.seen_s > self._here_since_s()

    def _here_since_s(self) -> float:
        """A boot counts, since a disk image keeps its files' times, and a power cut can undo the last write."""
        now_s = self._fleet.now_s
        if is_the_systems(now_s) and (put_s := changed_s(self._file.path)):
            return max(put_s, now_s - running_s())
        return 0.0 if self._place and self._place in self._trail.places[-1:] else now_s


def has_twin(fleet: FleetView) -> bool:
    """Whether another installation, or a copy of this one, has lately shown its presence in this machine's name."""
    try:
        with fleet.state.lock.if_possible():
            twin_s = _PresenceCheck(fleet).twin_s
    except (StorageError, DamagedState) as error:
        fleet.warn(str(error))
        return False
    return _is_recent(twin_s, fleet.now_s, fleet.down_s)


def name_clash(machine: str) -> Problem:
    what = f"two machines use the name {machine}, and take each other's mail; one may be a copy of the other"
    fix = (
        "give one of them another with `twinrail init NAME`, and run `twinrail schedule --remove` there first. "
        "If they share a synced home folder, set TWINRAIL_STATE_DIR outside it. If one is gone for good, this passes"
    )
    return Problem("name-clash", what, fix)


def peers_with_twins(fleet: FleetView) -> list[str]:
    recent = (name for name, each in fleet.presence.items() if _is_recent(each.twin_s, fleet.now_s, fleet.down_s))
    return [name for name in recent if name != fleet.machine]


def _is_recent(twin_s: float, now_s: float, down_s: float) -> bool:
    return twin_s > 0 and -TRAVEL_S <= now_s - twin_s < down_s


def marked(fleet: FleetView, new: Presence, down_s: float) -> Presence:
    """With this installation's marks. Before it replaces the last presence is the last chance to notice a twin's."""
    try:
        with fleet.state.lock:
            check, other_names = _PresenceCheck(fleet), _other_names(fleet)
            own = Installation(check.own.born_s or fleet.now_s, check.twin_s)
            if own != check.own:
                installation_file(fleet.state).write(own)
            check.leave_trail(other_names)
    except (StorageError, DamagedState) as error:
        fleet.warn(str(error))
        return new
    twin_s = own.twin_s if _is_recent(own.twin_s, fleet.now_s, down_s) else 0.0
    if own.twin_s != check.own.twin_s and twin_s:
        fleet.warn(f"{name_clash(fleet.machine).what}; see `twinrail doctor`")
    return new.replace(installed=format_time(own.born_s), twin_s=twin_s, other_names=other_names)


# One installation, two names


def _other_names(fleet: FleetView) -> dict[str, Span]:
    """The fleet's other names that have a local state beside this one, or once had. The latest to be used come first.

    Each has the time in which it was used here, so that nothing is said of a real machine with that name.
    """
    names = dict(_trail_file(fleet.state).read().other_names)
    for other in local_states(fleet.state.files, os.path.dirname(fleet.state.folder)):
        if other.machine != fleet.machine and other.machine in fleet.presence and (span := _time_in_use(fleet, other)):
            names[other.machine] = span
    return dict(sorted(names.items(), key=lambda each: -each[1].to_s)[:MAX_OTHER_NAMES])


def _time_in_use(fleet: FleetView, other: FoundState) -> Span | None:
    try:
        if not other.has_served(FoundState(fleet.state, fleet.machine).bus):
            return None
        born_s = installation_file(other.state).read().born_s
    except (StorageError, DamagedState):
        return None  # The commands in that name report it.
    shown = fleet.presence[other.machine]
    to_s = _trail_file(other.state).read().shown_s or (shown.seen_s if shown.installed == format_time(born_s) else 0)
    # The first event comes before the first presence, by as long as the rails took.
    return Span(born_s - TRAVEL_S, to_s + PRESENCE_EVERY_S) if born_s and to_s else None


class Voices:
    """Tells which of the machines that seem to vouch for each other are one installation."""

    def __init__(self, fleet: FleetView) -> None:
        self._fleet = fleet

    def of_one_installation(self, events: Sequence[Event]) -> Sequence[str]:
        """The writers of those events that share an installation with another one's writer."""
        names = {
            name
            for writer in {each.actor for each in events}
            for event in events
            if event.actor != writer and event.time_s in self._other_names.get(writer, {}).get(event.actor, ())
            for name in (writer, event.actor)
        }
        return tuple(sorted(names))

    def groups(self) -> Iterator[list[str]]:
        """The names that each such installation has used, among the machines that still vote."""
        voters = set(self._fleet.voters)
        groups = {frozenset({name, *others} & voters) for name, others in self._other_names.items()}
        return iter(sorted(sorted(x) for x in groups if len(x) > 1 and not any(x < other for other in groups)))

    @cached_property
    def _other_names(self) -> dict[str, Mapping[str, Span]]:
        """This machine's are read afresh, since its first verb answers before it has any presence."""
        shown = {name: each.other_names for name, each in self._fleet.presence.items()}
        return {**shown, self._fleet.machine: _other_names(self._fleet)}
