"""What `setup` puts into each of a host's files."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from typing import Any

from twinrail.hosts.edits import SERVED, Block, Edit, HookEntries, OwnFile, ServerEntry, ServerTable, Several
from twinrail.hosts.hook_io import NOT_THE_USER, WAIT_S
from twinrail.hosts.table import CLAUDE, FAILED, STOP, VARIABLES, WORKING, Host, Wake, host_named
from twinrail.text import guide

_HOOK_TIMEOUT_S = 20
_WAIT_TIMEOUT_S = int(WAIT_S) + 60
# Gemini expands a reference's value once more, which would cut the `$1` out of a command.
_REFERENCES = {name: f"${{{name}:-}}" for name in VARIABLES if not name.endswith(("_CMD", "_COMMAND"))}


def plan(name: str, command: Sequence[str], agent: str, project: str | None) -> list[Edit]:
    """One edit for each file, the server's first.

    `command` starts twinrail. `project` is None where the files must not name a folder of this machine.
    """
    host = host_named(name)
    server, hooks = _server(host, command, agent, project), _hooks(host, command, agent)
    settings = [Several(server.path, (server, hooks))] if server.path == hooks.path else [server, hooks]
    if host.guide.head:
        return [*settings, OwnFile(host.guide.file, host.guide.head.format(about=guide.WHEN), guide.SNIPPET)]
    return [*settings, Block(host.guide.file, guide.SNIPPET)]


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


def _hooks(host: Host, command: Sequence[str], agent: str) -> Edit:
    def handler(line: str, timeout_s: int) -> dict[str, Any]:
        limit = {host.hooks.timeout_key: timeout_s * host.hooks.units_per_s}
        return {"type": "command", "command": line, **limit, **_references(host)}

    # Claude Code's hooks name no host, which an older twinrail would not know, and find the agent in `.mcp.json`.
    hook = _line(host, [*command, "hook"], "")
    if host is not CLAUDE:
        hook = _line(host, [*command, "hook", "--host", host.name], agent)
    handlers = {event.name: [handler(_harmless(hook), _HOOK_TIMEOUT_S)] for event in host.events}
    if host.hooks.served:
        asked = {
            **SERVED,
            "input": {x: f"${{{x}}}" for x in ("hook_event_name", "agent_id")},
            "timeout": _HOOK_TIMEOUT_S,
        }
        handlers.update({event.name: [asked] for event in host.events if event.moment == WORKING})
    if host.wake:
        (stop,) = (event.name for event in host.events if event.moment == STOP)
        waiting = handler(_waking(f"{hook} --wait", host.wake), _WAIT_TIMEOUT_S)
        handlers[stop].append({**waiting, host.wake.background_key: True})
    return HookEntries(host.hooks.file, handlers, host.hooks.grouped)


def _line(host: Host, words: Sequence[str], agent: str) -> str:
    if sys.platform == "win32" and host.hooks.powershell:
        program = " ".join("'" + word.replace("'", "''") + "'" for word in words[: words.index("hook", 1)])
        named = f"$env:TWINRAIL_AGENT='{agent}'; " if agent else ""
        return f"{named}& {program} {' '.join(words[words.index('hook', 1) :])}"
    # In a POSIX shell on Windows, a backslash would escape.
    line = shlex.join(word.replace("\\", "/") if sys.platform == "win32" else word for word in words)
    return f"TWINRAIL_AGENT={agent} {line}" if agent else line


def _harmless(line: str) -> str:
    """A twinrail that is gone, is older or cannot start ends with a code that would block. PowerShell 5 has no `||`."""
    return f"{line}; exit 0" if sys.platform == "win32" else f"{line} || exit {FAILED}"


def _waking(line: str, wake: Wake) -> str:
    """A launcher that fails with the waking code would wake the agent after every turn, so only a notice may."""
    if not wake.exit_code:
        return _harmless(line)
    if sys.platform == "win32":
        return line
    return f"{line} 2>&1 | grep -F '{NOT_THE_USER}' >&2 && exit {wake.exit_code} || exit 0"
