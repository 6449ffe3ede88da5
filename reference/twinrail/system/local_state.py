"""A machine's local state folder: its locks, and its small JSON files, each a cache or durable."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from twinrail.protocol.errors import DamagedState, StorageError
from twinrail.protocol.record import Generic, plain
from twinrail.quick import thread
from twinrail.system.files import Files, describe, is_forbidden

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.protocol.record import T

LOCK_TIMEOUT_S = 300.0  # Longer than a first read of a very large ledger, which holds the lock.
_LOOK_S = 0.5
MAX_FILE_BYTES = 64 * 1024 * 1024
_WRONG_SHAPE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class Lock:
    """Keeps out other threads and processes, or raises `StorageError`. The thread that holds it may enter again."""

    def __init__(self, files: Files, path: str, timeout_s: float) -> None:
        self._files, self._path, self._timeout_s = files, path, timeout_s
        self._threads = thread.RLock()
        self._unlocks: list[Callable[[], None] | None] = []
        """One for each entry. The entry that locked the file has what unlocks it."""
        self.failed = False
        """At the last try, the system could not lock at all."""

    def acquire(self, timeout_s: float, *, required: bool = True) -> bool:
        """False if it is still taken after `timeout_s`."""
        if not self._threads.acquire(timeout=timeout_s):
            return False
        try:
            self._unlocks.append(None if any(self._unlocks) else self._lock_file(timeout_s, required))
        except BaseException as error:
            self._threads.release()
            if isinstance(error, TimeoutError):
                return False
            raise
        return True

    def claim(self) -> bool:
        """False if somebody else holds it for more than the moment in which `is_taken` does."""
        return self.acquire(_LOOK_S)

    def is_taken(self) -> bool:
        """Whether somebody else holds it at this moment."""
        if is_free := self.acquire(0):
            self.release()
        return not is_free

    def release(self) -> None:
        try:
            if unlock := self._unlocks.pop():
                unlock()
        finally:
            self._threads.release()

    def __enter__(self) -> None:
        self._wait(required=True)

    def __exit__(self, *_: object) -> None:
        self.release()

    @contextmanager
    def if_possible(self) -> Iterator[bool]:
        """For reading, which goes on where the system cannot lock at all. It then gives False: write nothing."""
        self._wait(required=False)
        try:
            yield any(self._unlocks)
        finally:
            self.release()

    def check(self) -> None:
        """For a write that does not take the lock. Raises `StorageError` where the system cannot lock at all."""
        if self.failed:
            with self:
                pass

    def _wait(self, *, required: bool) -> None:
        if not self.acquire(self._timeout_s, required=required):
            raise StorageError(f"another process has held {self._path} for {self._timeout_s:.0f} s; end it and retry")

    def _lock_file(self, timeout_s: float, required: bool) -> Callable[[], None] | None:
        self.failed = False
        try:
            try:
                return self._files.lock(self._path, timeout_s)
            except FileNotFoundError:
                self._files.make_folder(os.path.dirname(self._path), parents=True, private=True)
                return self._files.lock(self._path, timeout_s)
        except TimeoutError:
            raise
        except OSError as error:
            self.failed = True
            if not required:
                return None
            fix = "free space, fix its permissions, or set TWINRAIL_STATE_DIR to a folder on a local disk"
            if is_forbidden(error):
                # Another state folder would be the wrong cure: the machine would have two journals.
                folders = f"{os.path.dirname(self._path)} and to the bus folder, which `twinrail whoami` names"
                fix = f"in a sandbox, allow writing to {folders}. Elsewhere, fix its permissions"
            raise StorageError(f"cannot lock {self._path} ({describe(error)}), so nothing was sent; {fix}") from None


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


class ReadOnlyState(State):
    """For a reader that must leave no trace. It goes on as it would where the system cannot lock."""

    def named_lock(self, name: str, timeout_s: float = LOCK_TIMEOUT_S) -> Lock:
        lock = _NeverLocked(self.files, self.path(f"{name}.lock"), timeout_s)
        lock.failed = True
        return lock


class _NeverLocked(Lock):
    def _lock_file(self, timeout_s: float, required: bool) -> None:
        if required:
            raise StorageError(f"{os.path.dirname(self._path)} is open for reading only")


class _StateFile(Generic["T"]):
    def __init__(self, state: State, name: str, parse: Callable[[dict[str, Any]], T]) -> None:
        """`parse` gets the stored object, or an empty one if there is no file, and raises at one of the wrong shape.

        A value is stored as `plain` makes it: records by their `to_json`.
        """
        self._files, self._folder, self._lock, self._parse = state.files, state.folder, state.lock, parse
        self.path = state.path(f"{name}.json")

    def exists(self) -> bool:
        return self._files.stamp(self.path) is not None

    def remove(self) -> None:
        self._lock.check()
        self._files.remove(self.path)

    def _load(self) -> T:
        stamp = self._files.stamp(self.path)
        stored = json.loads(self._files.read(self.path, 0, min(stamp[0], MAX_FILE_BYTES))) if stamp else {}
        return self._parse(expect(stored, dict))

    def overwrite(self, value: T, *, fsync: bool, in_place: bool = False) -> None:
        """Without reading first: for an owner that has read it under a lock of its own. Raises `StorageError`.

        `in_place` is much cheaper, but has no fsync, and a reader that lacks that lock can find half of it.
        """
        self._lock.check()
        data = json.dumps(plain(value)).encode()
        try:
            if in_place:
                self._files.overwrite(self.path, data)
            else:
                self._files.make_folder(self._folder, parents=True, private=True)
                self._files.replace(self.path, data, durable=fsync, private=True)
        except OSError as error:
            cause = f"{self.path} ({describe(error)})"
            raise StorageError(f"cannot write {cause}; free space or fix its permissions") from None


class CacheFile(_StateFile["T"]):
    """It only saves work, or a repeat. Whatever goes wrong with it, its owner starts again from nothing."""

    def read(self) -> T:
        try:
            return self._load()
        except (OSError, *_WRONG_SHAPE):
            return self._parse({})

    def write(self, value: T, *, in_place: bool = False, warn: Callable[[str], None] | None = None) -> None:
        """Give `warn` where one loss does no harm but a loss at every command would, as by starting a timer again."""
        try:
            self.overwrite(value, fsync=False, in_place=in_place)
        except StorageError as error:
            if warn and not self._lock.failed:  # With no lock, readers are meant to write nothing.
                warn(str(error))


class DurableFile(_StateFile["T"]):
    """Nothing else holds what it does. Unreadable is never empty, and it is never overwritten unread."""

    def __init__(self, state: State, name: str, parse: Callable[[dict[str, Any]], T], remedy: str) -> None:
        """`remedy` ends the sentence "correct it, or delete it and …"."""
        super().__init__(state, name, parse)
        self._remedy = remedy

    def read(self) -> T:
        """Raises `StorageError` if the disk fails, and `DamagedState` if the content does."""
        try:
            return self._load()
        except OSError as error:
            cause = f"{self.path} ({describe(error)})"
            raise StorageError(f"cannot read {cause}; check its disk and its permissions") from None
        except _WRONG_SHAPE as error:
            where = f" at line {error.lineno}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
            raise DamagedState(f"{self.path} is damaged{where}; correct it, or delete it and {self._remedy}") from None

    def write(self, value: T) -> None:
        """Raises as `read` does, and `StorageError` if the disk does not take it."""
        self.read()
        self.overwrite(value, fsync=True)


def expect(value: object, kind: type[T]) -> T:
    """For a `parse`: the value, if it is of this kind. A whole number will do for a float."""
    if not isinstance(value, (int, float) if kind is float else kind):
        raise TypeError(f"expected {kind.__name__}")
    return value  # type: ignore[return-value]
