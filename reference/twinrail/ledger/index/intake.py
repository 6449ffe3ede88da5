"""Filing new events: drop repeats, keep a local copy, extend the chains, and refold the topics that they touch."""

from __future__ import annotations

from twinrail.ledger.index import database as topic_table
from twinrail.ledger.index.chains import HASH_CHARS, Chains, insert_many
from twinrail.ledger.index.database import HEARD, MEMORY, RECOVERED, StaleIndex, make_refs
from twinrail.protocol.decisions.state import is_human_answer
from twinrail.protocol.errors import Problem
from twinrail.protocol.events import DECISIONS, KEYS_TOPIC
from twinrail.protocol.mail.pruning import is_plain_message, tombstones_in
from twinrail.protocol.text import short
from twinrail.protocol.topics import NOTHING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from twinrail.ledger.index.database import Index
    from twinrail.ledger.logs.lines import Mark
    from twinrail.protocol.events import Event
    from twinrail.protocol.topics import Summary

    TopicsOf = Callable[[Event], Sequence[str]]
    Summarize = Callable[[str, Sequence[Event], str], Summary]

# Large enough that most topics are whole within one batch, small enough to bound a first read's memory.
BATCH_BYTES = 2 * 1024 * 1024
LOG_CHECK_BYTES = 1024
_NOTED = frozenset(("HUMAN_APPROVED", "REJECT", "PRUNE"))


