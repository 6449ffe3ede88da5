"""Which events in the chain of a machine with a key count, found with as few checks as the chain allows."""

from __future__ import annotations

from twinrail.ledger.index.chains import HASH_CHARS
from twinrail.ledger.index.database import JOURNAL
from twinrail.protocol.events import FOLLOW_UP_TO
from twinrail.protocol.keys import signatures
from twinrail.protocol.keys import statements as deeds
from twinrail.protocol.keys.machines import REVOKED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from twinrail.ledger.index.database import Index
    from twinrail.ledger.trust.keygen import Keygen
    from twinrail.protocol.events import Event
    from twinrail.protocol.keys.gate import Objection
    from twinrail.protocol.keys.machines import Standing

    Changes = dict[int, Objection | None]
    """By ref: the new verdict on each event whose verdict changed. None means that it counts."""

CHECKPOINTS = 256
_OWN_OR_TRUSTED = f"(ref&3={JOURNAL} OR ref NOT IN (SELECT ref FROM distrusted WHERE actor=?1))"


def check_signature(keygen: Keygen, ledger: str, line: bytes, key: str) -> Objection | None:
    bare, signature = signatures.split(line, key)
    signer = keygen.signer(signatures.event_statement(ledger, bare), signature)
    if signer is None:
        return signatures.CANNOT_CHECK, "cannot check here: ssh-keygen is missing or does not work"
    return None if signer else (signatures.BAD, "bad signature: the line is not what its machine signed")


def announces_revocation(event: Event, standing: Standing, kept: Collection[str]) -> bool:
    """Whether a revoked machine wrote this to say so, which its history cannot list.

    It has to follow that history directly, or a thief could write it again to vouch for what lies between.
    """
    carried = deeds.carried_by(event) if standing.status == REVOKED else None
    if not carried or deeds.name_of(carried[0]) != standing.line[0].id:
        return False
    follows = deeds.place(event.n - 1, event.prev) in kept
    if standing.line[1:]:
        return follows and signatures.claimed_tag(event.line) == signatures.tag(standing.line[1].key)
    # The machine never had a key, and this may be its first event.
    return follows or (event.n, event.prev) == (1, "")


class Walk:
    """One writer's chain, from the newest event down. An event that counts vouches for the one that it follows."""

    def __init__(self, index: Index, ledger: str, actor: str, keygen: Keygen) -> None:
        self._index, self._ledger, self._actor, self._keygen = index, ledger, actor, keygen
        rows = index.db.execute("SELECT ref, kind, reason FROM distrusted WHERE actor=?", (actor,))
        self._before: Changes = {ref: (kind, reason) for ref, kind, reason in rows}
        self._changes: Changes = {}

    def release(self) -> Changes:
        """For a machine that turns out to have no key."""
        return dict.fromkeys(self._before)

    def judge(self, standing: Standing, kept: Collection[str], floor: int, is_new: Callable[[int], bool]) -> Changes:
        """Events that are not `is_new` keep their verdict unless one vouches for them; none lies below `floor`."""
        if floor == 0:
            self._classic(standing, kept, is_new)
        level, vouched = 2**62, set[str]()
        while rows := self._level(level):
            level, changes = rows[0][0], len(self._changes)
            events, trusted = self._index.events_at([ref for _, _, ref in rows]), []
            for _, name, ref in rows:
                if name in vouched or deeds.place(level, name) in kept or self._bridged(level, name):
                    verdict = None
                else:
                    verdict = self._own_word(standing, kept, events[ref], ref) if is_new(ref) else self._before.get(ref)
                self._note(ref, verdict)
                trusted += [] if verdict else [events[ref]]
            if level < floor and len(self._changes) == changes:
                break
            # Between two irregular places the chain is unbroken, so only its lowest event needs another look.
            bottom = self._irregular(level) + 1 if trusted else level
            if bottom < level:
                level, vouched = bottom, {name for n, name, _ in self._level(bottom) if n == bottom}
            else:
                level, vouched = level - 1, {event.prev[:HASH_CHARS] for event in trusted}
        return self._changes

    def _classic(self, standing: Standing, kept: Collection[str], is_new: Callable[[int], bool]) -> None:
        unsigned = standing.objection(b"")
        for name, ref in self._index.db.execute("SELECT hash, ref FROM links WHERE actor=? AND n=0", (self._actor,)):
            if is_new(ref):
                self._note(ref, None if deeds.place(0, name) in kept else unsigned)

    def _own_word(self, standing: Standing, kept: Collection[str], event: Event, ref: int) -> Objection | None:
        if announces_revocation(event, standing, kept):
            before = standing.line[1:]
            return check_signature(self._keygen, self._ledger, event.line, before[0].key) if before else None
        objection = standing.objection(event.line)
        # What is in the journal was signed here a moment ago.
        if objection or ref & 3 == JOURNAL:
            return objection
        return check_signature(self._keygen, self._ledger, event.line, standing.key)

    def _bridged(self, n: int, name: str) -> bool:
        """Whether a pruned message followed this event, by the word of a PRUNE that counts, which lies above."""
        query = "SELECT ref FROM all_tombstones WHERE actor=? AND n=? AND prev=?"
        refs = self._index.db.execute(query, (self._actor, n + 1, name)).fetchall()
        return any(self._changes.get(ref, self._before.get(ref)) is None for (ref,) in refs)

    def _note(self, ref: int, verdict: Objection | None) -> None:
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
        deeds.place(n, name)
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
