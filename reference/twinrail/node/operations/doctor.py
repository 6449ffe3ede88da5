"""`doctor`: every check at once, each problem with its fix."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial

from twinrail.fleet import own_files, scheduling
from twinrail.fleet.fleet import FleetView
from twinrail.fleet.installation import Voices, installation_file, name_clash, peers_with_twins
from twinrail.fleet.settings import same_bus
from twinrail.fleet.shared_files import CARDS, POLICY, PRESENCE, ROSTER, TERMS, SharedFiles
from twinrail.fleet.syncthing.link import current_link, link_file
from twinrail.fleet.workplace import Workplace
from twinrail.ledger.trust.trust import replies_file
from twinrail.node.browse.outlook import dismissals_file
from twinrail.node.context import Context
from twinrail.node.decisions.tripwire import term_problems
from twinrail.node.guard.verbs import binding_key_file
from twinrail.node.keys import checkup as key_checks
from twinrail.node.operations import moving
from twinrail.node.operations.findings import NAME, Findings, memory_file, settings_fault
from twinrail.node.operations.views import Report
from twinrail.node.tasks import launchers
from twinrail.node.tasks.progress import Progress
from twinrail.protocol.errors import (
    MOVED_COMMIT,
    BadInput,
    DamagedState,
    Problem,
    SettingsSlip,
    StorageError,
    as_problem,
)
from twinrail.protocol.events import format_time
from twinrail.protocol.text import minutes, printable
from twinrail.rails.registry import saved_rails
from twinrail.system.edited_files import EMPTY, PUT_ASIDE, original_name, read_edited
from twinrail.system.files import describe, remedy
from twinrail.system.local_state import DurableFile, State
from twinrail.system.processes import split_command

MAX_SKEW_S = 120.0
# A stamp also looks old by the time that the sync took.
MAX_LATE_S = 300.0
_SERVICE_START_S = 60.0
_MINOR = (
    "unsigned-approvals",
    "weak-approvals",
    "not-joined",
    "unknown-machine",
    "no-alerts",
    "no-schedule",
    "no-scans",
    "job-differs",
    "outdated",
    "open-fleet",
    "no-member",
    "one-installation",
    EMPTY,
    PUT_ASIDE,
)
_NEWER_GUARDS = (
    "the bounds of a project",
    "claims made in a project",
    "a task's review, order, queue and details",
    "holding a dangerous task for the human before an agent sees it",
    "the withdrawal of a proposal",
    "admission (a stranger counts there)",
    "retiring",
    "answers by button, or to a machine's own request",
)
_IGNORED_LINES = ("unsigned", "bad-signature", "revoked", "not-human", "stranger")
FOR_GOOD = (
    "damage",
    "fork",
    "edit",
    "gap",
    "wrong-shard",
    "clock-skew",
    "missing-key",
    "lapsed",
    "newer-format",
    "one-installation",
    MOVED_COMMIT,
    *_IGNORED_LINES,
)
"""The kinds of problem that may never go by themselves, and so can be dismissed."""


def examine(context: Context, dismiss: bool | Collection[str]) -> Report:
    found: list[Problem] = []
    checks = (_health, _ledgers, _room_to_write, _durable_state, _settings, _commands, _stray_files, _clocks, _schedule)
    for check in (
        *checks,
        _project,
        _versions,
        _names,
        key_checks.problems,
        partial(moving.left_behind, starting=False),
    ):
        try:
            for problem in check(context):
                found.append(problem)
        except (BadInput, StorageError) as error:
            found.append(as_problem(error))
    try:
        dismissed = context.receiver.dismissed.read()
    except (DamagedState, StorageError):
        dismissed = {}  # It is among the problems.
    found = list({problem.what: problem for problem in found if problem.what not in dismissed}.values())
    chosen = found if isinstance(dismiss, bool) else [problem for problem in found if problem.what in dismiss]
    done, answers = _dismiss(context, chosen) if dismiss else ([], [])
    problems = [problem for problem in found if problem.kind not in _MINOR and problem not in done]
    return Report(problems, [problem for problem in found if problem.kind in _MINOR] + answers)


def _dismiss(context: Context, found: Sequence[Problem]) -> tuple[list[Problem], list[Problem]]:
    """Returns those that it has dismissed, and notes that say so, or why not."""
    guarding = {problem.what for problem in context.missing.anything()} if context.agent else set()
    done, notes = [], []
    for problem in (each for each in found if each.kind in FOR_GOOD):
        if problem.what in guarding:
            what = f"not dismissed, since the agent {context.agent} may not open a guard: {problem.what}"
            notes.append(Problem("not-dismissed", what, "ask the human to run `twinrail doctor --dismiss` here"))
        else:
            done.append(problem)
            notes.append(Problem("dismissed", f"dismissed: {problem.what}", "nothing; it is not shown again"))
    if done:
        with context.state.lock:
            marks = {problem.what: format_time(context.clock()) for problem in done}
            context.receiver.dismissed.write({**context.receiver.dismissed.read(), **marks})
    elif not notes and any(problem.kind not in _MINOR for problem in found):
        notes.append(Problem("not-dismissed", "nothing is dismissed, since each problem can be mended", "see its fix"))
    return done, notes


def _health(context: Context) -> Iterator[Problem]:
    try:
        context.refresh(rails=True)
    except DamagedState as error:
        yield as_problem(error)  # The folder, the rails and the peers can be judged from what was last read.
    memory = memory_file(context.state).read()
    found = Findings(context.settings, context.fleet(), context.folder, context.bus, memory)
    yield from found.problems
    if NAME in found.own and not context.settings.dry:
        context.presence.show()  # The twin and the peers may have no other way to know.
        context.writer.catch_up()


def _ledgers(context: Context) -> Iterator[Problem]:
    hint = "; once you have looked into it, `twinrail doctor --dismiss` stops this report"
    for problem in dict.fromkeys([*context.receiver.problems(), *context.missing.anything()]):
        yield problem.replace(fix=problem.fix + hint) if problem.kind in FOR_GOOD else problem


def _room_to_write(context: Context) -> Iterator[Problem]:
    places = {"storage": context.state.folder}
    if not context.folder.fault():
        places["folder"] = context.folder.path
    for kind, folder in places.items():
        # Sync tools leave a name like this alone.
        probe = os.path.join(folder, f".syncthing.{context.machine}.tmp")
        try:
            context.files.replace(probe, b"\n")
            context.files.remove(probe)
        except OSError as error:
            what = f"cannot write in {folder} ({describe(error)})"
            yield Problem(kind, what, remedy(what, "fix its permissions, or free space"))


def _durable_state(context: Context) -> Iterator[Problem]:
    """Each file that cannot be made anew, whether or not another check has needed it."""
    for read in _durable_reads(context):
        try:
            read()
        except (DamagedState, StorageError) as error:
            yield as_problem(error)


def _durable_reads(context: Context) -> Iterator[Callable[[], object]]:
    state = context.state
    for file in (
        saved_rails,
        link_file,
        scheduling.job_file,
        installation_file,
        launchers.saved,
        replies_file,
        dismissals_file,
        binding_key_file,
    ):
        yield file(state).read
    yield from (context.receiver.dismissed.read, context.ledgers.trust)
    yield from (Progress(state, agent).load for agent in _stems(state, "work."))
    # The fronts' files lie above this layer, so all that can be asked of them is that they are JSON.
    yield DurableFile(state, "mcp-tokens", dict, "run `twinrail token add` again for each agent").read
    undo_logs = State(context.files, os.path.join(context.settings.state_dir, "setup"))
    for name in _stems(undo_logs, ""):
        yield DurableFile(undo_logs, name, dict, "let `twinrail setup --undo` edit each file").read
    yield from (cursor.behind for cursor in context.bus.cursors)


def _stems(state: State, prefix: str) -> list[str]:
    """The * of each file `prefix*.json`."""
    try:
        names = state.files.names(state.folder) or []
    except OSError as error:
        raise StorageError(f"cannot list {state.folder} ({describe(error)}); check its permissions") from None
    return sorted(name[len(prefix) : -len(".json")] for name in names if fnmatchcase(name, f"{prefix}*.json"))


def _settings(context: Context) -> Iterator[Problem]:
    """The fleet's files are read afresh, as other commands warn of a slip and go on."""
    slips: list[str] = []
    settings = context.settings
    shared = SharedFiles(context.state, context.folder, slips.append)
    fleet = FleetView(context.machine, context.state, lambda: shared, context.clock(), {}, slips.append)
    fault = settings_fault(fleet)
    yield from (as_problem(SettingsSlip(slip)) for slip in slips)
    if fault:
        yield fault
        return
    policy, members = fleet.policy, context.fleet().members
    for name in dict.fromkeys(filter(None, (policy.leader, *policy.arbiter_order, *policy.peer_timeout_min))):
        if name not in members:
            fix = f"check its spelling, or run `twinrail init {name}` on that machine"
            yield Problem("unknown-machine", f"{POLICY} names {name}, which is not in the fleet", fix)
    if context.machine not in fleet.presence and not own_files.own_card(fleet):
        what = f"this machine goes by {context.machine}, but has not joined the fleet in {context.folder.path}"
        yield Problem("not-joined", what, "run `twinrail init NAME --bus DIR`")
    link = current_link(settings, context.state)
    if settings.sync_apikey and not link:
        yield Problem("settings", "SYNC_APIKEY is set without SYNC_API", "set it, or run `twinrail init --syncthing`")
    elif not link and context.files.stamp(context.folder.join(".stfolder")):
        what = "Syncthing carries the bus folder but is not called, so each event waits 10 s and its faults go unseen"
        yield Problem("no-scans", what, "run `twinrail init --syncthing`")
    if not (settings.folder_only or any(cursor.rail.for_people for cursor in context.bus.cursors)):
        fix = "run `twinrail rail add URL --alerts`, or set HUMAN_ALERT_CMD"
        yield Problem("no-alerts", "no chat or alert channel is set, so nothing from here reaches a person", fix)


