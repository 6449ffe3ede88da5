"""The guard: a dangerous command waits for the human."""

from __future__ import annotations

import os
import shlex

from twinrail.cli import terminal
from twinrail.cli.front import CommandCall, Commands
from twinrail.fleet.settings import current_folder
from twinrail.node.guard.place import place_by_environment
from twinrail.node.guard.views import Clearance
from twinrail.node.node import GUARD_TIMEOUT_S
from twinrail.protocol.errors import TwinrailError
from twinrail.protocol.guard.redacting import shown_risks
from twinrail.protocol.text import minutes, one_line
from twinrail.system.files import describe
from twinrail.system.processes import become
from twinrail.text import render

COMMANDS = Commands()

_SHELL = "cmd /c" if os.name == "nt" else "sh -c"
_NOT_FOUND, _NOT_RUNNABLE = 127, 126  # As a shell has them.


@COMMANDS.add(
    "guard [--timeout SECONDS] -- CMD... | --check COMMAND | --hook HOST",
    "Run a command; if it is dangerous, wait for the human's approval first",
    "CMD runs without a shell, and its exit code is the guard's. If it is denied, or there is no answer in 300 s\n"
    "or --timeout, it does not run and the exit code is 1. After a later approval the same command passes once.\n"
    "--check says whether a line of shell would be held and why, and asks nobody.\n"
    "--hook is what `setup HOST --guard` installs. It reads a tool call as JSON, waits 20 s or --timeout for the\n"
    "human, and answers in the host's form. It also blocks an agent under a stop, and an edit under another's claim.",
    example='guard -- git push\nguard --check "git push --force"',
)
def guard(call: CommandCall) -> int:
    line, timeout_s = call.args.value("--check"), call.args.number("--timeout")
    if call.args.flag("--hook"):  # `cli/guard_hook.py` has taken every call that starts with `guard`.
        raise call.args.error("with --hook, `guard` is the first word")
    if line is None:
        return _run(call, GUARD_TIMEOUT_S if timeout_s is None else timeout_s)
    call.args.end()
    if timeout_s is not None:
        raise call.args.error("--timeout does not go with --check, which waits for nothing")
    risks = _risks(terminal.read_text() if line == "-" else line)
    text = "\n".join(f"held: it {one_line(risk, 400)}" for risk in risks) or "harmless"
    call.answer({"held": bool(risks), "risks": risks}, text)
    return 0


def _run(call: CommandCall, timeout_s: float) -> int:
    words = call.args.words
    if not (words and words[0]):
        raise call.args.error("the command to run is missing")
    if call.args.dashes_at != 0:
        raise call.args.error("put -- before the command, so that none of its options is taken for the guard's")
    clearance = _clearance(call, shlex.join(words), timeout_s)
    if not clearance.may_run:
        terminal.tell(f"refused: {render.clearance(clearance)}")
        call.answer(clearance, "")
        return 1
    call.close()
    try:
        return become(words)
    except OSError as error:
        terminal.tell(f"error: cannot run {one_line(words[0], 80)} ({describe(error)}); for a shell, use {_SHELL}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE


def _clearance(call: CommandCall, line: str, timeout_s: float) -> Clearance:
    def on_wait(clearance: Clearance) -> None:
        if timeout_s:
            terminal.tell(f"{render.clearance(clearance)}\nwaiting up to {minutes(timeout_s)}")

    try:
        node = call.node
    except (TwinrailError, OSError) as error:
        if risks := _risks(line):
            return Clearance("denied", "", risks, f"the human cannot be asked: {error}")
        return Clearance("harmless")
    return node.guard(line, timeout_s=timeout_s, on_wait=on_wait)


def _risks(line: str) -> list[str]:
    """With no node, which would write."""
    return shown_risks(line, place_by_environment(current_folder(), terminal.warn))
