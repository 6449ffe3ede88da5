"""Files of events, one a line. They are read from where the last read stopped, and damage costs its line alone."""

from __future__ import annotations

import codecs
import zlib
from collections.abc import Iterable, Iterator

from twinrail.protocol.codec import parse_event
from twinrail.protocol.errors import StorageError
from twinrail.protocol.events import MAX_LINE_BYTES, Damage, Event
from twinrail.quick import sha256
from twinrail.system.files import Files, describe, wide_encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.system.files import Stamp

CHUNK_BYTES = 128 * 1024
MAX_UNPACKED_BYTES = 1024 * 1024 * 1024
# A whole segment is checked for changes. Of a longer file, as classic writes them, only the end is.
_CHECK_AT_MOST_BYTES = 4 * 1024 * 1024
_PADDING = b"\x00\r\t \x1a"
_BOM = b"\xef\xbb\xbf"
_TOO_LONG = Damage("it is longer than 1 MiB")


class Mark:
    """How far a file has been read, and a checksum that tells whether what was read is still there."""

    __slots__ = ("check_from", "crc", "lines", "offset", "size", "version")

    def __init__(
        self, size: int = 0, version: int = 0, offset: int = 0, lines: int = 0, check_from: int = 0, crc: int = 0
    ) -> None:
        self.size, self.version = size, version
        self.offset, self.lines = offset, lines
        self.check_from, self.crc = check_from, crc

    def as_row(self) -> tuple[int, ...]:
        return self.size, self.version, self.offset, self.lines, self.check_from, self.crc

    def advance(self, data: bytes, keep_bytes: int = _CHECK_AT_MOST_BYTES) -> None:
        if self.offset + len(data) - self.check_from > keep_bytes:
            kept = data[-keep_bytes:]
            self.check_from, self.crc = self.offset + len(data) - len(kept), zlib.crc32(kept)
        else:
            self.crc = zlib.crc32(data, self.crc)
        self.offset += len(data)

    def still_there(self, files: Files, path: str) -> bool:
        return self.checksum(files, path) == self.crc

    def checksum(self, files: Files, path: str) -> int:
        crc = 0
        for start in range(self.check_from, self.offset, 2 * CHUNK_BYTES):
            crc = zlib.crc32(files.read(path, start, min(2 * CHUNK_BYTES, self.offset - start)), crc)
        return crc

    def only_grew(self, files: Files, path: str, stamp: Stamp) -> bool:
        """Whether reading can go on from here, also when a sync tool swapped the file for a longer one."""
        unchecked_edit = self.check_from > 0 and stamp[0] <= self.size
        return 0 < self.offset <= stamp[0] and not unchecked_edit and self.still_there(files, path)


def chunks(
    files: Files, path: str, mark: Mark, size: int, keep_bytes: int = _CHECK_AT_MOST_BYTES, *, any_ending: bool = False
) -> Iterator[bytes]:
    """Runs of whole lines up to `size`, moving `mark` past each. A last line with no end may still be arriving."""
    while mark.offset < size:
        wanted = min(CHUNK_BYTES, size - mark.offset)
        data = files.read(path, mark.offset, wanted)
        if b"\n" not in data and wanted == CHUNK_BYTES:
            data = files.read(path, mark.offset, min(MAX_LINE_BYTES + CHUNK_BYTES, size - mark.offset))
        lines = with_line_feeds(data, mark.offset + len(data) >= size) if any_ending else data
        end = lines.rfind(b"\n") + 1
        if end:
            mark.advance(data[:end], keep_bytes)
            yield lines[:end]
        elif len(data) <= MAX_LINE_BYTES + len(_BOM) + 1:
            return
        else:
            rest = _pass_long_line(files, path, mark, size, keep_bytes)
            if rest is None:
                return
            yield rest


