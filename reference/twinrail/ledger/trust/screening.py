"""Which events count in a fleet with keys: by their machine's signed chain, and by the approval gate.

This ends a refresh. What was filed on trust is judged with as few checks as the chain allows, and refolded.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from twinrail.ledger.index.chains import link_of
from twinrail.ledger.index.database import HEARD, JOURNAL, MEMORY, Index, log_of, offset_of
from twinrail.ledger.index.intake import Intake
from twinrail.ledger.trust.keybook import KeyBook, checksum
from twinrail.protocol.decisions.state import is_human_answer
from twinrail.protocol.errors import Problem
from twinrail.protocol.event_types import Commit, Renamed, Retired, Verdict
from twinrail.protocol.events import DECISIONS, FOLLOW_UP_TO, HASH_CHARS, KEYS_TOPIC, MESSAGES, Event
from twinrail.protocol.keys import gate, signatures, statements
from twinrail.protocol.keys.keyring import STRANGER, MachineIdentity
from twinrail.protocol.keys.signatures import FindSigner, Objection
from twinrail.protocol.record import cached_property
from twinrail.protocol.text import one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.ledger.trust.keygen import Keygen

Changes = dict[int, "Objection | None"]
"""By ref: the new verdict on each event whose verdict changed. None means that it counts."""

Link = tuple[int, str, int]
"""An event's number, hash and ref."""

CHECKPOINTS = 256
_PAGE_EVENTS = 2000
_OWN_OR_TRUSTED = f"(ref&3={JOURNAL} OR ref NOT IN (SELECT ref FROM distrusted WHERE actor=?1))"


