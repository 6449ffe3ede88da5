"""Running the user's own commands: without a shell, within a time limit, and leaving no child behind."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence

from twinrail.protocol.errors import BadInput
from twinrail.system.process_group import ProcessGroup

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO

GRACE_S = 2.0
PACKAGE_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
"""For starting this very twinrail in another process, whether or not it is installed."""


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
