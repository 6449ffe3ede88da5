"""Who is acting in an agent host. Its MCP server, its hooks and its shell all ask `who_acts`, and so agree.

They find each other by the conversation's id where the host gives one, and else by the host's process.

Conversations that share one MCP server share its name. A worker that is started in a host's shell is an agent of its
own, and a program's `Node()` goes by TWINRAIL_AGENT alone.
"""

from __future__ import annotations

import json
import os
import sys
import time
import zlib
from collections.abc import Mapping, Sequence

from twinrail.fleet.settings import HOST_OF_VARIABLE, Settings
from twinrail.fleet.workplace import work_tree_top
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import MAX_NAME_CHARS, agent_name, is_name
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.system.files import Files, decode, path_within, same_path
from twinrail.system.lineage import Process, lineage, program_of
from twinrail.system.local_state import CacheFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

UNSEEN_S = 600.0
"""How long a seat is kept after its last use, where no process can be asked."""
_MAX_ENDED = 50
SERVER, HOOK, SHELL = "server", "hook", "shell"

_ID_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "COPILOT_AGENT_SESSION_ID")
_SHELLS = "sh ash bash dash zsh ksh mksh csh tcsh fish nu busybox cmd powershell pwsh"
_RUNNERS = "env nice nohup setsid stdbuf time timeout xargs flock coreutils sudo uv uvx pipx py twinrail"
_ADOPTERS = "init systemd launchd tini docker-init bwrap"
_NO_HOSTS = frozenset(f"{_SHELLS} {_RUNNERS} {_ADOPTERS}".split())
_MAX_IDS = 16
_MAX_ID_CHARS = 200


class Seat(Record):
    """One conversation's hold on an agent's name, and the process whose end frees it."""

    name: str
    folder: str
    host: Process | None
    above: Process | None
    """What started `host`. It is the real host if `host` is a wrapper of a kind that is not known."""
    server: Process | None = None
    ids: Sequence[str] = ()
    """All that the conversation has been called: a host gives it a new id at `/clear`."""
    hooked: bool = False
    """A hook has spoken for it, and so will also tell of its next id."""
    given: bool = False
    """The name came from TWINRAIL_AGENT."""
    used_s: float = 0.0
    ended: bool = False
    """It is only kept so that the conversation gets its name back if it resumes."""

    def is_taken(self, now_s: float) -> bool:
        """A client that has no hooks is done with its name once it closes its server."""
        if self.ended:
            return False
        needed = [self.host, None if self.hooked and self.host else self.server]
        running = [each.is_running() for each in needed if each]
        return False not in running and (True in running or abs(now_s - self.used_s) < UNSEEN_S)

    def has_lost_its_host(self) -> bool:
        return self.host is not None and self.host.is_running() is False


class Seats:
    """Reading takes no lock. To change them, read again under `lock`."""

    def __init__(self, state: State) -> None:
        self._file = CacheFile(state, "seats", _parse_seats)
        self.lock = state.named_lock("seats", 10.0)

    def read(self) -> list[Seat]:
        """The last used comes first."""
        return self._file.read()["seats"]

    def write(self, seats: Sequence[Seat]) -> None:
        ordered = sorted(seats, key=lambda each: -each.used_s)
        forgotten = [each for each in ordered if each.ended or not each.host][_MAX_ENDED:]
        self._file.write({"seats": [each for each in ordered if each not in forgotten]})

    def vacate(self, *leaving: str) -> list[str]:
        """Ends the seats whose hosts have ended. Gives their names and `leaving`, unless another has one by now."""
        seats = self.read()
        if deserted := _deserted(seats):
            with self.lock:
                deserted = _deserted(seats := self.read())
                self.write([each.replace(ended=True) if each in deserted else each for each in seats])
        names = {*leaving, *(each.name for each in deserted)}
        return sorted(names - {each.name for each in seats if each.name in names and each.is_taken(time.time())})


def _deserted(seats: Sequence[Seat]) -> list[Seat]:
    return [each for each in seats if not each.ended and each.has_lost_its_host()]


def _parse_seats(stored: dict[str, Any]) -> dict[str, list[Seat]]:
    return {"seats": [_seat(each) for each in stored.get("seats", ())]}


