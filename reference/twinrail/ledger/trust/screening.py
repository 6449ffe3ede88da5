"""The end of a refresh in a fleet with keys: judge what was filed on trust, and refold without what does not count."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from twinrail.ledger.index.database import Index
from twinrail.ledger.index.intake import Intake
from twinrail.ledger.trust.keybook import KeyBook, checksum
from twinrail.ledger.trust.signed_chains import ChainCheck, Changes, reset_head
from twinrail.protocol.decisions.state import is_human_answer
from twinrail.protocol.errors import Problem
from twinrail.protocol.event_types import Verdict
from twinrail.protocol.events import DECISIONS, HASH_CHARS, KEYS_TOPIC, MESSAGES, Event
from twinrail.protocol.keys import gate, signatures
from twinrail.protocol.keys.signatures import Objection
from twinrail.protocol.text import one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.ledger.trust.keygen import Keygen

_PAGE_EVENTS = 2000


def is_outdated(index: Index, book: KeyBook, keygen: Callable[[], Keygen]) -> bool:
    """Whether the keys have changed since an index was screened, or what could not be checked then may be now."""
    return index.hint("keys") != book.version or bool(index.hint("unchecked") and keygen().is_there())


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
        for actor in {*book.keyring.machines, *self._intake.chains.ceilings}:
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
        identity, floor = keyring.machines.get(actor), intake.chains.floors.get(actor)
        if floor is None and not (changed or retry):
            return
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
                key, verdict = (actor, event.n, event.hash[:HASH_CHARS]), changes[ref]
                if verdict:
                    values = *key, ref, verdict.kind, verdict.reason
                    self._db.execute("INSERT OR REPLACE INTO distrusted VALUES(?,?,?,?,?,?)", values)
                else:
                    self._db.execute("DELETE FROM distrusted WHERE actor=? AND n=? AND hash=?", key)
                # Its place in the chain, and that of its successor, have to be looked at again.
                following = self._db.execute("SELECT ref FROM links WHERE actor=? AND n=?", (actor, event.n + 1))
                for each in (event, *self._index.events_at([at for (at,) in following]).values()) if event.n else ():
                    row = actor, each.n, each.hash[:HASH_CHARS], each.prev[:HASH_CHARS]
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
            if verdict := verdicts[ref]:
                values = topic, ref, verdict.kind, verdict.reason, at_gate
                self._db.execute("INSERT INTO withheld VALUES(?,?,?,?,?)", values)
        self._intake.refile(topic, {ref: event for ref, event in events.items() if not verdicts[ref]})

    def _distrusted(self, event: Event) -> Objection | None:
        query = "SELECT kind, reason FROM distrusted WHERE actor=? AND n=? AND hash=?"
        row = self._db.execute(query, (event.actor, event.n, event.hash[:HASH_CHARS])).fetchone()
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
        self._index.forget(":keys")
        for number, problem in enumerate(problems):
            self._index.report(":keys", number, problem)
        statements = self._book.keyring.statements.values() if self._ledger == MESSAGES else ()
        unchecked = any(problem.kind == signatures.CANNOT_CHECK for problem in problems)
        self._index.set_hint("unchecked", unchecked or any(each.unchecked for each in statements))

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
    if kind in (signatures.UNSIGNED, signatures.BAD, gate.NOT_HUMAN):
        return "`twinrail audit` names the line; find out what wrote it, unless `twinrail keys` shows a change of key"
    return "see `twinrail keys`"
