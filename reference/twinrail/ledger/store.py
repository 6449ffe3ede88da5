"""One ledger as this machine knows it: its journal, its copy of everybody else's events, and the index over both."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from twinrail.ledger.index.chains import Head, read_heads
from twinrail.ledger.index.database import (
    HEARD,
    JOURNAL,
    MEMORY,
    RECOVERED,
    Index,
    StaleIndex,
    log_source,
)
from twinrail.ledger.index.intake import Intake
from twinrail.ledger.index.sources import Hole, Survey, log_has_news, read_log
from twinrail.ledger.logs.lines import Log, Mark, NotUndone, chunks, events_in
from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol.errors import Problem, StorageError
from twinrail.protocol.events import Event
from twinrail.system.files import DatabaseError, describe
from twinrail.system.local_state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    from twinrail.ledger.trust.trust import Trust

    T = TypeVar("T")

_FILE, _NEW_FILE, _MEMORY = "file", "new file", "memory"
_UNUSABLE = (DatabaseError, StaleIndex, OSError, UnicodeDecodeError)


def logs_of(state: State, ledger: str) -> list[Log]:
    return [Log(state.files, state.path(f"{ledger}.{kind}.jsonl")) for kind in ("journal", "recovered", "heard")]


class Store:
    def __init__(
        self,
        name: str,
        machine: str,
        state: State,
        folder: BusFolder,
        progress: Callable[[int, int], None],
        trust: Callable[[bool], Trust | None],
    ) -> None:
        self._get_trust = trust
        self.name = name
        self.machine = machine
        self.logs = logs_of(state, name)
        self.journal = self.logs[JOURNAL]
        """What this machine wrote. Every rail is a cursor over it."""
        self.recovered = self.logs[RECOVERED]
        """Events in this machine's name that were found elsewhere, as after losing the local state."""
        self.heard = self.logs[HEARD]
        """A copy of everybody else's events."""
        self.heads: dict[str, Head] = {}
        self.closed_shards: list[Hole] = []
        """Those that lay in the folder at the last refresh and could not be opened, so that any event may be there."""
        self._state, self._folder, self._progress = state, folder, progress
        self._index: Index | None = None
        self._passing_problems: list[Problem] = []
        self._appended = False
        """The index lacks events that this process wrote, and takes them in before its next answer."""
        self._journal_size = -1
        """The journal's size when `heads` was last right."""
        self._stamps: object = None
        """Of the logs and the shards after the last refresh. While they hold, the index need not be asked for news."""

    def trust(self, *, needed: bool = False) -> Trust | None:
        """Unless `needed`, None on a machine that has never met a key."""
        return self._get_trust(needed)

    def refresh(self, arrivals: Sequence[Event] = ()) -> None:
        """Take in what is new in the logs and the shards, and `arrivals` from another rail, which are made durable."""
        self._use(lambda index: self._take_in(index, arrivals))
        if arrivals:
            self.make_copies_durable()

    def make_copies_durable(self) -> None:
        """Make sure that a power cut takes none of the events that were taken in. Raises `StorageError`."""
        with self._state.lock:
            if self._index and self._index.memory:
                self.close()  # The disk may take them by the next refresh.
                raise StorageError(f"cannot keep events in {self._state.folder}; free space or fix its permissions")
            for log in (self.recovered, self.heard):
                log.make_durable(log.size())

    def heads_are_current(self) -> bool:
        """Whether no other process has written here since this one last looked."""
        return self._journal_size == self.journal.size()

    def append(self, events: Sequence[Event]) -> int:
        """Make this machine's next events durable with one fsync, and return where they start in the journal."""
        data = b"".join([event.line + b"\n" for event in events])
        try:
            start = self.journal.append(data, durable=True)
        except OSError as error:
            raise self._unwritten(error) from None
        last = events[-1]
        self.heads[self.machine] = Head(last.n, last.hash, last.seq, last.time_s)
        self._journal_size, self._stamps, self._appended = start + len(data), None, True
        return start

    def take_back(self, start: int) -> None:
        """Undo the last `append`, before the lock is released or the index asked. Raises `StorageError`."""
        self._journal_size = -1
        try:
            self.journal.take_back(start, durable=True)
        except NotUndone as error:
            raise self._unwritten(error) from None

    def ends(self) -> list[int]:
        """Refresh, and say how far each local log and the memory now reach."""
        return self._use(lambda index: self._take_in(index, ()).ends())

    def arrivals(self, starts: Sequence[int], ends: Sequence[int]) -> Iterator[list[Event]]:
        """The events that came between two `ends`, a run at a time."""
        for log, start, end in zip(self.logs, starts, ends):
            yield from map(events_in, chunks(log.files, log.path, Mark(offset=start, check_from=start), end))
        if kept := self._ask(lambda index: bytes(index.memory[starts[MEMORY] : ends[MEMORY]])):
            yield events_in(kept)

    def problems(self) -> list[Problem]:
        return self._passing_problems + self._ask(Index.problems)

    def accept_blanks(self, log: int) -> None:
        """Pruned lines in this log were blanked, which is no reason to build the index again. Callers hold the lock."""

        def mend(index: Index) -> None:
            if mark := index.marks().get(log_source(log)):
                mark.crc = mark.checksum(self._state.files, self.logs[log].path)
                index.set_mark(log_source(log), mark)

        self._ask(mend)

    @property
    def is_open(self) -> bool:
        return self._index is not None

    def close(self) -> None:
        if self._index:
            self._index.db.close()
        self._index = self._stamps = None
        self._journal_size = -1

    def _unwritten(self, error: OSError) -> StorageError:
        cause = f"cannot write {self.journal.path} ({describe(error)})"
        if isinstance(error, NotUndone):
            return StorageError(f"{cause} or undo the write, so it may still be sent; check its disk before a retry")
        return StorageError(f"{cause}, so nothing was sent; free space or fix its permissions")

    def _ask(self, question: Callable[[Index], T]) -> T:
        known = None if self._appended else self._index
        return self._use(lambda index: question(index if index is known else self._take_in(index, ())))

    def _use(self, action: Callable[[Index], T]) -> T:
        """The index is a cache: when it fails, open it again, then build it again, then do without its file.

        Without the lock it is built in memory from the start, and no file is written.
        """
        with self._state.lock.if_possible() as locked:
            if self._index and self._index.read_only == locked:
                self.close()
            for way in (_FILE, _FILE, _NEW_FILE, _MEMORY) if locked else (_MEMORY, _MEMORY):
                try:
                    self._index = self._index or self._open(way, locked)
                    return action(self._index)
                except _UNUSABLE as error:
                    self.close()
                    fault = str(error)
            raise StorageError(f"cannot read the local state in {self._state.folder} ({fault})")

    def _open(self, way: str, locked: bool) -> Index:
        path, files = self._state.path(f"{self.name}.index.sqlite"), self._state.files
        if way == _MEMORY:
            return Index(files.connect(":memory:"), self.logs, in_memory=True, read_only=not locked)
        if way == _NEW_FILE:
            files.remove(path)
            files.remove(f"{path}-journal")
        return Index(files.connect(path), self.logs, in_memory=False)

    def _take_in(self, index: Index, arrivals: Sequence[Event]) -> Index:
        survey = Survey(self._state.files, self._folder, self.name)
        if arrivals or self._stamps != self._stamps_with(survey) or self.trust():
            self._stamps = None
            self._read(index, survey, arrivals)
            # Without the lock, a log may have grown since it was read.
            if not (survey.missed or index.read_only):
                self._stamps = self._stamps_with(survey)
        self._passing_problems = survey.problems
        # What this machine's own shard holds is in its journal, unless that was lost.
        self.closed_shards = [x for x in survey.closed() if not (x.writer == self.machine and x.writer in self.heads)]
        return index

    def _stamps_with(self, survey: Survey) -> object:
        return [log.files.stamp(log.path) for log in self.logs], survey.stamps

    def _read(self, index: Index, survey: Survey, arrivals: Sequence[Event]) -> None:
        marks = index.marks()
        log_marks = [marks.get(log_source(number)) or Mark() for number in range(len(self.logs))]
        grown = [number for number, log in enumerate(self.logs) if log_has_news(log, log_marks[number])]
        trust = self.trust(needed=index.hint("keys") is not None)
        if grown or arrivals or survey.differs_from(marks) or (trust and trust.must_screen_again(index)):
            with index.transaction():
                intake = Intake(index, self.name, self.machine, log_marks)
                for number in grown:
                    read_log(intake, number, log_marks[number])
                heard_bytes = log_marks[HEARD].offset
                survey.read(intake, marks, self._progress)
                for event in arrivals:
                    intake.add(event)
                intake.flush()
                if trust := trust or self.trust(needed=intake.statements_came or intake.warrants_came):
                    trust.screen(intake, heard_bytes)
                intake.finish()
                for number, mark in enumerate(log_marks):
                    index.set_mark(log_source(number), mark)
        self.heads = read_heads(index)
        self._journal_size, self._appended = log_marks[JOURNAL].offset, False