def _project(context: Context) -> Iterator[Problem]:
    slips: list[str] = []
    Workplace(context.files, context.workplace.folder, context.agent, slips.append).project()
    yield from (as_problem(SettingsSlip(slip)) for slip in slips)


def _versions(context: Context) -> Iterator[Problem]:
    fleet = context.fleet()
    if names := [name for name in fleet.outdated if not settings_fault(fleet) and name in fleet.voters]:
        what = f"an older twinrail runs on {', '.join(names)}, which does not yet enforce: {', '.join(_NEWER_GUARDS)}"
        yield Problem("outdated", what, "upgrade twinrail there. Until then it skips the events that need these")


def _names(context: Context) -> Iterator[Problem]:
    """Several names on one installation are only a note, since that is also how a fleet is tried out."""
    fleet = context.fleet()
    if settings_fault(fleet):
        return
    yield from map(name_clash, peers_with_twins(fleet))
    for names in Voices(fleet).groups():
        what = f"one installation has acted as {' and '.join(names)}, so they were no second voice for each other"
        fix = "keep to one name there with `twinrail init NAME`, and unset MACHINE_KEY; `--dismiss` stops this note"
        yield Problem("one-installation", what, fix)


def _commands(context: Context) -> Iterator[Problem]:
    for name, command in scheduling.own_variables(context.settings).items():
        if command and name.endswith("_CMD") and not shutil.which(split_command(command, name)[0]):
            yield Problem("settings", f"{name} names a program that cannot be found or run", "give its full path")