class Screening:
    """Runs inside the intake's transaction, so that no caller ever sees what was filed on trust."""

    def __init__(self, intake: Intake, book: KeyBook, keygen: Callable[[], Keygen]) -> None:
        self._intake, self._index, self._db, self._book = intake, intake.index, intake.index.db, book
        self._ledger, self._open_keygen = intake.ledger, keygen
        self._topics = set(intake.answered)

    def run(self) -> None:
        index, book = self._index, self._book
        retry = bool(index.hint("unchecked")) and self._keygen.is_there()
        if self._ledger == MESSAGES and (self._intake.statements_came or retry or index.hint("keys") != book.version):
            book.learn(self._events_of(KEYS_TOPIC).values(), self._find_signer)
        changed = index.hint("keys") != book.version
        chains = self._intake.chains
        for actor in {*book.keyring.machines, *chains.ceilings, *(chains.heads if book.keyring.members_only else ())}:
            self._judge_chain(actor, changed, retry)
        if changed or retry:
            self._topics.update(topic for (topic,) in self._db.execute("SELECT topic FROM answers"))
        for topic in sorted(self._topics):
            self._refold(topic)
        self._report()
        index.set_hint("keys", book.version)

    @cached_property
    def _keygen(self) -> Keygen:
        return self._open_keygen()

    def _find_signer(self, message: bytes, signature: str) -> str | None:
        return self._keygen.signer(message, signature)

    def _judge_chain(self, actor: str, changed: bool, retry: bool) -> None:
        keyring, intake = self._book.keyring, self._intake
        floor = intake.chains.floors.get(actor)
        if floor is None and not (changed or retry):
            return
        identity = keyring.judged_as(actor)
        preserved = identity.preserved(self._ledger, keyring.statements) if identity else set()
        rule = checksum([identity.status, identity.key, sorted(preserved)]) if identity else None
        check = ChainCheck(self._index, self._ledger, actor, self._find_signer)
        if identity is None:
            changes = check.release()
        elif retry or rule != self._index.hint(f"keys:{actor}"):
            changes = check.judge(identity, preserved, 0, lambda ref: True)
        else:
            changes = {} if floor is None else check.judge(identity, preserved, floor, intake.is_new)
        self._index.set_hint(f"keys:{actor}", rule)
        if changes:
            self._record(actor, changes)
            reset_head(self._index, actor)
            intake.chains.disturbed = True

    def _record(self, actor: str, changes: Changes) -> None:
        refs = list(changes)
        for start in range(0, len(refs), _PAGE_EVENTS):
            for ref, event in self._index.events_at(refs[start : start + _PAGE_EVENTS]).items():
                key, verdict = link_of(event), changes[ref]
                if verdict:
                    values = *key, ref, verdict.kind, verdict.reason
                    self._db.execute("INSERT OR REPLACE INTO distrusted VALUES(?,?,?,?,?,?)", values)
                else:
                    self._db.execute("DELETE FROM distrusted WHERE actor=? AND n=? AND hash=?", key)
                # Its place in the chain, and that of its successor, have to be looked at again.
                following = self._db.execute("SELECT ref FROM links WHERE actor=? AND n=?", (actor, event.n + 1))
                for each in (event, *self._index.events_at([at for (at,) in following]).values()) if event.n else ():
                    row = *link_of(each), each.prev[:HASH_CHARS]
                    self._db.execute("INSERT OR IGNORE INTO joints VALUES(?,?,?,?)", row)
                self._topics.update(self._intake.topics_of(event))

    def _events_of(self, topic: str) -> dict[int, Event]:
        refs = [int(ref) for _, counted in self._index.refs_of([topic]) for ref in counted.split()]
        refs += [ref for (ref,) in self._db.execute("SELECT ref FROM withheld WHERE topic=?", (topic,))]
        return self._index.events_at(refs)

    def _refold(self, topic: str) -> None:
        events = self._events_of(topic)
        verdicts = {ref: self._distrusted(event) for ref, event in events.items()}
        trusted = [event for ref, event in events.items() if not verdicts[ref]]
        self._db.execute("DELETE FROM withheld WHERE topic=?", (topic,))
        for ref, event in events.items():
            at_gate = False
            if self._ledger == DECISIONS and isinstance(event, Verdict) and is_human_answer(event):
                # A human's signature holds whichever machine carried it. A reply from the phone rests on its recorder.
                at_gate = not verdicts[ref] or "signature" in event.warrant
                if at_gate:
                    verdicts[ref] = self._at_gate(ref, event, trusted)
            elif isinstance(event, (Retired, Renamed)):
                verdicts[ref] = verdicts[ref] or self._book.keyring.objection_to(event)
            if verdict := verdicts[ref]:
                values = topic, ref, verdict.kind, verdict.reason, at_gate
                self._db.execute("INSERT INTO withheld VALUES(?,?,?,?,?)", values)
                event.withhold(verdict.kind, verdict.reason)
        counted = {ref: event for ref, event in events.items() if not event.withheld}
        self._intake.refile(topic, counted, [event for event in events.values() if event.withheld])

    def _distrusted(self, event: Event) -> Objection | None:
        query = "SELECT kind, reason FROM distrusted WHERE actor=? AND n=? AND hash=?"
        row = self._db.execute(query, link_of(event)).fetchone()
        return Objection(*row) if row else None

    def _at_gate(self, ref: int, answer: Verdict, others: Sequence[Event]) -> Objection | None:
        key = answer.decision_id, ref
        row = self._db.execute("SELECT signer FROM answers WHERE topic=? AND ref=?", key).fetchone()
        signer = row[0] if row else None
        if signer is None:
            signer = gate.signer_of(answer, self._find_signer)
            self._db.execute("UPDATE answers SET signer=? WHERE topic=? AND ref=?", (signer, *key))
        keyring = self._book.keyring
        return keyring.gate.objection(answer, signer, keyring.lineage(answer.actor), gate.is_committed(answer, others))

    def _report(self) -> None:
        problems = self._problems()
        self._index.set_problems(":keys", problems)
        known = self._book.keyring.statements.values() if self._ledger == MESSAGES else ()
        unchecked = any(problem.kind == signatures.CANNOT_CHECK for problem in problems)
        self._index.set_hint("unchecked", unchecked or any(each.unchecked for each in known))

    def _problems(self) -> list[Problem]:
        found = []
        query = "SELECT actor, kind, reason, count(*) FROM distrusted GROUP BY actor, kind, reason ORDER BY 1, 2, 3"
        for actor, kind, reason, count in self._db.execute(query).fetchall():
            some = "1 event" if count == 1 else f"{count} events"
            what = f"ignored, {some} in the name of {one_line(actor)} in the {self._ledger}: {reason}"
            found.append(Problem(kind, what, _fix(kind)))
        query = "SELECT DISTINCT topic, withheld.kind, reason FROM withheld CROSS JOIN topics USING(topic) "
        query += "WHERE at_gate AND (open OR withheld.kind=?) AND withheld.kind!=? ORDER BY 1, 2, 3"
        for topic, kind, reason in self._db.execute(query, (signatures.CANNOT_CHECK, gate.LAPSED)).fetchall():
            found.append(Problem(kind, f"ignored, a human's answer to #{short(topic)}: {reason}", _fix(kind)))
        return found