def with_line_feeds(data: bytes, last: bool = True) -> bytes:
    """With an LF in place of each lone CR. Unless `data` is the `last` of its file, an LF may follow a final CR."""
    if b"\r" not in data:
        return data
    lines = b"\r\n".join([part.replace(b"\r", b"\n") for part in data.split(b"\r\n")])
    return lines if last else lines[:-1] + data[-1:]


def _pass_long_line(files: Files, path: str, mark: Mark, size: int, keep_bytes: int) -> bytes | None:
    """Moves past a line that is too long to hold, and returns a stand-in for it that is too long as well."""
    probe, tail = Mark(*mark.as_row()), b""
    while data := files.read(path, probe.offset, min(MAX_LINE_BYTES, size - probe.offset)):
        data = data[: data.find(b"\n") + 1 or len(data)]
        probe.advance(data, keep_bytes)
        tail = (tail + data)[-MAX_LINE_BYTES - 16 :]
        if data.endswith(b"\n"):
            mark.offset, mark.check_from, mark.crc = probe.offset, probe.check_from, probe.crc
            return tail
    return None


def shard_chunks(files: Files, path: str, mark: Mark, size: int) -> Iterator[bytes]:
    """As `chunks`, but CR ends a line too, and a compressed or UTF-16 file is read: whole, each time it changes."""
    start = files.read(path, 0, 4) if mark.offset == 0 else b""
    wide = wide_encoding(start)
    if start[:2] == b"\x1f\x8b":
        return _whole_lines(_unpacked(files, path, size))
    if wide:
        return _whole_lines(_narrowed(files, path, size, wide))
    return chunks(files, path, mark, size, any_ending=True)


def is_plain(start: bytes) -> bool:
    """Whether a file that begins like this can be appended to."""
    return start[:2] != b"\x1f\x8b" and not wide_encoding(start)


def _unpacked(files: Files, path: str, size: int) -> Iterator[bytes]:
    unpacker, total = zlib.decompressobj(wbits=31), 0
    try:
        for offset in range(0, size, CHUNK_BYTES):
            data = files.read(path, offset, CHUNK_BYTES)
            while not unpacker.eof and (piece := unpacker.decompress(data, CHUNK_BYTES)):
                data, total = unpacker.unconsumed_tail, total + len(piece)
                if total > MAX_UNPACKED_BYTES:
                    raise OSError("it unpacks to more than 1 GiB")
                yield piece
    except zlib.error as error:
        raise OSError(f"its compression is damaged: {error}") from None
    if not unpacker.eof:
        raise OSError("it is cut short")


