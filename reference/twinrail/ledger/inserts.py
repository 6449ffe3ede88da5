"""Putting many rows into the index."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Sequence

_ROWS = 90  # With ten columns, this stays under the 999 values that an old SQLite takes in one statement.


def insert_many(db: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """As `executemany` for a statement that ends in `VALUES(…)`, but with many rows in each step, which is quicker."""
    whole = len(rows) - len(rows) % _ROWS
    if whole:
        wide = statement + f",{statement.rpartition('VALUES')[2]}" * (_ROWS - 1)
        values = [value for row in rows[:whole] for value in row]
        step = _ROWS * len(rows[0])
        db.executemany(wide, [values[start : start + step] for start in range(0, len(values), step)])
    db.executemany(statement, rows[whole:])
