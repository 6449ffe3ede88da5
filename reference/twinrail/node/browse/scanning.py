"""Reading a limited stretch of a ledger's topics, with the indexes that are there anyway."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from twinrail.ledger.ledger import Ledger
from twinrail.protocol.events import Event

_BATCH_TOPICS = 40
"""Loaded at once. Each may hold events of 256 KiB."""


def last_change(ledger: Ledger) -> int:
    return int(ledger.rows("SELECT coalesce(max(changed), 0) FROM topics")[0][0])


def changed(ledger: Ledger, kind: str, above: int, below: int, limit: int) -> list[tuple[int, str]]:
    """(change, topic) for topics whose last change lies between these two, the latest first."""
    query = "SELECT changed, topic FROM topics WHERE changed>? AND changed<? AND kind=? ORDER BY changed DESC LIMIT ?"
    return ledger.rows(query, above, below, kind, limit)


def still_open(ledger: Ledger, kind: str, below: int, limit: int) -> list[tuple[int, str]]:
    query = "SELECT changed, topic FROM topics INDEXED BY open_topics WHERE open AND kind=? AND changed<? "
    return ledger.rows(query + "ORDER BY changed DESC LIMIT ?", kind, below, limit)


def events_of(ledger: Ledger, names: Sequence[str]) -> Iterator[list[Event]]:
    """For each name in turn. Empty for a topic that is gone."""
    for start in range(0, len(names), _BATCH_TOPICS):
        some = names[start : start + _BATCH_TOPICS]
        loaded = ledger.load(some)
        yield from (loaded.get(name, []) for name in some)


def drop_cache(ledger: Ledger) -> None:
    """The pages of a scan are not needed again, and a process that stays would keep them."""
    ledger.rows("PRAGMA shrink_memory")


def holds(words: Sequence[str], *texts: str) -> bool:
    """`words` are casefolded."""
    whole = " ".join(texts).casefold()
    return all(word in whole for word in words)
