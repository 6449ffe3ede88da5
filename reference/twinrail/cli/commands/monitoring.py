"""The monitor, its schedule and `doctor`."""

from __future__ import annotations

import json
import os
import signal
from contextlib import suppress

from twinrail.cli import terminal
from twinrail.cli.front import CommandCall, Commands
from twinrail.fleet import scheduling
from twinrail.fleet.settings import Settings, current_folder
from twinrail.hosts import checkup
from twinrail.node.operations.views import Report
from twinrail.protocol.errors import repeats
from twinrail.protocol.text import printable

COMMANDS = Commands()


@COMMANDS.add(
    "monitor [--follow] [--every MINUTES] [--settings FILE]",
    "Run `tick`, check the rails and peers, and announce what changed",
    "One pass, made for cron. It is silent while all is well, and exits 1 while anything is wrong.\n"
    "--follow stays: it makes a pass every 5 minutes or --every so many, records replies from the phone and\n"
    "moves waiting tasks at once, and keeps the workers that `launcher add` saved running.\n"
    "--settings is the file that `schedule` saves.",
    example="monitor --follow",
)
def monitor(call: CommandCall) -> int:
    """Says nothing while all is well, warnings included: a gap that a sync is about to fill is one."""
    call.args.end()
    path, every_min = call.args.value("--settings"), call.args.number("--every")
    if every_min is not None and not call.args.flag("--follow"):
        raise call.args.error("--every goes with --follow")
    if path is not None:
        scheduling.enter_job(path)
    if call.args.flag("--follow"):
        _follow(call, every_min, as_service=path is not None)
        return 0
    warnings: list[str] = []
    node = call.open_node(on_warning=warnings.append)
    if path is not None:
        scheduling.record_run(node.settings)
    report = node.monitor()
    return _show_report(call, report, warnings if report.problems else [], verdict="")


def _follow(call: CommandCall, every_min: float | None, *, as_service: bool) -> None:
    signals: list[int] = []
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda number, _: signals.append(number))
    log = scheduling.ServiceLog(Settings.from_env().checked()) if as_service else None

    def say(text: str) -> None:
        with suppress(terminal.OutputLost, OSError):  # It is no reason to stop the workers.
            if log:
                log.add(printable(text))
            else:
                terminal.write(json.dumps({"text": text}) if call.as_json else printable(text))

    node = call.open_node(on_warning=(lambda text: say(f"warning: {text}")) if log else terminal.warn)
    call.answered = True
    node.follow_monitor(every_min=every_min, until=lambda: bool(signals), on_news=say)


@COMMANDS.add(
    "doctor [--dismiss]",
    "Check this machine's setup, and say how to fix each problem",
    "It exits 1 if there is a problem. --dismiss stops the reports of the damage, forgeries, forks and gaps that\n"
    "there are now, which an append-only log keeps for ever. Guards then stop waiting for the missing events.",
    example="doctor",
)
def doctor(call: CommandCall) -> int:
    call.args.end()
    warnings: list[str] = []
    node = call.open_node(on_warning=warnings.append)
    report = node.doctor(dismiss=call.args.flag("--dismiss"))
    hosts = checkup.examine(current_folder())
    report = report.replace(problems=[*report.problems, *hosts.problems], notes=[*report.notes, *hosts.notes])
    count = len(report.problems)
    return _show_report(call, report, warnings, f"{count or 'no'} problem{'s' * (count != 1)} on {node.name}")


def _show_report(call: CommandCall, report: Report, warnings: list[str], verdict: str) -> int:
    labelled = [*(("problem", each) for each in report.problems), *(("note", each) for each in report.notes)]
    for warning in warnings:
        if not any(repeats(warning, each) for _, each in labelled):
            terminal.warn(warning)
    lines = [f"{label}: {printable(each.what)}\n  fix: {printable(each.fix)}" for label, each in labelled]
    call.answer(report, "\n".join(filter(None, [*lines, verdict])))
    return int(bool(report.problems))


@COMMANDS.add(
    "schedule [--install] [--remove] [--follow] [--using SCHEDULER] [--every MINUTES] [--keep VARIABLE]...",
    "Print, install or remove the entry that runs the monitor",
    "SCHEDULER is cron, systemd, launchd or schtasks. It runs every 5 minutes unless --every says otherwise.\n"
    "--follow makes it a service that runs `monitor --follow`. It stays one, unless --using comes without it.\n"
    "This shell's twinrail settings are saved for it in a private file; --keep saves another variable too.",
    example="schedule --install",
)
def schedule(call: CommandCall) -> None:
    args = call.args
    args.end()
    install, using, every_min = args.flag("--install"), args.value("--using"), args.number("--every")
    if args.flag("--remove"):
        if install or every_min is not None or args.flag("--keep") or args.flag("--follow"):
            raise args.error("--remove goes with --using alone")
        removed = call.node.unschedule(using=using)
        call.answer({"removed": removed}, "removed the entry" if removed else "there was no entry")
        return
    made = call.node.schedule(
        install=install, using=using, every_min=every_min, keep=args.names("--keep"), follow=args.flag("--follow")
    )
    call.answer(made, made.entry)
    log = printable(os.path.join(os.path.dirname(made.settings_file), scheduling.FOLLOW_LOG))
    if install and made.follow:
        terminal.tell(f"installed: {made.using} keeps the monitor running; its log is {log}")
    elif made.running and not install:
        terminal.tell(f"a monitor is following on this machine; as a service, its log is {log}")
    elif install:
        terminal.tell(f"installed: {made.using} runs the monitor every {made.every_min} min")
    else:
        terminal.tell(
            "hint: no monitor is following; --install starts one"
            if made.follow
            else "hint: this is not installed; add it yourself, or run this again with --install"
        )
    if install and made.using == "systemd":
        terminal.tell("hint: run `loginctl enable-linger`, or it stops when you log out")
