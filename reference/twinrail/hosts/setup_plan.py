"""What `setup` puts into each of a host's files."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Sequence
from typing import Any

from twinrail.hosts.edits import (
    SERVED,
    Edit,
    GuardEntries,
    HookEntries,
    MarkedBlock,
    OwnFile,
    ScriptLine,
    ServerEntry,
    ServerTable,
    Several,
)
from twinrail.hosts.hook_io import NOT_THE_USER, WAIT_S
from twinrail.hosts.table import BLOCKING, CLAUDE, FAILED, STOP, VARIABLES, WORKING, Host, Wake, host_named
from twinrail.text import guide

_HOOK_TIMEOUT_S = 20
GUARD_WAIT_S = 90
_GUARD_SPARE_S = 30
"""From the end of the guard's wait to the host's timeout."""
_WAIT_TIMEOUT_S = int(WAIT_S) + 60
_POWERSHELL_QUOTE = re.compile("['\\u2018-\\u201b]")
"""A typographic quote ends a text there too."""
# Gemini expands a reference's value once more, which would cut the `$1` out of a command.
_REFERENCES = {name: f"${{{name}:-}}" for name in VARIABLES if not name.endswith(("_CMD", "_COMMAND"))}


def plan(
    name: str, command: Sequence[str], agent: str, project: str | None, guard: bool = False, wait_s: int | None = None
) -> list[Edit]:
    """One edit for each file, the server's first.

    `command` starts twinrail. `project` is None where the files must not name a folder of this machine.
    """
    host = host_named(name)
    server = _server(host, command, agent, project)
    guarding = guard_entries(host, command, agent, shared=project is None, wanted=guard, wait_s=wait_s)
    hooks = Several(host.hooks.file, (_hooks(host, command, agent), guarding))
    settings = [Several(server.path, (server, hooks))] if server.path == hooks.path else [server, hooks]
    if host.guide.head:
        return [*settings, OwnFile(host.guide.file, host.guide.head.format(about=guide.WHEN), guide.SNIPPET)]
    return [*settings, MarkedBlock(host.guide.file, guide.SNIPPET)]


def _server(host: Host, command: Sequence[str], agent: str, project: str | None) -> Edit:
    server = host.server
    folder = server.project.format(folder=project or "")
    entry = {"command": command[0], "args": [*command[1:], "mcp", *(("--project", folder) if folder else ())]}
    named = {"env": {"TWINRAIL_AGENT": agent}} if agent else {}
    if server.forwards == "names":
        return ServerTable(server.file, {**entry, **named}, VARIABLES)
    return ServerEntry(server.file, {**entry, **named}, {**server.keys, **_references(host)})


def _references(host: Host) -> dict[str, Any]:
    """The host fills them in when it starts, so no value is written down."""
    return {"env": _REFERENCES} if host.server.forwards == "references" else {}


def _handler(host: Host, line: str, timeout_s: int) -> dict[str, Any]:
    limit = {host.hooks.timeout_key: timeout_s * host.hooks.units_per_s}
    return {"type": "command", "command": line, **limit, **_references(host)}


def _hooks(host: Host, command: Sequence[str], agent: str) -> Edit:
    # Claude Code's hooks name no host, which an older twinrail would not know, and find the agent in `.mcp.json`.
    words, agent = ("hook", "") if host is CLAUDE else (f"hook --host {host.name}", agent)
    # A line with no quote suits both Git Bash and PowerShell.
    powershell = sys.platform == "win32" and (host.hooks.powershell or "'" in _line(command, words, agent, False))
    hook, keys = _line(command, words, agent, powershell), _in_powershell(host) if powershell else {}
    handlers = {event.name: [{**_handler(host, _harmless(hook), _HOOK_TIMEOUT_S), **keys}] for event in host.events}
    if host.hooks.served:
        asked = {
            **SERVED,
            "input": {x: f"${{{x}}}" for x in ("hook_event_name", "agent_id")},
            "timeout": _HOOK_TIMEOUT_S,
        }
        handlers.update({event.name: [asked] for event in host.events if event.moment == WORKING})
    if host.wake:
        (stop,) = (event.name for event in host.events if event.moment == STOP)
        waiting = _handler(host, _waking(f"{hook} --wait", host.wake), _WAIT_TIMEOUT_S)
        handlers[stop].append({**waiting, **keys, host.wake.background_key: True})
    return HookEntries(host.hooks.file, handlers, host.hooks.grouped)


def guard_entries(
    host: Host, command: Sequence[str], agent: str, *, shared: bool, wanted: bool, wait_s: int | None = None
) -> GuardEntries:
    guard = host.guard
    tools = {guard.event: (*guard.shells, *guard.editors)}
    if guard.shell_event:
        tools = {guard.shell_event: (), guard.event: tuple(guard.editors)}

    def entries(written_s: int | None) -> dict[str, dict[str, Any]]:
        limit_s = next(each for each in (wait_s, written_s, GUARD_WAIT_S) if each is not None)
        words = f"guard --hook {host.name} --timeout {limit_s}"
        line, keys = _guard_line(host, command, words, "" if host is CLAUDE else agent, shared)
        handler = {**_handler(host, line, limit_s + _GUARD_SPARE_S), **guard.fail_closed, **keys}
        entry = {"hooks": [handler]} if host.hooks.grouped else handler
        return {event: {"matcher": "|".join(names), **entry} if names else entry for event, names in tools.items()}

    return GuardEntries(host.hooks.file, entries, host.hooks.grouped, wanted, shlex.join(command))


def _guard_line(host: Host, command: Sequence[str], words: str, agent: str, shared: bool) -> tuple[str, dict[str, str]]:
    """With the keys that its handler needs. Where the shell is known, a twinrail that cannot start blocks by itself."""
    line = _line(command, words, agent, powershell=False)
    suits_every_shell = not agent and "'" not in line
    if suits_every_shell and (shared or (sys.platform == "win32" and not host.hooks.powershell)):
        return line, {}
    if sys.platform != "win32":
        return f"{line} || exit {BLOCKING}", {}
    line = f"{_line(command, words, agent, powershell=True)}; if (-not $?) {{ exit {BLOCKING} }}"
    return line, _in_powershell(host)


def _in_powershell(host: Host) -> dict[str, str]:
    """A host that takes Git Bash where it finds one has to be told."""
    return {} if host.hooks.powershell else {"shell": "powershell"}


def commit_hook(command: Sequence[str], file: str) -> Edit:
    """Git runs its hooks in a POSIX shell on every platform."""
    return ScriptLine(file, _line(command, "claims --staged || exit 1", "", powershell=False))


def _line(command: Sequence[str], words: str, agent: str, powershell: bool) -> str:
    """`powershell` says whether that runs it on Windows."""
    if sys.platform == "win32" and powershell:
        program = " ".join("'" + _POWERSHELL_QUOTE.sub(r"\g<0>\g<0>", word) + "'" for word in command)
        named = f"$env:TWINRAIL_AGENT='{agent}'; " if agent else ""
        return f"{named}& {program} {words}"
    # In a POSIX shell on Windows, a backslash would escape.
    program = shlex.join(word.replace("\\", "/") if sys.platform == "win32" else word for word in command)
    return f"TWINRAIL_AGENT={agent} {program} {words}" if agent else f"{program} {words}"


def _harmless(line: str) -> str:
    """A twinrail that is gone, is older or cannot start ends with a code that would block. PowerShell 5 has no `||`."""
    return f"{line}; exit 0" if sys.platform == "win32" else f"{line} || exit {FAILED}"


def _waking(line: str, wake: Wake) -> str:
    """A launcher that fails with the waking code would wake the agent after every turn, so only a notice may."""
    if not wake.exit_code:
        return _harmless(line)
    if sys.platform == "win32":
        # PowerShell would make every code 1. In Git Bash the variable is empty, which passes the code on too.
        return f"{line}; exit $LASTEXITCODE"
    return f"{line} 2>&1 | grep -F '{NOT_THE_USER}' >&2 && exit {wake.exit_code} || exit 0"
