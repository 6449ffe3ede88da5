"""`twinrail setup`."""

from __future__ import annotations

import os
import sys

import twinrail
from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.fleet.settings import Settings
from twinrail.mcp import identity
from twinrail.mcp.hosts.plans import HOSTS, plan
from twinrail.mcp.hosts.project import Project
from twinrail.protocol.names import agent_name
from twinrail.protocol.text import one_line, suggestion
from twinrail.system.processes import split_command

_NEXT = {
    "claude": "start Claude Code in this folder and approve the twinrail server",
    "codex": "start Codex in this folder and trust the project",
    "gemini": "start Gemini CLI in this folder and trust the folder",
    "cursor": "open this folder in Cursor and turn the twinrail server on in its MCP settings",
}


def setup(call: Call) -> None:
    args = call.args
    host, undo = args.word("the host").lower(), args.flag("--undo")
    args.end()
    if host not in HOSTS:
        raise args.error(f"there is no host '{one_line(host, 30)}'; {suggestion(host, HOSTS) or 'name one of these'}")
    folder, settings = identity.project_folder(args.value("--project") or "."), Settings.from_env().checked()
    name, shared = args.value("--agent"), args.value("--command")
    command = _own_command(warn=not undo) if shared is None else split_command(shared, "--command")
    edits = plan(host, command, "" if name is None else agent_name(name), folder if shared is None else None)
    project = Project(folder, os.fspath(settings.state_dir))
    changes = project.apply(edits, undo=undo)
    for warning in [*project.warnings, *([] if undo else _unsaved(settings))]:
        terminal.warn(warning)
    lines = [f"{change.action:<10}{change.path}" for change in changes] + ([] if undo else [f"next: {_NEXT[host]}"])
    call.answer({"host": host, "project": folder, "files": changes}, lambda: "\n".join(lines))


def _own_command(*, warn: bool) -> list[str]:
    """A full path, since a host that is started from the desktop has another PATH than the shell."""
    script = os.path.abspath(sys.argv[0])
    for path in (script, f"{script}.exe"):
        if os.path.basename(path).lower() in ("twinrail", "twinrail.exe") and os.path.isfile(path):
            return [path] if os.access(path, os.X_OK) else [sys.executable, path]
    root = os.path.dirname(os.path.dirname(os.path.abspath(twinrail.__file__)))
    if warn and root in map(os.path.abspath, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        terminal.warn("twinrail is not installed, so the host may not find it; install it and run this again")
    return [sys.executable, "-m", "twinrail"]


def _unsaved(settings: Settings) -> list[str]:
    """A host without this shell's variables would quietly start a fleet of its own."""
    bare = {name: value for name, value in os.environ.items() if not name.startswith(("MACHINE_", "TWINRAIL_"))}
    other = Settings.from_env(bare).checked()
    if (other.machine, other.bus_dir) == (settings.machine, settings.bus_dir):
        return []
    return [
        "this machine's name or bus folder comes from this shell's variables; "
        "start the host with them, or save them with `twinrail init`"
    ]
