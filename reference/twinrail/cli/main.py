"""The `twinrail` command, and the table that says which file holds each of its commands."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator, Mapping

# Set before the modules load. Most commands then end before a collection is due, and a first read is spared thousands.
gc.set_threshold(50_000, 20, 100)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.cli.front import Command, Commands, Front
    from twinrail.hosts.guard_hook import GuardedCall, HookAnswer

# A heading of `--help --all`, the files in `commands/` that belong under it, and each file's commands.
_TABLE = {
    "Messages": {"mail": "send read peek watch"},
    "Tasks": {"tasks": "task ack result decline retry tasks", "workers": "work launcher"},
    "Decisions and approvals": {
        "decisions": "propose respond commit verify cancel escalate list asks approve deny settle",
        "guard": "guard",
    },
    "Looking around": {"browse": "status pending peers transcript log search brief", "console": "console"},
    "Agents together": {
        "rooms": "join leave set-status ping channel floor stop resume "
        "ask forms answer withdraw note notes handoff claim release claims"
    },
    "Connecting agents": {"hosts": "setup mcp token", "hook": "hook"},
    "Running a fleet": {
        "joining": "init invite retire",
        "keys": "keys audit",
        "monitoring": "monitor schedule doctor",
        "operations": "whoami rail tick archive version",
    },
}
_EVERYDAY = {
    "Get started": ["init", "setup", "doctor"],
    "Work together": ["send", "read", "task", "propose", "pending"],
    "Stay in charge": ["asks", "approve", "deny", "console"],
}
_FILE_OF = {name: file for files in _TABLE.values() for file, names in files.items() for name in names.split()}


class _LoadedOnDemand(Mapping[str, "Command"]):
    """Start-up is most of a command's time, so only the file of the command that is called gets loaded."""

    def __getitem__(self, name: str) -> Command:
        commands: Commands = __import__(f"twinrail.cli.commands.{_FILE_OF[name]}", fromlist=["COMMANDS"]).COMMANDS
        return commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_FILE_OF)

    def __len__(self) -> int:
        return len(_FILE_OF)


COMMANDS = _LoadedOnDemand()


def _front() -> Front:
    from twinrail.cli.front import Front

    about = "Messages, tasks and verified decisions for agents on several machines."
    groups = {heading: " ".join(files.values()).split() for heading, files in _TABLE.items()}
    return Front("twinrail", about, COMMANDS, groups=groups, everyday=_EVERYDAY)


def __getattr__(name: str) -> Front:
    """`TWINRAIL` is made on demand, since a hook with nothing new ends before the parser and the node are loaded."""
    if name != "TWINRAIL":
        raise AttributeError(name)
    return _front()


def run() -> None:
    words = sys.argv[1:]
    if words[:1] == ["hook"]:
        from twinrail.hosts.quiet import has_nothing_new

        if has_nothing_new(words):
            os._exit(0)
    if words[:1] == ["guard"]:
        from twinrail.cli import guard_hook

        if guard_hook.is_meant(words):
            os._exit(guard_hook.run(words[1:], _guard_verdicts))
    _front().exit(words)


def _guard_verdicts(call: GuardedCall, wait_s: float) -> Iterator[HookAnswer]:
    """A harmless call is answered before the node is loaded, and any call is answered if it cannot be."""
    from twinrail.hosts.guarding import verdicts

    return verdicts(call, wait_s)
