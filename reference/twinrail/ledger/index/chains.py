"""Each writer's hash chain, as far as it has arrived: its head, and its gaps, edits and forks.

Each event is a link. One that did not simply extend its chain when it came is also a joint, and only joints are
ever looked at again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from twinrail.ledger.index.database import Index, insert_many
from twinrail.ledger.logs.shards import parse_name
from twinrail.protocol.errors import Problem
from twinrail.protocol.events import FOLLOW_UP_TO, HASH_CHARS, Event
from twinrail.protocol.mail.pruning import is_plain_message

CHAIN_OF = ":chain:"
"""With a writer's name, the source under which the index keeps what is wrong with its chain."""
_TRUSTED = "AND NOT EXISTS (SELECT 1 FROM distrusted d WHERE (d.actor, d.n, d.hash) = (x.actor, x.n, x.hash))"
_SET_HEAD = "INSERT OR REPLACE INTO heads VALUES(?,?,?,?,?)"
_GROW = "INSERT OR REPLACE INTO sizes VALUES(?1, ?2 + coalesce((SELECT bytes FROM sizes WHERE actor=?1), 0))"


class Head:
    __slots__ = ("hash", "n", "seq", "time_s")

    def __init__(self, n: int = 0, hash: str = "", seq: int = 0, time_s: float = 0.0) -> None:
        self.n, self.hash, self.seq, self.time_s = n, hash, seq, time_s


def read_heads(index: Index) -> dict[str, Head]:
    return {actor: Head(*rest) for actor, *rest in index.db.execute("SELECT * FROM heads")}


def mismatches(index: Index) -> dict[str, str]:
    """The writers whose shard may lack events that are held here, each with a text that changes as the lack does.

    It weighs the bytes held against those read, and counts bad lines and copies. No event is looked at.
    """
    unmatched_bytes: dict[str, int] = dict(index.db.execute("SELECT * FROM sizes"))
    bad_lines, odd_bytes = dict.fromkeys(unmatched_bytes, 0), dict.fromkeys(unmatched_bytes, 0)
    query = "SELECT name, offset, size, (SELECT count(*) FROM problems WHERE source=name) FROM marks"
    for name, offset, size, bad in index.db.execute(query):
        if (shard := parse_name(name)) and shard.owner in unmatched_bytes:
            bad_lines[shard.owner] += bad
            if not shard.conflict_copy:
                unmatched_bytes[shard.owner] -= offset
            if shard.conflict_copy or offset == 0:
                odd_bytes[shard.owner] += size + offset
    sums = {actor: (unmatched_bytes[actor], bad_lines[actor], odd_bytes[actor]) for actor in unmatched_bytes}
    return {actor: " ".join(map(str, each)) for actor, each in sums.items() if any(each)}


def is_pruned(index: Index, event: Event) -> bool:
    query = "SELECT 1 FROM tombstones WHERE actor=? AND n=? AND hash=?"
    return bool(index.db.execute(query, link_of(event)).fetchone()) and is_plain_message(event)


def link_of(event: Event) -> tuple[str, int, str]:
    """Its key in the tables of links, joints and tombstones."""
    return event.actor, event.n, event.hash[:HASH_CHARS]


