"""`schedule`: the one entry that drives a machine."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection

import twinrail
from twinrail.fleet import job as job_file
from twinrail.fleet.scheduler import SCHEDULERS, USUAL, Entry
from twinrail.node.context import Context
from twinrail.node.operations.views import Schedule
from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import one_line

EVERY_MIN = 5
_INTERVALS_MIN = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 60)


def schedule(
    context: Context, install: bool, using: str | None, every_min: float | None, keep: Collection[str]
) -> Schedule:
    """The settings are saved even when the entry is only shown, since it may be pasted."""
    job = context.state.load(job_file.NOTE)
    installed = job.get("installed") or {}
    using = _scheduler(using or installed.get("using"))
    every_min = installed.get("every_min", EVERY_MIN) if every_min is None else every_min
    if every_min not in _INTERVALS_MIN:
        raise BadInput(f"the minutes between passes must divide an hour: {', '.join(map(str, _INTERVALS_MIN))}")
    entry = _entry(context, using, int(every_min))
    text = entry.text()
    job.update(variables=job_file.variables(context.settings, keep, job.get("variables", {})), cwd=os.getcwd())
    context.state.save(job_file.NOTE, job, durable=True)
    if install:
        entry.install()
        job["installed"] = {"using": using, "every_min": int(every_min), "at_s": context.clock()}
        context.state.save(job_file.NOTE, job, durable=True)
        if installed and installed["using"] != using:
            _entry(context, installed["using"], EVERY_MIN).remove()
    return Schedule(using, text, int(every_min), _path(context), install)


def unschedule(context: Context, using: str | None) -> bool:
    installed = context.state.load(job_file.NOTE).get("installed") or {}
    using = _scheduler(using or installed.get("using"))
    removed = _entry(context, using, EVERY_MIN).remove()
    if installed.get("using", using) == using:
        context.files.remove(_path(context))
        context.files.remove(context.state.path(f"{job_file.RUNS_NOTE}.json"))
    return removed


def _scheduler(name: str | None) -> str:
    name = (name or USUAL).lower()
    if name not in SCHEDULERS:
        raise BadInput(f"there is no scheduler '{one_line(name, 40)}'; there are: {', '.join(SCHEDULERS)}")
    return name


def _entry(context: Context, using: str, every_min: int) -> Entry:
    launcher = os.path.join(os.path.dirname(os.path.abspath(twinrail.__file__)), "cli", "by_path.py")
    command = [os.path.abspath(sys.executable), launcher, "monitor", "--settings", _path(context)]
    return SCHEDULERS[using](context.files, context.state.folder, command, every_min)


def _path(context: Context) -> str:
    return context.state.path(f"{job_file.NOTE}.json")


def schedule_verb(
    context: Context, install: bool, using: str | None, every_min: float | None, keep: Collection[str]
) -> Schedule:

    return schedule(context, install, using, every_min, [keep] if isinstance(keep, str) else keep)
