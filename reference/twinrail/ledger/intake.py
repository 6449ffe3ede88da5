"""Filing new events: drop repeats, keep a local copy, extend the chains, and refold the topics that they touch."""

from __future__ import annotations

from twinrail.ledger import topic_table
from twinrail.ledger.chains import Chains
from twinrail.ledger.index import HEARD, MEMORY, RECOVERED, make_ref
from twinrail.ledger.inserts import insert_many
from twinrail.protocol.decision import is_human_answer
from twinrail.protocol.events import DECISIONS, KEYS_TOPIC
from twinrail.protocol.problem import Problem
from twinrail.protocol.text import short
from twinrail.protocol.topics import NOTHING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from twinrail.ledger.index import Index
    from twinrail.ledger.lines import Mark
    from twinrail.protocol.events import Event
    from twinrail.protocol.topics import Summary

    TopicsOf = Callable[[Event], Sequence[str]]
    Summarize = Callable[[str, Sequence[Event], str], Summary]

# Large enough that most topics are whole within one batch, small enough to bound a first read's memory.
BATCH_BYTES = 2 * 1024 * 1024
LOG_CHECK_BYTES = 1024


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
        self._size = 0

    def add(self, event: Event, ref: int | None = None) -> None:
        """`ref` says where the event lies in a local log; without one it is copied there."""
        if event.hash in self._events or ((event.n or self._withholds) and self.chains.knows(event)):
            return
        self._events[event.hash] = event
        if ref is not None:
            self._refs[event.hash] = ref
        self._size += len(event.line)
        if self._size > BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._events:
            return
        fresh, refs, topics_of = self._events, self._refs, self.topics_of
        self._events, self._refs, self._size = {}, {}, 0
        groups: dict[str, list[Event]] = {}
        for event in fresh.values():
            for topic in topics_of(event):
                if topic in groups:
                    groups[topic].append(event)
                else:
                    groups[topic] = [event]
        known_refs = dict(self.index.refs_of(list(groups)))
        known = self.index.load(known_refs.items())
        # Classic events have no chain, so their repeats show only here.
        for topic, earlier in known.items():
            for event in earlier:
                fresh.pop(event.hash, None)
            groups[topic] = [event for event in groups[topic] if event.hash in fresh]
        self._copy([event for event in fresh.values() if event.hash not in refs], refs)
        self.chains.extend(list(fresh.values()), refs)
        if self.ledger == DECISIONS:
            self._note_answers(fresh, groups, refs)
        else:
            self.deeds_came = self.deeds_came or KEYS_TOPIC in groups
            for prune in [event for event in fresh.values() if event.type == "PRUNE"]:
                from twinrail.ledger import tombstones

                tombstones.note(self, prune, refs[prune.hash])
        rows, changed = [], self.index.last_change()
        for topic, events in groups.items():
            if not events:
                continue
            where = " ".join([str(refs[event.hash]) for event in events])
            if topic in known:
                events, where = known[topic] + events, f"{known_refs[topic]} {where}"
            if len(events) > 1 and len({event.id for event in events}) < len(events):
                self._report_shared_id(topic, events)
            changed += 1
            rows.append((changed, topic, where, *self._summarize(topic, events, self._machine)))
        insert_many(self.index.db, topic_table.INSERT, rows)

    def is_new(self, ref: int) -> bool:
        return ref >> 23 >= self._starts[ref & 3]

    def refile(self, topic: str, counted: Mapping[int, Event]) -> None:
        """Fold a topic again, from these events alone."""
        events = list(counted.values())
        self.index.forget(f":id:{topic}")
        self._report_shared_id(topic, events)
        summary = self._summarize(topic, events, self._machine) if events else NOTHING
        row = self.index.last_change() + 1, topic, " ".join(map(str, counted)), *summary
        self.index.db.execute(topic_table.INSERT, row)

    def _note_answers(self, fresh: Mapping[str, Event], groups: Mapping[str, object], refs: dict[str, int]) -> None:
        db = self.index.db
        for event in fresh.values():
            if event.type in ("HUMAN_APPROVED", "REJECT") and is_human_answer(event):
                (topic,) = self.topics_of(event)
                db.execute("INSERT OR IGNORE INTO answers VALUES(?,?,NULL)", (topic, refs[event.hash]))
                self.answered.add(topic)
                self.warrants_came = self.warrants_came or "warrant" in event.fields
        if self._withholds:
            # While the gate is closed, a COMMIT that arrives can bring its approval back.
            self.answered.update(name for (name,) in db.execute("SELECT topic FROM withheld") if name in groups)

    def finish(self) -> None:
        if self.chains.disturbed:
            if self.chains.has_prunes:
                from twinrail.ledger import tombstones

                tombstones.settle(self)
            self.index.forget(":chains")
            for number, problem in enumerate(self.chains.problems(self.ledger)):
                self.index.report(":chains", number, problem)

    def _copy(self, events: list[Event], refs: dict[str, int]) -> None:
        """The copy is what lets a machine go on when the folder, or a shard in it, is gone."""
        mine = [event for event in events if event.actor == self._machine]
        theirs = [event for event in events if event.actor != self._machine] if mine else events
        for log, some in ((RECOVERED, mine), (HEARD, theirs)):
            if some:
                log, offset = self._store(log, b"\n".join([event.line for event in some]) + b"\n", len(some))
                for event in some:
                    refs[event.hash] = make_ref(log, offset, len(event.line))
                    offset += len(event.line) + 1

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
