"""The small files in the bus folder that describe the fleet: its rules, its roster, and each machine's own."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence

from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol.decisions import state as decisions
from twinrail.protocol.errors import BadInput, DamagedState, Problem, StorageError, as_problem
from twinrail.protocol.names import capability_name, machine_name
from twinrail.protocol.tasks import state as tasks
from twinrail.quick import sha256
from twinrail.system.edited_files import EditedFile, Finder, Section, Sought, original_name, parse_settings, read_edited
from twinrail.system.local_state import CacheFile, DurableFile, State, expect

ROSTER = "machines.json"
POLICY = "_decisions/consensus.json"
TERMS = "tier_tripwire.txt"
CARDS = "_machines"
PRESENCE = "_presence"
_COPY = "last-read"
_AWAITED = "awaited:"
"""In the copy, before the path of a file that has not been seen since the bus folder moved."""
_STRAY_SETTINGS = "it is not read"
_STRAY_TERMS = "its terms count, but no exemption in it does"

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


def _keys_among(known: Collection[str], text: str) -> list[str]:
    """The text is not parsed, since it may be the file with a slip in it."""
    return [key for key in known if f'"{key}"' in text.lower()]


def _term_lines(text: str) -> list[str]:
    return [term for line in text.split("\n") if (term := line.partition("#")[0].strip().lower())]


_PEOPLES_FILES = {
    ROSTER: Sought(ROSTER, _STRAY_SETTINGS, lambda text: _keys_among(["machines"], text)),
    POLICY: Sought(POLICY, _STRAY_SETTINGS, lambda text: _keys_among(POLICY_KEYS, text)),
    TERMS: Sought(TERMS, _STRAY_TERMS, _term_lines),
}


def await_in_new_folder(state: State, warn: Callable[[str], None]) -> None:
    """After a move, a file that is missing may be on its way, so it is not taken for deleted until it has been seen."""
    last = last_read(state)
    awaited = {_AWAITED + path: "" for path in _PEOPLES_FILES if path in last}
    CacheFile(state, _COPY, texts_by_name).write({**last, **awaited}, warn=warn)


def last_read(state: State) -> dict[str, str]:
    """The texts as this state last found them in its bus folder."""
    return CacheFile(state, _COPY, texts_by_name).read()


class SharedFiles:
    """The files as they are now. One that is evicted, and all while the folder is gone, as they were last read.

    The machines' own files may be hundreds, so they are read when they are first asked for.
    """

    def __init__(self, state: State, folder: BusFolder, warn: Callable[[str], None]) -> None:
        self._folder, self._files, self._warn = folder, state.files, warn
        self._copy = CacheFile(state, _COPY, texts_by_name)
        self._texts: dict[str, str] = {}
        """By lower-case path within the folder, or by absolute path for terms outside it."""
        self._no_copy: Problem | None = None
        self._asked: set[tuple[str, str]] = set()
        self.finder = None if folder.fault() else folder.finder()
        if self.finder is None:
            self._read_only_copy(state)
            self._edited = {path: self._as_last_read(path) for path in _PEOPLES_FILES}
            return
        last = self._copy.read()
        self._edited = {path: self._find(self.finder, path, last) for path in _PEOPLES_FILES}
        awaited = {_AWAITED + path for path, file in self._edited.items() if file.text and not file.current}
        kept = (f"{CARDS}/", f"{PRESENCE}/")
        self._texts = {x: text for x, text in last.items() if x.startswith(kept) or os.path.isabs(x) or x in awaited}
        for path, file in self._edited.items():
            self._say_if_gone(file, last.get(path, ""))
        self._texts.update({path: file.text for path, file in self._edited.items() if file.text})
        if self._texts != last:
            self._copy.write(self._texts, warn=warn)

    def parsed(self, path: str) -> Section:
        file = self._edited[path].checked(self._warn)
        for problem in _unused_backups(file):
            self._warn(f"{problem.what}; {problem.fix}")
        return parse_settings(file.text, self.where(path), self._warn)

    def edited_texts(self) -> dict[str, str]:
        """Of those of people's files that hold anything, by path."""
        return {path: file.text for path, file in self._edited.items() if file.text.strip()}

    def checksums(self) -> dict[str, str]:
        """Of the same. Editors differ in white space, so that does not count."""
        texts = {path: " ".join(text.split()) for path, text in self.edited_texts().items()}
        return {path: sha256(text.encode(errors="replace")).hexdigest()[:8] for path, text in texts.items()}

    def adopt(self, texts: Mapping[str, str]) -> None:
        """With no bus folder, start this machine's copies from another's. Those that it has stay. Raises `OSError`."""
        for path in _PEOPLES_FILES:
            if path in texts and not (self._folder.shared or self._files.stamp(self.where(path))):
                self._files.make_folder(os.path.dirname(self.where(path)), parents=True)
                self._files.replace(self.where(path), texts[path].encode(errors="replace"), durable=True)

    def settings_problems(self) -> list[Problem]:
        files = self._edited[ROSTER], self._edited[POLICY]
        return [problem for file in files for problem in (*file.problems, *_unused_backups(file))]

    def terms(self, more: Sequence[str]) -> list[EditedFile]:
        """The fleet's file of terms, sought more widely than every command can afford, and those at these paths."""
        paths = [os.path.abspath(path) for path in more]
        proper = [os.path.realpath(path) for path in (self.where(TERMS), *paths)]
        found = [self._edited[TERMS]]
        if self.finder:
            self.finder.widen()
            found = [self._find(self.finder, TERMS, self._texts, proper)]
        for path in paths:
            folder, name = os.path.split(path)
            sought = _PEOPLES_FILES[TERMS].replace(path=name)
            last = self._texts.get(path, "")
            file = Finder(self._files, folder, [""]).find(sought, last, proper)
            self._say_if_gone(file, last)
            found.append(file)
            if file.text != last and not self._no_copy:
                self._texts[path] = file.text
                self._copy.write(self._texts, warn=self._warn)
        return found

    def within(self, folder: str, only: str = "") -> list[tuple[str, str]]:
        """The name, without `.json`, and the text of each machine's own file, or `only` of that machine's."""
        start = f"{folder}/{only.lower()}.json" if only else f"{folder}/"
        if self._asked.isdisjoint([(folder, ""), (folder, only)]):
            self._asked.add((folder, only))
            self._read_own_files(folder, start)
        paths = self._texts.keys() & {start} if only else (path for path in self._texts if path.startswith(start))
        return [(path[len(folder) + 1 : -5], self._texts[path]) for path in sorted(paths)]

    def where(self, path: str) -> str:
        return self._folder.join(path)

    def _find(self, finder: Finder, path: str, last: dict[str, str], besides: Collection[str] = ()) -> EditedFile:
        file = finder.find(_PEOPLES_FILES[path], last.get(path, ""), besides)
        if not (file.is_gone and _AWAITED + path in last):
            return file
        what = f"{path} has not arrived in the new bus folder, so what it last held still counts"
        fix = "wait for the sync, or copy it there. To do without it, put one there that holds only a comment or {}"
        return file.replace(text=last.get(path, ""), problems=[Problem("not-downloaded", what, fix)])

    def _say_if_gone(self, file: EditedFile, last: str) -> None:
        """Once, since it is then forgotten."""
        if last and file.is_gone:
            self._warn(f"{file.path} is gone, so what it held no longer counts; if that is a mistake, put it back")

    def _read_only_copy(self, state: State) -> None:
        try:
            self._texts = DurableFile(state, _COPY, texts_by_name, "do without the fleet's settings for now").read()
        except (StorageError, DamagedState) as error:
            fault = f"the bus folder is gone, and its copy cannot be used: {error}"
            self._no_copy = as_problem(BadInput(fault))
            self._warn(fault)

    def _as_last_read(self, path: str) -> EditedFile:
        """With no copy, mail can go on under the default rules, but nothing can be judged harmless."""
        text = self._texts.get(path, "")
        return EditedFile(self.where(path), text, True, {}, [], self._no_copy if path == TERMS else None)

    def _read_own_files(self, folder: str, start: str) -> None:
        """Those whose path begins with `start`."""
        if not self.finder or (names := self.finder.names[folder]) is None:
            return
        last = self._texts
        self._texts = texts = {path: text for path, text in last.items() if not path.startswith(start)}
        for name in names:
            original = original_name(name)
            path = f"{folder}/{original.lower()}"
            if not (path.startswith(start) and path.endswith(".json")) or (original != name and original in names):
                continue
            text, fault = read_edited(self._files, self.where(f"{folder}/{name}"))
            # Presence is rewritten all the time, so a placeholder for it is nothing unusual.
            if fault and (folder == CARDS or fault.kind == "unreadable"):
                self._warn(f"{fault.what}; {fault.fix}")
            if text or fault:
                texts[path] = text or last.get(path, "")
        if texts != last:
            self._copy.write(texts, warn=self._warn)


