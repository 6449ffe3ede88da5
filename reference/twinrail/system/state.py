"""A machine's local state folder: its locks and its small JSON notes."""

from __future__ import annotations

import _thread
import json
import os

from twinrail.protocol.errors import StorageError
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from twinrail.system.files import Files

LOCK_TIMEOUT_S = 300.0  # Longer than a first read of a very large ledger, which holds the lock.
MAX_NOTE_BYTES = 64 * 1024 * 1024


class Lock:
    """Keeps out other threads and processes. The thread that holds it may enter again."""

    def __init__(self, files: Files, path: str, timeout_s: float) -> None:
        self._files, self._path, self._timeout_s = files, path, timeout_s
        self._threads = _thread.RLock()
        self._depth = 0
        self._release: Callable[[], None] | None = None

    def acquire(self, timeout_s: float) -> bool:
        """False if it is still taken after `timeout_s`."""
        if not self._threads.acquire(timeout=timeout_s):
            return False
        try:
            if self._depth == 0:
                self._release = self._lock_file(timeout_s)
        except BaseException as error:
            self._threads.release()
            if isinstance(error, TimeoutError):
                return False
            raise
        self._depth += 1
        return True

    def _lock_file(self, timeout_s: float) -> Callable[[], None] | None:
        try:
            try:
                return self._files.lock(self._path, timeout_s)
            except FileNotFoundError:
                self._files.make_folder(os.path.dirname(self._path), parents=True, private=True)
                return self._files.lock(self._path, timeout_s)
        except TimeoutError:
            raise
        except OSError:
            # Where not even a lock file can be opened nothing else can be written, and reading needs no lock.
            return None

    def __enter__(self) -> None:
        if not self.acquire(self._timeout_s):
            raise StorageError(f"another process has held {self._path} for {self._timeout_s:.0f} s; end it and retry")

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        self._depth -= 1
        try:
            if self._depth == 0 and self._release:
                self._release()
        finally:
            self._threads.release()


class State:
    """`lock` guards the journal and the index, and is never held while a rail is waited for."""

    def __init__(self, files: Files, folder: str) -> None:
        self.files = files
        self.folder = folder
        self._prefix = os.path.join(folder, "")
        self.lock = self.named_lock("state")

    def path(self, name: str) -> str:
        return self._prefix + name

    def named_lock(self, name: str, timeout_s: float = LOCK_TIMEOUT_S) -> Lock:
        return Lock(self.files, self.path(f"{name}.lock"), timeout_s)

    def load(self, name: str) -> dict[str, Any]:
        """A note that is missing or unreadable is empty. Each owner knows how to start again from that."""
        path = self.path(f"{name}.json")
        try:
            stamp = self.files.stamp(path)
            note = json.loads(self.files.read(path, 0, min(stamp[0], MAX_NOTE_BYTES))) if stamp else {}
        except (OSError, ValueError):
            return {}
        return note if isinstance(note, dict) else {}

    def save(self, name: str, note: dict[str, Any], *, durable: bool = False) -> None:
        """Raises `StorageError`."""
        path = self.path(f"{name}.json")
        try:
            self.files.make_folder(self.folder, parents=True, private=True)
            self.files.replace(path, json.dumps(note).encode(), durable=durable, private=True)
        except OSError as error:
            raise StorageError(f"cannot write {path} ({describe(error)}); free space or fix its permissions") from None

    def jot(self, name: str, note: dict[str, Any]) -> None:
        """Store a note that only saves work, so that losing it, now or in a crash, does no harm."""
        try:
            self.files.overwrite(self.path(f"{name}.json"), json.dumps(note).encode())
        except OSError:
            pass
