"""The commands that keep a machine running unattended."""

from __future__ import annotations

from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.fleet import job as job_file
from twinrail.node.node import Node
from twinrail.node.operations.views import Report
from twinrail.protocol.errors import Problem
from twinrail.protocol.text import printable


def monitor(call: Call) -> int:
    """Says nothing while all is well, warnings included: a gap that a sync is about to fill is one."""
    call.args.end()
    path = call.args.value("--settings")
    if path is not None:
        job_file.enter(path)
        job_file.record_run(call.node.settings)
    warnings: list[str] = []
    with Node(call.node.settings, on_warning=warnings.append) as node:
        report = node.monitor()
    return _show(call, report, warnings if report.problems else [], "")


def doctor(call: Call) -> int:
    call.args.end()
    warnings: list[str] = []
    with Node(call.node.settings, on_warning=warnings.append, on_progress=terminal.Progress()) as node:
        report = node.doctor(dismiss=call.args.flag("--dismiss"))
    count = len(report.problems)
    return _show(call, report, warnings, f"{count or 'no'} problem{'s' * (count != 1)} on {node.name}")


def _show(call: Call, report: Report, warnings: list[str], verdict: str) -> int:
    said = [each.what for each in (*report.problems, *report.notes)]
    for warning in warnings:
        if not any(warning.partition(";")[0] in what or what in warning for what in said):
            terminal.warn(warning)
    lines = [*(_lines("problem", each) for each in report.problems), *(_lines("note", each) for each in report.notes)]
    call.answer(report, lambda: "\n".join(filter(None, [*lines, verdict])))
    return int(bool(report.problems))


def _lines(label: str, problem: Problem) -> str:
    return f"{label}: {printable(problem.what)}\n  fix: {printable(problem.fix)}"


def schedule(call: Call) -> None:
    args = call.args
    args.end()
    install, using, every_min = args.flag("--install"), args.value("--using"), args.number("--every")
    if args.flag("--remove"):
        if install or every_min is not None or args.flag("--keep"):
            raise args.error("--remove goes with --using alone")
        removed = call.node.unschedule(using=using)
        call.answer({"removed": removed}, lambda: "removed the entry" if removed else "there was no entry")
        return
    made = call.node.schedule(install=install, using=using, every_min=every_min, keep=args.names("--keep"))
    call.answer(made, lambda: made.entry)
    if install:
        terminal.tell(f"installed: {made.using} runs the monitor every {made.every_min} min")
    else:
        terminal.tell("hint: this is not installed; add it yourself, or run this again with --install")
    if install and made.using == "systemd":
        terminal.tell("hint: run `loginctl enable-linger`, or the timer stops when you log out")
