"""This machine's own settings, from arguments, the environment or what `init` saved, and where its state lies."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Callable, Mapping, Sequence

from twinrail.ledger.logs.shards import BusFolder, seen_file
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.names import agent_name, machine_name
from twinrail.protocol.record import Record, cached_property
from twinrail.quick import socket
from twinrail.system.edited_files import Section, parse_settings, read_edited
from twinrail.system.files import Files, describe, path_within, same_path
from twinrail.system.local_state import DurableFile, State, expect
from twinrail.system.user_folders import default_state_dir, home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NO_FOLDER = "none"
HOST_OF_VARIABLE = {
    "CLAUDECODE": "claude",
    "CLAUDE_CODE_SESSION_ID": "claude",
    "CODEX_THREAD_ID": "codex",
    "CODEX_SANDBOX": "codex",
    "GEMINI_CLI": "gemini",
    "CURSOR_AGENT": "cursor",
    "COPILOT_CLI": "copilot",
    "COPILOT_AGENT_SESSION_ID": "copilot",
}
"""What agent hosts set for the commands of their agents."""
_SAVED = "settings.json"


class Settings(Record, frozen=False):
    """All that a `Node` needs to know of its machine. docs/SETTINGS.md gives each field's environment variable.

    Fields can be assigned until it is first hashed. From then on it is frozen, so a set or a cache never loses it.
    """

    machine: str
    bus_dir: str | os.PathLike[str]
    """The synced folder, or "none" for a fleet that uses other rails alone."""
    state_dir: str | os.PathLike[str] = ""
    """Local state, on this machine's own disk. Empty means the platform's state folder."""
    agent: str = ""
    rail2_cmd: str = ""
    rail2_read_cmd: str = ""
    alert_cmd: str = ""
    folder_only: bool = False
    dry: bool = False
    term_files: Sequence[str] = ()
    """More files of tripwire terms, besides the one in the bus folder."""
    sync_api: str = ""
    """Syncthing's REST base. Empty means the one that `init` saved, if any."""
    sync_apikey: str = ""
    sweeper_cmd: str = ""
    ssh_keygen: str = ""
    """The path of `ssh-keygen`. Empty means the one on the PATH."""
    work_dir: str | os.PathLike[str] = ""
    """Where the project is looked for, commands run and its relative paths start. Empty means the current folder."""

    def __hash__(self) -> int:
        vars(self)["_frozen"] = True
        return super().__hash__()

    def __getstate__(self) -> dict[str, object]:
        """A copy has not been hashed."""
        return {name: value for name, value in vars(self).items() if name != "_frozen"}

    @classmethod
    def from_env(cls, env: Mapping[str, str] | None = None) -> Settings:
        """The environment wins over what `init` saved, and that over the defaults."""
        values = os.environ if env is None else env

        def get(name: str) -> str:
            return values.get(name, "").strip()

        state_dir = _absolute(get("TWINRAIL_STATE_DIR") or default_state_dir(values))
        machine, bus_dir = get("MACHINE_KEY"), get("MACHINE_BUS_DIR")
        if not (machine and bus_dir):
            saved = _saved(state_dir)
            machine, bus_dir = machine or saved.text("machine"), bus_dir or saved.text("bus_dir")
        return cls(
            machine=machine or _host_name(get("COMPUTERNAME") or get("HOSTNAME")),
            bus_dir=bus_dir or os.path.join(home(values), "machine-bus"),
            state_dir=state_dir,
            agent=get("TWINRAIL_AGENT"),
            rail2_cmd=get("BUS_RAIL2_CMD"),
            rail2_read_cmd=get("BUS_RAIL2_READ_CMD"),
            alert_cmd=get("HUMAN_ALERT_CMD"),
            folder_only=_is_on(get("CONSENSUS_NO_BUS")),
            dry=_is_on(get("CONSENSUS_DRY")),
            sync_api=get("SYNC_API"),
            sync_apikey=get("SYNC_APIKEY"),
            sweeper_cmd=get("CONFLICT_SWEEPER_CMD"),
            ssh_keygen=get("SSH_KEYGEN"),
        )

    def checked(self) -> Settings:
        """The same settings, with names in their one spelling and paths absolute. Raises `BadInput`."""
        bus_dir = os.fspath(self.bus_dir)
        if not bus_dir.strip():
            raise BadInput("the bus folder is empty text; give its path")
        settings = self.replace(
            machine=machine_name(self.machine),
            agent=agent_name(self.agent) if self.agent else "",
            bus_dir=NO_FOLDER if bus_dir.lower() == NO_FOLDER else _absolute(bus_dir),
            state_dir=_absolute(os.fspath(self.state_dir) or default_state_dir(os.environ)),
            work_dir=os.path.realpath(_absolute(os.fspath(self.work_dir))) if self.work_dir else current_folder(),
        )
        if settings.bus_dir != NO_FOLDER and path_within(str(settings.state_dir), str(settings.bus_dir)) is not None:
            raise BadInput(
                f"the local state ({settings.state_dir}) would lie inside the bus folder and be synced, keys and all; "
                "set TWINRAIL_STATE_DIR to a folder outside it. If it is there already, move it, and rotate its key"
            )
        return settings

    @property
    def local_folder(self) -> str:
        """State is kept apart per machine and bus folder, however that is spelled and wherever `init` has moved it."""
        states = local_states(Files(), self.state_dir, self.machine)
        moves = {each.state.folder: each.move for each in states if each.move}
        for folder, move in moves.items():
            if not move.merged and same_bus(move.bus, self.bus_dir):
                return folder
        bus = os.fsencode(os.path.normcase(self.bus_dir))
        while (usual := os.path.join(self.state_dir, f"{self.machine}-{zlib.crc32(bus):08x}")) in moves:
            bus += b"/"
        if any(each.state.folder == usual for each in states):
            return usual
        for each in states:
            if not each.move and same_bus(each.bus, self.bus_dir):
                return each.state.folder
            if each.has_served(self.bus_dir) and self.bus_dir != NO_FOLDER and not os.path.exists(self.bus_dir):
                raise BadInput(
                    f"the bus folder has moved from {self.bus_dir} to {each.bus}; correct or unset MACHINE_BUS_DIR. "
                    "To start another fleet in the old place, make that folder first"
                )
        return usual

    def save(self, files: Files) -> None:
        """Remember the name and the folder for runs with an empty environment."""
        path = os.path.join(self.state_dir, _SAVED)
        saved = {"machine": self.machine, "bus_dir": os.fspath(self.bus_dir)}
        try:
            files.make_folder(os.fspath(self.state_dir), parents=True, private=True)
            files.replace(path, json.dumps(saved, indent=2).encode() + b"\n", durable=True)
        except OSError as error:
            raise StorageError(f"cannot write {path} ({describe(error)}); set TWINRAIL_STATE_DIR elsewhere") from None


