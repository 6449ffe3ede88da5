"""Whether each agent is idle or busy. It changes too often for events, so each machine keeps it in one small file."""

from __future__ import annotations

import json

from twinrail.fleet import own_files
from twinrail.node.rooms.acting import act, draft, me
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.node.site import Site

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


def beat(site: Site, state: str = BUSY) -> None:
    """Show that this agent lives, if it has joined. Most calls only read one local file."""
    if not site.agent:
        return
    now_s, last = site.clock(), _beats(site.state.load(_NOTE)).get(site.agent)
    if last and last[0] == state and last[1] <= now_s < last[2]:
        return
    profile = site.messages.current(topics.AGENT + me(site))
    if profile is None or not profile.flag("present"):
        return
    quiet_s = quiet_after_s(site.fleet())
    try:
        shared = _write(site, (state, now_s, now_s + quiet_s / 10))
        if not shared and not 0 <= now_s - profile.time_s < quiet_s / 2:
            # Other rails carry only events.
            fields = {name: profile.fields.get(name) for name in PROFILE}
            act(site, lambda _: [draft(site, "AGENT", present=True, state=state, **fields)], look=False)
        if any(each.text("holder") == me(site) for each in site.messages.currents(topics.FLOOR)):
            from twinrail.node.rooms import floor

            floor.renew(site)
    except StorageError as error:
        site.warn(f"this agent may look quiet to others: {error}")


def of_machine(site: Site, machine: str) -> dict[str, tuple[str, float, float]]:
    """For each agent: its state, when that was said, and when it is due again."""
    if machine == site.me:
        return _beats(site.state.load(_NOTE))
    try:
        return _beats(json.loads(site.files.read(site.folder.join(f"{_FOLDER}/{machine}.json"), 0, _MAX_BYTES)))
    except (OSError, ValueError, RecursionError):
        return {}


def _write(site: Site, latest: tuple[str, float, float]) -> bool:
    """Whether other machines will see it."""
    with site.state.lock:
        kept = {k: v for k, v in _beats(site.state.load(_NOTE)).items() if latest[1] - v[1] < _FORGET_AFTER_S}
        beats = {**kept, site.agent: latest}
        site.state.save(_NOTE, beats)
        if not site.has_folder or site.folder.fault():
            return False
        try:
            own_files.write_own(site.files, site.folder, f"{_FOLDER}/{site.me}.json", json.dumps(beats).encode())
        except OSError as error:
            site.warn(f"cannot show this agent's presence in {site.folder.path} ({describe(error)})")
            return False
    return True


def _beats(file: object) -> dict[str, tuple[str, float, float]]:
    return {
        agent: (row[0], row[1], row[2])
        for agent, row in (file.items() if isinstance(file, dict) else ())
        if isinstance(row, list) and len(row) == 3 and row[0] in (IDLE, BUSY)
        if all(type(time_s) in (int, float) and 0 <= time_s < 1e12 for time_s in row[1:])
    }
