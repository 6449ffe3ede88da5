"""One machine's disk, in memory. It can end the process at any write, and lose what was not synced."""

from __future__ import annotations

import errno
import functools
import os
import sqlite3
from collections.abc import Callable, Iterable

from sim.dice import Dice
from twinrail.ledger.index.database import Index
from twinrail.system.files import Files


class Crash(BaseException):
    """The process ends here."""


class _IndexFile(sqlite3.Connection):
    """Outlives the process, as a file does."""

    def close(self) -> None:
        self.rollback()


class Disk(Files):
    def __init__(self) -> None:
        self.data: dict[str, bytes] = {}
        self.unreachable = "\0"
        """Every path that starts like this fails, as on a share that is down."""
        self.crashed_at = ""
        self.written: dict[str, None] = {}
        """The files that the product has written to or removed."""
        self._versions: dict[str, int] = {}
        self._folders: dict[str, dict[str, None]] = {}
        self._synced: dict[str, bytes] = {}
        """For each file with writes that no fsync covered, what it held before them."""
        self._indexes: dict[str, _IndexFile] = {}
        self._changes = 0
        self._fuse: tuple[int, Dice] | None = None

    def stamp(self, path: str) -> tuple[int, int] | None:
        self._reach(path)
        data = self.data.get(path)
        return None if data is None else (len(data), self._versions[path])

    def names(self, folder: str) -> list[str] | None:
        self._reach(folder)
        found = self._folders.get(folder.rstrip(os.sep))
        return None if found is None else list(found)

    def make_folder(self, folder: str, *, parents: bool = False, private: bool = False) -> None:
        self._reach(folder)
        self._make(folder.rstrip(os.sep))

    def read(self, path: str, offset: int, size: int) -> bytes:
        return self._content(path)[offset : offset + size]

    def read_spans(self, path: str, spans: Iterable[tuple[int, int]]) -> list[bytes]:
        data = self._content(path)
        return [data[offset : offset + size] for offset, size in spans]

    def append(self, path: str, data: bytes, *, durable: bool = False) -> tuple[int, int]:
        old = self.data.get(path, b"")
        self._write(path, old + data, durable, torn_from=len(old))
        return len(old) + len(data), self._changes

    def truncate(self, path: str, size: int) -> None:
        self._write(path, self._content(path)[:size], False)

    def overwrite(self, path: str, data: bytes) -> None:
        self._write(path, data, False, torn_from=0)

    def replace(self, path: str, data: bytes, *, durable: bool = False, private: bool = False) -> None:
        self._write(path, data, durable)

    def remove(self, path: str) -> None:
        self._reach(path)
        if self.crashed_at:
            raise Crash
        self.written[path] = None
        self.delete(path)

    def lock(self, path: str, timeout_s: float) -> Callable[[], None]:
        """One process runs at a time, so a lock only has to say when its folder is missing."""
        if path.rpartition(os.sep)[0] not in self._folders:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
        return _nothing

    def connect(self, path: str) -> sqlite3.Connection:
        if path == ":memory:":
            return super().connect(path)
        if path not in self._indexes:
            self._indexes[path] = sqlite3.connect(":memory:", isolation_level=None, factory=_IndexFile)
            _empty_index().backup(self._indexes[path])
        return self._indexes[path]

    # What the simulator does to the disk, from outside the process.

    def put(self, path: str, data: bytes) -> None:
        if path not in self.data:
            folder, _, name = path.rpartition(os.sep)
            self._make(folder)
            self._folders[folder][name] = None
        self._changes += 1
        self.data[path], self._versions[path] = data, self._changes
        self._synced.pop(path, None)

    def delete(self, path: str) -> None:
        if self.data.pop(path, None) is not None:
            folder, _, name = path.rpartition(os.sep)
            del self._folders[folder][name]
            self._synced.pop(path, None)
        if path in self._indexes:
            sqlite3.Connection.close(self._indexes.pop(path))

    def under(self, folder: str) -> list[str]:
        return [path for path in (*self.data, *self._indexes) if path.startswith(folder + os.sep)]

    def drop_indexes(self) -> None:
        for path in list(self._indexes):
            self.delete(path)

    def crash_after(self, writes: int, dice: Dice) -> None:
        self._fuse = writes, dice

    def defuse(self) -> None:
        self._fuse, self.crashed_at = None, ""

    def flush(self) -> None:
        """Given a minute, the system writes everything out by itself."""
        self._synced.clear()

    def synced(self, path: str) -> bytes:
        """As much of a file as no power cut can take."""
        data = self.data.get(path, b"")
        return data[: len(os.path.commonprefix([self._synced[path], data]))] if path in self._synced else data

    def cut_power(self, dice: Dice) -> list[str]:
        """Each file keeps any part of what was not synced, possibly with zeros after it. Returns those that lost."""
        damaged = []
        for path, old in list(self._synced.items()):
            new = self.data[path]
            if dice.chance(0.6):
                if path.endswith(".jsonl"):
                    same = len(os.path.commonprefix([old, new]))
                    kept = new[: same + dice.below(len(new) - same + 1)]
                    self.put(path, kept.ljust(len(new), b"\0") if dice.chance(0.3) else kept)
                else:
                    self.put(path, dice.pick([old, b"", bytes(len(new))]))
                damaged.append(os.path.basename(path))
        self.flush()
        return damaged

    def _write(self, path: str, data: bytes, durable: bool, torn_from: int | None = None) -> None:
        """A write with `torn_from` can stop anywhere past that offset. Any other happens whole or not at all."""
        self._reach(path)
        if self.crashed_at:
            raise Crash
        old, self.written[path] = self.data.get(path, b""), None
        if self._fuse:
            left, dice = self._fuse
            self._fuse = left - 1, dice
            if not left:
                # A durable `replace` syncs before it renames, so its file is as it was, even absent, or whole.
                self.crashed_at, durable = os.path.basename(path), durable and torn_from is None
                torn = old if torn_from is None else data[: torn_from + dice.below(len(data) - torn_from)]
                data = dice.pick([old, torn, data])
                if durable and data == old:
                    raise Crash
        synced = self._synced.get(path, old)
        self.put(path, data)
        if not durable:
            self._synced[path] = synced
        if self.crashed_at:
            raise Crash

    def _make(self, folder: str) -> None:
        if folder not in self._folders:
            self._folders[folder] = {}
            parent, _, name = folder.rpartition(os.sep)
            if parent:
                self._make(parent)
                self._folders[parent][name] = None

    def _content(self, path: str) -> bytes:
        self._reach(path)
        try:
            return self.data[path]
        except KeyError:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path) from None

    def _reach(self, path: str) -> None:
        if path.startswith(self.unreachable):
            raise OSError(errno.EIO, "Input/output error", path)


@functools.cache
def _empty_index() -> sqlite3.Connection:
    """Copying the product's empty tables is five times faster than making them."""
    return Index(sqlite3.connect(":memory:", isolation_level=None), [], in_memory=False).db


def _nothing() -> None:
    pass