def _seat(stored: dict[str, Any]) -> Seat:
    return Seat(
        agent_name(stored["name"]),
        expect(stored["folder"], str),
        _process(stored["host"]),
        _process(stored["above"]),
        _process(stored["server"]),
        tuple(expect(each, str) for each in stored["ids"]),
        bool(stored["hooked"]),
        bool(stored["given"]),
        expect(stored["used_s"], float),
        bool(stored["ended"]),
    )


def _process(stored: dict[str, Any] | None) -> Process | None:
    if stored is None:
        return None
    return Process(expect(stored["pid"], int), stored["started"], stored["boot"], stored["namespace"])


class Actor(Record):
    settings: Settings
    """With the agent's name."""
    host: Process | None

    def is_gone(self) -> bool:
        """Whether its host has ended, so that nobody would see what it is shown."""
        return self.host is not None and self.host.is_running() is False


def who_acts(
    settings: Settings, role: str, *, conversation: str = "", folder: str = "", source: str | None = None
) -> Actor:
    """The agent that this process stands for, as a host's `SERVER`, `HOOK` or `SHELL`. `settings.agent` is kept.

    A hook passes what its JSON holds: the conversation's id, the project's folder, and at a start the `source`,
    which is empty if the host does not say why the conversation starts.
    A server asks again at each call, since only a hook can tell that its conversation is an older one, resumed.
    """
    settings = settings.checked()
    caller = _caller(settings, role, conversation, folder, source)
    seats = Seats(State(Files(), settings.local_folder))
    before = seats.read()
    seat, after = caller.sit(before)
    if after != before:
        with seats.lock.if_possible() as locked:
            if locked:
                seat, after = caller.sit(seats.read())
                seats.write(after)
    return Actor(settings.replace(agent=seat.name), seat.host)


