"""The folder rail: keeps this machine's shard a whole copy of what this machine wrote."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence

from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.lines import Inventory, Log, is_plain
from twinrail.ledger.logs.shards import (
    SEGMENT_BYTES,
    BusFolder,
    Shard,
    ledger_folder,
    parse_name,
    shard_name,
    shards_among,
)
from twinrail.protocol.errors import TwinrailError
from twinrail.protocol.events import Event
from twinrail.protocol.record import Record
from twinrail.rails.rail import RailDown
from twinrail.system.files import describe, is_forbidden
from twinrail.system.local_state import CacheFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.system.files import Stamp

# A cursor with no version may have skipped an event, so it is compared once.
_CURSOR_VERSION = 2
_MAX_COUNTED = 2000


class _Copied(Record):
    journal: int
    """The offset up to which the shard has the journal's events."""
    recovered: int
    """The size of the log of recovered events."""
    shard: dict[str, Stamp]
    """How each of its files was left."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> _Copied | None:
        if stored.get("v") != _CURSOR_VERSION or expect(stored["journal"], int) < 0:
            return None
        stamps = {name: (size, change) for name, (size, change) in stored["shard"].items()}
        return cls(stored["journal"], stored["recovered"], stamps)

    def to_json(self) -> dict[str, Any]:
        return {"v": _CURSOR_VERSION, "journal": self.journal, "recovered": self.recovered, "shard": self.shard}


class FolderRail:
    """For one ledger. Its cursor is the journal's offset together with how the shard was left at that offset.

    When the shard is any different, or the cursor is lost, the two are compared line by line. Callers hold the lock.
    """

    def __init__(self, state: State, folder: BusFolder, ledger: Ledger) -> None:
        self._files, self._folder, self._ledger = state.files, folder, ledger
        self._relative = ledger_folder(ledger.name)
        self._path = os.path.join(folder.join(self._relative), "")
        self._file = _cursor_file(state, ledger.name)
        self._cursor: _Copied | None = None
        """As this process left it, while the shard is known to end with a whole line."""
        self._last: tuple[set[str], Shard] | None = None
        """The shard's files when they were last put in order, and the last of them."""
        self.written: set[str] = set()
        """The files that changed, relative to the bus folder, for a sync tool that likes to be told."""

    def as_left(self) -> bool:
        """Whether the shard is as this process left it, so that nobody else has written in this machine's name."""
        try:
            return self._cursor is not None and self._cursor.shard == self._stamps()
        except OSError:
            return False

    def is_whole(self) -> bool:
        """Whether the shard is as some process left it, having given it all that it lacked."""
        try:
            return bool((cursor := self._file.read()) and cursor.shard == self._stamps())
        except OSError:
            return False

    def push(self, start: int = 0, events: Sequence[Event] = (), *, checked: bool = False) -> None:
        """Bring the shard up to the journal's end. Raises `RailDown`.

        `events` were just put into the journal at `start`; `checked` says that `as_left` held just before.
        """
        cursor = self._cursor
        try:
            if checked and cursor and cursor.journal == start and cursor.shard:
                end = start + sum(len(event.line) + 1 for event in events)
                self._write(events, _Copied(end, cursor.recovered, cursor.shard), whole=True)
            else:
                self._catch_up()
        except (OSError, TwinrailError) as error:
            self._cursor = None
            cause = describe(error) if isinstance(error, OSError) else error
            forbidden = isinstance(error, OSError) and is_forbidden(error)
            fix = "; in a sandbox, allow writing to the bus folder" if forbidden else ""
            raise RailDown(f"cannot write to {self._path} ({cause}){fix}") from None

    def _catch_up(self) -> None:
        if fault := self._folder.fault():
            raise RailDown(fault)
        journal, stamps, last = self._ledger.journal, self._stamps(), self._file.read()
        # Not the size: the next event replaces a torn tail, and a cursor past that would skip it.
        goal = _Copied(journal.end(), self._ledger.recovered.size(), stamps)
        if not last or last.shard != stamps or last.recovered != goal.recovered or last.journal > goal.journal:
            events = self._missing(stamps)
        elif last.journal < goal.journal:
            events = (event for event, _ in journal.after(last.journal, goal.journal))
        else:
            self._cursor = last if self._ends_whole(stamps) else None
            return
        journal.make_durable(goal.journal)
        self._write(events, goal, whole=False)

    def _stamps(self) -> dict[str, Stamp]:
        machine, found = self._ledger.machine, {}
        for name in self._files.names(self._path) or ():
            shard = parse_name(name) if machine in name.upper() else None
            is_own = shard and shard.owner == machine and not shard.conflict_copy
            if is_own and (stamp := self._files.stamp(self._path + name)):
                found[name] = stamp
        return found

    def _missing(self, stamps: dict[str, Stamp]) -> Iterator[Event]:
        present = Inventory(self._files, [self._path + name for name in stamps])
        # A forged line in this machine's shard was copied like any other, and must not be written back.
        forged = self._ledger.distrusted(self._ledger.machine) if self._ledger.recovered.size() else lambda _: False
        for log in (self._ledger.recovered, self._ledger.journal):
            for event, _ in log.after(0, log.size()):
                if present.lacks(event) and not (log is self._ledger.recovered and forged(event)):
                    present.add(event)
                    if not self._ledger.is_pruned(event):
                        yield event

    def _write(self, events: Iterable[Event], goal: _Copied, *, whole: bool) -> None:
        """`goal` is the cursor once they are written, but for its stamps, which are those of now.

        `whole` says that the last segment is known to be plain text that ends with a whole line.
        """
        stamps, undisturbed = dict(goal.shard), True
        for data in _joined(events):
            name, size = self._segment(stamps, whole)
            if size and not whole:
                window = min(size, data.index(b"\n") + 1)
                torn = self._files.read(self._path + name, size - window, window).rpartition(b"\n")[2]
                # A write that was cut short is finished, which leaves no damage.
                data = data[len(torn) :] if data.startswith(torn) else b"\n" + data
            if not size:
                self._files.make_folder(self._path)
            # No fsync: the journal has had one, and a shard that loses its end in a crash is filled again.
            stamps[name] = self._files.append(self._path + name, data)
            undisturbed, whole = undisturbed and stamps[name][0] == size + len(data), True
            self.written.add(f"{self._relative}/{name}")
        cursor = _Copied(goal.journal, goal.recovered, stamps) if undisturbed else None
        self._file.write(cursor, in_place=True)
        self._cursor = cursor if whole or self._ends_whole(stamps) else None

    def _segment(self, stamps: dict[str, Stamp], whole: bool) -> tuple[str, int]:
        """The file to append to, and its size."""
        if not stamps:
            return shard_name(self._ledger.machine, 1), 0
        if self._last is None or self._last[0] != stamps.keys():
            self._last = set(stamps), shards_among(stamps)[-1]
        last = self._last[1]
        size = stamps[last.name][0]
        if (
            size < SEGMENT_BYTES
            and not last.packed
            and (whole or is_plain(self._files.read(self._path + last.name, 0, 4)))
        ):
            return last.name, size
        return shard_name(self._ledger.machine, last.segment + 1), 0

    def _ends_whole(self, stamps: dict[str, Stamp]) -> bool:
        if not stamps:
            return True
        last = shards_among(stamps)[-1].name
        start, end = self._files.read_spans(self._path + last, [(0, 4), (max(0, stamps[last][0] - 1), 1)])
        return is_plain(start) and end in (b"", b"\n")


def behind(state: State, ledger: str, journal: Log) -> int:
    """How many events the shard has yet to be given, up to 2,000."""
    cursor, end = _cursor_file(state, ledger).read(), journal.size()
    start = cursor.journal if cursor and cursor.journal <= end else 0
    return sum(1 for _ in zip(range(_MAX_COUNTED), journal.after(start, end)))


def _cursor_file(state: State, ledger: str) -> CacheFile[_Copied | None]:
    return CacheFile(state, f"{ledger}.folder-cursor", _Copied.parse)


def _joined(events: Iterable[Event]) -> Iterator[bytes]:
    lines, size = [], 0
    for event in events:
        lines.append(event.line)
        size += len(event.line)
        if size >= SEGMENT_BYTES // 8:
            yield b"\n".join(lines) + b"\n"
            lines, size = [], 0
    if lines:
        yield b"\n".join(lines) + b"\n"
