"""The SQLite cache over a ledger's local logs: where each topic's events lie, and a summary of each topic.

It holds nothing that the logs and the shards do not, so it can be thrown away at any time.
"""

from __future__ import annotations

from twinrail.ledger.index import chains
from twinrail.ledger.logs.lines import Mark, parse
from twinrail.protocol.errors import Problem

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Any

    from twinrail.ledger.logs.lines import Log
    from twinrail.protocol.events import Event
    from twinrail.protocol.topics import Summary

# Raise this with any change to the tables, or to what a fold makes of the same events.
VERSION = 3
_SCHEMA = """
CREATE TABLE marks(name TEXT PRIMARY KEY, size, version, offset, lines, check_from, crc) WITHOUT ROWID;
CREATE TABLE problems(source TEXT, line INTEGER, kind, what, fix, PRIMARY KEY(source, line)) WITHOUT ROWID;
CREATE TABLE hints(name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE answers(topic TEXT, ref INTEGER, signer TEXT, PRIMARY KEY(topic, ref)) WITHOUT ROWID;
CREATE TABLE withheld(topic TEXT, ref INTEGER, kind, reason, at_gate, PRIMARY KEY(topic, ref)) WITHOUT ROWID;
"""
JOURNAL, RECOVERED, HEARD, MEMORY = range(4)
_MAX_VARIABLES = 900


class StaleIndex(Exception):
    """The index does not fit the logs."""


def make_ref(log: int, offset: int, size: int) -> int:
    """Where a line lies, as one number: 40 bits of offset, 21 of size and 2 for the log."""
    return offset << 23 | size << 2 | log


def make_refs(log: int, offset: int, sizes: Iterable[int]) -> list[int]:
    """`make_ref` for lines that follow one another."""
    refs, start = [], make_ref(log, offset, 0)
    for size in sizes:
        refs.append(start + 4 * size)
        start += size + 1 << 23
    return refs


class Index:
    """Methods raise `sqlite3.Error` or `StaleIndex` when it is unusable."""

    def __init__(self, db: sqlite3.Connection, logs: Sequence[Log], *, in_memory: bool) -> None:
        self.db = db
        self.logs = logs
        self.memory = bytearray() if in_memory else None
        """Without an index file, new lines that the disk would not take either are kept here."""
        try:
            db.executescript(
                "PRAGMA journal_mode=PERSIST; PRAGMA journal_size_limit=1048576; "
                "PRAGMA synchronous=NORMAL; PRAGMA cache_size=-24000"
            )
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version == 0:
                tables = _SCHEMA + chains.SCHEMA + SCHEMA
                db.executescript(f"BEGIN; {tables} PRAGMA user_version={VERSION}; COMMIT")
            elif version != VERSION:
                raise StaleIndex
        except BaseException:
            db.close()
            raise

    def marks(self) -> dict[str, Mark]:
        return {row[0]: Mark(*row[1:]) for row in self.db.execute("SELECT * FROM marks")}

    def set_mark(self, name: str, mark: Mark) -> None:
        self.db.execute("INSERT OR REPLACE INTO marks VALUES(?,?,?,?,?,?,?)", (name, *mark.as_row()))

    def forget(self, source: str) -> None:
        """Drop how far a file was read, and what was wrong with it. Its events stay."""
        self.db.execute("DELETE FROM marks WHERE name=?", (source,))
        self.db.execute("DELETE FROM problems WHERE source=?", (source,))

    def report(self, source: str, line: int, problem: Problem) -> None:
        row = (source, line, problem.kind, problem.what, problem.fix)
        self.db.execute("INSERT OR REPLACE INTO problems VALUES(?,?,?,?,?)", row)

    def problems(self) -> list[Problem]:
        return [Problem(*row) for row in self.db.execute("SELECT kind, what, fix FROM problems ORDER BY source, line")]

    def hint(self, name: str) -> Any:
        row = self.db.execute("SELECT value FROM hints WHERE name=?", (name,)).fetchone()
        return row[0] if row else None

    def set_hint(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO hints VALUES(?,?)", (name, value))

    def last_change(self) -> int:
        return self.db.execute("SELECT max(changed) FROM topics").fetchone()[0] or 0

    def refs_of(self, topics: Sequence[str]) -> Iterator[tuple[str, str]]:
        for start in range(0, len(topics), _MAX_VARIABLES):
            some = topics[start : start + _MAX_VARIABLES]
            yield from self.db.execute(
                f"SELECT topic, refs FROM topics WHERE topic IN ({'?,' * (len(some) - 1)}?)", some
            )

    def load(self, rows: Iterable[tuple[str, str]]) -> dict[str, list[Event]]:
        """The events of each (topic, refs). A topic whose events are all withheld is left out."""
        try:
            wanted = {topic: [int(ref) for ref in refs.split()] for topic, refs in rows}
        except (ValueError, AttributeError):
            raise StaleIndex from None
        events = self.events_at({ref for refs in wanted.values() for ref in refs})
        return {topic: [events[ref] for ref in refs] for topic, refs in wanted.items() if refs}

    def events_at(self, refs: Iterable[int]) -> dict[int, Event]:
        by_log: dict[int, list[int]] = {}
        for ref in sorted(refs):
            by_log.setdefault(ref & 3, []).append(ref)
        events = {}
        for number, some in by_log.items():
            spans = [(ref >> 23, ref >> 2 & 0x1FFFFF) for ref in some]
            if number == MEMORY:
                lines = [bytes((self.memory or b"")[offset : offset + size]) for offset, size in spans]
            else:
                lines = self.logs[number].files.read_spans(self.logs[number].path, spans)
            for ref, line in zip(some, lines):
                event, _ = parse(line)
                if event is None:
                    raise StaleIndex
                events[ref] = event
        return events


SCHEMA = """
CREATE TABLE topics(changed INTEGER PRIMARY KEY, topic TEXT UNIQUE, refs TEXT,
                    kind TEXT, open INTEGER, awaits INTEGER, since_s REAL, due_s REAL, holder TEXT, readers TEXT);
CREATE INDEX open_topics ON topics(kind, holder) WHERE open;
CREATE INDEX shelves ON topics(holder, since_s) WHERE holder IS NOT NULL;
CREATE INDEX transcript ON topics(since_s) WHERE holder GLOB 'said:*';
CREATE INDEX awaiting_topics ON topics(changed) WHERE awaits;
CREATE INDEX timed_topics ON topics(due_s, since_s) WHERE due_s IS NOT NULL;
CREATE INDEX mail_topics ON topics(changed, readers) WHERE readers IS NOT NULL;
"""
INSERT = "INSERT OR REPLACE INTO topics VALUES(?,?,?,?,?,?,?,?,?,?)"
_NULL = float("nan")


def row(changed: int, topic: str, refs: str, summary: Summary) -> tuple[object, ...]:
    """Python looks for an adapter for each None and bool, at several times the cost. SQLite stores NaN as NULL."""
    kind, is_open, awaits, since_s, due_s, shelf, readers = summary
    return (
        changed,
        topic,
        refs,
        kind,
        1 if is_open else 0,
        1 if awaits else 0,
        _NULL if since_s is None else since_s,
        _NULL if due_s is None else due_s,
        _NULL if shelf is None else shelf,
        _NULL if readers is None else readers,
    )