class _SeatFinder(Record):
    """What one process knows of the conversation that it serves, and from that, which seat is its own."""

    role: str
    given_name: str
    """From TWINRAIL_AGENT. Empty if there is none."""
    folder: str
    id: str
    """The conversation's. Empty if the host gives none."""
    id_is_current: bool
    """The host gave it with this call. One from the environment may be from before a `/clear`."""
    source: str | None
    """Why the conversation starts. None unless this is the hook at its start."""
    continues: bool
    """An unknown id takes the place of the one before, as after `/clear`."""
    process: Process | None
    ancestors: Sequence[Process]
    """The nearest comes first. They end at the host, if that has said which process it is."""
    host: Process | None
    above: Process | None
    """What started `host`."""
    now_s: float

    def sit(self, seats: Sequence[Seat]) -> tuple[Seat, list[Seat]]:
        """Its seat, and all the seats as they then are."""
        eligible = [each for each in seats if self._has_the_right_name(each)]
        # The id in a server's environment is the one that it started with.
        id_is_stale = not self.id_is_current and any(map(self._serves, seats))
        with_its_id = [] if id_is_stale else [each for each in eligible if self.id in each.ids]
        if orphaned := self._as_orphan(eligible, with_its_id):
            return orphaned, list(seats)
        found = self._find(eligible, with_its_id)
        former = None if found in with_its_id else self._resumed(seats, with_its_id, found)
        seat = found or Seat(self.given_name or self._free_name(seats), self.folder, self._host_in(seats), self.above)
        if former:
            seat = seat.replace(name=former.name, ids=former.ids)
        seat = self._marked(seat, is_new=found is None)
        if seat == found:
            return seat, list(seats)
        left = [found.replace(ended=True, server=None)] if found and former else []
        return seat, [seat, *left, *(each for each in seats if each not in (found, former))]

    def _serves(self, seat: Seat) -> bool:
        """This very process is its server."""
        return self.process is not None and seat.server == self.process

    def _host_in(self, seats: Sequence[Seat]) -> Process | None:
        """A command that was put in the background has no ancestors left, but its conversation may be known."""
        if self.host or self.role != SHELL:
            return self.host
        return next((each.host for each in seats if self.id in each.ids), None)

    def _has_the_right_name(self, seat: Seat) -> bool:
        """A name that is given to a server or a hook is the conversation's. A command's is its own."""
        if self.role == SERVER:
            return seat.name == self.given_name or not seat.given
        if self.given_name:
            return seat.name == self.given_name
        return not seat.given or seat.server is not None or seat.hooked or seat.name == _folder_agent(self.folder)

    def _as_orphan(self, seats: Sequence[Seat], with_its_id: Sequence[Seat]) -> Seat | None:
        """What outlives its host keeps the seat that it had, and must not bring that back to life."""
        if self.role == SERVER:
            had = [each for each in seats if self._serves(each)]
        elif self.host or self.role == HOOK:
            return None
        elif self.id:
            had = list(with_its_id)
        else:
            had = [x for x in seats if self._is_within(x) and self.now_s - x.used_s < UNSEEN_S]
        return had[0] if had and all(each.has_lost_its_host() for each in had) else None

    def _find(self, seats: Sequence[Seat], with_its_id: Sequence[Seat]) -> Seat | None:
        """The seat that matches it best."""
        standing = [each for each in seats if not each.ended and not each.has_lost_its_host()]
        by_server = [each for each in standing if self._serves(each)]
        if by_server and not self.id_is_current:
            return by_server[0]

        usable = self._with_their_names(standing)
        near = self._near(usable)
        by_id_in_its_host = [each for each in near if each in with_its_id]
        by_id_alone = [each for each in with_its_id if each in usable and self._may_claim_by_id(each)]
        joinable = [each for each in near if self._may_join(each, has_another=bool(by_id_alone))]
        joinable.sort(key=lambda each: each.hooked)
        by_host, by_folder = (joinable, []) if self.host else ([], joinable)

        best_first = [*by_id_in_its_host, *by_server, *by_host, *by_id_alone, *by_folder]
        return best_first[0] if best_first else None

    def _with_their_names(self, seats: Sequence[Seat]) -> list[Seat]:
        """Another conversation may have taken the name of a seat whose server has closed."""
        taken = {each.name for each in seats if each.is_taken(self.now_s)}
        return [each for each in seats if each.name not in taken or each.is_taken(self.now_s)]

    def _may_claim_by_id(self, seat: Seat) -> bool:
        """An id that a server has only inherited does not take a seat from the server that has it."""
        return self.role != SERVER or self.id_is_current or not _is_served(seat)

    def _near(self, seats: Sequence[Seat]) -> list[Seat]:
        """Those of its host. A shell may have gone to another folder, but one host can also serve several."""
        here = [each for each in seats if self._is_within(each)]
        if self.host is None:
            return [each for each in here if self.role == SHELL or each.host is None]
        reach = [self.host, self.above] if self.role == SERVER else self.ancestors
        for process in filter(None, reach):
            for choice in (here, seats) if self.role == SHELL else (here,):
                found = [each for each in choice if each.host == process]
                if found := found or [each for each in choice if process == self.host == each.above]:
                    return found
        return []

    def _is_within(self, seat: Seat) -> bool:
        if self.role == SERVER or seat.folder == self.folder:
            return seat.folder == self.folder
        return self.role == SHELL and path_within(self.folder, seat.folder) is not None

    def _may_join(self, seat: Seat, has_another: bool) -> bool:
        """Whether a seat of its host is its own, although their ids differ. One process may hold several."""
        if self.role == SERVER:
            return not _is_served(seat)
        if not self.id or not seat.ids or self.continues:
            return True
        if self.role == SHELL or self.source or has_another:
            return seat.server is not None and not seat.hooked
        # Only a start opens a conversation. A host that does not say why one starts may have one server for them all.
        return self.source is None or seat.server is not None

    def _resumed(self, seats: Sequence[Seat], with_its_id: Sequence[Seat], found: Seat | None) -> Seat | None:
        """The seat that this conversation had before, if its name is still free."""
        if self.given_name or not with_its_id or (found and found.given):
            return None
        taken = {each.name for each in seats if each != found and each.is_taken(self.now_s)}
        return next((each for each in with_its_id if each.name not in taken and not each.given), None)

    def _free_name(self, seats: Sequence[Seat]) -> str:
        folder = self.folder
        if self.role == SHELL:
            folder = work_tree_top(Files(), folder) or folder
        if self.role != SERVER and (written := _agent_in_entry(folder)):
            return written
        taken, name = {each.name for each in seats if each.is_taken(self.now_s)}, _folder_agent(folder)
        numbered = (f"{name[: MAX_NAME_CHARS - 1 - len(str(n))]}-{n}" for n in range(2, len(taken) + 2))
        return next(each for each in (name, *numbered) if each not in taken)

    def _marked(self, seat: Seat, *, is_new: bool) -> Seat:
        """With all that this process knows of it. Its time of use moves in steps, to spare most calls a write."""
        if self.id and self.id not in seat.ids and (self.id_is_current or not self._serves(seat)):
            seat = seat.replace(ids=(*seat.ids[1 - _MAX_IDS :], self.id))
        if self.role == SERVER and seat.server != self.process and not (self.id_is_current and _is_served(seat)):
            # A second server of a host may be for a new conversation, whose hook is yet to come.
            hooked = seat.hooked and seat.server is None
            seat = seat.replace(host=self.host, above=self.above, server=self.process, hooked=hooked)
        if self.given_name and (is_new or self.role == SERVER):
            seat = seat.replace(name=self.given_name, given=True)
        if self.role == HOOK:
            seat = seat.replace(hooked=True)
        return seat if 0 <= self.now_s - seat.used_s < UNSEEN_S / 10 else seat.replace(used_s=self.now_s)


