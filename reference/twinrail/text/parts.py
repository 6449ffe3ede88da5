"""The parts that the texts of all features share, and the wording of a failure."""

from __future__ import annotations

import json
from collections.abc import Sequence

from twinrail.protocol.errors import StorageError, TwinrailError
from twinrail.protocol.text import fenced, one_line, printable
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.history import Entry


def details(value: object) -> list[str]:
    if value in (None, "", {}, []):
        return []
    return ["details:", fenced(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))]


def history(entries: Sequence[Entry]) -> list[str]:
    return [f"  {time(each.ts)} {entry(each)}" for each in entries]


def ignored(entries: Sequence[Entry]) -> list[str]:
    return [f"ignored, {each.actor} {one_line(each.type, 30)}: {one_line(each.reason)}" for each in entries]


def entry(entry: Entry) -> str:
    return f"{entry.actor} {one_line(entry.type, 30)}{': ' if entry.text else ''}{one_line(entry.text, 160)}"


def sender(name: str, unverified: bool) -> str:
    return f"{one_line(name)} (unverified)" if unverified else one_line(name)


def time(ts: str) -> str:
    return printable(ts[:19].replace("T", " ") + ("Z" if ts.endswith("Z") else ""))


def reportable(error: TwinrailError | OSError) -> TwinrailError:
    """`error` with a code and a message for the user."""
    if isinstance(error, OSError):
        return StorageError(f"cannot use {error.filename or 'a file'}: {describe(error)}")
    return error


def failed_afterwards(error: TwinrailError | OSError) -> str:
    return f"a later step failed, which undoes nothing: {reportable(error)}"
