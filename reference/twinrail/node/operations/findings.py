"""What is wrong at this moment with the folder, the sync, the rails and the peers: for the monitor and for doctor."""

from __future__ import annotations

from typing import Any

from twinrail.fleet.contact import Contact, PeerMemory, contacts
from twinrail.fleet.fleet import FleetView
from twinrail.fleet.installation import has_twin, name_clash
from twinrail.fleet.settings import Settings
from twinrail.fleet.syncthing.status import STILL_SYNCING, Status, survey
from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol.errors import BadInput, Problem, as_problem
from twinrail.protocol.record import Record
from twinrail.rails.bus import Bus
from twinrail.rails.health import FOLDER, SYNC, Health
from twinrail.rails.registry import open_syncthing
from twinrail.system.files import remedy
from twinrail.system.local_state import CacheFile, State, expect

# With `FOLDER` and `SYNC`, what a machine's own fault can be about.
NAME = "name"
CUT_OFF = "cut-off"


class Memory(Record, frozen=False):
    """What one pass of the monitor leaves for the next. Without it, its waits begin again."""

    peers: dict[str, PeerMemory]
    in_flight: dict[str, float]
    """When each problem that a sync under way would explain was first seen."""
    away: list[str]
    sweep: bool
    """A machine has come back, and the sweeper has yet to succeed."""
    since: dict[str, float]
    """When each subject was first seen to be wrong."""
    due: dict[str, float]
    """When each notice that is left to another machine fell due."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Memory:
        def times(key: str) -> dict[str, float]:
            return {name: expect(time_s, float) for name, time_s in stored.get(key, {}).items()}

        peers = {name: PeerMemory.parse(each) for name, each in stored.get("peers", {}).items()}
        away = expect(stored.get("away", []), list)
        return cls(peers, times("in_flight"), away, bool(stored.get("sweep")), times("since"), times("due"))


def memory_file(state: State) -> CacheFile[Memory]:
    return CacheFile(state, "monitor", Memory.parse)


class Findings:
    """Making one looks at everything, brings `memory` up to date, and tells the bus whether the folder syncs."""

    def __init__(self, settings: Settings, fleet: FleetView, folder: BusFolder, bus: Bus, memory: Memory) -> None:
        self.fleet, self._folder = fleet, folder
        self.settings = settings_fault(fleet)
        self.rails = _rail_faults(bus, fleet.machine)
        self.human_knows_of_folder = bool(folder.fault()) and all(cursor.alerts for cursor in bus.cursors)
        """With no other rail to say it on, the bus has told the human of a dead folder itself."""
        devices = [] if self.settings else [member.device_id for member in fleet.members.values()]
        self.sync = survey(settings, fleet.state, open_syncthing, devices) if folder.shared else Status()
        self.own: dict[str, Problem] = {}
        """This machine's faults, by what they are about."""
        self.contacts: list[Contact] = []
        self.blind = True
        """The fault is here, or may be, so nothing is known of any one peer."""
        stopped = self._judge_self()
        if not (stopped or self.settings):
            self.contacts = contacts(fleet, self.sync.devices, folder.shared, memory.peers)
            stopped = self._judge_peers()
        if folder.shared and (stopped or not self.settings):
            bus.record_sync(stopped)

    @property
    def peers(self) -> dict[str, Problem]:
        """The peers that are to blame."""
        return {x.name: x.problem for x in self.contacts if x.problem and not x.sleeper and not self.blind}

    @property
    def problems(self) -> list[Problem]:
        return list(filter(None, [self.settings, *self.own.values(), *self.rails.values(), *self.peers.values()]))

    def _judge_self(self) -> str:
        """Returns why nothing syncs, if that is so."""
        machine, sync_fault, fault = self.fleet.machine, self.sync.fault, ""
        if self._folder.shared:
            faults = Health(self.fleet.state).faults(FOLDER)
            fault = self._folder.fault() or "; ".join(why for way, why in faults.items() if way != SYNC)
        if fault:
            fix = remedy(fault, "mount it or fix its permissions; if it was emptied on purpose, run `twinrail init`")
            self.own[FOLDER] = Problem("folder", f"on {machine}, {fault}", fix)
        if sync_fault:
            self.own[SYNC] = sync_fault
        if not self.settings and has_twin(self.fleet):
            self.own[NAME] = name_clash(machine)
        return sync_fault.what if sync_fault and sync_fault.kind not in STILL_SYNCING else fault

    def _judge_peers(self) -> str:
        """Returns why the folder does not reach every peer that is up, if that is so."""
        machine, awake = self.fleet.machine, [each for each in self.contacts if not each.sleeper]
        lost = [each for each in awake if each.away and not each.paused]
        alone = bool(lost) and not any(each.reached for each in self.contacts)
        # With one peer there is no telling which side is at fault, and what Syncthing says of it is the better clue.
        self.blind = alone and (len(awake) > 1 or self.fleet.members[machine].sleeper)
        if self.blind:
            what = f"{machine} is cut off: it reaches none of its peers ({', '.join(each.name for each in awake)})"
            fix = f"check {machine}'s network and sync; if they work, its peers are all down"
            self.own[CUT_OFF] = Problem("cut-off", what, fix)
            return what
        if alone:
            return f"nothing came from {lost[0].name}"
        elsewhere = [each.name for each in self.contacts if each.heard_elsewhere] if self._folder.shared else []
        return f"only the other rails reach {', '.join(elsewhere)}" if elsewhere else ""


def settings_fault(fleet: FleetView) -> Problem | None:
    try:
        fleet.policy.arbiters(fleet.voters)
    except BadInput as error:
        return as_problem(error)
    return None


def _rail_faults(bus: Bus, machine: str) -> dict[str, Problem | None]:
    faults: dict[str, Problem | None] = dict.fromkeys(cursor.rail.name for cursor in bus.cursors)
    for name, reason in bus.outages().items():
        if name in faults:
            fix = f"mend it, then run `twinrail rail test {name}`; it catches up by itself"
            faults[name] = Problem("rail", f"the {name} rail is down on {machine}: {reason}", fix)
    return faults
