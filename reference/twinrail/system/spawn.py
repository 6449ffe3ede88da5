"""Running a program to its end, cut off from the terminal, for everyday commands.

Loading `processes.Child` takes several times as long as `git` needs to answer, so only Windows uses it here.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from twinrail.protocol.record import Record
from twinrail.quick import thread

_ERROR_BYTES = 4096
_GRACE_S = 0.1


class Ended(Record):
    code: int
    output: bytes
    errors: str
    """The end of its error output."""


if sys.platform == "win32":
    from twinrail.system.processes import Child

    def run(argv: Sequence[str], env: Mapping[str, str], stdin: bytes, scratch: str, timeout_s: float) -> Ended:
        with Child(argv, stdin=stdin, env=env, merge_stderr=False) as child:
            if (code := child.wait(timeout_s)) is None:
                raise TimeoutError("timed out")
            return Ended(code, b"".join(child.output()), child.error_text(_ERROR_BYTES))

else:
    _SIGKILL, _SIGPIPE, _SIGTERM = 9, 13, 15
    # Its input ends when this process does, however that happens.
    _WATCHER = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'

    def run(argv: Sequence[str], env: Mapping[str, str], stdin: bytes, scratch: str, timeout_s: float) -> Ended:
        """Raises `TimeoutError` once the program and its children are ended, or `OSError` if it cannot start.

        Input and output go through files in `scratch`, since a child that stays, as ssh may, would keep a pipe open.
        """
        with ExitStack() as stack:
            source, output, errors = files = [stack.enter_context(open(_nameless(scratch), "w+b")) for _ in range(3)]
            source.write(stdin)
            source.seek(0)
            code = _wait(_start(list(argv), env, [file.fileno() for file in files]), timeout_s)
            output.seek(0)
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - _ERROR_BYTES))
            return Ended(code, output.read(), errors.read().decode(errors="replace"))

    def _nameless(folder: str) -> int:
        path = os.path.join(folder, f"tmp-{os.urandom(8).hex()}")
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        os.remove(path)
        return descriptor

    def _start(argv: list[str], env: Mapping[str, str], streams: Sequence[int]) -> int:
        actions = [(os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(streams)]
        try:
            return os.posix_spawnp(argv[0], argv, env, file_actions=actions, setsigdef=[_SIGPIPE], setsid=True)
        except NotImplementedError:  # A Python that was built for an old C library.
            return os.posix_spawnp(argv[0], argv, env, file_actions=actions, setsigdef=[_SIGPIPE], setpgroup=0)

    def _wait(pid: int, timeout_s: float) -> int:
        codes, running = [], thread.allocate_lock()

        def reap() -> None:
            codes.append(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            running.release()

        running.acquire()
        thread.start_new_thread(reap, ())
        with ExitStack() as stack:
            try:
                _watch_over(pid, stack)
                if running.acquire(timeout=timeout_s):
                    return codes[0]
                raise TimeoutError("timed out")
            except BaseException:
                for request in (_SIGTERM, _SIGKILL):
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(pid, request)
                    running.acquire(timeout=0 if codes else _GRACE_S)
                raise

    def _watch_over(pid: int, stack: ExitStack) -> None:
        """Until `stack` closes, the program does not outlive this process: it is beyond the reach of a Ctrl-C.

        A kill in the instant between the program's start and the watcher's leaves the program to end by itself.
        """
        lifeline, held = os.pipe()
        stack.callback(os.close, lifeline)
        stack.callback(os.close, held)
        watcher = _start(["/bin/sh", "-c", _WATCHER, str(pid)], {"PATH": os.defpath}, [lifeline] * 3)
        stack.callback(os.waitpid, watcher, 0)
        stack.callback(os.kill, watcher, _SIGKILL)
