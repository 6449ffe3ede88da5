"""The small files in the bus folder that describe the fleet: its rules, its roster, and each machine's own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol.decisions import state as decisions
from twinrail.protocol.errors import BadInput, DamagedState, StorageError
from twinrail.protocol.names import capability_name, machine_name
from twinrail.protocol.tasks import state as tasks
from twinrail.system.files import decode, describe
from twinrail.system.json_input import MAX_FILE_BYTES, Section, parse_file
from twinrail.system.state import CacheFile, DurableFile, State, expect

ROSTER = "machines.json"
POLICY = "_decisions/consensus.json"
TERMS = "tier_tripwire.txt"
CARDS = "_machines"
PRESENCE = "_presence"
_MISPLACED = {"consensus.json": POLICY, "_decisions/machines.json": ROSTER}
_COPY = "last-read"

MEMBER_KEYS = ("label", "role", "capabilities", "deviceID", "board", "sleeper")
POLICY_KEYS = (
    "leader",
    "arbiter_order",
    "round_cap",
    "timeout_min",
    "peer_timeout_min",
    "leader_down_min",
    "grace_min",
    "ack_min",
    "lease_min",
    "require_evidence",
    "rate_per_min",
    "turn_cap",
)


class SharedFiles:
    """The texts as they are now, by lower-case path within the folder. While that is gone, as they were last read."""

    def __init__(self, state: State, folder: BusFolder, warn: Callable[[str], None]) -> None:
        self._folder, self._files, self._warn = folder, state.files, warn
        self._unreadable: dict[str, str] = {}
        if folder.fault():
            self._texts = self._only_copy(state)
            return
        copy = CacheFile(state, _COPY, texts_by_name)
        last = copy.read()
        self._texts = self._read_all(last)
        if self._texts != last:
            copy.write(self._texts, warn=warn)

    def text(self, path: str) -> str:
        """Empty if there is no such file."""
        if path in self._unreadable:
            raise BadInput(self._unreadable[path])
        return self._texts.get(path, "")

    def parsed(self, path: str) -> Section:
        return parse_file(self.text(path), self.where(path), self._warn)

    def within(self, folder: str) -> Iterator[tuple[str, str]]:
        """The name, without `.json`, and the text of each machine's own file."""
        for path, text in sorted(self._texts.items()):
            if path.startswith(folder + "/"):
                yield path[len(folder) + 1 : -5], text

    def where(self, path: str) -> str:
        return self._folder.join(path)

    def _only_copy(self, state: State) -> dict[str, str]:
        """Without it, mail can go on under the default rules, but nothing can be judged harmless."""
        try:
            return DurableFile(state, _COPY, texts_by_name, "do without the fleet's settings for now").read()
        except (StorageError, DamagedState) as error:
            self._unreadable[TERMS] = fault = f"the bus folder is gone, and its copy cannot be used: {error}"
            self._warn(fault)
            return {}

    def _read_all(self, last: dict[str, str]) -> dict[str, str]:
        texts = {}
        for folder in ("", "_decisions/", CARDS + "/", PRESENCE + "/"):
            try:
                paths = self._paths(folder)
            except OSError:
                # The fleet's own files can be read by name. Each machine's stay as they were.
                paths = [path for path in (ROSTER, POLICY, TERMS) if _folder_of(path) == folder]
                texts.update({path: text for path, text in last.items() if _folder_of(path) == folder})
            for path in paths:
                if (text := self._read(path, last.get(path.lower()))) is not None:
                    texts[path.lower()] = text
        return texts

    def _paths(self, folder: str) -> list[str]:
        paths = []
        for name in self._files.names(self.where(folder)) or []:
            key = folder + name.lower()
            if key in _MISPLACED:
                self._warn(f"{self.where(folder + name)} is ignored; move it to {_MISPLACED[key]}")
            elif key in (ROSTER, POLICY, TERMS) or (folder[:-1] in (CARDS, PRESENCE) and key.endswith(".json")):
                paths.append(folder + name)
        return paths

    def _read(self, path: str, last: str | None) -> str | None:
        full = self.where(path)
        try:
            stamp = self._files.stamp(full)
            return decode(self._files.read(full, 0, min(stamp[0], MAX_FILE_BYTES))) if stamp else None
        except FileNotFoundError:
            return None
        except OSError as error:
            fault = f"cannot read {full} ({describe(error)}); fix its permissions"
            self._warn(fault)
            if last is None:
                self._unreadable[path.lower()] = fault
            return last


