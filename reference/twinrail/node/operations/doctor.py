"""`doctor`: every check at once, each problem with its fix."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from typing import Any

from twinrail.fleet import contact, own_files
from twinrail.fleet import job as job_file
from twinrail.fleet.fleet import Fleet
from twinrail.fleet.shared_files import CARDS, POLICY, PRESENCE, ROSTER, TERMS
from twinrail.fleet.syncthing import link as sync_link
from twinrail.node.context import Context
from twinrail.node.keys import checks as key_checks
from twinrail.node.operations.findings import MONITOR_NOTE, Findings, settings_fault, settings_problem
from twinrail.node.operations.views import Report
from twinrail.protocol.errors import BadInput, Problem, StorageError
from twinrail.protocol.events import format_time
from twinrail.protocol.text import minutes, printable
from twinrail.system.files import describe
from twinrail.system.processes import split_command

MAX_SKEW_S = 120.0
# A stamp also looks old by the time that the sync took.
MAX_LATE_S = 300.0
_NOTES = ("unsigned-approvals", "not-joined", "unknown-machine", "no-alerts", "no-schedule", "no-scans", "job-differs")
_IGNORED_LINES = ("unsigned", "bad-signature", "revoked", "not-human")
_FOR_GOOD = ("damage", "fork", "edit", "gap", "wrong-shard", "clock-skew", *_IGNORED_LINES)


def examine(context: Context, dismiss: bool) -> Report:
    found: list[Problem] = []
    for checks in (_health, _settings, _commands, _stray_files, _clocks, _schedule, key_checks.problems):
        try:
            for problem in checks(context):
                found.append(problem)
        except BadInput as error:
            found.append(settings_problem(str(error)))
        except StorageError as error:
            found.append(settings_problem(str(error)).replace(kind="storage"))
    dismissed = context.receiver.dismissed.read()
    found = list({problem.what: problem for problem in found if problem.what not in dismissed}.values())
    lasting = [problem for problem in found if problem.kind in _FOR_GOOD] if dismiss else []
    if lasting:
        with context.state.lock:
            marks = {problem.what: format_time(context.clock()) for problem in lasting}
            context.receiver.dismissed.write({**context.receiver.dismissed.read(), **marks})
    problems = [problem for problem in found if problem.kind not in _NOTES and problem not in lasting]
    notes = [problem for problem in found if problem.kind in _NOTES]
    notes += [Problem("dismissed", f"dismissed: {each.what}", "nothing; it is not shown again") for each in lasting]
    return Report(problems, notes)


def _health(context: Context) -> Iterator[Problem]:
    context.refresh(rails=True)
    yield from Findings(context, context.state.load(MONITOR_NOTE).get("peers", {})).problems
    for ledger in context.ledgers:
        for problem in context.receiver.problems(ledger):
            hint = "; once you have looked into it, `twinrail doctor --dismiss` stops this report"
            yield problem.replace(fix=problem.fix + hint) if problem.kind in _FOR_GOOD else problem
    places = [("storage", context.state.folder)] + [("folder", context.folder.path)] * (not context.folder.fault())
    for kind, folder in places:
        # Sync tools leave a name like this alone.
        probe = os.path.join(folder, f".syncthing.{context.machine}.tmp")
        try:
            context.files.replace(probe, b"\n")
            context.files.remove(probe)
        except OSError as error:
            yield Problem(kind, f"cannot write in {folder} ({describe(error)})", "fix its permissions, or free space")


def _settings(context: Context) -> Iterator[Problem]:
    """The fleet's files are read afresh, as other commands warn of a slip and go on."""
    slips: list[str] = []
    settings, fleet = (
        context.settings,
        Fleet(context.machine, context.state, context.folder, context.clock(), {}, slips.append),
    )
    fault = settings_fault(fleet)
    yield from map(settings_problem, slips)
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
    link = sync_link.current(settings, context.state)
    if settings.sync_apikey and not link:
        yield Problem("settings", "SYNC_APIKEY is set without SYNC_API", "set it, or run `twinrail init --syncthing`")
    elif not link and context.files.stamp(context.folder.join(".stfolder")):
        what = "Syncthing carries the bus folder but is not called, so each event waits 10 s and its faults go unseen"
        yield Problem("no-scans", what, "run `twinrail init --syncthing`")
    if not (settings.folder_only or any(cursor.rail.for_people for cursor in context.bus.cursors)):
        fix = "run `twinrail rail add URL --alerts`, or set HUMAN_ALERT_CMD"
        yield Problem("no-alerts", "no chat or alert channel is set, so nothing from here reaches a person", fix)