def _stray_files(context: Context) -> Iterator[Problem]:
    """Among the small files; the ledgers report on their own shards."""
    fleet = context.fleet()
    yield from fleet.shared.settings_problems()
    yield from term_problems(fleet, context.settings)
    for path in (TERMS, POLICY, ROSTER):
        if others := fleet.copies_unlike_ours(path):
            what = f"{path} is not the same here as on {', '.join(others)}, and each machine goes by its own"
            fix = f"put the same file on each, and run `twinrail tick` there; here it is {fleet.shared.where(path)}"
            yield Problem("settings", what, fix)
    for folder in (CARDS, PRESENCE):
        for name in sorted(context.folder.names(folder)):
            if not original_name(name).lower().endswith(".json"):
                continue
            if ".sync-conflict-" in name or " " in name:
                what = f"{folder}/{printable(name)} is a sync tool's conflict copy, and is not read"
                yield Problem("conflict-copy", what, "delete it; if it comes back, two machines use one name")
            elif fault := read_edited(context.files, context.folder.join(f"{folder}/{name}"))[1]:
                yield fault.replace(kind="not-downloaded") if fault.kind == EMPTY else fault


def _clocks(context: Context) -> Iterator[Problem]:
    fleet, fix = context.fleet(), "turn on network time on both"
    latest = {name: each.seen_s for name, each in fleet.presence.items()}
    for ledger in context.ledgers:
        for name, head in ledger.heads.items():
            # An answer is never dated before what it answers, so presence is the better witness where there is one.
            if name not in fleet.presence:
                latest[name] = max(head.time_s, latest.get(name, 0.0))
    for name, time_s in sorted(latest.items()):
        if time_s - fleet.now_s > MAX_SKEW_S:
            what = f"clock skew: {printable(name)} wrote the time {format_time(time_s)[:19]}Z, which is yet to come"
            ahead = minutes(time_s - fleet.now_s)
            yield Problem("clock-skew", what, f"it is {ahead} ahead of {context.machine}; {fix}")
    for name, peer in memory_file(context.state).read().peers.items():
        if (late_s := peer.clock_behind_s) > MAX_LATE_S:
            what = f"clock skew: {name}'s stamps are {minutes(late_s)} old when they reach {context.machine}"
            yield Problem("clock-skew", what, f"its clock is behind, or the sync is that slow; {fix}")


