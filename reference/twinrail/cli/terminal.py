"""Standard input and output, whatever they are connected to."""

from __future__ import annotations

import io
import os
import stat
import sys
import time

from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import MAX_TEXT_BYTES
from twinrail.protocol.text import printable
from twinrail.system.files import decode

if sys.platform == "linux":
    import fcntl
    import select

_PROGRESS_FROM_BYTES = 8 * 1024 * 1024
_MAX_ANSWER_CHARS = 4096
_FIONREAD = 0x541B
_DRAIN_WAIT_S = 2.0
_HANG_UP_S = 0.003
_READ_AND_HANG_UP_S = 0.05


class OutputLost(Exception):
    """Standard output is closed or full."""


def speak_utf8() -> None:
    """On Windows, Python writes to a pipe or a file in the ANSI code page, which holds few characters."""
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)


def write(text: str, end: str = "\n") -> None:
    """A character that the console cannot show is spelled out. Raises `OutputLost`."""
    try:
        if sys.stdout is None:
            raise OSError("it is closed")
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding) + end)
        sys.stdout.flush()
    except OSError as error:
        raise OutputLost(error.strerror or str(error)) from None


def tell(text: str) -> None:
    """Write to standard error. If that fails too, there is nowhere left to say so."""
    try:
        if sys.stderr is not None:
            print("\n".join(map(printable, text.split("\n"))), file=sys.stderr, flush=True)
    except OSError:
        pass


def warn(text: str) -> None:
    tell(f"warning: {printable(text)}")


def write_or_tell(text: str) -> None:
    """As `write`, but what standard output does not take goes to standard error."""
    try:
        write(text)
    except OutputLost as error:
        tell(f"warning: the output was not taken ({error}), but the command took effect:\n{text}")


def write_whole(text: str) -> None:
    """As `write`, but also raises `OutputLost` if a pipe's reader hangs up early, as `head` does.

    A pipe takes a short text whole whether or not anybody reads it all. So the last line ending is held back for a
    moment: a reader that wants everything waits for it, and one that has gone makes its write fail.
    One that is slower to hang up goes unnoticed, and so does one further down, as in `read | cat | head`.
    """
    write(text, end="")
    try:
        descriptor = sys.stdout.fileno()
        if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            _wait_for_reader(descriptor)
    except (OSError, ValueError):
        pass  # It is no file of the system's, or cannot be asked. The write tells.
    write("")


def _wait_for_reader(descriptor: int) -> None:
    """Only Linux tells a pipe's writer how much is unread."""
    if sys.platform == "linux":
        poller, deadline = select.poll(), time.monotonic() + _DRAIN_WAIT_S
        poller.register(descriptor, 0)
        while fcntl.ioctl(descriptor, _FIONREAD, bytes(4)) != bytes(4):
            if poller.poll(1) or time.monotonic() > deadline:
                return
        time.sleep(_HANG_UP_S)
    else:
        time.sleep(_READ_AND_HANG_UP_S)


def can_prompt() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def ask(question: str, default: str = "") -> str:
    """For where `can_prompt`. The end of input gives up, since nobody has chosen the default."""
    tell(f"{question} [{default}]" if default else question)
    if not (line := sys.stdin.readline(_MAX_ANSWER_CHARS)):
        raise BadInput("the input ended before the question was answered")
    return line.strip() or default


def agrees(question: str, *, usually: bool = False) -> bool:
    """Enter alone gives what is `usually` so."""
    tell(f"{question} [{'Y/n' if usually else 'y/N'}]")
    answer = sys.stdin.readline(_MAX_ANSWER_CHARS)
    return answer.strip().lower() in ("y", "yes") or (usually and answer.isspace())


def read_secret(prompt: str) -> str:
    """A person ends it with Enter, and a program by ending its output."""
    return ask(prompt) if can_prompt() else read_text()


def read_text() -> str:
    if sys.stdin is None:
        raise BadInput("there is no standard input to read the text from")
    limit = 2 * MAX_TEXT_BYTES + 8
    data = sys.stdin.buffer.read(limit + 1)
    if len(data) > limit:
        raise BadInput("an event holds at most 256 KiB of text; send a path or a link instead")
    return decode(data).rstrip("\n")


class ProgressLine:
    """Shows a long first read on a terminal, and nowhere else."""

    def __init__(self) -> None:
        self._shown = -1

    def __call__(self, done: int, total: int) -> None:
        if total < _PROGRESS_FROM_BYTES or sys.stderr is None or 100 * done // total == self._shown:
            return
        self._shown = 100 * done // total
        if sys.stderr.isatty():
            line = f"reading the ledger: {self._shown:3d}% of {total >> 20} MiB"
            print("\r" + (line if done < total else " " * len(line) + "\r"), end="", file=sys.stderr, flush=True)