class Chains:
    """Made anew for each refresh, since another process may have moved the heads."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._db = db = index.db
        self.heads = read_heads(index)
        self.ceilings: dict[str, int] = dict(db.execute("SELECT actor, max(n) FROM distrusted GROUP BY actor"))
        """For each writer with distrusted events, the highest of their numbers."""
        self.floors: dict[str, int] = {}
        """For each writer with new events, the lowest of their numbers."""
        self.has_prunes = db.execute("SELECT 1 FROM prunes LIMIT 1").fetchone() is not None
        self.disturbed = False
        """A joint came, so the list of problems is out of date."""

    def knows(self, event: Event) -> bool:
        head = self.heads.get(event.actor)
        if (head is None or head.n < event.n <= FOLLOW_UP_TO) and event.n > self.ceilings.get(event.actor, -1):
            return False
        if self._db.execute("SELECT 1 FROM links WHERE actor=? AND n=? AND hash=?", link_of(event)).fetchone():
            return True
        return self.has_prunes and is_pruned(self._index, event)

    def is_continued_by(self, events: list[Event]) -> bool:
        """Whether these events of one writer follow its head and each other, so that none is known or a joint."""
        head = self.heads.get(events[0].actor) or Head()
        n, prev = head.n, head.hash
        for event in events:
            n += 1
            if event.n != n or event.prev != prev or event.seq > FOLLOW_UP_TO:
                return False
            prev = event.hash
        return n <= FOLLOW_UP_TO and head.n >= self.ceilings.get(events[0].actor, 0)

    def continue_with(self, events: Sequence[Event], refs: Sequence[int], size_bytes: int) -> None:
        """As `extend`, where `is_continued_by` holds. Only the ends need a look, which saves 3% of a first read."""
        self._follow(events[0])
        last, head = events[-1], self.heads[events[0].actor]
        head.n, head.hash, head.time_s = last.n, last.hash, last.time_s
        head.seq = max(head.seq, *[event.seq for event in events])
        self._store(events, refs, {last.actor: size_bytes})

    def extend(self, events: Sequence[Event], refs: Sequence[int]) -> None:
        """Add new events, which lie at `refs`."""
        growth: dict[str, int] = {}
        for event in events:
            self._follow(event)
            growth[event.actor] = growth.get(event.actor, 0) + len(event.line) + 1
        self._store(events, refs, growth)

    def report(self, ledger: str) -> None:
        """Looks at every joint again, and forgets those that have come to fit."""
        found: dict[tuple[str, str], list[tuple[int, int]]] = {}
        for actor, n, own, prev in self._db.execute(f"SELECT * FROM joints x WHERE 1 {_TRUSTED}").fetchall():
            faults = self._faults(actor, n, prev)
            for kind, first, last in faults:
                found.setdefault((actor, kind), []).append((first, last))
            if not faults:
                self._db.execute("DELETE FROM joints WHERE actor=? AND n=? AND hash=?", (actor, n, own))
        self._db.execute("DELETE FROM problems WHERE source GLOB ?", (f"{CHAIN_OF}*",))
        for number, ((actor, kind), spans) in enumerate(sorted(found.items())):
            self._index.report(CHAIN_OF + actor, number, _problem(ledger, actor, kind, spans))

    def _follow(self, event: Event) -> None:
        actor, n = event.actor, event.n
        head = self.heads.get(actor) or self.heads.setdefault(actor, Head())
        self.floors[actor] = min(n, self.floors.get(actor, n))
        if head.seq < event.seq <= FOLLOW_UP_TO:
            head.seq = event.seq
        if event.classic:
            head.time_s = max(head.time_s, event.time_s)
            return
        if n != head.n + 1 or event.prev != head.hash:
            self._db.execute("INSERT OR IGNORE INTO joints VALUES(?,?,?,?)", (*link_of(event), event.prev[:HASH_CHARS]))
            self.disturbed = True
        if head.n < n <= FOLLOW_UP_TO:
            head.n, head.hash, head.time_s = n, event.hash, event.time_s

    def _store(self, events: Sequence[Event], refs: Sequence[int], growth_bytes: Mapping[str, int]) -> None:
        links = [(event.actor, event.n, event.hash[:HASH_CHARS], ref) for event, ref in zip(events, refs)]
        insert_many(self._db, "INSERT OR IGNORE INTO links VALUES(?,?,?,?)", links)
        for actor, size_bytes in growth_bytes.items():
            head = self.heads[actor]
            self._db.execute(_SET_HEAD, (actor, head.n, head.hash, head.seq, head.time_s))
            self._db.execute(_GROW, (actor, size_bytes))

    def _faults(self, actor: str, n: int, prev: str) -> list[tuple[str, int, int]]:
        near = "actor=?1 AND n BETWEEN ?2 AND ?3"
        query = f"SELECT n, hash FROM links x WHERE {near} {_TRUSTED} UNION SELECT n, hash FROM tombstones WHERE {near}"
        rows = self._db.execute(query, (actor, max(n - 1, 1), n)).fetchall()
        before = [found for number, found in rows if number < n]
        faults = [("fork", n, n)] if len(rows) - len(before) > 1 else []
        if n > 1 and not before:
            query = f"SELECT n FROM {{}} x WHERE actor=? AND n<? {_TRUSTED} ORDER BY n DESC LIMIT 1"
            lasts = (self._db.execute(query.format(table), (actor, n)).fetchone() for table in ("links", "tombstones"))
            (last,) = max(row or (0,) for row in lasts)
            faults.append(("gap", last + 1, n - 1))
        elif n > 1 and prev not in before:
            faults.append(("edit", n - 1, n - 1))
        return faults


def _problem(ledger: str, actor: str, kind: str, spans: list[tuple[int, int]]) -> Problem:
    spans = sorted(set(spans))
    numbers = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in spans[:5])
    numbers += f" and {len(spans) - 5} more" if len(spans) > 5 else ""
    if kind == "gap":
        what = f"gap in {actor}'s {ledger}: event {numbers} has not arrived"
        return Problem(kind, what, f"wait for the sync, or run `twinrail tick` on {actor} to restore its shard")
    if kind == "fork":
        what = f"fork in {actor}'s {ledger}: two events have the number {numbers}; both are kept"
        return Problem(kind, what, f"if two machines use the name {actor}, give one another with `twinrail init NAME`")
    what = f"broken chain in {actor}'s {ledger}: event {numbers} is not the one that its successor follows"
    return Problem(kind, what, f"the line was edited; run `twinrail tick` on {actor} to restore the original")