class FolderMove(Record):
    """What `init` writes into a local state that it carries over to another bus folder."""

    bus: str
    former: Sequence[str]
    merged: bool
    """Another state has taken in what this one held, and it is no longer used."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> FolderMove | None:
        if not stored:
            return None
        return cls(expect(stored["bus"], str), [expect(each, str) for each in stored["former"]], stored["merged"])


def move_file(state: State) -> DurableFile[FolderMove | None]:
    return DurableFile(state, "moved", FolderMove.parse, "run `twinrail init --bus NEW --moved-from OLD` again")


class FoundState:
    """One of the folders in the state folder, which may be another machine's or another fleet's."""

    def __init__(self, state: State, machine: str) -> None:
        self.state, self.machine = state, machine

    @cached_property
    def move(self) -> FolderMove | None:
        return move_file(self.state).read()

    @cached_property
    def bus(self) -> str:
        """The bus folder that it serves. Empty if it has never used one."""
        if self.move:
            return self.move.bus
        seen = seen_file(self.state).read().get("folder", "")
        return NO_FOLDER if seen and same_path(seen, self.state.path("folder")) else seen

    def has_served(self, bus: str | os.PathLike[str]) -> bool:
        if self.move and self.move.merged:
            return False
        return any(same_bus(each, bus) for each in (self.bus, *(self.move.former if self.move else ())))


def bus_folder(
    settings: Settings,
    state: State,
    warn: Callable[[str], None],
    on_first_look: Callable[[bool], None] = lambda starting: None,
) -> BusFolder:
    """With none, the files that would lie there (card, presence, settings) are kept in the local state."""
    shared = settings.bus_dir != NO_FOLDER
    path = os.fspath(settings.bus_dir) if shared else state.path("folder")
    return BusFolder(state, path, warn, shared=shared, on_first_look=on_first_look)


def local_states(files: Files, state_dir: str | os.PathLike[str], machine: str = "") -> list[FoundState]:
    """One machine's, or all."""
    try:
        names = files.names(os.fspath(state_dir)) or []
    except OSError:
        return []  # Whatever uses the state next says so.
    owners = {name: _owner_of(name) for name in sorted(names)}
    return [
        FoundState(State(files, os.path.join(state_dir, name)), owner)
        for name, owner in owners.items()
        if owner is not None and machine in ("", owner)
    ]


