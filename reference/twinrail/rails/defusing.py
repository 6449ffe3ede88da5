"""Text made fit to post on any rail.

A user's becomes one line that cannot ping, command a bot or pass for a frame. A network fault or a server's complaint
loses whatever could be a token.
"""

from __future__ import annotations

import re
import socket
from collections.abc import Iterable

_BREAK = "\u200b"
"""A zero-width space. People read across it, and parsers do not."""

_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# Invisible characters that reorder or hide text, and halves of surrogate pairs. Emoji keep their joiners.
_HIDDEN = re.compile("[\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")
_FRAME_START = re.compile(r"~(?![/0-9])")
# The address of a post stays whole, so that the room can be searched for it, unless it would call everybody.
_TO_CAPABILITY = re.compile(r"\w[\w./-]* -> @(?!everyone|here|channel|room|all|group)[a-z0-9_.-]+: ", re.ASCII)
_TRIGGER = re.compile(
    r"""
      @ (?=\S)                                          # a mention
    | < (?=[!@\#/:A-Za-z])                              # <!channel>, <@user>, an HTML tag
    | \] (?=\()                                         # [a link in disguise](...)
    | \| (?=\|)                                         # a spoiler
    | (?<![\w/<~.:]) / (?=\w+(?![\w/]))                 # /command, but not a path
    | \\ (?=[0-7cnr]|x[0-9A-Fa-f]|[uU][0-9A-Fa-f{])     # escapes that a script may decode to a tilde or a line
    | % (?=[0-9A-Fa-f]{2})
    | & (?=\#)
    """,
    re.VERBOSE,
)


def one_line(text: str) -> str:
    return _CONTROLS.sub(" ", _HIDDEN.sub("", text)).strip()


def shortened(line: str, size_chars: int) -> str:
    """`line` without its middle, since the start says who, and the end has the id or how to answer."""
    if len(line) <= size_chars:
        return line
    tail_chars = size_chars // 3
    return f"{line[: size_chars - tail_chars - 3]} … {line[len(line) - tail_chars :]}"


def defused(line: str) -> str:
    line = _FRAME_START.sub("\u223c", line)
    address = _TO_CAPABILITY.match(line)
    kept = address.end() if address else 0
    line = line[:kept] + _TRIGGER.sub(lambda found: found[0] + _BREAK, line[kept:])
    # Leading punctuation can be a bot's prefix, a quote, a heading, or an option to the post command.
    if line[:1].isascii() and not line[:1].isalnum() and line[:1] not in "[(":
        return f"· {line}"
    return line


def describe_fault(error: object) -> str:
    """The cause in the system's own words. An exception's full text may repeat the address, and so a token."""
    if isinstance(error, (TimeoutError, socket.timeout)):
        return "timed out"
    certificate = getattr(error, "verify_message", None)
    if certificate:
        return f"its certificate is not trusted: {certificate}"
    return str(getattr(error, "strerror", None) or type(error).__name__)


def quoted(said: str, secrets: Iterable[str]) -> str:
    said = one_line(said)
    for secret in filter(None, secrets):
        said = said.replace(secret, "***")
    return said[:200]
