"""The index's table of topics: a counter, the name, where its events lie, and then its `Summary`.

The column `holder` is the summary's shelf.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.topics import Summary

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