def _owner_of(folder_name: str) -> str | None:
    """A local state's name is its machine's, a dash, and eight hex digits for the bus folder."""
    machine, dash, checksum = folder_name.rpartition("-")
    return machine if dash and len(checksum) == 8 and not checksum.strip("0123456789abcdef") else None


def is_agents_shell(env: Mapping[str, str]) -> bool:
    """A blank TWINRAIL_AGENT is how the human says that they are the one who types in a host."""
    marks = [name for name in HOST_OF_VARIABLE if env.get(name)]
    # Claude Code's extensions set this one in the editor's own terminals too. Its agent's commands have no terminal.
    if marks == ["CLAUDECODE"] and os.isatty(0):
        return False
    return bool(marks and env.get("TWINRAIL_AGENT", "unset").strip())


def without_host(env: Mapping[str, str]) -> dict[str, str]:
    """For a command that is no part of the conversation in which twinrail was started."""
    return {name: value for name, value in env.items() if name not in HOST_OF_VARIABLE}


def real_bus(bus: str | os.PathLike[str]) -> str:
    return NO_FOLDER if bus == NO_FOLDER else os.path.realpath(bus)


def same_bus(one: str | os.PathLike[str], other: str | os.PathLike[str]) -> bool:
    if {one, other} & {NO_FOLDER, ""}:
        return one == other
    return same_path(os.fspath(one), os.fspath(other))


def differing_variables(one: Settings, other: Settings) -> list[str]:
    """Those by which the two are of different machines or fleets."""
    is_same = {"MACHINE_KEY": one.machine == other.machine, "MACHINE_BUS_DIR": same_bus(one.bus_dir, other.bus_dir)}
    return [name for name in is_same if not is_same[name]]


def has_saved(state_dir: str | os.PathLike[str]) -> bool:
    """Whether `init` has run here."""
    return os.path.lexists(os.path.join(state_dir, _SAVED))


def _saved(state_dir: str) -> Section:
    path = os.path.join(state_dir, _SAVED)
    text, fault = read_edited(Files(), path)
    if fault:
        raise BadInput(f"{fault.what}; {fault.fix}")
    saved = parse_settings(text, path, _refuse)
    saved.expect(("machine", "bus_dir"))
    return saved


def _refuse(warning: str) -> None:
    """Going on under a default name or folder would quietly start a second fleet."""
    raise BadInput(warning.replace(" is ignored", ""))


def _absolute(path: str) -> str:
    if "\0" in path:
        raise BadInput("a folder's path cannot hold a NUL character")
    try:
        os.fsencode(path)
    except UnicodeError:
        raise BadInput(f"the path {ascii(path[:200])} has a character that no file name can hold") from None
    return os.path.abspath(os.path.expanduser(path))


def current_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # It has been deleted, but may have lain in a project.
        return os.path.abspath(os.path.join(os.sep, os.environ.get("PWD", "")))


def _is_on(value: str) -> bool:
    return value.lower() not in ("", "0", "false", "no", "off")


def _host_name(given: str) -> str:
    """The part before the first dot, since the rest changes with the network."""
    given = given or socket.gethostname()
    return "".join(
        char if char.isascii() and (char.isalnum() or char == "_") else "-" for char in given.split(".")[0]
    ).strip("-_")
