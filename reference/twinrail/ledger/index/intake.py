"""Filing new events: drop repeats, keep a local copy, extend the chains, and refold the topics that they touch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from twinrail.ledger.index.chains import Chains, link_of
from twinrail.ledger.index.database import (
    HEARD,
    MEMORY,
    RECOVERED,
    Index,
    StaleIndex,
    log_of,
    make_refs,
    offset_of,
    topic_row,
)
from twinrail.ledger.logs.lines import Mark
from twinrail.protocol.decisions.duties import moved_by_late_events
from twinrail.protocol.decisions.state import is_human_answer
from twinrail.protocol.errors import Problem
from twinrail.protocol.event_types import (
    Commit,
    HumanApproved,
    LeaderOverride,
    Prune,
    Reject,
    Renamed,
    Retired,
    Verdict,
)
from twinrail.protocol.events import DECISIONS, KEYS_TOPIC, Event
from twinrail.protocol.filing import FILERS
from twinrail.protocol.mail.pruning import is_plain_message, tombstones_in
from twinrail.protocol.text import short
from twinrail.protocol.topics import NOTHING

# Large enough that most topics are whole within one batch, small enough to bound a first read's memory.
BATCH_BYTES = 2 * 1024 * 1024
LOG_CHECK_BYTES = 1024
MOVED = ":moved:"
"""With a topic after it, the source of a problem."""
_WATCHED = frozenset((HumanApproved, Reject, Prune, Retired, Renamed))


class Intake:
    """One refresh of one index, inside its transaction."""

    def __init__(self, index: Index, ledger: str, machine: str, marks: list[Mark]) -> None:
        """`marks` are those of the local logs, and move on as events are copied there."""
        self.index, self.ledger, self._machine, self._marks = index, ledger, machine, marks
        self.chains = Chains(index)
        self.topics_of, self._summarize = FILERS[ledger].topics_of, FILERS[ledger].summarize
        self._starts = [*(mark.offset for mark in marks), len(index.memory)]
        self._withholds = index.db.execute("SELECT 1 FROM withheld LIMIT 1").fetchone() is not None
        self.statements_came = self.warrants_came = False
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

    def is_new(self, ref: int) -> bool:
        return offset_of(ref) >= self._starts[log_of(ref)]

    def refile(self, topic: str, counted: Mapping[int, Event], withheld: Sequence[Event] = ()) -> None:
        """Fold a topic again, from these events alone. Only a decision's fold is shown those that are withheld."""
        events = list(counted.values())
        self.index.forget(f":id:{topic}")
        self._report_shared_id(topic, events)
        events += withheld if self.ledger == DECISIONS else ()
        summary = self._summarize(topic, events, self._machine) if events else NOTHING
        row = topic_row(self.index.last_change() + 1, topic, " ".join(map(str, counted)), summary)
        self.index.put_topics([row], [topic])

    def finish(self) -> None:
        if self.chains.disturbed:
            if self.chains.has_prunes:
                self._apply_prunes()
            self.chains.report(self.ledger)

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
        in_order = [refs[event.hash] for event in events]
        self.chains.extend(events, in_order)
        self._group(events, in_order)

    def _group(self, events: list[Event], refs: list[int]) -> None:
        groups, topics_of = self._groups, self.topics_of
        for event, ref in zip(events, refs):
            for topic in topics_of(event):
                if topic in groups:
                    groups[topic][f"{ref}"] = event
                else:
                    groups[topic] = {f"{ref}": event}
            if type(event) in _WATCHED:
                self._watch(event, ref)

    def _fold(self, groups: dict[str, dict[str, Event]]) -> None:
        index, summarize, machine = self.index, self._summarize, self._machine
        known_refs = dict(index.refs_of(list(groups)))
        known = index.load(known_refs.items())
        if self.ledger != DECISIONS:
            self.statements_came = self.statements_came or KEYS_TOPIC in groups
        elif self._withholds:
            # While the gate is closed, a COMMIT that arrives can bring its approval back.
            self.answered.update(name for (name,) in index.db.execute("SELECT topic FROM withheld") if name in groups)
        rows = []
        for changed, (topic, group) in enumerate(groups.items(), index.last_change() + 1):
            events, where = list(group.values()), " ".join(group)
            if topic in known:
                events, where = known[topic] + events, f"{known_refs[topic]} {where}"
                if any(each.classic and isinstance(each, (Commit, LeaderOverride)) for each in known[topic]):
                    self._report_moved_commit(topic, known_refs[topic], events)
            if len(events) > 1 and len({event.id for event in events}) < len(events):
                self._report_shared_id(topic, events)
            rows.append(topic_row(changed, topic, where, summarize(topic, events, machine)))
        index.put_topics(rows, known_refs)

    def _append(self, log: int, events: list[Event], lines: bytes) -> list[int]:
        """Copy events to a local log, and return their refs."""
        log, offset = self.index.keep(log, lines)
        if log != MEMORY:
            self._marks[log].advance(lines, LOG_CHECK_BYTES)
            self._marks[log].lines += len(events)
        return make_refs(log, offset, [len(event.line) for event in events])

    def _report_shared_id(self, topic: str, events: list[Event]) -> None:
        names = sorted((event.actor, event.id) for event in events)
        for (actor, event_id), following in zip(names, names[1:]):
            if (actor, event_id) == following:
                what = f"fork in {actor}'s {self.ledger}: two events have the id {short(event_id)}; both are kept"
                fix = f"see `twinrail status {short(topic)}`; a line was edited, or two machines use the name {actor}"
                self.index.report(f":id:{topic}", 0, Problem("fork", what, fix))
                return

    def _report_moved_commit(self, topic: str, refs: str, events: list[Event]) -> None:
        """Nobody has been shown what an earlier batch of this intake made of the topic."""
        earlier = self.index.events_at([ref for ref in map(int, refs.split()) if not self.is_new(ref)])
        if problem := moved_by_late_events(list(earlier.values()), events):
            self.index.set_problems(MOVED + topic, [problem])

    def _watch(self, event: Event, ref: int) -> None:
        if self.ledger == DECISIONS and isinstance(event, Verdict) and is_human_answer(event):
            self._add_answer(event, ref)
        elif self.ledger != DECISIONS and isinstance(event, Prune):
            self._add_prune(event, ref)
        elif isinstance(event, (Retired, Renamed)):
            self._add_departure(event, ref)

    def _add_departure(self, event: Event, ref: int) -> None:
        """Like a human's answer, it is judged by the keys, and again whenever they change."""
        for topic in self.topics_of(event):
            self.index.db.execute("INSERT OR IGNORE INTO answers VALUES(?,?,NULL)", (topic, ref))
            self.answered.add(topic)
        self.warrants_came = True

    def _add_answer(self, answer: Verdict, ref: int) -> None:
        self.index.db.execute("INSERT OR IGNORE INTO answers VALUES(?,?,NULL)", (answer.decision_id, ref))
        self.answered.add(answer.decision_id)
        self.warrants_came = self.warrants_came or "warrant" in answer.fields

    def _add_prune(self, prune: Prune, ref: int) -> None:
        """Its tombstones do nothing before `finish`, since the event has yet to be screened."""
        if stones := tombstones_in(prune):
            actor, db, floors = prune.actor, self.index.db, self.chains.floors
            db.execute("INSERT OR IGNORE INTO prunes VALUES(?,?,0)", (ref, actor))
            rows = [(actor, each.n, each.hash, each.prev, ref) for each in stones]
            db.executemany("INSERT OR IGNORE INTO all_tombstones VALUES(?,?,?,?,?)", rows)
            # What lies below a hole may have waited for this event to vouch for it.
            floors[actor] = min(floors[actor], max(1, min(each.n for each in stones) - 1))
            self.chains.disturbed = self.chains.has_prunes = True

    def _apply_prunes(self) -> None:
        """Those that have come to count. One that has ceased to cannot be undone but by a new index."""
        db = self.index.db
        distrusted = {ref for (ref,) in db.execute("SELECT ref FROM distrusted")}
        for ref, counts in db.execute("SELECT ref, counts FROM prunes").fetchall():
            if counts and ref in distrusted:
                raise StaleIndex
            if not counts and ref not in distrusted:
                db.execute("UPDATE prunes SET counts=1 WHERE ref=?", (ref,))
                prune = self.index.events_at([ref])[ref]
                stones = [(prune.actor, each.n, each.hash, each.prev) for each in tombstones_in(prune)]
                db.executemany("INSERT OR IGNORE INTO joints VALUES(?,?,?,?)", stones)
                self._unfile([stone[:3] for stone in stones])

    def _unfile(self, links: Sequence[tuple[str, int, str]]) -> None:
        """Afterwards nothing in the index points to these lines, so they can be erased."""
        index, db, where = self.index, self.index.db, "WHERE actor=? AND n=? AND hash=?"
        refs = [ref for link in links for (ref,) in db.execute(f"SELECT ref FROM links {where}", link)]
        messages = {ref: event for ref, event in index.events_at(refs).items() if is_plain_message(event)}
        for table in ("links", "distrusted"):
            db.executemany(f"DELETE FROM {table} {where}", map(link_of, messages.values()))
        places = [(topic, ref) for ref, message in messages.items() for topic in self.topics_of(message)]
        db.executemany("DELETE FROM withheld WHERE topic=? AND ref=?", places)
        rows = index.refs_of([topic for topic, _ in places])
        left = {topic: [ref for ref in map(int, filed.split()) if ref not in messages] for topic, filed in rows}
        # One READ belongs to many topics, so all are loaded at once.
        events = index.events_at({ref for some in left.values() for ref in some})
        for topic, some in left.items():
            self.refile(topic, {ref: events[ref] for ref in some})
