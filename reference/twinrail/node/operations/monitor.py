"""One pass of the monitor: tick, look, tell whoever should know, and sweep up after a peer's return."""

from __future__ import annotations

from typing import Any

from twinrail.fleet import own_files
from twinrail.node.context import Context
from twinrail.node.operations import syncthing as sync_setup
from twinrail.node.operations import tick as chasing
from twinrail.node.operations.announcer import Announcer
from twinrail.node.operations.findings import MONITOR_NOTE, Findings, settings_problem
from twinrail.node.operations.views import Report
from twinrail.protocol.errors import BadInput, Problem, StorageError
from twinrail.rails.health import FOLDER
from twinrail.system.files import describe
from twinrail.system.processes import Child, split_command

SWEEP_S = 120.0
TURN_WAIT_S = 240.0
IN_FLIGHT_S = 15 * 60.0
_MAY_BE_IN_FLIGHT = ("gap", "not-downloaded", "unreadable")


def run(context: Context) -> Report:
    """Passes take turns, so that each finds what the one before it said."""
    lock = context.state.named_lock(MONITOR_NOTE)
    if not lock.acquire(TURN_WAIT_S):
        what = f"an earlier pass of the monitor on {context.machine} has not ended in {TURN_WAIT_S:.0f} s"
        return Report([Problem("monitor-busy", what, "check for a share that hangs, and end that process")])
    try:
        return Report(_pass(context))
    except BadInput as error:
        return Report([settings_problem(str(error))])
    except StorageError as error:
        return Report([settings_problem(str(error)).replace(kind="storage")])
    finally:
        lock.release()


def _pass(context: Context) -> list[Problem]:
    memory, dry, began_s = context.state.load(MONITOR_NOTE), context.settings.dry, context.clock()
    failure = None
    try:
        chasing.tick(context, dry)
    except BadInput as error:
        failure = settings_problem(str(error))
    found = Findings(context, memory.setdefault("peers", {}))
    found.settings = found.settings or failure
    sign = found.fleet.folder_presence.get(context.machine)
    if not (dry or "name" in found.own or (sign and sign.seen_s >= began_s - 1)):
        path = context.folder.join(own_files.presence_path(context.machine))
        what = f"{context.machine} cannot write {path}, so it looks dead"
        found.own.setdefault(FOLDER, Problem("folder", what, "fix its permissions, or free some space"))
    damage = _damage(context, memory)
    if dry:
        return found.problems + damage
    if found.sync.device_id and not found.own:
        sync_setup.publish_device(context, found.sync.device_id)
    _note_returns(found, memory)
    context.legacy_send(Announcer(context, found, damage, memory).compose)
    context.state.save(MONITOR_NOTE, memory)
    if memory.get("sweep"):
        if fault := _sweep(context.settings.sweeper_cmd):
            fix = "run it by hand to see why; each pass tries it again"
            return [*found.problems, *damage, Problem("sweeper", f"CONFLICT_SWEEPER_CMD {fault}", fix)]
        context.state.save(MONITOR_NOTE, {**memory, "sweep": False})
    return found.problems + damage


def _damage(context: Context, memory: dict[str, Any]) -> list[Problem]:
    """What is wrong in the ledgers, less what a sync that is under way would explain."""
    now_s, earlier = context.clock(), memory.get("in_flight", {})
    problems = [problem for ledger in context.ledgers for problem in context.receiver.problems(ledger)]
    memory["in_flight"] = first_s = {
        each.what: min(now_s, earlier.get(each.what, now_s)) for each in problems if each.kind in _MAY_BE_IN_FLIGHT
    }
    return [each for each in problems if each.what not in first_s or now_s - first_s[each.what] >= IN_FLIGHT_S]


def _note_returns(found: Findings, memory: dict[str, Any]) -> None:
    """A sleeper's waking counts, and so does this machine's own return: conflict copies are made then."""
    if found.contacts:
        away = [each.name for each in found.contacts if each.away]
        if any(each.name in memory.get("away", ()) and not each.away for each in found.contacts):
            memory["sweep"] = True
        memory["away"] = away
    elif found.blind and not found.settings:
        memory["away"] = list(memory["peers"])


def _sweep(command: str) -> str:
    """Why it failed, if it did. Neither the command nor its output is quoted: both may hold tokens."""
    if not command:
        return ""
    try:
        with Child(split_command(command, "it")) as child:
            code = child.wait(SWEEP_S)
    except OSError as error:
        return f"could not be started ({describe(error)})"
    except (BadInput, ValueError):
        return "is not a command line"
    if code is None:
        return f"did not end in {SWEEP_S:.0f} s and was stopped"
    return f"exited with code {code}" if code else ""