class Policy:
    """The fleet's rules, from `_decisions/consensus.json`."""

    def __init__(self, file: Section) -> None:
        file.expect(POLICY_KEYS)
        leader = file.text("leader")
        self.leader = file.checked("leader", leader, machine_name) if leader else ""
        self.arbiter_order = file.words("arbiter_order", machine_name)
        self.round_cap = file.number("round_cap", decisions.DEFAULT_ROUND_CAP, least=1, whole=True)
        self.timeout_min = file.number("timeout_min", decisions.TIMEOUT_MIN)
        peers = file.section("peer_timeout_min")
        self.peer_timeout_min = {
            peers.checked(name, name, machine_name): peers.number(name, self.timeout_min) for name in peers.names()
        }
        self.leader_down_min = file.number("leader_down_min", decisions.LEADER_DOWN_MIN)
        self.grace_min = file.number("grace_min", 0)
        self.ack_min = file.number("ack_min", tasks.ACK_MIN)
        self.lease_min = file.number("lease_min", tasks.LEASE_MIN)
        self.require_evidence = file.flag("require_evidence")
        self.rate_per_min = file.number("rate_per_min", 30, least=1, whole=True)
        self.turn_cap = file.number("turn_cap", 6, least=1, whole=True)

    def arbiters(self, roster: Sequence[str]) -> list[str]:
        return self.arbiter_order or [name for name in dict.fromkeys([self.leader, *roster]) if name]

    def pinned(self, roster: Sequence[str], owner: str | None = None, quorum: int | str = 1) -> dict[str, object]:
        """The `rules` field of a PROPOSE."""
        pinned: dict[str, object] = {
            "owner": owner,
            "quorum": quorum,
            "voters": list(roster),
            "arbiter_order": self.arbiters(roster),
            "round_cap": self.round_cap,
            "timeout_min": self.timeout_min,
            "leader_down_min": self.leader_down_min,
        }
        if self.peer_timeout_min:
            pinned["peer_timeout_min"] = self.peer_timeout_min
        if self.require_evidence:
            pinned["require_evidence"] = True
        return pinned


class Member:
    """One machine, as `machines.json` and its own card describe it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.label = self.role = self.device_id = ""
        self.capabilities: list[str] = []
        self.board = False
        """It cannot run twinrail, and gets its mail as Markdown."""
        self.sleeper = False
        """It is often off, and the monitor says nothing of that."""

    def take(self, entry: Section) -> None:
        """Capabilities add up; for the rest, the first file that speaks wins."""
        entry.expect(MEMBER_KEYS)
        self.label = self.label or entry.text("label")
        self.role = self.role or entry.text("role")
        self.device_id = self.device_id or entry.text("deviceID").upper()
        self.board = self.board or entry.flag("board")
        self.sleeper = self.sleeper or entry.flag("sleeper")
        self.capabilities = list(dict.fromkeys(self.capabilities + entry.words("capabilities", capability_name)))


def listed_members(shared: SharedFiles) -> dict[str, Member]:
    """The machines in `machines.json`, in its order."""
    file = shared.parsed(ROSTER)
    file.expect(("machines",))
    machines, members = file.section("machines"), {}
    for key in machines.names():
        name = machines.checked(key, key, machine_name)
        members[name] = Member(name)
        members[name].take(machines.section(key))
    return members


def add_cards(members: dict[str, Member], shared: SharedFiles, warn: Callable[[str], None]) -> list[str]:
    """Adds what `init` wrote, and returns whose cards those were. One machine's bad card stops nobody else."""
    names = []
    for stem, text in shared.within(CARDS):
        try:
            name = machine_name(stem)
        except BadInput:
            continue
        names.append(name)
        member = members.setdefault(name, Member(name))
        try:
            member.take(parse_file(text, shared.where(card_path(name)), warn))
        except BadInput as error:
            warn(str(error))
    return names


def card_path(machine: str) -> str:
    return f"{CARDS}/{machine}.json"


def presence_path(machine: str) -> str:
    return f"{PRESENCE}/{machine}.json"


def texts_by_name(stored: dict[str, object]) -> dict[str, str]:
    return {name: expect(text, str) for name, text in stored.items()}


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]
