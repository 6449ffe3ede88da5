"""What is wrong at this moment with the folder, the sync, the rails and the peers: for the monitor and for doctor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.installation import has_twin, name_clash
from twinrail.fleet.settings import Settings
from twinrail.fleet.syncthing.status import STILL_SYNCING, Device, Status, survey
from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol.errors import BadInput, Problem, as_problem
from twinrail.protocol.record import Record
from twinrail.protocol.text import minutes
from twinrail.rails.bus import Bus
from twinrail.rails.health import FOLDER, SYNC, Health, rail_is_down
from twinrail.rails.registry import open_syncthing
from twinrail.system.files import remedy
from twinrail.system.local_state import CacheFile, State, expect

STUCK_S = 15 * 60.0
# Peers that were lost together go stale a pass or two apart.
_NEARLY_STALE = 0.9
_AWAY = ("peer-disconnected", "peer-silent", "peer-frozen", "peer-unsynced", "peer-paused")
# With `FOLDER` and `SYNC`, what a machine's own fault can be about.
NAME = "name"
CUT_OFF = "cut-off"


class PeerMemory(Record, omit_empty=True, frozen=False):
    """What one pass leaves for the next about one peer. A time of 0 is none."""

    passed_s: float = 0.0
    stamp_s: float = 0.0
    """That of its presence."""
    came_s: float = 0.0
    """The pass after which that stamp came."""
    late_s: Sequence[float] = ()
    """How old its last two stamps were when they came, at least."""
    met: bool = False
    """Syncthing has had it connected."""
    lost: tuple[float, float] | None = None
    """When its connection was found gone, and its stamp then."""
    need: tuple[float, float] | None = None
    """How much it has yet to fetch, and since when that has not shrunk."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> PeerMemory:
        def pair(key: str) -> tuple[float, float] | None:
            return (expect(stored[key][0], float), expect(stored[key][1] or 0, float)) if key in stored else None

        passed_s, stamp_s, came_s = (float(stored.get(key, 0)) for key in ("passed_s", "stamp_s", "came_s"))
        late_s = [float(each) for each in stored.get("late_s", ())]
        return cls(passed_s, stamp_s, came_s, late_s, bool(stored.get("met")), pair("lost"), pair("need"))

    @property
    def clock_behind_s(self) -> float:
        """At least. A stamp that a partition held up is late once, not twice."""
        return min(self.late_s) if len(self.late_s) == 2 else 0.0


