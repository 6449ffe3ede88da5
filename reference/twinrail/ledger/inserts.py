"""Putting many rows into the index."""

from __future__ import annotations

from itertools import chain

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Iterable, Sequence

_ROWS = 24  # More would gain little, and leave more over to go one at a time.


def insert_many(db: sqlite3.Connection, statement: str, rows: Iterable[Sequence[object]]) -> None:
    """As `executemany` for a statement that ends in `VALUES(…)`, but with many rows in each step, which is quicker."""
    values, width = list(chain.from_iterable(rows)), statement.count("?")
    step = _ROWS * width
    whole = len(values) - len(values) % step
    if whole:
        wide = statement + f",{statement.rpartition('VALUES')[2]}" * (_ROWS - 1)
        db.executemany(wide, [values[start : start + step] for start in range(0, whole, step)])
    db.executemany(statement, [values[start : start + width] for start in range(whole, len(values), width)])
