"""Which events in the chain of a machine with a key count, found with as few checks as the chain allows."""

from __future__ import annotations

from collections.abc import Callable, Collection

from twinrail.ledger.index.database import JOURNAL, Index
from twinrail.protocol.events import FOLLOW_UP_TO, HASH_CHARS, Event
from twinrail.protocol.keys import signatures, statements
from twinrail.protocol.keys.machines import MachineIdentity
from twinrail.protocol.keys.signatures import FindSigner, Objection

Changes = dict[int, "Objection | None"]
"""By ref: the new verdict on each event whose verdict changed. None means that it counts."""

CHECKPOINTS = 256
_OWN_OR_TRUSTED = f"(ref&3={JOURNAL} OR ref NOT IN (SELECT ref FROM distrusted WHERE actor=?1))"


class ChainCheck:
    """One writer's chain, from the newest event down. If an event counts, so does the one that it follows."""

    def __init__(self, index: Index, ledger: str, actor: str, find_signer: FindSigner) -> None:
        self._index, self._ledger, self._actor, self._find_signer = index, ledger, actor, find_signer
        rows = index.db.execute("SELECT ref, kind, reason FROM distrusted WHERE actor=?", (actor,))
        self._before: Changes = {ref: Objection(kind, reason) for ref, kind, reason in rows}
        self._changes: Changes = {}

    def release(self) -> Changes:
        """For a machine that turns out to have no key."""
        return dict.fromkeys(self._before)

    def judge(
        self, identity: MachineIdentity, preserved: Collection[str], floor: int, is_new: Callable[[int], bool]
    ) -> Changes:
        """An event that is not `is_new` keeps its verdict unless a good one follows it. None lies below `floor`."""
        if floor == 0:
            self._classic(identity, preserved, is_new)
        level, followed = 2**62, set[str]()
        while rows := self._level(level):
            level, changes = rows[0][0], len(self._changes)
            events, trusted = self._index.events_at([ref for _, _, ref in rows]), []
            for _, name, ref in rows:
                if name in followed or statements.place(level, name) in preserved or self._bridged(level, name):
                    verdict = None
                else:
                    verdict = (
                        self._by_its_signature(identity, preserved, events[ref], ref)
                        if is_new(ref)
                        else self._before.get(ref)
                    )
                self._decide(ref, verdict)
                trusted += [] if verdict else [events[ref]]
            if level < floor and len(self._changes) == changes:
                break
            # Between two irregular places the chain is unbroken, so only its lowest event needs another look.
            bottom = self._irregular(level) + 1 if trusted else level
            if bottom < level:
                level, followed = bottom, {name for n, name, _ in self._level(bottom) if n == bottom}
            else:
                level, followed = level - 1, {event.prev[:HASH_CHARS] for event in trusted}
        return self._changes

    def _classic(self, identity: MachineIdentity, preserved: Collection[str], is_new: Callable[[int], bool]) -> None:
        unsigned = identity.objection(b"")
        for name, ref in self._index.db.execute("SELECT hash, ref FROM links WHERE actor=? AND n=0", (self._actor,)):
            if is_new(ref):
                self._decide(ref, None if statements.place(0, name) in preserved else unsigned)

    def _by_its_signature(
        self, identity: MachineIdentity, preserved: Collection[str], event: Event, ref: int
    ) -> Objection | None:
        if identity.announces_revocation(event, preserved):
            before = identity.lineage[1:]
            return signatures.check_line(self._find_signer, self._ledger, event.line, before[0].key) if before else None
        objection = identity.objection(event.line)
        # What is in the journal was signed here a moment ago.
        if objection or ref & 3 == JOURNAL:
            return objection
        return signatures.check_line(self._find_signer, self._ledger, event.line, identity.key)

    def _bridged(self, n: int, name: str) -> bool:
        """Whether a pruned message followed this event, by the word of a PRUNE that counts, which lies above."""
        query = "SELECT ref FROM all_tombstones WHERE actor=? AND n=? AND prev=?"
        refs = self._index.db.execute(query, (self._actor, n + 1, name)).fetchall()
        return any(self._changes.get(ref, self._before.get(ref)) is None for (ref,) in refs)

    def _decide(self, ref: int, verdict: Objection | None) -> None:
        if verdict != self._before.get(ref):
            self._changes[ref] = verdict

    def _level(self, at_most: int) -> list[tuple[int, str, int]]:
        highest = "SELECT max(n) FROM links WHERE actor=?1 AND n<=?2"
        query = f"SELECT n, hash, ref FROM links WHERE actor=?1 AND n>0 AND n=({highest})"
        return self._index.db.execute(query, (self._actor, at_most)).fetchall()

    def _irregular(self, at_most: int) -> int:
        """The highest place with a gap below it, a fork, an edit or an event that did not count."""
        queries = (f"SELECT max(n) FROM {table} WHERE actor=? AND n<=?" for table in ("joints", "distrusted"))
        return max(self._index.db.execute(query, (self._actor, at_most)).fetchone()[0] or 0 for query in queries)


def history(index: Index, actor: str, until_s: float) -> list[str]:
    """Places from which all of a writer's events that now count can be reached by following `prev`.

    Those are the ends of its unbroken runs and its classic events. Checkpoints in between keep one damaged line from
    cutting off all that lies before it. The last events are left out if stamped later than `until_s`.
    What is in this machine's journal is its own, even while somebody else's key holds its name.
    """
    query = f"SELECT n, hash, ref FROM links WHERE actor=?1 AND {_OWN_OR_TRUSTED} ORDER BY n, hash"
    rows = index.db.execute(query, (actor,)).fetchall()
    while rows and index.events_at([rows[-1][2]])[rows[-1][2]].time_s > until_s:
        rows.pop()
    joints = {n for (n,) in index.db.execute("SELECT n FROM joints WHERE actor=?", (actor,))}
    refs = {ref for _, _, ref in rows}
    stones = index.db.execute("SELECT n, ref FROM tombstones WHERE actor=?", (actor,))
    bridged = {n for n, ref in stones if ref in refs} - joints
    step = len(rows) // CHECKPOINTS + 1
    return [
        statements.place(n, name)
        for (n, name, _), (following, _, _) in zip(rows, [*rows[1:], (0, "", 0)])
        if n % step == 0
        or following <= n
        or n in joints
        or following in joints
        or any(between not in bridged for between in range(n + 1, following))
    ]


def reset_head(index: Index, actor: str) -> None:
    """An event that does not count must not move its machine's counter, clock or signs of life.

    One in this machine's journal does: it may come to count at any moment, and its number must not be used again.
    """
    counted = f"SELECT ref FROM links WHERE actor=?1 AND {_OWN_OR_TRUSTED} AND"
    last = index.db.execute(f"{counted} n>0 AND n<=?2 ORDER BY n DESC, ref&3 LIMIT 1", (actor, FOLLOW_UP_TO)).fetchall()
    rows = last or index.db.execute(f"{counted} n=0", (actor,)).fetchall()
    event = max(index.events_at([ref for (ref,) in rows]).values(), key=lambda each: each.time_s, default=None)
    index.db.execute("DELETE FROM heads WHERE actor=?", (actor,))
    if event:
        head = event.n, event.hash if event.n else "", event.seq if event.seq <= FOLLOW_UP_TO else 0, event.time_s
        index.db.execute("INSERT INTO heads VALUES(?,?,?,?,?)", (actor, *head))