def _narrowed(files: Files, path: str, size: int, encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    for offset in range(0, size, CHUNK_BYTES):
        yield decoder.decode(files.read(path, offset, CHUNK_BYTES)).encode()


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        lines, end, rest = with_line_feeds(rest + piece, last=False).rpartition(b"\n")
        rest = rest[-MAX_LINE_BYTES - 16 :]
        if end:
            yield lines + end
    if rest.endswith(b"\r"):
        yield rest + b"\n"


def sound_events(chunk: bytes) -> list[Event] | None:
    """The events of a run of whole lines, if each line is one and nothing more. Quicker than `parse` for each."""
    try:
        return [parse_event(line) for line in chunk.split(b"\n")[:-1]] if len(chunk) <= MAX_LINE_BYTES else None
    except Damage:
        return None


def events_in(chunk: bytes) -> list[Event]:
    return [event for event, _ in map(parse, chunk.split(b"\n")) if event]


def parse(line: bytes) -> tuple[Event | None, Damage | None]:
    """A line's event and its damage. A blank line has neither, and one that a crash ran into the next has both."""
    if len(line) <= MAX_LINE_BYTES:
        try:
            return parse_event(line), None
        except Damage:
            pass
    bare = bare_line(line)
    damage = Damage("it holds zero bytes, as after a power cut") if b"\x00" in line else None
    if not bare:
        return None, damage
    try:
        if len(bare) > MAX_LINE_BYTES:
            raise _TOO_LONG
        return parse_event(bare), damage
    except Damage as error:
        return _run_in_event(bare), error


def bare_line(line: bytes) -> bytes:
    return line.strip(_PADDING).removeprefix(_BOM)


def _run_in_event(line: bytes) -> Event | None:
    """Classic writers append straight after a torn line, which leaves a whole event at the end of the damage."""
    start = len(line)
    for _ in range(8):
        start = line.rfind(b'{"', max(1, len(line) - MAX_LINE_BYTES), start)
        if start < 0:
            break
        try:
            return parse_event(line[start:])
        except Damage:
            continue
    return None


class NotUndone(OSError):
    """Lines that were to be taken out of a log may still be in it."""


class Log:
    """A file of events in the local state. Its callers hold the state lock while they append."""

    def __init__(self, files: Files, path: str) -> None:
        self.files = files
        self.path = path
        self._ends_at = 0
        """A size at which the file is known to end with a whole line."""
        self._durable_to = 0

    def size(self) -> int:
        stamp = self.files.stamp(self.path)
        return stamp[0] if stamp else 0

    def end(self) -> int:
        """Where the next line will start. A torn tail is cut off: it was never acknowledged, indexed or sent."""
        size = end = self.size()
        while end and end != self._ends_at:
            start = max(0, end - (1 if end == size else CHUNK_BYTES))
            last = self.files.read(self.path, start, end - start).rfind(b"\n")
            end = start + last + 1
            if last >= 0:
                break
        if end != size:
            self.files.truncate(self.path, end)
        self._ends_at = end
        return end

    def append(self, data: bytes, *, durable: bool) -> int:
        """Add whole lines, all or none, and return where they start. Raises `OSError`."""
        start = self.end()
        try:
            self._ends_at = self.files.append(self.path, data, durable=durable)[0]
        except OSError:
            self.take_back(start, durable=False)
            raise
        self._durable_to = self._ends_at if durable else min(self._durable_to, start)
        return start

    def take_back(self, start: int, *, durable: bool) -> None:
        """Undo the append that began at `start`. Raises `NotUndone`."""
        self._ends_at, self._durable_to = start, min(self._durable_to, start)
        try:
            if self.size() > start:
                self.files.truncate(self.path, start)
            if durable:
                self.files.append(self.path, b"", durable=True)
        except OSError as error:
            raise NotUndone(*error.args) from None

    def make_durable(self, end: int) -> None:
        """Raises `StorageError`. Copies are written with no fsync, and a writer can be killed before its own."""
        if end > self._durable_to:
            try:
                self.files.append(self.path, b"", durable=True)
            except OSError as error:
                raise StorageError(f"cannot sync {self.path} ({describe(error)}); check its disk") from None
            self._durable_to = end

    def after(self, offset: int, end: int) -> Iterator[tuple[Event, int]]:
        """Each event between two offsets, with the offset that follows it."""
        for chunk in chunks(self.files, self.path, Mark(offset=offset, check_from=offset), end):
            for line in chunk.split(b"\n")[:-1]:
                offset += len(line) + 1
                event, _ = parse(line)
                if event:
                    yield event, offset


class Inventory:
    """Which events some shards hold."""

    def __init__(self, files: Files, paths: Iterable[str]) -> None:
        """It takes time in proportion to the files' size. Raises `OSError`."""
        self._digests: set[bytes] = set()
        for path in paths:
            try:
                for chunk in shard_chunks(files, path, Mark(), (files.stamp(path) or (0, 0))[0]):
                    self._digests.update(sha256(bare_line(line)).digest()[:16] for line in chunk.split(b"\n"))
            except OSError as error:
                # With no number it is damaged compression, which is a loss to make good and not an outage.
                if error.errno is not None:
                    raise

    def lacks(self, event: Event) -> bool:
        return bytes.fromhex(event.hash[:32]) not in self._digests

    def add(self, event: Event) -> None:
        self._digests.add(bytes.fromhex(event.hash[:32]))