def _fix(kind: str) -> str:
    if kind == signatures.CANNOT_CHECK:
        return signatures.KEYGEN_ADVICE
    if kind == STRANGER:
        return "if that machine is yours, run `twinrail keys admit NAME --key FILE`; if not, find out what wrote this"
    if kind in (signatures.UNSIGNED, signatures.BAD, gate.NOT_HUMAN):
        return "`twinrail audit` names the line; find out what wrote it, unless `twinrail keys` shows a change of key"
    return "see `twinrail keys`"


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

    def _level(self, at_most: int) -> list[Link]:
        highest = "SELECT max(n) FROM links WHERE actor=?1 AND n<=?2"
        query = f"SELECT n, hash, ref FROM links WHERE actor=?1 AND n>0 AND n=({highest})"
        return self._index.db.execute(query, (self._actor, at_most)).fetchall()

    def _irregular(self, at_most: int) -> int:
        """The highest place with a gap below it, a fork, an edit or an event that did not count."""
        queries = (f"SELECT max(n) FROM {table} WHERE actor=? AND n<=?" for table in ("joints", "distrusted"))
        return max(self._index.db.execute(query, (self._actor, at_most)).fetchone()[0] or 0 for query in queries)


def counted(index: Index, actor: str) -> list[Link]:
    """What is in this machine's journal is its own, even while somebody else's key holds its name."""
    query = f"SELECT n, hash, ref FROM links WHERE actor=?1 AND {_OWN_OR_TRUSTED} ORDER BY n, hash"
    return index.db.execute(query, (actor,)).fetchall()


def _came_after(ref: int, heard_bytes: int) -> bool:
    return log_of(ref) == MEMORY or (log_of(ref) == HEARD and offset_of(ref) >= heard_bytes)


def read_before(index: Index, actor: str, heard_bytes: int | None, *, with_commits: bool) -> list[Link]:
    """Those of a writer's events that count, and came before the copy of the others' had this size, if one is given.

    `with_commits` adds the commits of agreed positions that directly follow. Voiding one would have it applied twice.
    """
    kept: list[Link] = []
    for n, name, ref in counted(index, actor):
        if heard_bytes is not None and _came_after(ref, heard_bytes):
            if not (with_commits and n == (kept[-1][0] if kept else 0) + 1):
                continue
            event = index.events_at([ref])[ref]
            if not isinstance(event, Commit) or event.override:
                continue
        kept.append((n, name, ref))
    return kept


def history(index: Index, actor: str, rows: Sequence[Link]) -> list[str]:
    """Places from which all of these events of one writer can be reached by following `prev`.

    Those are the ends of its unbroken runs and its classic events. Checkpoints in between keep one damaged line from
    cutting off all that lies before it.
    """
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
    """An event that does not count must not move its machine's counter or clock, or make it look live.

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
