"""Every file operation that twinrail makes. Subclass `Files` to run a node on something other than the disk."""

from __future__ import annotations

import errno
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from twinrail.protocol.errors import StorageError, TwinrailError
from twinrail.quick import sqlite3, thread
from twinrail.system.looks import Look

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")

Stamp = tuple[int, int]
"""A file's size, and a number that changes whenever the file does."""

DatabaseError = sqlite3.Error

_BINARY = getattr(os, "O_BINARY", 0)
# A pipe where a file should be must not hang us, and a link must not send our writes elsewhere.
_READ = os.O_RDONLY | _BINARY | getattr(os, "O_NONBLOCK", 0)
_WRITE = os.O_WRONLY | os.O_CREAT | _BINARY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
_APPEND = _WRITE | os.O_APPEND
_RETRY_PAUSES_S = (0.02, 0.05, 0.1, 0.2, 0.4)
_EVICTED = "the sync tool has evicted it from this disk"
KEEP_DOWNLOADED = "keep its folder downloaded at all times"
_LOOKS: dict[int, Look] = {}
"""By the thread that is `looking`."""


class Files:
    """The real disk. Methods raise `OSError`."""

    def stamp(self, path: str) -> Stamp | None:
        """None if there is no such file."""
        if _LOOKS and (look := _LOOKS.get(thread.get_ident())):
            look.add_file(path)
        try:
            return _stamp(os.stat(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def names(self, folder: str) -> list[str] | None:
        """None if there is no such folder."""
        if _LOOKS and (look := _LOOKS.get(thread.get_ident())):
            look.add_folder(folder)
        try:
            return os.listdir(folder)
        except FileNotFoundError:
            return None

    def make_folder(self, folder: str, *, parents: bool = False, private: bool = False) -> None:
        if parents:
            os.makedirs(folder, 0o700 if private else 0o777, exist_ok=True)
        elif not os.path.isdir(folder):
            try:
                os.mkdir(folder)
            except FileExistsError:
                if not os.path.isdir(folder):
                    raise

    def read(self, path: str, offset: int, size: int) -> bytes:
        return self.read_spans(path, [(offset, size)])[0]

    def read_spans(self, path: str, spans: Iterable[tuple[int, int]]) -> list[bytes]:
        """The bytes at each (offset, size); fewer where the file ends."""
        if _LOOKS and (look := _LOOKS.get(thread.get_ident())):
            look.add_file(path)
        descriptor = _open(path, _READ)
        try:
            return [_read_at(descriptor, offset, size) for offset, size in spans]
        finally:
            os.close(descriptor)

    def append(self, path: str, data: bytes, *, durable: bool = False) -> Stamp:
        descriptor = _open(path, _APPEND)
        try:
            _write_all(descriptor, data)
            if durable:
                _make_durable(descriptor)
            stamp = _stamp(os.fstat(descriptor))
        finally:
            os.close(descriptor)
        if durable and stamp[0] == len(data):
            _sync_folder(os.path.dirname(path))
        return stamp

    def truncate(self, path: str, size: int) -> None:
        os.truncate(path, size)

    def overwrite(self, path: str, data: bytes) -> None:
        """Much cheaper than `replace`, for a file whose loss in a crash does no harm."""
        descriptor = os.open(path, _WRITE, 0o600)
        try:
            _write_all(descriptor, data)
            if os.fstat(descriptor).st_size > len(data):
                os.ftruncate(descriptor, len(data))
        finally:
            os.close(descriptor)

    def replace(self, path: str, data: bytes, *, durable: bool = False, private: bool = False) -> None:
        """Readers see the old content or the new, never a part."""
        folder, name = os.path.split(path)
        temporary = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
        descriptor = os.open(temporary, _WRITE | os.O_EXCL, 0o600 if private else 0o666)
        try:
            try:
                _write_all(descriptor, data)
                if durable:
                    _make_durable(descriptor)
            finally:
                os.close(descriptor)
            _patiently(lambda: os.replace(temporary, path))
        except OSError:
            self.remove(temporary)
            raise
        if durable:
            _sync_folder(folder)

    def remove(self, path: str) -> None:
        try:
            _patiently(lambda: os.remove(path))
        except FileNotFoundError:
            pass

    def lock(self, path: str, timeout_s: float) -> Callable[[], None]:
        """Take a lock that ends with the process, and return what releases it. Raises `TimeoutError`."""
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            deadline, pause_s = time.monotonic() + timeout_s, 0.0005
            while not _try_lock(descriptor):
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"another process has held {path} for {timeout_s:.0f} s")
                time.sleep(pause_s)
                pause_s = min(pause_s * 2, 0.02)
        except BaseException:
            os.close(descriptor)
            raise
        return lambda: _unlock(descriptor)

    def connect(self, path: str) -> sqlite3.Connection:
        return sqlite3.connect(path, isolation_level=None, check_same_thread=False)


@contextmanager
def looking(for_s: float) -> Iterator[Look]:
    """A look at all that this thread reads in the block, through any `Files`. It holds `for_s` at most."""
    now_s = time.time()
    _LOOKS[thread.get_ident()] = look = Look(now_s, now_s + for_s)
    try:
        yield look
    finally:
        del _LOOKS[thread.get_ident()]


def look_again(at_s: float = 0.0) -> None:
    """Tells whoever is `looking` that from this time on, the answer may change although no file does."""
    if look := _LOOKS.get(thread.get_ident()):
        look.until_s = min(look.until_s, at_s)


def describe(error: OSError) -> str:
    """macOS keeps an evicted file's name, and gives EDEADLK to a process that may not download it."""
    return _EVICTED if error.errno == errno.EDEADLK else error.strerror or str(error)


def reportable(error: TwinrailError | OSError) -> TwinrailError:
    """`error` with a code and a message for the user."""
    if isinstance(error, OSError):
        return StorageError(f"cannot use {error.filename or 'a file'}: {describe(error)}")
    return error


def failed_afterwards(error: TwinrailError | OSError) -> str:
    return f"a later step failed, which undoes nothing: {reportable(error)}"


def remedy(fault: str, usual: str) -> str:
    """What to do about a fault whose text quotes `describe`."""
    return KEEP_DOWNLOADED if _EVICTED in fault else usual


def is_forbidden(error: OSError) -> bool:
    """As a write outside a sandbox is. Each kind of sandbox gives another of these."""
    return error.errno in (errno.EROFS, errno.EPERM, errno.EACCES)


def changed_s(path: str) -> float | None:
    """When the file last changed on this disk. Unlike its modification time, no sync tool can set it.

    None if that cannot be told, as on Windows, which gives the time of creation instead.
    """
    try:
        return None if sys.platform == "win32" else os.stat(path).st_ctime
    except OSError:
        return None


def inode(path: str) -> int:
    """It outlasts a rename and a reboot, and a copy has another. 0 if it cannot be told."""
    try:
        return os.stat(path).st_ino
    except OSError:
        return 0


def same_path(one: str, other: str) -> bool:
    """Whatever links, mounts or case lie between the two spellings. Neither has to exist."""
    return one == other or _is_same(os.path.realpath(one), os.path.realpath(other))


def path_within(path: str, folder: str) -> str | None:
    """The way down from `folder` to where `path` really lies: empty at the folder itself, and None outside it."""
    real = top = os.path.realpath(path)
    folder = os.path.realpath(folder)
    while not _is_same(top, folder):
        top, name = os.path.split(top)
        if not name:
            return None
    return real[len(top) :].lstrip(os.sep)


def _is_same(one: str, other: str) -> bool:
    """The file system knows best whether it ignores case. Some network drives number every file 0."""
    try:
        first, second = os.stat(one), os.stat(other)
        if first.st_ino:
            return os.path.samestat(first, second)
    except OSError:
        pass
    return one == other or (sys.platform in ("win32", "darwin") and one.casefold() == other.casefold())


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, (status.st_mtime_ns + status.st_ctime_ns) % 2**63


def _patiently(action: Callable[[], T]) -> T:
    """Sync tools and virus scanners lock a file for a moment; on Windows that reads as "access denied"."""
    for pause_s in _RETRY_PAUSES_S:
        try:
            return action()
        except OSError as error:
            busy = error.errno in (errno.EBUSY, errno.EAGAIN, errno.EDEADLK, errno.ETXTBSY)
            if not busy and not (sys.platform == "win32" and isinstance(error, PermissionError)):
                raise
            time.sleep(pause_s)
    return action()


def _open(path: str, flags: int) -> int:
    try:
        return os.open(path, flags, 0o666)
    except FileNotFoundError:
        raise
    except OSError:
        look_again()
        return _patiently(lambda: os.open(path, flags, 0o666))


def _read_at(descriptor: int, offset: int, size: int) -> bytes:
    os.lseek(descriptor, offset, os.SEEK_SET)
    data = os.read(descriptor, size)
    while len(data) < size and (more := os.read(descriptor, size - len(data))):
        data += more
    return data


def _make_durable(descriptor: int) -> None:
    if sys.platform == "darwin":
        try:
            # On macOS, fsync leaves the data in the drive's cache.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError:
            pass  # Not every file system has it.
    os.fsync(descriptor)


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _unlock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
        os.close(descriptor)

    def _sync_folder(folder: str) -> None:
        """Windows cannot open a folder for this; NTFS logs a new name itself."""

else:
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)

    def _sync_folder(folder: str) -> None:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise
        finally:
            os.close(descriptor)


def wide_encoding(start: bytes) -> str | None:
    """The codec of a UTF-16 file, told from its first bytes, with or without a byte order mark."""
    if start[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return "utf-16"
    if len(start) >= 4 and start[0] and start[2] and not start[1] and not start[3]:
        return "utf-16-le"
    if len(start) >= 4 and start[1] and start[3] and not start[0] and not start[2]:
        return "utf-16-be"
    return None


def decode(data: bytes) -> str:
    """UTF-8 or UTF-16, else Windows' ANSI. Line endings become `\\n`."""
    wide = wide_encoding(data)
    try:
        text = data.decode(wide, "replace") if wide else data.decode()
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