class Intake:
    """One refresh of one index, inside its transaction."""

    def __init__(
        self, index: Index, ledger: str, machine: str, topics_of: TopicsOf, summarize: Summarize, marks: list[Mark]
    ) -> None:
        self.index = index
        self.ledger = ledger
        self.chains = Chains(index.db)
        self._machine, self.topics_of, self._summarize = machine, topics_of, summarize
        self._marks = marks
        self._starts = [*(mark.offset for mark in marks), len(index.memory or b"")]
        self._withholds = index.db.execute("SELECT 1 FROM withheld LIMIT 1").fetchone() is not None
        self.deeds_came = self.warrants_came = False
        self.answered: set[str] = set()
        """The decisions for which the gate has to be asked, should there be one."""
        self._events: dict[str, Event] = {}
        self._refs: dict[str, int] = {}
        self._groups: dict[str, dict[str, Event]] = {}
        """What is stored and has yet to be folded: for each topic, its new events by ref."""
        self._size = 0

    def add(self, event: Event, ref: int | None = None) -> None:
        """`ref` says where the event lies in a local log; without one it is copied there."""
        if event.hash in self._events or self.chains.knows(event):
            return
        self._events[event.hash] = event
        if ref is not None:
            self._refs[event.hash] = ref
        self._count(len(event.line))

    def add_run(self, events: list[Event], lines: bytes) -> None:
        """As `add` for each of one writer's events, which are all of `lines`. It is quick if they extend its chain."""
        self._keep()
        if not self.chains.is_continued_by(events):
            for event in events:
                self.add(event)
            return
        refs = self._append(RECOVERED if events[0].actor == self._machine else HEARD, events, lines)
        self.chains.continue_with(events, refs, len(lines))
        self._group(events, refs)
        self._count(len(lines))

    def flush(self) -> None:
        self._keep()
        groups, self._groups, self._size = self._groups, {}, 0
        if groups:
            self._fold(groups)

    def _count(self, size_bytes: int) -> None:
        self._size += size_bytes
        if self._size > BATCH_BYTES:
            self._keep()
            # The newest topics are likely to go on in the next batch, and would then be read and folded twice.
            newest = [self._groups.popitem() for _ in range(len(self._groups) // 6)]
            self.flush()
            self._groups.update(reversed(newest))

    def _keep(self) -> None:
        """The copy is what lets a machine go on when the folder, or a shard in it, is gone."""
        if not self._events:
            return
        events, refs = list(self._events.values()), self._refs
        self._events, self._refs = {}, {}
        for log, own in ((RECOVERED, True), (HEARD, False)):
            if some := [x for x in events if x.hash not in refs and (x.actor == self._machine) is own]:
                lines = b"\n".join([event.line for event in some]) + b"\n"
                refs.update(zip([event.hash for event in some], self._append(log, some, lines)))
        self.chains.extend(events, refs)
        self._group(events, [refs[event.hash] for event in events])

    def _group(self, events: list[Event], refs: list[int]) -> None:
        groups, topics_of = self._groups, self.topics_of
        for event, ref in zip(events, refs):
            for topic in topics_of(event):
                if topic in groups:
                    groups[topic][f"{ref}"] = event
                else:
                    groups[topic] = {f"{ref}": event}
            if event.type in _NOTED:
                self._note(event, ref)

    def _fold(self, groups: dict[str, dict[str, Event]]) -> None:
        index, summarize, machine = self.index, self._summarize, self._machine
        known_refs = dict(index.refs_of(list(groups)))
        known = index.load(known_refs.items())
        if self.ledger != DECISIONS:
            self.deeds_came = self.deeds_came or KEYS_TOPIC in groups
        elif self._withholds:
            # While the gate is closed, a COMMIT that arrives can bring its approval back.
            self.answered.update(name for (name,) in index.db.execute("SELECT topic FROM withheld") if name in groups)
        rows = []
        for changed, (topic, group) in enumerate(groups.items(), index.last_change() + 1):
            events, where = list(group.values()), " ".join(group)
            if topic in known:
                events, where = known[topic] + events, f"{known_refs[topic]} {where}"
            if len(events) > 1 and len({event.id for event in events}) < len(events):
                self._report_shared_id(topic, events)
            rows.append(topic_table.row(changed, topic, where, summarize(topic, events, machine)))
        insert_many(index.db, topic_table.INSERT, rows)

    def is_new(self, ref: int) -> bool:
        return ref >> 23 >= self._starts[ref & 3]

    def refile(self, topic: str, counted: Mapping[int, Event]) -> None:
        """Fold a topic again, from these events alone."""
        events = list(counted.values())
        self.index.forget(f":id:{topic}")
        self._report_shared_id(topic, events)
        summary = self._summarize(topic, events, self._machine) if events else NOTHING
        row = topic_table.row(self.index.last_change() + 1, topic, " ".join(map(str, counted)), summary)
        self.index.db.execute(topic_table.INSERT, row)

    def _note(self, event: Event, ref: int) -> None:
        if self.ledger == DECISIONS and is_human_answer(event):
            (topic,) = self.topics_of(event)
            self.index.db.execute("INSERT OR IGNORE INTO answers VALUES(?,?,NULL)", (topic, ref))
            self.answered.add(topic)
            self.warrants_came = self.warrants_came or "warrant" in event.fields
        elif self.ledger != DECISIONS and event.type == "PRUNE":
            note(self, event, ref)

    def finish(self) -> None:
        if self.chains.disturbed:
            if self.chains.has_prunes:
                settle(self)
            self.index.forget(":chains")
            for number, problem in enumerate(self.chains.problems(self.ledger)):
                self.index.report(":chains", number, problem)

    def _append(self, log: int, events: list[Event], lines: bytes) -> list[int]:
        log, offset = self._store(log, lines, len(events))
        return make_refs(log, offset, [len(event.line) for event in events])

    def _store(self, log: int, data: bytes, lines: int) -> tuple[int, int]:
        memory = self.index.memory
        try:
            offset = self.index.logs[log].append(data, durable=False)
        except OSError:
            if memory is None:
                raise
            memory += data
            return MEMORY, len(memory) - len(data)
        self._marks[log].advance(data, LOG_CHECK_BYTES)
        self._marks[log].lines += lines
        return log, offset

    def _report_shared_id(self, topic: str, events: list[Event]) -> None:
        names = sorted((event.actor, event.id) for event in events)
        for (actor, event_id), following in zip(names, names[1:]):
            if (actor, event_id) == following:
                what = f"fork in {actor}'s {self.ledger}: two events have the id {short(event_id)}; both are kept"
                fix = f"see `twinrail status {short(topic)}`; a line was edited, or two machines use the name {actor}"
                self.index.report(f":id:{topic}", 0, Problem("fork", what, fix))
                return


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
