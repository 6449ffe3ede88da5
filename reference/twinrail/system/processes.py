"""Running the user's own commands: without a shell, within a time limit, and leaving no child behind.

`ProcessGroup` takes the options of `subprocess.Popen`, and raises `OSError` when the program cannot be run. One that is
`tethered` is killed if this process is, however that happens. After `release`, whatever is left of it runs on.
`become` lets a program take this process's place, with its terminal, its signals and its exit code.
"""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence

from twinrail.protocol.errors import BadInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

GRACE_S = 2.0
PACKAGE_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
"""For starting this very twinrail in another process, whether or not it is installed."""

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
    _CODE_TO_CMD = frozenset('"%!^&|<>\r\n')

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

    def become(argv: Sequence[str]) -> int:
        """Windows cannot replace a process, so this one waits. Raises `OSError` if the program cannot be run."""
        # Windows ignores dots and spaces at the end of a file name.
        is_batch = (shutil.which(argv[0]) or argv[0]).lower().rstrip(". ").endswith((".bat", ".cmd"))
        if is_batch and (found := _CODE_TO_CMD.intersection("".join(argv))):
            raise OSError(f"it is a batch file, so cmd.exe would read {min(found)!r} in its arguments as code")
        signal.signal(signal.SIGINT, lambda *_: None)  # A Ctrl-C reaches the program too, and is its to answer.
        group = ProcessGroup(argv, tethered=True)
        code = group.process.wait()
        group.release()
        return code - 2**32 if code >= 2**31 else code  # Windows reports it unsigned, and `exit` takes it signed.

else:

    class ProcessGroup:
        """A session. Its tether is a shell that kills it at the end of its input, when this process is gone.

        A kill in the instant between the command's start and the tether's leaves the command running. `preexec_fn`
        would close that gap, but can swallow a Ctrl-C, and fails in a thread that outlives the main one on 3.12.1.
        """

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

    def become(argv: Sequence[str]) -> int:
        """Raises `OSError` if the program cannot be run."""
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvp(argv[0], list(argv))


def split_command(command: str, setting: str) -> list[str]:
    """The words of a command that was given as one string. `setting` names its source in the error."""
    if "\0" in command:
        raise BadInput(f"{setting} holds a NUL character, which no command can; remove it")
    windows = sys.platform == "win32"
    if os.path.isfile(command):
        return [command]
    try:
        words = shlex.split(command, posix=not windows)
    except ValueError as error:
        raise BadInput(f"{setting} is not a command line ({error}); check its quotes") from None
    if not words:
        raise BadInput(f"{setting} is empty; give a command")
    if windows:
        words = [word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "\"'" else word for word in words]
    return [os.path.expanduser(words[0]), *words[1:]]


class Child:
    """A running command, in a process group of its own. Leaving the `with` block stops it if it still runs.

    Input and output go through temporary files, so a child that reads nothing, or a grandchild that keeps the
    output open, cannot block us. Starting raises `OSError` when the program cannot be run.

    One that is `tethered` is also killed if this process is, however that happens.
    """

    def __init__(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        merge_stderr: bool = True,
        cwd: str | None = None,
        tethered: bool = False,
    ) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._errors = self._output if merge_stderr else tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with tempfile.TemporaryFile() as source:
                source.write(stdin)
                source.seek(0)
                self._group = ProcessGroup(
                    argv, tethered=tethered, stdin=source, stdout=self._output, stderr=self._errors, env=env, cwd=cwd
                )
        except BaseException:
            self._close()
            raise

    def wait(self, timeout_s: float) -> int | None:
        """The exit code, or None if the command still runs after `timeout_s`."""
        try:
            return self._group.process.wait(timeout_s)
        except subprocess.TimeoutExpired:
            return None

    def stop(self, grace_s: float = GRACE_S) -> None:
        """Ask the command and its children to end, and make them after `grace_s`."""
        self._group.stop(grace_s)
        self.wait(grace_s)

    def output(self) -> Iterator[bytes]:
        """All that the command printed, in pieces. Call it once the command has ended."""
        self._output.seek(0)
        return iter(lambda: self._output.read(1 << 16), b"")

    def tail(self, size_bytes: int) -> bytes:
        """The end of the output."""
        return _end_of(self._output, size_bytes)

    def error_text(self, size_bytes: int = 1000) -> str:
        """The end of the error output, for a message."""
        return _end_of(self._errors, size_bytes).decode(errors="replace")

    def _close(self) -> None:
        self._output.close()
        self._errors.close()

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *_: object) -> None:
        if self._group.process.poll() is None:
            self.stop(0.1)
        self._group.release()
        self._close()


def _end_of(file: IO[bytes], size_bytes: int) -> bytes:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size_bytes))
    return file.read(size_bytes)