def _commands(context: Context) -> Iterator[Problem]:
    for name, command in job_file.own_variables(context.settings).items():
        if command and name.endswith("_CMD") and not shutil.which(split_command(command, name)[0]):
            yield Problem("settings", f"{name} names a program that cannot be found or run", "give its full path")


def _stray_files(context: Context) -> Iterator[Problem]:
    """Among the small files; the ledgers report on their own shards."""
    stems = {"": (ROSTER, TERMS), "_decisions": (POLICY.partition("/")[2],), CARDS: (), PRESENCE: ()}
    for folder, known in stems.items():
        try:
            names = context.files.names(context.folder.join(folder)) or []
        except OSError:
            continue  # The folder's own check has said so.
        for name in sorted(names):
            bare, where = name.lower().lstrip("."), printable(f"{folder}/{name}".lstrip("/"))
            if known and not bare.startswith(tuple(each.partition(".")[0] for each in known)):
                continue
            if bare.endswith(".icloud"):
                yield Problem("not-downloaded", f"{where} is not downloaded yet", "keep the bus folder downloaded")
            elif bare.endswith((".json", ".txt")) and (".sync-conflict-" in bare or " " in bare):
                fix = "merge it into the original, then delete it"
                fix = fix if known else "delete it; if it comes back, two machines use one name"
                yield Problem("conflict-copy", f"{where} is a sync tool's conflict copy, and is not read", fix)


def _clocks(context: Context) -> Iterator[Problem]:
    fleet, fix = context.fleet(), "turn on network time on both"
    latest = {name: sign.seen_s for name, sign in fleet.presence.items()}
    for ledger in context.ledgers:
        for name, head in ledger.heads.items():
            # An answer is never dated before what it answers, so presence is the better witness where there is one.
            if name not in fleet.presence:
                latest[name] = max(head.time_s, latest.get(name, 0.0))
    for name, time_s in sorted(latest.items()):
        if time_s - fleet.now_s > MAX_SKEW_S:
            what = f"clock skew: {printable(name)} wrote the time {format_time(time_s)[:19]}Z, which is yet to come"
            yield Problem(
                "clock-skew", what, f"it is {minutes(time_s - fleet.now_s)} ahead of {context.machine}; {fix}"
            )
    for name, late_s in contact.slow_clocks(context.state.load(MONITOR_NOTE).get("peers", {})).items():
        if late_s > MAX_LATE_S:
            what = f"clock skew: {name}'s stamps are {minutes(late_s)} old when they reach {context.machine}"
            yield Problem("clock-skew", what, f"its clock is behind, or the sync is that slow; {fix}")


def _schedule(context: Context) -> Iterator[Problem]:
    job, now_s = context.state.load(job_file.NOTE), context.clock()
    installed: dict[str, Any] = job.get("installed") or {}
    sign = context.fleet().presence.get(context.machine)
    # A hand-made entry may run `tick` alone. Of one that `schedule` installed, only its own runs count.
    ran_s = job_file.last_run_s(context.state) if installed else sign.ticked_s if sign else 0.0
    last = f"last ran {minutes(max(0.0, now_s - ran_s))} ago" if ran_s else "has never run"
    if installed and now_s - max(ran_s, installed["at_s"]) > 60 * (2 * installed["every_min"] + 1):
        fix = f"check that {installed['using']} is running, then run `twinrail schedule --install` again"
        yield Problem("schedule", f"the {installed['using']} entry for the monitor {last}", fix)
    elif not installed and now_s - ran_s > context.fleet().down_s:
        pasted = bool(job and job_file.last_run_s(context.state))
        what = f"the monitor {last} here, so no cron entry is driving timeouts and alerts"
        yield Problem("schedule" if pasted else "no-schedule", what, "run `twinrail schedule --install`")
    saved = job.get("variables")
    differing = [
        x for x, now in job_file.own_variables(context.settings).items() if saved and now and saved.get(x) != now
    ]
    if differing:
        what = f"the scheduled monitor does not have this shell's {', '.join(differing)}"
        yield Problem("job-differs", what, "run `twinrail schedule --install` again")