class Contact:
    """How one peer is doing at one pass, judged from Syncthing where it knows the peer, and from presence.

    `memory` is what the last pass left for this one, and is brought up to date.
    """

    def __init__(
        self, fleet: FleetView, name: str, device: Device | None, has_folder: bool, memory: PeerMemory
    ) -> None:
        self.name, self.sleeper = name, fleet.members[name].sleeper
        self._fleet, self._device, self._has_folder, self._memory = fleet, device, has_folder, memory
        self._silent_s = self._follow_presence()
        self._connected = bool(device and device.connected)
        self.paused = bool(device and device.paused)
        self._follow_link()
        self.known = bool(self._silent_s is not None or (device and (memory.met or name in fleet.silent_s)))
        """False for a machine that was never seen, and for a classic one that Syncthing does not know."""
        self.problem = self._judge() if self.known else None
        self.away = bool(self.problem and self.problem.kind in _AWAY)
        fresh = self._silent_s is not None and self._silent_s < _NEARLY_STALE * fleet.down_s
        self.reached = not self.away and (self._connected or fresh)
        """It is evidence that this machine is not the one that is cut off."""

    @property
    def heard_elsewhere(self) -> bool:
        """Its files do not arrive, but another rail brings its presence."""
        fleet = self._fleet
        latest, filed = fleet.presence.get(self.name), fleet.folder_presence.get(self.name)
        return bool(self.away and latest and latest != filed and fleet.is_live(self.name))

    def _follow_presence(self) -> float | None:
        """How long its files have been silent. A new stamp came after the last pass, however slow its clock is."""
        fleet, memory = self._fleet, self._memory
        latest = (fleet.folder_presence if self._has_folder else fleet.presence).get(self.name)
        passed_s, memory.passed_s = memory.passed_s, fleet.now_s
        if latest is None:
            return None
        if passed_s and memory.stamp_s and memory.stamp_s != latest.seen_s:
            memory.came_s, memory.late_s = passed_s, [*memory.late_s[-1:], passed_s - latest.seen_s]
        memory.stamp_s = latest.seen_s
        age_s = fleet.sightings.age_s(f"filed:{self.name}", latest.seen_s)
        return min(age_s, max(0.0, fleet.now_s - memory.came_s))

    def _follow_link(self) -> None:
        device, memory, now_s = self._device, self._memory, self._fleet.now_s
        if device is None:
            return
        memory.met = memory.met or device.connected
        memory.lost = None if device.connected else memory.lost or (now_s, memory.stamp_s)
        needed, since_s = memory.need or (device.need, now_s)
        memory.need = (device.need, now_s if device.need < needed else min(since_s, now_s)) if device.need else None

    def _relayed(self) -> bool:
        """Syncthing passes files on through a third machine, so two need no connection of their own."""
        lost_s, stamp_then_s = self._memory.lost or (0.0, 0.0)
        return self._memory.stamp_s > lost_s and self._memory.stamp_s != stamp_then_s

    def _judge(self) -> Problem | None:
        fleet, name, machine, device = self._fleet, self.name, self._fleet.machine, self._device
        stale = self._silent_s is not None and self._silent_s >= fleet.down_s
        silence = minutes(self._silent_s or 0)
        if_asleep = f"if it is meant to sleep, run `twinrail init --sleeper` on {name}"
        if self.paused:
            return Problem(
                "peer-paused", f"{name} is paused in Syncthing on {machine}", f"resume that device on {machine}"
            )
        if device and not device.connected and (stale or not self._relayed()):
            fix = f"check {name}'s power, network and Syncthing; {if_asleep}"
            return Problem(
                "peer-disconnected", f"{name} has dropped: it is disconnected from Syncthing on {machine}", fix
            )
        if stale and self._connected:
            what = f"{name} shows as connected but is frozen: nothing has come from it for {silence}"
            fix = f"run `twinrail doctor` on {name}: its Syncthing hangs, its folder has stopped, or its monitor has"
            return Problem("peer-frozen", what, fix)
        if stale and fleet.is_live(name) and fleet.presence[name] != fleet.folder_presence.get(name):
            what = f"{name} is heard on another rail, but none of its files has come for {silence}"
            return Problem("peer-unsynced", what, f"check the sync tool on {name}")
        if stale:
            fix = f"check {name}'s power, network and sync, and run `twinrail doctor` there; {if_asleep}"
            return Problem("peer-silent", f"{name} has dropped: it has given no sign for {silence}", fix)
        stuck_s = fleet.now_s - self._memory.need[1] if device and self._memory.need else 0
        if stuck_s and stuck_s >= min(STUCK_S, fleet.down_s):
            what = f"{name} is connected but stuck behind: it has not caught up with the folder for {minutes(stuck_s)}"
            return Problem("peer-behind", what, f"run `twinrail doctor` on {name}, and check its free disk space")
        return None


def contacts(
    fleet: FleetView, devices: Mapping[str, Device], has_folder: bool, memory: dict[str, PeerMemory]
) -> list[Contact]:
    """Every peer that has been seen and is not retired."""
    names = [name for name in fleet.voters if name != fleet.machine]
    for name in memory.keys() - names:
        del memory[name]
    found = [
        Contact(
            fleet, name, devices.get(fleet.members[name].device_id), has_folder, memory.setdefault(name, PeerMemory())
        )
        for name in names
    ]
    return [contact for contact in found if contact.known]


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
            faults[name] = Problem("rail", rail_is_down(name, machine) + reason, fix)
    return faults
