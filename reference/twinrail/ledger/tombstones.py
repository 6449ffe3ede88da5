"""Putting tombstones in the place of pruned messages, in the index. Loaded only where there is a PRUNE."""

from __future__ import annotations

from twinrail.ledger.chains import HASH_CHARS
from twinrail.ledger.index import StaleIndex
from twinrail.protocol.pruning import is_plain_message, tombstones_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.ledger.intake import Intake
    from twinrail.protocol.events import Event


def note(intake: Intake, prune: Event, ref: int) -> None:
    """They do nothing before `settle`, since the event has yet to be screened."""
    stones, db, floors = tombstones_in(prune), intake.index.db, intake.chains.floors
    if stones:
        db.execute("INSERT OR IGNORE INTO prunes VALUES(?,?,0)", (ref, prune.actor))
        db.executemany("INSERT OR IGNORE INTO claims VALUES(?,?,?,?,?)", [(prune.actor, *x, ref) for x in stones])
        # What lies below a hole may have waited for this event to vouch for it.
        floors[prune.actor] = min(floors[prune.actor], max(1, min(stones)[0] - 1))
        intake.chains.disturbed = intake.chains.has_prunes = True


def settle(intake: Intake) -> None:
    """Apply each PRUNE that has come to count. One that has ceased to cannot be undone but by a new index."""
    db = intake.index.db
    distrusted = {ref for (ref,) in db.execute("SELECT ref FROM distrusted")}
    for ref, actor, counts in db.execute("SELECT * FROM prunes").fetchall():
        if counts and ref in distrusted:
            raise StaleIndex
        if not counts and ref not in distrusted:
            db.execute("UPDATE prunes SET counts=1 WHERE ref=?", (ref,))
            stones = [(actor, *each) for each in tombstones_in(intake.index.events_at([ref])[ref])]
            db.executemany("INSERT OR IGNORE INTO joints VALUES(?,?,?,?)", stones)
            _unfile(intake, [stone[:3] for stone in stones])


def _unfile(intake: Intake, keys: list[tuple[str, int, str]]) -> None:
    """Afterwards nothing in the index points to these lines, so they can be erased."""
    index, db, where = intake.index, intake.index.db, "WHERE actor=? AND n=? AND hash=?"
    refs = [ref for key in keys for (ref,) in db.execute(f"SELECT ref FROM links {where}", key)]
    messages = {ref: event for ref, event in index.events_at(refs).items() if is_plain_message(event)}
    for table in ("links", "distrusted"):
        db.executemany(f"DELETE FROM {table} {where}", [(x.actor, x.n, x.hash[:HASH_CHARS]) for x in messages.values()])
    places = [(topic, ref) for ref, message in messages.items() for topic in intake.topics_of(message)]
    db.executemany("DELETE FROM withheld WHERE topic=? AND ref=?", places)
    rows = index.refs_of([topic for topic, _ in places])
    left = {topic: [ref for ref in map(int, filed.split()) if ref not in messages] for topic, filed in rows}
    # One READ belongs to many topics, so all are loaded at once.
    events = index.events_at({ref for some in left.values() for ref in some})
    for topic, some in left.items():
        intake.refile(topic, {ref: events[ref] for ref in some})
