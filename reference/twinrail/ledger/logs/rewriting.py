"""The two ways in which a file of events is ever rewritten: compressed, or without its pruned messages.

Each file is swapped whole, so a crash leaves the old one or the new. Callers hold the state lock. Raises `OSError`.
"""

from __future__ import annotations

import gzip
import re
from collections.abc import Callable, Iterator
from io import BytesIO

from twinrail.ledger.logs.lines import MAX_UNPACKED_BYTES, Mark, is_plain, parse, shard_chunks, with_line_feeds
from twinrail.protocol.events import Event
from twinrail.system.files import Files, wide_encoding

Doomed = Callable[[Event], bool]


def contents(files: Files, path: str) -> bytes:
    """As plain UTF-8 lines. Empty if there is no such file."""
    size = (files.stamp(path) or (0,))[0]
    if size > MAX_UNPACKED_BYTES:
        raise OSError("it is over 1 GiB")
    start = files.read(path, 0, 4) if size else b""
    # Readers leave out a last line that has no ending, but a rewrite has to keep it.
    if wide := wide_encoding(start):
        return with_line_feeds(files.read(path, 0, size).decode(wide, "replace").encode())
    if not is_plain(start):
        return b"".join(shard_chunks(files, path, Mark(), size))
    return with_line_feeds(files.read(path, 0, size)) if size else b""


def has_events_after(data: bytes, time_s: float) -> bool:
    events = (parse(line)[0] for line in reversed(data.split(b"\n")))
    return any(event.time_s > time_s for event in events if event)


def compress(files: Files, path: str) -> None:
    """The plain file goes only once the compressed one is on disk and reads back the same."""
    before, data, packed = files.stamp(path), contents(files, path), f"{path}.gz"
    if data and not data.endswith(b"\n"):
        data += b"\n"  # No more of it will come.
    # Both are there after a crash, or once a sync tool has brought the plain one back.
    earlier = contents(files, packed)
    if earlier and not data.startswith(earlier):
        known = set(earlier.split(b"\n"))
        data = earlier + b"".join(line for line in BytesIO(data) if line.removesuffix(b"\n") not in known)
    data = _packed(data)
    files.replace(packed, data, durable=True)
    if files.read(packed, 0, len(data) + 1) != data:
        raise OSError("its compressed copy reads back differently")
    _unchanged(files, path, before)
    files.remove(path)


def erase(files: Files, path: str, doomed: Doomed, *, keep_offsets: bool, dry: bool) -> set[str]:
    """Take out the doomed messages, and return their hashes. With `keep_offsets` they become blank lines."""
    before, data = files.stamp(path), contents(files, path)
    parts, at, hashes = [], 0, set()
    for start, end, message in _messages(data):
        if doomed(message):
            parts += [data[at:start], b" " * (end - start - 1) + b"\n" if keep_offsets else b""]
            at = end
            hashes.add(message.hash)
    if hashes and not dry:
        data = b"".join([*parts, data[at:]])
        data = _packed(data) if path.lower().endswith(".gz") else data
        _unchanged(files, path, before)
        files.replace(path, data, durable=True, private=keep_offsets)
    return hashes


def remove_leftovers(files: Files, prefix: str, names: list[str], is_mine: Callable[[str], bool]) -> None:
    """A crash in `Files.replace` leaves its temporary file, which may hold text that is pruned later."""
    for name in names:
        found = re.fullmatch(r"\.(.+)\.[0-9a-f]{8}\.tmp", name)
        if found and is_mine(found[1]):
            files.remove(prefix + name)


def _messages(data: bytes) -> Iterator[tuple[int, int, Event]]:
    start = 0
    for line in BytesIO(data):
        if b'"MSG"' in line and (event := parse(line.removesuffix(b"\n"))[0]):
            yield start, start + len(line), event
        start += len(line)


def _packed(data: bytes) -> bytes:
    return gzip.compress(data, 6, mtime=0)


def _unchanged(files: Files, path: str, before: object) -> None:
    if files.stamp(path) != before:
        raise OSError("something else is writing to it")
