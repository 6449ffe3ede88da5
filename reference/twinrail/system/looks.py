"""Telling that files are as they were, without reading them again. It loads nothing, as a hook starts with it."""

from __future__ import annotations

import os
import time

_TICK_S = 0.05
"""Two writes within one tick of the clock that dates files can leave the same stamp."""
_COARSE_TICK_S = 2.05  # FAT counts in steps of 2 s.


class Look:
    """How some files and folders were just before they were read, and until when what they said stays true."""

    def __init__(self, since_s: float, until_s: float) -> None:
        self.since_s, self.until_s = since_s, until_s
        self.stamps: dict[str, list[int] | None] = {}
        self.names: dict[str, str | None] = {}
        """Not every file system dates a folder when a name is added."""

    def add_file(self, path: str) -> None:
        if path not in self.stamps:
            self.stamps[path] = stamp = _stamp(path)
            if stamp == [] or (stamp and any(map(_is_recent, stamp[2:]))):
                self.until_s = 0.0

    def add_folder(self, path: str) -> None:
        if path not in self.names:
            self.names[path] = _names(path)

    def has_changed(self) -> bool:
        for path, stamp in self.stamps.items():
            if _stamp(path) != stamp:
                return True
        return any(_names(path) != names for path, names in self.names.items())

    def holds(self) -> bool:
        """Whether reading them again is sure to show the same."""
        return self.since_s <= time.time() < self.until_s and not self.has_changed()


def _stamp(path: str) -> list[int] | None:
    """Empty if it cannot be told. A sync tool can keep a file's size and time, but not its number and its `ctime`."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return []
    return [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]


def _is_recent(time_ns: int) -> bool:
    return abs(time.time() - time_ns / 1e9) < (_TICK_S if time_ns % 1_000_000_000 else _COARSE_TICK_S)


def _names(path: str) -> str | None:
    try:
        return "/".join(os.listdir(path))
    except OSError:
        return None