def _caller(settings: Settings, role: str, conversation: str, folder: str, source: str | None) -> _SeatFinder:
    variables = _variables_of_the_host(os.environ)
    inherited_id = next(filter(None, map(variables.get, _ID_VARIABLES)), "")
    stated_pid = variables.get("CLAUDE_PID") if role != SERVER and conversation in ("", inherited_id) else None
    family = lineage()
    ancestors = family[1:]
    pids = [str(each.pid) for each in ancestors]
    if stated_pid and stated_pid in pids:
        ancestors = ancestors[: pids.index(stated_pid) + 1]
        hosts = iter(ancestors[-1:])
    else:
        hosts = filter(_may_be_host, ancestors)
    host, above = next(hosts, None), next(hosts, None)
    return _SeatFinder(
        role=role,
        given_name=settings.agent,
        folder=os.path.realpath(folder) if folder else os.fspath(settings.work_dir),
        id=(conversation or inherited_id)[:_MAX_ID_CHARS],
        id_is_current=bool(conversation),
        source=source,
        continues=source not in (None, "", "startup", "new") or (role == SHELL and stated_pid in pids),
        process=next(iter(family), None),
        ancestors=ancestors,
        host=host,
        above=above,
        now_s=time.time(),
    )


def _variables_of_the_host(env: Mapping[str, str]) -> Mapping[str, str]:
    """A host that was started in another's shell has that one's variables too, and they do not say which is nearer."""
    return env if len({host for name, host in HOST_OF_VARIABLE.items() if env.get(name)}) <= 1 else {}


def _is_served(seat: Seat) -> bool:
    return seat.server is not None and seat.server.is_running() is not False


def _may_be_host(process: Process) -> bool:
    program = program_of(process)
    if sys.platform == "win32" and sys.prefix != sys.base_prefix and same_path(program, sys.executable):
        return False  # There a virtual environment's Python only starts the real one.
    return os.path.basename(program).lower().removesuffix(".exe") not in _NO_HOSTS


def project_folder(given: str | None = None) -> str:
    """Claude Code names the project to its servers and hooks, whose working folder may be another."""
    folder = os.path.expanduser(os.environ.get("CLAUDE_PROJECT_DIR") or "." if given is None else given)
    if not os.path.isdir(folder):
        raise BadInput(f"'{one_line(folder)}' is not a folder; give the project's folder with --project")
    return os.path.realpath(folder)


def _folder_agent(project: str) -> str:
    """The folder's name as an agent's. One that loses more than punctuation gets a checksum to tell it apart."""
    name = os.path.basename(project).lower()
    if is_name(name):
        return name
    words = "".join(char if char.isascii() and (char.isalnum() or char in "_.") else " " for char in name).split()
    kept = "-".join(words).strip("-_.")
    if name.isascii() and is_name(kept):
        return kept
    stem = kept[: MAX_NAME_CHARS - 9] or "agent"
    return f"{stem}-{zlib.crc32(name.encode(errors='backslashreplace')):08x}"


def _agent_in_entry(project: str) -> str:
    """The name that `.mcp.json` gives the server, which a hook's environment lacks. Nothing else is taken from it."""
    try:
        servers = json.loads(decode(Files().read(os.path.join(project, ".mcp.json"), 0, 1 << 20)))["mcpServers"]
        name = servers["twinrail"]["env"]["TWINRAIL_AGENT"].strip()
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""
    if name.startswith("${") and name.endswith("}"):
        variable, _, default = name[2:-1].partition(":-")
        name = os.environ.get(variable, default)
    return str(name).lower() if is_name(name) else ""