def _schedule(context: Context) -> Iterator[Problem]:
    saved, fleet = scheduling.job_file(context.state).read(), context.fleet()
    ran_s = scheduling.last_run_s(context.state)
    if entry := saved.installed:
        if (
            entry.follow
            and fleet.now_s - entry.at_s > _SERVICE_START_S
            and not scheduling.follower_lock(context.state).is_taken()
        ):
            fix = f"see {context.state.path(scheduling.FOLLOW_LOG)}, then run `twinrail schedule --install` again"
            yield Problem("schedule", f"the {entry.using} service for the monitor is not running", fix)
        elif fleet.now_s - max(ran_s, entry.at_s) > 60 * (2 * entry.every_min + 1):
            what = f"the {entry.using} entry for the monitor {_last_ran(ran_s, fleet.now_s)}"
            fix = f"check that {entry.using} is running, then run `twinrail schedule --install` again"
            yield Problem("schedule", what, fix)
    else:
        # A hand-made entry may run `tick` alone.
        ticked_s = fleet.presence[context.machine].ticked_s if context.machine in fleet.presence else 0.0
        if fleet.now_s - ticked_s > fleet.down_s:
            last = _last_ran(ticked_s, fleet.now_s)
            what = f"the monitor {last} here, so no cron entry is driving timeouts and alerts"
            pasted = saved.variables and ran_s
            yield Problem("schedule" if pasted else "no-schedule", what, "run `twinrail schedule --install`")
    own = scheduling.own_variables(context.settings)
    same = {name for name in own if name.endswith("_DIR") and same_bus(own[name], saved.variables.get(name, ""))}
    differing = [
        name for name, value in own.items() if value and saved.variables.get(name) != value and name not in same
    ]
    if saved.variables and differing:
        what = f"the scheduled monitor does not have this shell's {', '.join(differing)}"
        yield Problem("job-differs", what, "run `twinrail schedule --install` again")


def _last_ran(ran_s: float, now_s: float) -> str:
    return f"last ran {minutes(max(0.0, now_s - ran_s))} ago" if ran_s else "has never run"
