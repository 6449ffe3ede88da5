"""The hook before a tool call. Hosts let a call go on when a hook fails or is late, so this one does neither.

The work runs on a thread, and gives a verdict before each step that could hang or crash. The last one is the answer.
Most calls are harmless, and end here with no node loaded.
"""

from __future__ import annotations

import json
import os
import shlex
import sys

from twinrail.hosts import quiet
from twinrail.hosts.hook_io import borrowers, first_text, project_of
from twinrail.hosts.table import CLAUDE, HOSTS, REASON, Host
from twinrail.protocol.errors import BadInput
from twinrail.protocol.guard.risks import Place, command_risks, edit_risks, written_paths
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.quick import thread
from twinrail.system.json_input import parse_reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, Sequence
    from typing import Any

    Consult = Callable[["GuardedCall", float], Iterator["HookAnswer"]]
    """Asks the ledger, and the human for so many seconds."""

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
WAIT_S = 20.0
"""Unless the hook is given another. With the grace, it is within every host's default timeout."""
_GRACE_S = 4.0
_LEDGER_S = 10.0
"""How long a call that does not need the human may be kept."""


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


def parse_call(host: Host, data: bytes) -> GuardedCall | None:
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


def host_output(host: Host, reason: str) -> str:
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


class HookAnswer(Record):
    reason: str = ""
    """Why the call is blocked. Empty if it is not."""
    waits: bool = False
    """The human is being asked."""


PASS = HookAnswer()


class Calm(Record):
    """What a hook remembers while no stop is in force."""

    place: Place
    has_claims: bool


def why_blocked(host: Host, wait_s: float | None, consult: Consult) -> str:
    """Of the call on standard input. Empty if it is not."""
    wait_s = WAIT_S if wait_s is None else wait_s
    latest, failure, ended = (
        HookAnswer(_blocked("the guard could not read it")),
        "it took too long",
        thread.allocate_lock(),
    )

    def work() -> None:
        nonlocal latest, failure
        try:
            for verdict in _verdicts(host, wait_s, consult):
                latest = verdict
            failure = ""
        except Exception as error:
            failure = one_line(str(error) or type(error).__name__, 500)
        finally:
            ended.release()

    ended.acquire()
    thread.start_new_thread(work, ())
    first_s = min(_LEDGER_S, wait_s + _GRACE_S)
    if not ended.acquire(timeout=first_s) and latest.waits:
        ended.acquire(timeout=wait_s + _GRACE_S - first_s)
    if (reason := latest.reason) and failure:
        return f"{reason} The guard failed ({failure}): ask the human to run `twinrail doctor`."
    return reason


def _verdicts(host: Host, wait_s: float, consult: Consult) -> Iterator[HookAnswer]:
    call = parse_call(host, sys.stdin.buffer.read(quiet.MAX_INPUT_BYTES))
    if call is None:
        yield PASS
        return
    calm = _recall(call)
    place = calm.place if calm else Place(call.folder, call.project, os.path.expanduser("~"))
    risks = risks_of(call, place)
    yield held_for(risks)
    if risks or not calm or (calm.has_claims and changed_by(call, place)):
        yield from consult(call, wait_s)


def risks_of(call: GuardedCall, place: Place) -> list[str]:
    spellings = dict.fromkeys(each for path in call.paths for each in (path, os.path.realpath(path)))
    of_edits = [risk for path in spellings for risk in edit_risks(path, place)]
    return [*command_risks(call.command, place), *dict.fromkeys(of_edits)]


def changed_by(call: GuardedCall, place: Place) -> list[str]:
    return [*call.paths, *written_paths(call.command, place)]


def held_for(risks: list[str]) -> HookAnswer:
    """Until the human has been asked. The risks are not named, since nothing has taken secrets out of them yet."""
    return HookAnswer(_blocked("it needs the human's approval, and has none"), waits=True) if risks else PASS


def _blocked(why: str) -> str:
    return f"twinrail has blocked this call: {why}."


def record_path(call: GuardedCall) -> str:
    return quiet.record_path(["guard", call.project, call.folder], b"")


def _recall(call: GuardedCall) -> Calm | None:
    try:
        (stored,) = quiet.recall(record_path(call)) or []
        return Calm(Place(**stored["place"]), stored["has_claims"])
    except (ValueError, TypeError, KeyError):
        return None