def _unused_backups(file: EditedFile) -> list[Problem]:
    return [backup.problem("the defaults apply") for backup in file.backups]


class Policy:
    """The fleet's rules, from `_decisions/consensus.json`."""

    def __init__(self, file: Section, present_name: Callable[[str], str] = str) -> None:
        """`present_name` gives what a machine in the file is called now, and nothing for one that has left."""
        file.expect(POLICY_KEYS)
        leader = file.text("leader")
        self.leader = present_name(file.checked("leader", leader, machine_name)) if leader else ""
        self.arbiter_order = list(filter(None, map(present_name, file.words("arbiter_order", machine_name))))
        self.round_cap = file.number("round_cap", decisions.DEFAULT_ROUND_CAP, least=1, whole=True)
        self.timeout_min = file.number("timeout_min", decisions.TIMEOUT_MIN)
        peers = file.section("peer_timeout_min")
        self.peer_timeout_min = {
            machine: peers.number(name, self.timeout_min)
            for name in peers.names()
            if (machine := present_name(peers.checked(name, name, machine_name)))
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

    def pinned(
        self, roster: Sequence[str], owner: str | None = None, quorum: int | str = 1, without: Collection[str] = ()
    ) -> dict[str, object]:
        """The `rules` field of a PROPOSE. The machines `without` cannot read it, so nothing waits for them."""
        pinned: dict[str, object] = {
            "owner": owner,
            "quorum": quorum,
            "voters": list(roster),
            "arbiter_order": [name for name in self.arbiters(roster) if name not in without],
            "round_cap": self.round_cap,
            "timeout_min": self.timeout_min,
            "leader_down_min": self.leader_down_min,
        }
        if timeouts := {name: each for name, each in self.peer_timeout_min.items() if name not in without}:
            pinned["peer_timeout_min"] = timeouts
        if self.require_evidence:
            pinned["require_evidence"] = True
        return pinned


class RosterEntry:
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


def listed_members(shared: SharedFiles) -> dict[str, RosterEntry]:
    """The machines in `machines.json`, in its order."""
    file = shared.parsed(ROSTER)
    file.expect(("machines",))
    machines, members = file.section("machines"), {}
    for key in machines.names():
        name = machines.checked(key, key, machine_name)
        members[name] = RosterEntry(name)
        members[name].take(machines.section(key))
    return members


def add_cards(
    members: dict[str, RosterEntry], shared: SharedFiles, warn: Callable[[str], None], only: str
) -> list[str]:
    """Adds what `init` wrote, and returns whose cards those were. One machine's bad card stops nobody else."""
    names = []
    for stem, text in shared.within(CARDS, only):
        try:
            name = machine_name(stem)
        except BadInput:
            continue
        names.append(name)
        member = members.setdefault(name, RosterEntry(name))
        try:
            member.take(parse_settings(text, shared.where(card_path(name)), warn))
        except BadInput as error:
            warn(str(error))
    return names


def card_path(machine: str) -> str:
    return f"{CARDS}/{machine}.json"


def presence_path(machine: str) -> str:
    return f"{PRESENCE}/{machine}.json"


def texts_by_name(stored: dict[str, object]) -> dict[str, str]:
    return {name: expect(text, str) for name, text in stored.items()}
