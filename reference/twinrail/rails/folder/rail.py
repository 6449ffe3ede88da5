"""The folder rail: keeps this machine's shard a whole copy of what this machine wrote."""

from __future__ import annotations

import os

from twinrail.ledger.logs.lines import is_plain
from twinrail.ledger.logs.shards import SEGMENT_BYTES, ledger_folder, shard_name, shards_among
from twinrail.rails.rail import RailDown
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Any

    from twinrail.ledger.ledger import Ledger
    from twinrail.ledger.logs.shards import BusFolder, Shard
    from twinrail.protocol.events import Event
    from twinrail.system.state import State

# A cursor with no version may have skipped an event, so it is compared once.
_CURSOR_VERSION = 2


class FolderRail:
    """For one ledger. Its cursor is the journal's offset together with how the shard was left at that offset.

    When the shard is any different, or the cursor is lost, the two are compared line by line. Callers hold the lock.
    """

    def __init__(self, state: State, folder: BusFolder, ledger: Ledger) -> None:
        self._state, self._files, self._folder, self._ledger = state, state.files, folder, ledger
        self._relative = ledger_folder(ledger.name)
        self._path = os.path.join(folder.join(self._relative), "")
        self._note = f"{ledger.name}.folder-cursor"
        self._cursor: dict[str, Any] = {}
        self._own: dict[str, bool] = {}
        """For each file name seen in the folder, whether it is a part of this machine's shard."""
        self._last: tuple[set[str], Shard] | None = None
        """The shard's files when they were last put in order, and the last of them."""
        self.written: set[str] = set()
        """The files that changed, relative to the bus folder, for a sync tool that likes to be told."""

    def as_left(self) -> bool:
        """Whether the shard is as this process left it, so that nobody else has written in this machine's name."""
        try:
            return bool(self._cursor) and self._cursor["shard"] == self._stamps()
        except OSError:
            return False

    def push(self, start: int = 0, events: Sequence[Event] = (), *, checked: bool = False) -> None:
        """Bring the shard up to the journal's end. Raises `RailDown`.

        `events` were just put into the journal at `start`; `checked` says that `as_left` held just before.
        """
        try:
            if checked and self._cursor["journal"] == start and self._cursor["shard"]:
                end = start + sum(len(event.line) + 1 for event in events)
                self._write(events, self._cursor["shard"], end, self._cursor["recovered"], whole=True)
            else:
                self._catch_up()
        except OSError as error:
            self._cursor = {}
            raise RailDown(f"cannot write to {self._path} ({describe(error)})") from None

    def behind(self) -> int:
        """How many events the shard has yet to be given, up to 2,000."""
        journal, offset = self._ledger.journal, self._state.load(self._note).get("journal")
        end = journal.size()
        start = offset if offset and _within(offset, end) else 0
        return sum(1 for _ in zip(range(2000), journal.after(start, end)))

    def _catch_up(self) -> None:
        fault = self._folder.fault()
        if fault:
            raise RailDown(fault)
        journal, stamps = self._ledger.journal, self._stamps()
        # Not the size: the next event replaces a torn tail, and a cursor past that would skip it.
        end, recovered = journal.end(), self._ledger.recovered.size()
        cursor = self._state.load(self._note)
        offset = cursor.get("journal") if cursor.get("v") == _CURSOR_VERSION else None
        if cursor.get("shard") != stamps or cursor.get("recovered") != recovered or not _within(offset, end):
            self._write(self._missing(stamps), stamps, end, recovered, whole=False)
        elif offset != end:
            self._write((event for event, _ in journal.after(offset or 0, end)), stamps, end, recovered, whole=False)
        else:
            self._cursor = cursor if self._ends_whole(stamps) else {}

    def _stamps(self) -> dict[str, list[int]]:
        found = {}
        for name in self._files.names(self._path) or ():
            if name not in self._own:
                shards = shards_among([name] if self._ledger.machine in name.upper() else [])
                self._own[name] = (
                    bool(shards) and shards[0].owner == self._ledger.machine and not shards[0].conflict_copy
                )
            stamp = self._own[name] and self._files.stamp(self._path + name)
            if stamp:
                found[name] = list(stamp)
        return found

    def _missing(self, stamps: dict[str, list[int]]) -> Iterator[Event]:
        from twinrail.ledger.logs.lines import Inventory

        present = Inventory(self._files, [self._path + name for name in stamps])
        # A forged line in this machine's shard was copied like any other, and must not be written back.
        forged = self._ledger.distrusted(self._ledger.machine) if self._ledger.recovered.size() else lambda _: False
        for log in (self._ledger.recovered, self._ledger.journal):
            for event, _ in log.after(0, log.size()):
                if present.lacks(event) and not (log is self._ledger.recovered and forged(event)):
                    present.add(event)
                    if not self._ledger.is_pruned(event):
                        yield event

    def _write(
        self, events: Iterable[Event], stamps: dict[str, list[int]], end: int, recovered: int, *, whole: bool
    ) -> None:
        """`whole` says that the last segment is known to be plain text that ends with a whole line."""
        stamps, undisturbed = dict(stamps), True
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
            stamps[name] = list(self._files.append(self._path + name, data))
            undisturbed, whole = undisturbed and stamps[name][0] == size + len(data), True
            self.written.add(f"{self._relative}/{name}")
        cursor = {"v": _CURSOR_VERSION, "journal": end, "recovered": recovered, "shard": stamps} if undisturbed else {}
        self._state.jot(self._note, cursor)
        self._cursor = cursor if whole or self._ends_whole(stamps) else {}

    def _segment(self, stamps: dict[str, list[int]], whole: bool) -> tuple[str, int]:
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

    def _ends_whole(self, stamps: dict[str, list[int]]) -> bool:
        if not stamps:
            return True
        last = shards_among(stamps)[-1].name
        start, end = self._files.read_spans(self._path + last, [(0, 4), (max(0, stamps[last][0] - 1), 1)])
        return is_plain(start) and end in (b"", b"\n")


def _within(offset: object, end: int) -> bool:
    return type(offset) is int and 0 <= offset <= end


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
