"""The append-only files on this machine's own disk: the journal, and the events that came from elsewhere."""

from __future__ import annotations

from twinrail.ledger.lines import CHUNK_BYTES, Mark, chunks, parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from twinrail.protocol.events import Event
    from twinrail.system.files import Files


class Log:
    """Its callers hold the state lock while they append."""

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
            if self.size() > start:
                self.files.truncate(self.path, start)
            raise
        self._durable_to = self._ends_at if durable else self._durable_to
        return start

    def make_durable(self, end: int) -> None:
        """A writer can be killed before its fsync. A cursor must not pass lines that a power cut can still take."""
        if end > self._durable_to:
            try:
                self.files.append(self.path, b"", durable=True)
                self._durable_to = end
            except OSError:
                pass  # A journal that cannot be written to has nothing waiting to be.

    def after(self, offset: int, end: int) -> Iterator[tuple[Event, int]]:
        """Each event between two offsets, with the offset that follows it."""
        for chunk in chunks(self.files, self.path, Mark(offset=offset, check_from=offset), end):
            for line in chunk.split(b"\n")[:-1]:
                offset += len(line) + 1
                event, _ = parse(line)
                if event:
                    yield event, offset
