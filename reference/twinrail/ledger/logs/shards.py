"""The bus folder, and the names of the shard files in it: whose they are, and in which order they were written."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import lru_cache

from twinrail.protocol.events import LEDGERS
from twinrail.system.edited_files import Finder, original_name
from twinrail.system.files import describe
from twinrail.system.local_state import CacheFile, State, expect

SEGMENT_BYTES = 2 * 1024 * 1024
KEPT_BY = " (kept by "
SIGNERS = "_engine/signers"
REVOKED_LIST = f"{SIGNERS}/REVOKED.txt"
_WHERE_PEOPLE_PUT_FILES = ("", "_decisions", "_messages", "_machines", "_presence", "_engine", SIGNERS)


class Shard:
    __slots__ = ("conflict_copy", "name", "owner", "packed", "segment")

    def __init__(self, name: str, owner: str, segment: int, conflict_copy: bool, packed: bool) -> None:
        self.name = name
        self.owner = owner
        self.segment = segment
        self.conflict_copy = conflict_copy
        self.packed = packed

    @property
    def file_writer(self) -> str:
        """The one machine that may change the file: the keeper of a kept copy, and else the owner of its events."""
        return self.name.upper().partition(KEPT_BY.upper())[2].partition(")")[0] or self.owner


def shard_name(machine: str, segment: int) -> str:
    return f"log-{machine}.jsonl" if segment == 1 else f"log-{machine}.{segment:06d}.jsonl"


def kept_name(writer: str, keeper: str) -> str:
    """The file in which one machine gives back another's events. Every reader takes it for a conflict copy."""
    return f"log-{writer}{KEPT_BY}{keeper}).jsonl"


@lru_cache(maxsize=4096)
def parse_name(name: str) -> Shard | None:
    """None for a file that is no shard, such as a sync tool's temporary file. One tick asks often of each name."""
    upper = name.upper()
    packed = upper.endswith(".JSONL.GZ")
    if not upper.startswith("LOG-") or not (packed or upper.endswith(".JSONL")):
        return None
    stem = upper[4 : -9 if packed else -6]
    original = _without_conflict_mark(stem) if " " in stem or ".SYNC-CONFLICT-" in stem else stem
    owner, dot, number = original.rpartition(".")
    if dot and len(number) == 6 and number.isascii() and number.isdigit():
        return Shard(name, owner, int(number), original != stem, packed)
    return Shard(name, original, 1, original != stem, packed)


def shards_among(names: Iterable[str]) -> list[Shard]:
    """Each writer's files together, oldest first."""
    found = [shard for shard in map(parse_name, names) if shard]
    return sorted(found, key=lambda each: (each.owner, each.segment, each.conflict_copy, not each.packed, each.name))


def placeholder_for(name: str) -> str | None:
    """The shard that a sync tool's placeholder stands for."""
    original = original_name(name)
    return original if original != name and parse_name(original) else None


def _without_conflict_mark(stem: str) -> str:
    """Syncthing adds `.sync-conflict-…`, iCloud ` 2`, and Dropbox, Nextcloud and Google Drive ` (…)`."""
    stem = stem.partition(".SYNC-CONFLICT-")[0].partition(" (")[0]
    start, _, copy = stem.rpartition(" ")
    return start if start and copy.isdigit() else stem


class BusFolder:
    def __init__(
        self,
        state: State,
        path: str,
        warn: Callable[[str], None],
        *,
        shared: bool = True,
        on_first_look: Callable[[bool], None] = lambda starting: None,
    ) -> None:
        """`on_first_look` is told whether the local state is new to the folder."""
        self._on_first_look: Callable[[bool], None] | None = on_first_look
        self.path = path
        self.shared = shared
        """False on a machine with no bus folder, for which this is a folder in its local state."""
        self._prefix = os.path.join(path, "")
        self._state, self._files, self._warn = state, state.files, warn
        self._seen = False
        self._seen_file = seen_file(state)

    def join(self, relative: str) -> str:
        """`relative` uses `/`, as sync tools do."""
        return self._prefix + relative.replace("/", os.sep)

    def names(self, relative: str = "") -> list[str]:
        """Nothing if the folder fails, which `fault` and the folder's rail report."""
        try:
            return self._files.names(self.join(relative)) or []
        except OSError:
            return []

    def finder(self) -> Finder:
        """For the files that people edit. A folder that is named through a link has two above it."""
        above = [os.path.dirname(self.path), *([self.join(os.pardir)] if os.path.islink(self.path) else [])]
        return Finder(self._files, self.path, _WHERE_PEOPLE_PUT_FILES, above if self.shared else [])

    def fault(self) -> str | None:
        """Why the folder cannot be used, if it cannot. It is made on first use, and never a second time unasked.

        An empty folder counts as gone, since that is what an unmounted share looks like.
        """
        try:
            names = self._files.names(self.path)
            self._seen = self._seen or self._seen_file.exists()
            if tell := self._on_first_look:
                self._on_first_look = None
                tell(not self._seen)
            if not self._seen:
                self._first_use(is_new=names is None)
            elif not names:
                return f"the bus folder {self.path} is {'gone' if names is None else 'empty, as if unmounted'}"
        except OSError as error:
            return f"the bus folder {self.path} cannot be used ({describe(error)})"
        return None

    def create(self) -> None:
        """Raises `OSError`, and `StorageError` if there is no lock."""
        with self._state.lock:
            self._files.make_folder(self.path, parents=True)
            if not self._files.names(self.path):
                for ledger in LEDGERS:
                    self._files.make_folder(self.join(ledger_folder(ledger)))
            self._seen_file.write({"folder": os.path.realpath(self.path)}, in_place=True)
        self._seen, self._on_first_look = True, None

    def _first_use(self, *, is_new: bool) -> None:
        with self._state.lock.if_possible() as locked:
            if locked:
                self.create()
        if locked and is_new and self.shared:
            self._warn(f"made a new bus folder at {self.path}; sync it to your other machines")


def seen_file(state: State) -> CacheFile[dict[str, str]]:
    """That it exists says that the bus folder has been made. It names it, for a run that spells it otherwise."""
    return CacheFile(state, "folder-seen", lambda stored: {key: expect(path, str) for key, path in stored.items()})


def ledger_folder(ledger: str) -> str:
    return f"_{ledger}"
