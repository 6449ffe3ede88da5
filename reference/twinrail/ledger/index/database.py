"""The SQLite cache over a ledger's local logs: where each topic's events lie, and a summary of each topic.

It holds nothing that the logs and the shards do not, so it can be thrown away at any time.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from twinrail.ledger.logs.lines import Log, Mark, parse
from twinrail.protocol.errors import Problem
from twinrail.protocol.events import Event
from twinrail.protocol.topics import Summary

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from typing import Any

# Raise this with any change to the tables, or to what a fold makes of the same events.
VERSION = 8
_SCHEMA = """
-- How far each file has been read, and what is wrong with it.
CREATE TABLE marks(name TEXT PRIMARY KEY, size, version, offset, lines, check_from, crc) WITHOUT ROWID;
CREATE TABLE problems(source TEXT, line INTEGER, kind, what, fix, PRIMARY KEY(source, line)) WITHOUT ROWID;
CREATE TABLE hints(name TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- `changed` counts up, so the topic that changed last comes last. The columns after `refs` are a Summary.
CREATE TABLE topics(changed INTEGER PRIMARY KEY, topic TEXT UNIQUE, refs TEXT, kind TEXT, open INTEGER, awaits INTEGER,
                    holder TEXT, listing TEXT, rank REAL, timer_start_s REAL, due_s REAL, readers TEXT,
                    waits_for TEXT, outcome TEXT, ended_s REAL);
CREATE INDEX open_topics ON topics(kind, holder) WHERE open;
CREATE INDEX noted_topics ON topics(changed) WHERE holder='~noted';
CREATE INDEX listings ON topics(listing, rank) WHERE listing IS NOT NULL;
CREATE INDEX transcript ON topics(rank) WHERE listing GLOB 'said:*';
CREATE INDEX awaiting_topics ON topics(changed) WHERE awaits;
CREATE INDEX timed_topics ON topics(due_s, timer_start_s) WHERE due_s IS NOT NULL;
CREATE INDEX waiting_topics ON topics(changed, topic, waits_for) WHERE waits_for IS NOT NULL;
CREATE INDEX outcomes ON topics(ended_s, outcome) WHERE ended_s IS NOT NULL;
CREATE INDEX mail_topics ON topics(changed, readers) WHERE readers IS NOT NULL;

-- Each inbox's queue of unread letters.
CREATE TABLE queues(reader TEXT PRIMARY KEY, looked_to INTEGER, terms TEXT) WITHOUT ROWID;
CREATE TABLE unread(reader TEXT, topic TEXT, changed INTEGER, place BLOB, sender BLOB);
CREATE INDEX unread_in_order ON unread(reader, place, changed);
CREATE INDEX unread_by_sender ON unread(reader, sender, place);
CREATE INDEX unread_by_topic ON unread(topic);
CREATE TABLE unread_senders(reader TEXT, sender BLOB, letters INTEGER, PRIMARY KEY(reader, sender)) WITHOUT ROWID;
CREATE TRIGGER queued AFTER INSERT ON unread BEGIN
    INSERT OR IGNORE INTO unread_senders VALUES(new.reader, new.sender, 0);
    UPDATE unread_senders SET letters=letters+1 WHERE reader=new.reader AND sender=new.sender;
END;
CREATE TRIGGER unqueued AFTER DELETE ON unread BEGIN
    UPDATE unread_senders SET letters=letters-1 WHERE reader=old.reader AND sender=old.sender;
END;

-- Each writer's chain. Classic events are links with the number 0.
CREATE TABLE heads(actor TEXT PRIMARY KEY, n INTEGER, hash TEXT, seq INTEGER, time_s REAL) WITHOUT ROWID;
CREATE TABLE sizes(actor TEXT PRIMARY KEY, bytes INTEGER) WITHOUT ROWID;
CREATE TABLE links(actor TEXT, n INTEGER, hash TEXT, ref INTEGER, PRIMARY KEY(actor, n, hash)) WITHOUT ROWID;
CREATE TABLE joints(actor TEXT, n INTEGER, hash TEXT, prev TEXT, PRIMARY KEY(actor, n, hash)) WITHOUT ROWID;

-- A tombstone stands in the chain for a pruned message, once its PRUNE counts.
CREATE TABLE prunes(ref INTEGER PRIMARY KEY, actor TEXT, counts INTEGER);
CREATE TABLE all_tombstones(actor TEXT, n INTEGER, hash TEXT, prev TEXT, ref INTEGER,
                            PRIMARY KEY(actor, n, hash, ref)) WITHOUT ROWID;
CREATE VIEW tombstones AS SELECT t.* FROM all_tombstones t CROSS JOIN prunes USING(ref) WHERE counts;

-- What keys have ruled. A distrusted event stays a link, and is no part of the chain.
CREATE TABLE distrusted(actor TEXT, n INTEGER, hash TEXT, ref INTEGER, kind TEXT, reason TEXT,
                        PRIMARY KEY(actor, n, hash)) WITHOUT ROWID;
CREATE TABLE answers(topic TEXT, ref INTEGER, signer TEXT, PRIMARY KEY(topic, ref)) WITHOUT ROWID;
CREATE TABLE withheld(topic TEXT, ref INTEGER, kind, reason, at_gate, PRIMARY KEY(topic, ref)) WITHOUT ROWID;
"""
JOURNAL, RECOVERED, HEARD, MEMORY = range(4)
PAGE_TOPICS = 500
"""How many topics are loaded at once where there is no telling how many there are."""
_MAX_VARIABLES = 900
_ROWS_PER_STEP = 24  # More would gain little, and leave more over to go one at a time.
_NULL = float("nan")  # SQLite stores it as NULL.


class StaleIndex(Exception):
    """The index does not fit the logs."""


def make_ref(log: int, offset: int, size: int) -> int:
    """Where a line lies, as one number: 40 bits of offset, 21 of size and 2 for the log."""
    return offset << 23 | size << 2 | log


def log_of(ref: int) -> int:
    return ref & 3


def size_of(ref: int) -> int:
    return ref >> 2 & 0x1FFFFF


def offset_of(ref: int) -> int:
    return ref >> 23


def log_source(log: int) -> str:
    """The name under which a local log's mark and its problems are kept."""
    return f":log:{log}"


def make_refs(log: int, offset: int, sizes: Iterable[int]) -> list[int]:
    """`make_ref` for lines that follow one another."""
    refs, start = [], make_ref(log, offset, 0)
    for size in sizes:
        refs.append(start + 4 * size)
        start += size + 1 << 23
    return refs


class Index:
    """Methods raise `sqlite3.Error` or `StaleIndex` when it is unusable."""

    def __init__(
        self, db: sqlite3.Connection, logs: Sequence[Log], *, in_memory: bool, read_only: bool = False
    ) -> None:
        """One that is `read_only` is in memory, and does not touch the logs either."""
        self.db, self.logs, self._in_memory, self.read_only = db, logs, in_memory, read_only
        self.memory = bytearray()
        """Without an index file, the new lines that cannot go to a log."""
        try:
            db.executescript(
                "PRAGMA journal_mode=PERSIST; PRAGMA journal_size_limit=1048576; "
                "PRAGMA synchronous=NORMAL; PRAGMA cache_size=-24000"
            )
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version == 0:
                db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version={VERSION}; COMMIT")
            elif version != VERSION:
                raise StaleIndex
        except BaseException:
            db.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.db:
            self.db.execute("BEGIN")
            yield

    def keep(self, log: int, lines: bytes) -> tuple[int, int]:
        """Append to a log, or failing that to the memory. Returns which it was, and the offset."""
        if not self.read_only:
            try:
                return log, self.logs[log].append(lines, durable=False)
            except OSError:
                if not self._in_memory:
                    raise
        self.memory += lines
        return MEMORY, len(self.memory) - len(lines)

    def ends(self) -> list[int]:
        return [*(log.size() for log in self.logs), len(self.memory)]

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

    def set_problems(self, source: str, problems: Iterable[Problem]) -> None:
        self.forget(source)
        for number, problem in enumerate(problems):
            self.report(source, number, problem)

    def problems(self) -> list[Problem]:
        return [Problem(*row) for row in self.db.execute("SELECT kind, what, fix FROM problems ORDER BY source, line")]

    def hint(self, name: str) -> Any:
        row = self.db.execute("SELECT value FROM hints WHERE name=?", (name,)).fetchone()
        return row[0] if row else None

    def set_hint(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO hints VALUES(?,?)", (name, value))

    def last_change(self) -> int:
        return self.db.execute("SELECT max(changed) FROM topics").fetchone()[0] or 0

    def put_topics(self, rows: Iterable[Sequence[object]], replaced: Iterable[str]) -> None:
        """Each row is a `topic_row`. `replaced` names those of the topics that the index already has."""
        self.db.executemany("DELETE FROM unread WHERE topic=?", zip(replaced))
        insert_many(self.db, "INSERT OR REPLACE INTO topics VALUES(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", rows)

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
            by_log.setdefault(log_of(ref), []).append(ref)
        events = {}
        for number, some in by_log.items():
            spans = [(offset_of(ref), size_of(ref)) for ref in some]
            if number == MEMORY:
                lines = [bytes(self.memory[offset : offset + size]) for offset, size in spans]
            else:
                lines = self.logs[number].files.read_spans(self.logs[number].path, spans)
            for ref, line in zip(some, lines):
                event, _ = parse(line)
                if event is None:
                    raise StaleIndex
                events[ref] = event
        return events


def topic_row(changed: int, topic: str, refs: str, summary: Summary) -> tuple[object, ...]:
    """It holds no None and no bool, for each of which Python would look for an adapter, at several times the cost."""
    return (
        changed,
        topic,
        refs,
        summary.kind,
        1 if summary.open else 0,
        1 if summary.awaits else 0,
        _NULL if summary.holder is None else summary.holder,
        _NULL if summary.listing is None else summary.listing,
        summary.rank,
        _NULL if summary.timer_start_s is None else summary.timer_start_s,
        _NULL if summary.due_s is None else summary.due_s,
        _NULL if summary.readers is None else summary.readers,
        _NULL if summary.waits_for is None else summary.waits_for,
        _NULL if summary.outcome is None else summary.outcome,
        _NULL if summary.ended_s is None else summary.ended_s,
    )


def insert_many(db: sqlite3.Connection, statement: str, rows: Iterable[Sequence[object]]) -> None:
    """As `executemany` for a statement that ends in `VALUES(…)`, but with many rows in each step, which is quicker."""
    values, width = list(chain.from_iterable(rows)), statement.count("?")
    step = _ROWS_PER_STEP * width
    whole = len(values) - len(values) % step
    if whole:
        wide = statement + f",{statement.rpartition('VALUES')[2]}" * (_ROWS_PER_STEP - 1)
        db.executemany(wide, [values[start : start + step] for start in range(0, whole, step)])
    db.executemany(statement, [values[start : start + width] for start in range(whole, len(values), width)])
