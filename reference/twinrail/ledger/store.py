"""One ledger as this machine knows it: its journal, its copy of everybody else's events, and the index over both."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from twinrail.ledger.index.chains import Head, is_pruned, read_heads
from twinrail.ledger.index.database import HEARD, JOURNAL, MEMORY, RECOVERED, Index, StaleIndex
from twinrail.ledger.index.intake import Intake
from twinrail.ledger.index.sources import Survey, log_has_news, read_log
from twinrail.ledger.logs.lines import Log, Mark, chunks, events_in
from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol.errors import Problem, StorageError
from twinrail.protocol.events import HASH_CHARS, Event
from twinrail.system.files import DatabaseError, describe
from twinrail.system.state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    from twinrail.ledger.trust.trust import Trust
    from twinrail.system.files import Stamp

    T = TypeVar("T")

_UNUSABLE = (DatabaseError, StaleIndex, OSError, UnicodeDecodeError)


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
        """`trust` gives one always if told that it is needed, else only where there has been a key."""
        self.trust = trust
        self.name = name
        self.machine = machine
        self.logs = [Log(state.files, state.path(f"{name}.{kind}.jsonl")) for kind in ("journal", "recovered", "heard")]
        self.journal = self.logs[JOURNAL]
        """What this machine wrote. Every rail is a cursor over it."""
        self.recovered = self.logs[RECOVERED]
        """Events in this machine's name that were found elsewhere, as after losing the local state."""
        self.heard = self.logs[HEARD]
        """A copy of everybody else's events."""
        self.heads: dict[str, Head] = {}
        self._state, self._folder, self._progress = state, folder, progress
        self._index: Index | None = None
        self._passing_problems: list[Problem] = []
        self._appended = False
        """The index lacks events that this process wrote, and takes them in before its next answer."""
        self._journal_size = -1
        """The journal's size when `heads` was last right."""
        self._left: tuple[list[Stamp | None], dict[str, Mark]] | None = None
        """The logs' stamps and the index's marks after the last refresh, where no key plays a part."""

    def refresh(self, arrivals: Sequence[Event] = ()) -> None:
        """Take in what is new in the logs and the shards, and `arrivals` from another rail, which are made durable."""
        index = self._use(lambda index: self._take_in(index, arrivals))
        if not arrivals:
            return
        if index.memory:
            raise StorageError(f"cannot keep events in {self._state.folder}; free space or fix its permissions")
        try:
            for log in (self.recovered, self.heard):
                if log.size():
                    log.files.append(log.path, b"", durable=True)
        except OSError as error:
            raise StorageError(f"cannot keep events in {self._state.folder} ({describe(error)})") from None

    def heads_are_current(self) -> bool:
        """Whether no other process has written here since this one last looked."""
        return self._journal_size == self.journal.size()

    def append(self, events: Sequence[Event]) -> int:
        """Make this machine's next events durable with one fsync, and return where they start in the journal."""
        data = b"".join([event.line + b"\n" for event in events])
        try:
            start = self.journal.append(data, durable=True)
        except OSError as error:
            raise StorageError(
                f"cannot write {self.journal.path} ({describe(error)}), so nothing was sent; "
                "free space or fix its permissions"
            ) from None
        last = events[-1]
        self.heads[self.machine] = Head(last.n, last.hash, last.seq, last.time_s)
        self._journal_size, self._left, self._appended = start + len(data), None, True
        return start

    def ends(self) -> list[int]:
        """Refresh, and say how far each local log and the memory now reach."""
        return self._use(lambda index: self._take_in(index, ()).ends())

    def arrivals(self, starts: Sequence[int], ends: Sequence[int]) -> Iterator[list[Event]]:
        """The events that came between two `ends`, a run at a time."""
        for log, start, end in zip(self.logs, starts, ends):
            yield from map(events_in, chunks(log.files, log.path, Mark(offset=start, check_from=start), end))
        if kept := self._ask(lambda index: bytes((index.memory or b"")[starts[MEMORY] : ends[MEMORY]])):
            yield events_in(kept)

    def problems(self) -> list[Problem]:
        return self._passing_problems + self._ask(Index.problems)

    def withheld(self, topic: str) -> list[tuple[Event, str]]:
        """The events of a topic that no fold sees, for want of a signature that counts, each with the reason."""

        def find(index: Index) -> list[tuple[Event, str]]:
            reasons = dict(index.db.execute("SELECT ref, reason FROM withheld WHERE topic=?", (topic,)))
            return [(event, reasons[ref]) for ref, event in index.events_at(reasons).items()]

        return sorted(self._ask(find), key=lambda row: (row[0].seq, row[0].hash)) if self.trust(False) else []

    def distrusted(self, actor: str) -> Callable[[Event], bool]:
        """Tells whether an event in this name is one that does not count."""
        query = "SELECT hash FROM distrusted WHERE actor=?"
        found = self._ask(lambda index: {name for (name,) in index.db.execute(query, (actor,))})
        return lambda event: event.hash[:HASH_CHARS] in found

    def is_pruned(self, event: Event) -> bool:
        return self._ask(lambda index: is_pruned(index, event))

    def has_pruned(self) -> bool:
        return self._ask(lambda index: index.db.execute("SELECT 1 FROM prunes WHERE counts").fetchone() is not None)

    def accept_blanks(self, log: int) -> None:
        """Pruned lines in this log were blanked, which is no reason to build the index again. Callers hold the lock."""

        def mend(index: Index) -> None:
            if mark := index.marks().get(f":log:{log}"):
                mark.crc = mark.checksum(self._state.files, self.logs[log].path)
                index.set_mark(f":log:{log}", mark)

        self._ask(mend)

    def history(self, trust: Trust, actor: str, until_s: float) -> list[str]:
        return self._ask(lambda index: trust.history(index, actor, until_s))

    def close(self) -> None:
        if self._index:
            self._index.db.close()
        self._index = self._left = None

    def _ask(self, question: Callable[[Index], T]) -> T:
        known = None if self._appended else self._index
        return self._use(lambda index: question(index if index is known else self._take_in(index, ())))

    def _use(self, action: Callable[[Index], T]) -> T:
        """The index is a cache: when it fails, open it again, then build it again, then do without its file."""
        path, files = self._state.path(f"{self.name}.index.sqlite"), self._state.files
        with self._state.lock.if_possible():
            for attempt in ("as it is", "reopened", "rebuilt"):
                try:
                    if attempt == "rebuilt":
                        files.remove(path)
                        files.remove(f"{path}-journal")
                    self._index = self._index or Index(files.connect(path), self.logs, in_memory=False)
                    return action(self._index)
                except _UNUSABLE:
                    self.close()
            try:
                self._index = Index(files.connect(":memory:"), self.logs, in_memory=True)
                return action(self._index)
            except _UNUSABLE as error:
                self.close()
                raise StorageError(f"cannot read the local state in {self._state.folder} ({error})") from None

    def _log_stamps(self) -> list[Stamp | None]:
        return [log.files.stamp(log.path) for log in self.logs]

    def _is_as_left(self) -> bool:
        """Whether no file has changed since the last refresh, which a long-lived node can tell without the index."""
        if self._left is None or self._left[0] != self._log_stamps() or self.trust(False):
            return False
        survey = Survey(self._state.files, self._folder, self.name, self._left[1])
        self._passing_problems = survey.problems
        return not (survey.changed or survey.vanished)

    def _take_in(self, index: Index, arrivals: Sequence[Event]) -> Index:
        if not arrivals and self._is_as_left():
            return index
        self._left = None
        marks = index.marks()
        log_marks = [marks.get(f":log:{number}") or Mark() for number in range(len(self.logs))]
        grown = [number for number, log in enumerate(self.logs) if log_has_news(log, log_marks[number])]
        survey = Survey(self._state.files, self._folder, self.name, marks)
        trust = self.trust(index.hint("keys") is not None)
        rejudge = trust and trust.must_screen_again(index)
        if grown or survey.changed or survey.vanished or arrivals or rejudge:
            with index.transaction():
                intake = Intake(index, self.name, self.machine, log_marks)
                for number in grown:
                    read_log(intake, number, log_marks[number])
                survey.read(intake, self._progress)
                for event in arrivals:
                    intake.add(event)
                intake.flush()
                if trust := trust or self.trust(intake.statements_came or intake.warrants_came):
                    trust.screen(intake)
                intake.finish()
                for number, mark in enumerate(log_marks):
                    index.set_mark(f":log:{number}", mark)
            marks = index.marks()
        self.heads = read_heads(index)
        self._passing_problems = survey.problems
        self._journal_size, self._appended = log_marks[JOURNAL].offset, False
        self._left = None if trust else (self._log_stamps(), marks)
        return index
