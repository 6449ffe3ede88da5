"""One pass of the monitor: tick, check, tell whoever should know, and sweep up after a peer's return."""

from __future__ import annotations

from twinrail.fleet.job import trim_log
from twinrail.fleet.shared_files import presence_path
from twinrail.node.context import Context
from twinrail.node.operations.announcer import Announcer
from twinrail.node.operations.findings import NAME, Findings, Memory, memory_file
from twinrail.node.operations.machine_setup import publish_device
from twinrail.node.operations.tick import tick
from twinrail.node.operations.views import Report
from twinrail.protocol.errors import BadInput, Problem, StorageError, as_problem
from twinrail.protocol.events import MESSAGES
from twinrail.rails.health import FOLDER
from twinrail.system.files import describe
from twinrail.system.processes import Child, split_command

SWEEP_S = 120.0
TURN_WAIT_S = 240.0
IN_FLIGHT_S = 15 * 60.0
_MAY_BE_IN_FLIGHT = ("gap", "not-downloaded", "unreadable")


def monitor(context: Context) -> Report:
    """Passes take turns, so that each finds what the one before it said."""
    lock = context.state.named_lock("monitor")
    if not lock.acquire(TURN_WAIT_S):
        what = f"an earlier pass of the monitor on {context.machine} has not ended in {TURN_WAIT_S:.0f} s"
        return Report([Problem("monitor-busy", what, "check for a share that hangs, and end that process")])
    try:
        return Report(_pass(context))
    except (BadInput, StorageError) as error:
        return Report([as_problem(error)])
    finally:
        lock.release()


def _pass(context: Context) -> list[Problem]:
    file = memory_file(context.state)
    memory = file.read()
    found = _tick_and_check(context, memory)
    damage = _lasting(context.receiver.problems(), memory, context.clock())
    problems = found.problems + damage
    if context.settings.dry:
        return problems
    if found.sync.device_id and not found.own:
        publish_device(context, found.sync.device_id)
    _follow_returns(found, memory)
    announcer = Announcer(found, memory)
    with context.write(MESSAGES, fresh=True) as tx:
        announcer.tell_of_outages(tx)
        announcer.tell_of_damage(tx, damage)
    with context.writer.after_storing():
        trim_log(context.state)
    # Without its memory, every pass begins each wait anew, and an outage is never announced.
    file.write(memory, warn=lambda fault: problems.append(as_problem(StorageError(fault))))
    if memory.sweep:
        if fault := _sweep(context.settings.sweeper_cmd):
            fix = "run it by hand to see why; each pass tries it again"
            return [*problems, Problem("sweeper", f"CONFLICT_SWEEPER_CMD {fault}", fix)]
        file.write(memory.replace(sweep=False), warn=context.warn)
    return problems


def _tick_and_check(context: Context, memory: Memory) -> Findings:
    dry, began_s, slip = context.settings.dry, context.clock(), None
    try:
        tick(context, dry)
    except BadInput as error:
        slip = as_problem(error)
    found = Findings(context.settings, context.fleet(), context.folder, context.bus, memory)
    found.settings = found.settings or slip
    shown = found.fleet.folder_presence.get(context.machine)
    if not (dry or NAME in found.own or (shown and shown.seen_s >= began_s - 1)):
        what = f"{context.machine} cannot write {context.folder.join(presence_path(context.machine))}, so it looks dead"
        found.own.setdefault(FOLDER, Problem("folder", what, "fix its permissions, or free some space"))
    return found


def _lasting(problems: list[Problem], memory: Memory, now_s: float) -> list[Problem]:
    """What is wrong in the ledgers, less what a sync that is under way would explain."""
    doubtful = [each.what for each in problems if each.kind in _MAY_BE_IN_FLIGHT]
    memory.in_flight = first_s = {what: min(now_s, memory.in_flight.get(what, now_s)) for what in doubtful}
    return [each for each in problems if each.what not in first_s or now_s - first_s[each.what] >= IN_FLIGHT_S]


def _follow_returns(found: Findings, memory: Memory) -> None:
    """A sleeper's waking counts, and so does this machine's own return: conflict copies are made then."""
    if found.contacts:
        memory.sweep = memory.sweep or any(each.name in memory.away and not each.away for each in found.contacts)
        memory.away = [each.name for each in found.contacts if each.away]
    elif found.blind and not found.settings:
        memory.away = list(memory.peers)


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
