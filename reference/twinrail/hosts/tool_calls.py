"""A tool call as each host shows it to the guard, and the answer that the host takes. Nothing here needs a ledger."""

from __future__ import annotations

import json
import os
import shlex

from twinrail.hosts.hook_io import borrowers, first_text, project_of
from twinrail.hosts.table import CLAUDE, HOSTS, REASON, Host
from twinrail.protocol.errors import BadInput
from twinrail.protocol.record import Record
from twinrail.system.json_input import parse_reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

# What the hosts call each of these.
_TOOL = ("tool_name", "toolName")
_ARGUMENTS = ("tool_input", "toolArgs")
_COMMAND = ("command", "cmd")
_FOLDER = ("workdir", "dir_path", "directory", "working_directory", "cwd")
_PATH = ("file_path", "path", "notebook_path", "target_file", "target_notebook")
_PATCH_HEADS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")

# Those of all hosts, since one may run another's hooks.
_SHELLS = {name.lower() for host in HOSTS.values() for name in host.guard.shells}
_EDITORS = {name.lower() for host in HOSTS.values() for name in host.guard.editors}
_MAX_SETTINGS_BYTES = 1024 * 1024


class GuardedCall(Record):
    conversation: str
    project: str
    folder: str
    """Where it would run."""
    command: str
    """A line of shell. Empty for an edit."""
    paths: Sequence[str] = ()
    """The files that an edit tool or a patch would change, in full."""
    edit: str = ""
    """An edit's tool and all its arguments."""


def parse(host: Host, data: bytes) -> GuardedCall | None:
    """None for a call that runs and changes nothing, or that another hook guards. Raises `BadInput`."""
    given = parse_reply(data)
    if not isinstance(given, dict):
        raise BadInput("standard input must be a hook's JSON")
    tool, arguments = _tool(host, given)
    if tool.lower() not in _SHELLS | _EDITORS or arguments.get("command") == "view":
        return None
    conversation = first_text(given.get(host.input.conversation))
    start = first_text(given.get(host.input.folder)) or os.getcwd()
    project = project_of(host, start) or os.getcwd()
    if host is CLAUDE and any(_has_own_guard(each, project) for each in borrowers(given, conversation)):
        return None
    folder = os.path.abspath(
        os.path.join(first_text(given.get("cwd")) or start, first_text(_field(arguments, _FOLDER)))
    )
    call = GuardedCall(conversation, project, folder, "")
    if tool.lower() in _SHELLS:
        if tool == "Monitor" and "command" not in arguments:  # It can also watch a socket.
            return None
        command = _command(_field(arguments, _COMMAND))
        return call.replace(command=command, paths=_in(folder, _patched(command) if "apply_patch" in command else []))
    named = first_text(_field(arguments, _PATH))
    paths = [named] if named else [path for each in arguments.values() for path in _patched(first_text(each))]
    if not paths:
        raise BadInput(f"the call of {tool} names no file")
    return call.replace(paths=_in(folder, paths), edit=f"{tool} {json.dumps(arguments, ensure_ascii=False)}")


def answer(host: Host, reason: str) -> str:
    """What blocks the call for `reason`. With none, the call is left to the host's own permissions."""
    if not reason:
        return host.guard.silence
    return json.dumps(host.guard.denial).replace(json.dumps(REASON), json.dumps(reason))


def _field(fields: Mapping[str, Any], names: Sequence[str]) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _tool(host: Host, given: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Its name and its arguments. Those may come as JSON in a text, or as a patch and nothing else."""
    tool, arguments = first_text(_field(given, _TOOL)), _field(given, _ARGUMENTS)
    if not tool and "command" in given:
        return host.guard.shells[0], given
    if not tool:
        raise BadInput(f"standard input must be the JSON of {host.name}'s hook {host.guard.event}")
    if isinstance(arguments, str):
        arguments = parse_reply(arguments) or arguments
    return tool, arguments if isinstance(arguments, dict) else {"patch": arguments}


def _command(given: object) -> str:
    if isinstance(given, list) and all(isinstance(word, str) for word in given):
        return shlex.join(given)
    if not isinstance(given, str):
        raise BadInput("the call of the shell has no command")
    return given


def _patched(patch: str) -> list[str]:
    lines = (line.strip() for line in patch.split("\n"))
    return [line.partition(":")[2].strip(" '\"") for line in lines if line.startswith(_PATCH_HEADS)]


def _in(folder: str, paths: Sequence[str]) -> list[str]:
    return [os.path.join(folder, os.path.expanduser(path)) for path in paths]


def _has_own_guard(host: Host, project: str) -> bool:
    """Two hooks for one call would each need an approval."""
    try:
        with open(os.path.join(project, host.hooks.file), "rb") as file:
            return f" guard --hook {host.name}".encode() in file.read(_MAX_SETTINGS_BYTES)
    except OSError:
        return False
