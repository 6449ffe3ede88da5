"""What is wrong at this moment with the folder, the sync, the rails and the peers: for the monitor and for doctor."""

from __future__ import annotations

from typing import Any

from twinrail.fleet import contact
from twinrail.fleet import own_files as installation
from twinrail.fleet.fleet import Fleet
from twinrail.fleet.syncthing import link as sync_link
from twinrail.fleet.syncthing import status as sync_status
from twinrail.node.context import Context
from twinrail.protocol.errors import BadInput, Problem
from twinrail.rails.health import FOLDER, SYNC, Health

MONITOR_NOTE = "monitor"
SETTINGS = "settings"


class Findings:
    """Looks, and tells the bus whether the folder can be relied on. `memory` is the monitor's, of the peers."""

    def __init__(self, context: Context, memory: dict[str, Any]) -> None:
        self._context = context
        self.fleet = fleet = context.fleet()
        self.settings = settings_fault(fleet)
        self.own: dict[str, Problem] = {}
        """This machine's faults, by subject."""
        self.contacts: list[contact.Contact] = []
        self.blind = True
        """The fault is here, or may be, so nothing is known of any one peer."""
        self.rails = self._rails()
        devices = [] if self.settings else [member.device_id for member in fleet.members.values()]
        link = sync_link.current(context.settings, context.state) if context.folder.shared else None
        self.sync = sync_status.survey(link, context.settings, context.state, devices) if link else sync_status.Status()
        stopped = self._own_faults()
        if not (stopped or self.settings):
            self.contacts = contact.contacts(fleet, self.sync.devices, context.folder.shared, memory)
            stopped = self._peers()
        if context.folder.shared and (stopped or not self.settings):
            context.bus.note_sync(stopped)

    @property
    def peers(self) -> dict[str, Problem]:
        """The peers that are to blame."""
        return {x.name: x.problem for x in self.contacts if x.problem and not x.sleeper and not self.blind}

    @property
    def problems(self) -> list[Problem]:
        return [*filter(None, [self.settings]), *self.own.values(), *self.rails.values(), *self.peers.values()]

    def _rails(self) -> dict[str, Problem]:
        context, outages = self._context, self._context.bus.outages()
        return {
            name: Problem(
                "rail", f"the {name} rail is down on {context.machine}: {outages[name]}", _RAIL_FIX.format(name)
            )
            for name in (cursor.rail.name for cursor in context.bus.cursors)
            if name in outages
        }

    def _own_faults(self) -> str:
        """Returns why nothing syncs, if that is so."""
        context, fleet, sync = self._context, self.fleet, self.sync
        ways = Health(context.state).outages.get(FOLDER, {}).get("ways", {})
        fault = context.folder.shared and (
            context.folder.fault() or "; ".join(ways[way] for way in ways if way != SYNC)
        )
        if fault:
            fix = "mount it or fix its permissions; if it was emptied on purpose, run `twinrail init`"
            self.own[FOLDER] = Problem("folder", f"on {context.machine}, {fault}", fix)
        if sync.fault:
            self.own[SYNC] = sync.fault
        if not self.settings and installation.has_twin(fleet):
            what = f"two machines use the name {context.machine}: another has written this one's presence"
            self.own["name"] = Problem("name-clash", what, "give one of them another with `twinrail init NAME`")
        if sync.fault and sync.fault.kind not in sync_status.STILL_SYNCING:
            return sync.fault.what
        return fault or ""

    def _peers(self) -> str:
        """Returns why the folder does not reach every peer that is up, if that is so."""
        me, awake = self._context.machine, [each for each in self.contacts if not each.sleeper]
        lost = [each for each in awake if each.away and each.problem and each.problem.kind != "peer-paused"]
        alone = bool(lost) and not any(each.reached for each in self.contacts)
        # With one peer there is no telling which side is at fault, and what Syncthing says of it is the better clue.
        self.blind = alone and (len(awake) > 1 or self.fleet.members[me].sleeper)
        if self.blind:
            what = f"{me} is cut off: it reaches none of its peers ({', '.join(each.name for each in awake)})"
            fix = f"check {me}'s network and sync; if they work, its peers are all down"
            self.own["cut-off"] = Problem("cut-off", what, fix)
            return what
        if alone:
            return f"nothing came from {lost[0].name}"
        elsewhere = [each.name for each in self.contacts if each.heard_elsewhere] if self._context.folder.shared else []
        return f"only the other rails reach {', '.join(elsewhere)}" if elsewhere else ""


_RAIL_FIX = "mend it, then run `twinrail rail test {}`; it catches up by itself"


def settings_fault(fleet: Fleet) -> Problem | None:
    try:
        fleet.policy.arbiters(fleet.voters)
    except BadInput as error:
        return settings_problem(str(error))
    return None


def settings_problem(message: str) -> Problem:
    """An error's message is its cause, and after the last semicolon the next step."""
    what, _, fix = message.rpartition("; ")
    return Problem(SETTINGS, what or fix, fix if what else "correct that file")
