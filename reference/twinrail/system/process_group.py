"""A command and all that it starts, held together so that they can be ended together.

`ProcessGroup` takes the options of `subprocess.Popen`, and raises `OSError` when the program cannot be run. One that is
`tethered` is killed if this process is, however that happens. After `release`, whatever is left of it runs on.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

if sys.platform == "win32":
    import ctypes
    import shutil
    from ctypes import wintypes

    _KERNEL, _NT = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.WinDLL("ntdll")
    _KERNEL.CreateJobObjectW.restype = _KERNEL.OpenProcess.restype = wintypes.HANDLE
    _CREATE_SUSPENDED = 0x4
    _TERMINATE_SET_QUOTA_AND_RESUME = 0x1 | 0x100 | 0x800
    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_JOB_CLOSE = 0x2000

    class _Limits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are used."""

        _fields_ = (
            ("times", ctypes.c_int64 * 2),
            ("flags", wintypes.DWORD),
            ("working_set", ctypes.c_size_t * 2),
            ("processes", wintypes.DWORD),
            ("affinity", ctypes.c_size_t),
            ("priorities", wintypes.DWORD * 2),
            ("io", ctypes.c_uint64 * 6),
            ("memory", ctypes.c_size_t * 4),
        )

    class ProcessGroup:
        """A job object, which Windows ends when its last handle closes. So it is always tethered."""

        def __init__(self, argv: Sequence[str], *, tethered: bool, **options: Any) -> None:
            self._handle = wintypes.HANDLE(_checked(_KERNEL.CreateJobObjectW(None, None)))
            try:
                self._limit(_KILL_ON_JOB_CLOSE)
                # Suspended, so that it starts no child before it is in the job.
                self.process = subprocess.Popen(
                    [shutil.which(argv[0]) or argv[0], *argv[1:]], creationflags=_CREATE_SUSPENDED, **options
                )
                self._take_in_and_resume()
            except BaseException:
                _KERNEL.CloseHandle(self._handle)
                raise

        def stop(self, grace_s: float) -> None:
            """Windows has no way to ask, so they are killed at once."""
            _KERNEL.TerminateJobObject(self._handle, 1)

        def release(self) -> None:
            self._limit(0)
            _KERNEL.CloseHandle(self._handle)

        def _limit(self, flags: int) -> None:
            limits = _Limits(flags=flags)
            where, size = ctypes.byref(limits), ctypes.sizeof(limits)
            _checked(_KERNEL.SetInformationJobObject(self._handle, _EXTENDED_LIMIT_INFORMATION, where, size))

        def _take_in_and_resume(self) -> None:
            process = wintypes.HANDLE(_KERNEL.OpenProcess(_TERMINATE_SET_QUOTA_AND_RESUME, False, self.process.pid))
            try:
                _checked(_KERNEL.AssignProcessToJobObject(self._handle, process))
                if status := _NT.NtResumeProcess(process):
                    raise ctypes.WinError(_NT.RtlNtStatusToDosError(status))
            except BaseException:
                self.process.kill()
                raise
            finally:
                _KERNEL.CloseHandle(process)

    def _checked(result: int | None) -> int:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

else:
    import os
    import signal

    class ProcessGroup:
        """A session. Its tether is a shell that kills it at the end of its input, when this process is gone."""

        def __init__(self, argv: Sequence[str], *, tethered: bool, **options: Any) -> None:
            self.process = subprocess.Popen(argv, start_new_session=True, **options)
            try:
                self._tether = _tether(self.process.pid) if tethered else None
            except BaseException:
                self.stop(0.1)
                raise

        def stop(self, grace_s: float) -> None:
            for request in (signal.SIGTERM, signal.SIGKILL):
                try:
                    os.killpg(self.process.pid, request)
                    self.process.wait(grace_s)
                except subprocess.TimeoutExpired:
                    continue
                except (ProcessLookupError, PermissionError):
                    break

        def release(self) -> None:
            if self._tether:
                self._tether.kill()
                self._tether.communicate()

    def _tether(pid: int) -> subprocess.Popen[bytes]:
        argv, quiet = ["/bin/sh", "-c", f"read line; kill -s KILL -- -{pid}"], subprocess.DEVNULL
        return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
