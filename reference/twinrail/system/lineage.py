"""Which processes started this one, and whether one of them still runs."""

from __future__ import annotations

import os
import sys
from functools import lru_cache

from twinrail.protocol.record import Record

_MAX_ANCESTORS = 64


class Process(Record):
    pid: int
    started: int
    """In the system's own unit. It tells a process from a later one that is given the same id."""
    boot: str
    namespace: str
    """A container or a sandbox numbers its processes afresh, and sees no others."""

    def is_running(self) -> bool | None:
        """None if this process cannot see it."""
        boot, namespace = _numbering()
        if self.boot == boot and self.namespace != namespace:
            return None
        entry = _look_up(self.pid) if self.boot == boot else None
        return entry is not None and entry.started == self.started


class _ProcessRow(Record):
    parent: int
    started: int


def lineage() -> list[Process]:
    """This process, its parent, and so on. The first of the system is left out: it adopts every orphan."""
    found: list[Process] = []
    pid = os.getpid()
    while pid > 1 and len(found) < _MAX_ANCESTORS and (entry := _look_up(pid)):
        if found and entry.started > found[-1].started:
            break  # Windows goes on naming a parent that has ended, whose id may have been given out again.
        found.append(Process(pid, entry.started, *_numbering()))
        pid = entry.parent
    return found


if sys.platform == "win32":
    import ctypes

    _KERNEL, _NT = ctypes.WinDLL("kernel32"), ctypes.WinDLL("ntdll")
    _KERNEL.OpenProcess.restype = ctypes.c_void_p
    _QUERY_LIMITED_INFORMATION = 0x1000
    _STILL_ACTIVE = 259

    def _open(pid: int) -> ctypes.c_void_p:
        return ctypes.c_void_p(_KERNEL.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid))

    def _look_up(pid: int) -> _ProcessRow | None:
        if not (handle := _open(pid)):
            return None
        basics, times = (ctypes.c_size_t * 6)(), [ctypes.c_uint64() for _ in range(4)]
        failed = _NT.NtQueryInformationProcess(handle, 0, basics, ctypes.sizeof(basics), None)
        _KERNEL.GetProcessTimes(handle, *map(ctypes.byref, times))
        _KERNEL.CloseHandle(handle)
        # PROCESS_BASIC_INFORMATION begins with the exit status and ends with the parent.
        return None if failed or basics[0] & 0xFFFFFFFF != _STILL_ACTIVE else _ProcessRow(basics[5], times[0].value)

    def program_of(process: Process) -> str:
        handle, path = _open(process.pid), ctypes.create_unicode_buffer(4096)
        _KERNEL.QueryFullProcessImageNameW(handle, 0, path, ctypes.byref(ctypes.c_ulong(len(path))))
        _KERNEL.CloseHandle(handle)
        return str(path.value)

    def _numbering() -> tuple[str, str]:
        return "", ""

elif sys.platform == "darwin":
    import ctypes
    import struct

    _LIBPROC = ctypes.CDLL("/usr/lib/libproc.dylib")
    _PROC_PIDTBSDINFO = 3
    _BSD_INFO = struct.Struct("I12xI100xQQ")
    """Of `proc_bsdinfo`: the flags, the parent, and the start in seconds and microseconds."""
    _IN_EXIT = 4

    def _look_up(pid: int) -> _ProcessRow | None:
        info = ctypes.create_string_buffer(_BSD_INFO.size)
        if _LIBPROC.proc_pidinfo(pid, _PROC_PIDTBSDINFO, ctypes.c_uint64(0), info, len(info)) != len(info):
            return None
        flags, parent, seconds, microseconds = _BSD_INFO.unpack(info.raw)
        return None if flags & _IN_EXIT else _ProcessRow(parent, seconds * 1_000_000 + microseconds)

    def program_of(process: Process) -> str:
        path = ctypes.create_string_buffer(4096)
        _LIBPROC.proc_pidpath(process.pid, path, len(path))
        return os.fsdecode(path.value)

    def _numbering() -> tuple[str, str]:
        """Seatbelt, the sandbox of Codex, may hide the processes outside it."""
        return "", os.environ.get("CODEX_SANDBOX", "")

else:
    _EXITING = 4  # It is set before the process closes its pipes, and stays while nobody has waited for it.

    def _look_up(pid: int) -> _ProcessRow | None:
        fields = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
        if not fields or fields[0] in "ZX" or int(fields[6]) & _EXITING:
            return None
        return _ProcessRow(int(fields[1]), int(fields[19]))

    def program_of(process: Process) -> str:
        """Of a script, its interpreter. Of another user's process, only the name."""
        path = _link(f"/proc/{process.pid}/exe").removesuffix(" (deleted)")
        return path or _read(f"/proc/{process.pid}/comm")

    @lru_cache(maxsize=1)
    def _numbering() -> tuple[str, str]:
        return _read("/proc/sys/kernel/random/boot_id"), _link("/proc/self/ns/pid")

    def _read(path: str) -> str:
        try:
            with open(path, "rb", buffering=0) as file:
                return os.fsdecode(file.read(4096)).strip()
        except OSError:
            return ""

    def _link(path: str) -> str:
        try:
            return os.readlink(path)
        except OSError:
            return ""
