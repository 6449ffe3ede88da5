"""The questions that verbs ask of a ledger."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from twinrail.ledger.index import chains
from twinrail.ledger.index.database import PAGE_TOPICS, Index
from twinrail.ledger.index.intake import MOVED
from twinrail.ledger.index.sources import Hole, harmless_damage, holes
from twinrail.ledger.index.unread import Backlog, DutyQueue, Queue
from twinrail.ledger.logs.shards import ledger_folder, shards_among
from twinrail.ledger.store import Store
from twinrail.protocol import topics
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.letters import Listener
from twinrail.protocol.errors import Problem
from twinrail.protocol.events import DECISIONS, HASH_CHARS, Event, founder
from twinrail.protocol.filing import unread_letters
from twinrail.protocol.mail.letters import Letter, Reader, duty_topic, read_marks
from twinrail.protocol.names import HUMAN
from twinrail.protocol.projects import Sight
from twinrail.protocol.record import Record
from twinrail.protocol.text import printable
from twinrail.system.files import changed_s

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.ledger.trust.trust import Trust

_LAST_CHARACTER = "\U0010ffff"
_IN_TRANSCRIPT = f"listing GLOB '{topics.SAID}*'"
_WAITING = "INDEXED BY waiting_topics WHERE waits_for IS NOT NULL"
_LATEST_FIRST = "ORDER BY ended_s DESC, topic DESC"
_SCAN_BATCH_TOPICS = 40  # Each may hold events of 256 KiB.


class Row(Record):
    """A topic as the index has it, without its events."""

    topic: str
    kind: str
    """Empty while it waits for its first event."""
    listing: str | None
    rank: float
    changed: int
    """The number of its last change. A rebuilt index counts afresh."""


class ListKey(Record):
    """In a list that runs from the newest to the oldest."""

    time_s: float
    topic: str


class Ledger(Store):
    """Queries answer as of the last `refresh` or `append`."""

    # Topics by name

    def load(self, names: Sequence[str]) -> dict[str, list[Event]]:
        """The events of those of the named topics that exist. A decision comes with those that are withheld."""
        return self._ask(lambda index: self._load(index, names))

    def events_of(self, name: str) -> list[Event]:
        """As `load`, of one topic. Empty if there is none."""
        return self.load([name]).get(name, [])

    def scan(self, names: Sequence[str]) -> Iterator[list[Event]]:
        """The events of each topic in turn, with few in memory at once. Empty for a topic that is gone."""
        for start in range(0, len(names), _SCAN_BATCH_TOPICS):
            some = names[start : start + _SCAN_BATCH_TOPICS]
            loaded = self.load(some)
            yield from (loaded.get(name, []) for name in some)

    def end_scan(self) -> None:
        """The index's pages that a scan has read are not needed again, and a process that stays would keep them."""
        self._query("PRAGMA shrink_memory")

    def starting_with(self, prefix: str, limit: int) -> list[Row]:
        return self._rows("WHERE topic>=? AND topic<? ORDER BY topic LIMIT ?", prefix, prefix + _LAST_CHARACTER, limit)

    # Topics by their state

    def select(self, kind: str, *, only_open: bool) -> Iterator[tuple[str, list[Event]]]:
        return self._topics("INDEXED BY open_topics WHERE open AND kind=?" if only_open else "WHERE kind=?", kind)

    def awaiting(self) -> Iterator[tuple[str, list[Event]]]:
        """The topics whose next step is this machine's."""
        return self._topics("INDEXED BY awaiting_topics WHERE awaits")

    def due(self, now_s: float) -> Iterator[tuple[str, list[Event]]]:
        """The topics whose time is up, and those whose clock claims not to have started yet."""
        return self._topics(
            "INDEXED BY timed_topics WHERE due_s IS NOT NULL AND (due_s<=?1 OR timer_start_s>?1)", now_s
        )

    def has_waiting(self) -> bool:
        return bool(self._names(f"{_WAITING} LIMIT 1"))

    def waiting(self) -> dict[str, list[str]]:
        """The tasks that are waiting or blocked, each with the ids that it waits for."""
        return {name: ids.split("\n") for name, ids in self._query(f"SELECT topic, waits_for FROM topics {_WAITING}")}

    def lacking(self, kind: str, names: Collection[str]) -> set[str]:
        """Those of the names that no topic of this kind has."""
        left, listed = set(names), list(names)
        for start in range(0, len(listed), _SCAN_BATCH_TOPICS):
            some = listed[start : start + _SCAN_BATCH_TOPICS]
            left.difference_update(
                self._names(f"WHERE +kind=? AND topic IN ({','.join('?' * len(some))})", kind, *some)
            )
        return left

    def stops(self) -> list[Event]:
        """Those in force, oldest first."""
        return self._founders("INDEXED BY open_topics WHERE open AND kind=? ORDER BY rank, topic", topics.STOP)

    def open_by_holder(self) -> dict[str, int]:
        """How many open tasks each machine has."""
        query = "SELECT holder, count(*) FROM topics INDEXED BY open_topics WHERE open AND kind=? GROUP BY holder"
        return dict(self._query(query, topics.TASK))

    def with_the_human(self) -> list[str]:
        """The decisions that are escalated or in conflict."""
        return self._names("INDEXED BY open_topics WHERE open AND kind=? AND holder=?", topics.DECISION, HUMAN)

    def noted(self) -> list[Row]:
        """The decisions that met late words, or whose command was approved for some hours. The latest first."""
        return self._rows(f"INDEXED BY noted_topics WHERE holder='{topics.NOTED}' ORDER BY changed DESC")

    def moved_commits(self) -> dict[str, Problem]:
        """By decision: a classic commit that has been seen here on another position than it now stands on."""
        rows = self._query("SELECT source, kind, what, fix FROM problems WHERE source GLOB ?", MOVED + "*")
        return {source.removeprefix(MOVED): Problem(*problem) for source, *problem in rows}

    def answered(self) -> list[str]:
        """The topics that hold a human's answer, or word of a retirement."""
        return [name for (name,) in self._query("SELECT DISTINCT topic FROM answers")]

    def unread(self, reader: Reader, terms: str, limit: int | None) -> Backlog:
        """The oldest letters that a reader has not read, and a count of all. See `Queue`."""
        # One agent's name may be in use in two projects at once, so each has a queue.
        reach = f"{','.join(sorted(reader.capabilities))}:{reader.joining.since_s}:{reader.within}:{reader.with_duties}"

        def unread(index: Index, rows: Sequence[tuple[str, str]]) -> list[Letter]:
            return [x for topic, events in index.load(rows).items() for x in unread_letters(reader, topic, events)]

        return self._ask(lambda index: Queue(index, reader.agent, reach, terms, partial(unread, index)).backlog(limit))

    def unread_duties(self, listener: Listener, messages: Ledger, limit: int | None) -> Backlog:
        """As `unread`, of the decisions. `messages` has the read marks."""
        reach = f"{listener.within}:{listener.since_s}"

        def unread(index: Index, rows: Sequence[tuple[str, str]]) -> list[Letter]:
            names, found = [name for name, _ in rows], []
            reads = messages.load([duty_topic(name) for name in names]) if names else {}
            for name, events in self._load(index, names).items():
                marks = read_marks(duty_topic(name), reads.get(duty_topic(name), ()))
                found += listener.unread(fold_decision(events), marks)
            return found

        return self._ask(lambda x: DutyQueue(x, listener.agent, reach, "", partial(unread, x)).backlog(limit))

    # Topics by their last change, the latest first

    def last_change(self) -> int:
        return self._ask(Index.last_change)

    def news_for(self, reader: str, kind: str) -> list[str]:
        """The topics of this kind that have changed since `caught_up`. After a rebuild, that is all of them."""
        return self._names("WHERE changed>? AND kind=?", self._ask(lambda index: index.hint(reader)) or 0, kind)

    def caught_up(self, reader: str, last_change: int) -> None:
        self._ask(lambda index: index.set_hint(reader, last_change))

    def changed_between(self, kind: str, above: int, below: int, limit: int) -> list[Row]:
        return self._rows(
            "WHERE changed>? AND changed<? AND kind=? ORDER BY changed DESC LIMIT ?", above, below, kind, limit
        )

    def changed_after(self, above: int, limit: int) -> list[Row]:
        """Unlike the others, the earliest first."""
        return self._rows("WHERE changed>? ORDER BY changed LIMIT ?", above, limit)

    def still_open(self, kind: str, below: int, limit: int) -> list[Row]:
        condition = "INDEXED BY open_topics WHERE open AND kind=? AND changed<? ORDER BY changed DESC LIMIT ?"
        return self._rows(condition, kind, below, limit)

    def memo(self, name: str) -> str:
        """Empty after a rebuild."""
        return str(self._ask(lambda index: index.hint(name)) or "")

    def set_memo(self, name: str, value: str) -> None:
        self._ask(lambda index: index.set_hint(name, value))

    # Decisions and tasks by their outcome, the latest first. A row's rank is its time.

    def outcomes(self, before: ListKey, limit: int) -> list[Row]:
        condition = f"INDEXED BY outcomes WHERE ended_s<=?1 AND (ended_s<?1 OR topic<?2) {_LATEST_FIRST} LIMIT ?3"
        return self._rows(condition, before.time_s, before.topic, limit, rank="ended_s")

    def outcomes_in(self, names: Sequence[str]) -> list[Row]:
        return [row for name in names for row in self._rows("WHERE topic=? AND outcome>''", name, rank="ended_s")]

    def projects_of_outcomes(self, limit: int) -> set[str]:
        latest = (
            "SELECT outcome FROM topics INDEXED BY outcomes WHERE ended_s IS NOT NULL ORDER BY ended_s DESC LIMIT ?"
        )
        return {outcome.partition(" ")[2] for (outcome,) in self._query(f"SELECT DISTINCT * FROM ({latest})", limit)}

    def ended(self, outcome: str, sight: Sight, since_s: float, limit: int) -> tuple[list[Row], int]:
        """The latest with this outcome that concern a caller, and a count of all."""
        condition = "INDEXED BY outcomes WHERE ended_s>? AND (outcome=? OR outcome GLOB ?)"
        values = [since_s, f"{outcome} ", f"{outcome} {sight.within.lower() or '*'}"]
        if sight.only:
            condition += " AND outcome=?"
            values.append(f"{outcome} {printable(sight.only.lower())}")
        ((count,),) = self._query(f"SELECT count(*) FROM topics {condition}", *values)
        return self._rows(f"{condition} {_LATEST_FIRST} LIMIT ?", *values, min(count, limit), rank="ended_s"), count

    # Listings

    def newest(self, listing: str, limit: int, *, above: float = -1.0) -> list[Event]:
        """The events at the top of a listing, highest rank first."""
        condition = "INDEXED BY listings WHERE listing=? AND rank>? ORDER BY rank DESC, topic DESC LIMIT ?"
        return self._founders(condition, listing, above, limit)

    def successors(self, decisions: Sequence[str]) -> dict[str, str]:
        """For each decision that is superseded, the successor that was committed last."""
        query = "SELECT topic FROM topics INDEXED BY listings WHERE listing=? ORDER BY rank DESC, topic DESC LIMIT 1"

        def find(index: Index) -> dict[str, str]:
            return {old: new for old in decisions for (new,) in index.db.execute(query, (topics.SUPERSEDES + old,))}

        return self._ask(find)

    def latest(self, listing: str) -> list[Event]:
        """All the events of the topic at the top of a listing."""
        found = self._topics("INDEXED BY listings WHERE listing=? ORDER BY rank DESC, topic DESC LIMIT 1", listing)
        return [event for _, events in found for event in events]

    def current(self, listing: str) -> Event | None:
        return next(iter(self.newest(listing, 1)), None)

    def oldest(self, listing: str) -> Event | None:
        return next(iter(self._founders("INDEXED BY listings WHERE listing=? ORDER BY rank LIMIT 1", listing)), None)

    def listings(self, prefix: str) -> list[str]:
        """The listings whose names start like this, found with one step each however full they are."""

        def walk(index: Index) -> list[str]:
            query = "SELECT listing FROM topics INDEXED BY listings WHERE listing>? AND listing<? ORDER BY 1 LIMIT 1"
            found = [prefix]
            while row := index.db.execute(query, (found[-1], prefix + _LAST_CHARACTER)).fetchone():
                found.append(row[0])
            return found[1:]

        return self._ask(walk)

    def currents(self, prefix: str) -> list[Event]:
        with self._state.lock.if_possible():
            return [event for listing in self.listings(prefix) for event in self.newest(listing, 1)]

    def said(self, listing: str | None, before: ListKey, limit: int) -> list[Row]:
        """The transcript of one conversation or of all, newest first."""
        return self._said(listing, "rank<=?1 AND (rank<?1 OR topic<?2) ORDER BY rank DESC, topic DESC", before, limit)

    def said_after(self, listing: str | None, after: ListKey, limit: int) -> list[Row]:
        """As `said`, but what follows a key, oldest first."""
        return self._said(listing, "rank>=?1 AND (rank>?1 OR topic>?2) ORDER BY rank, topic", after, limit)

    def _said(self, listing: str | None, side: str, key: ListKey, limit: int) -> list[Row]:
        values = key.time_s, key.topic, limit
        if listing is None:
            return self._rows(f"INDEXED BY transcript WHERE {_IN_TRANSCRIPT} AND {side} LIMIT ?3", *values)
        return self._rows(f"INDEXED BY listings WHERE listing=?4 AND {side} LIMIT ?3", *values, listing)

    def said_in(self, names: Sequence[str]) -> list[Row]:
        """Those of these topics that are in the transcript."""
        # The plus keeps SQLite from going through the listings.
        return [row for name in names for row in self._rows(f"WHERE topic=? AND +{_IN_TRANSCRIPT}", name)]

    # Chains

    def chain_of(self, actor: str) -> Iterator[list[Event]]:
        """A writer's events that count, a page at a time. It takes time in proportion to their number."""
        return self._linked("actor=?1 AND n>0 AND ref NOT IN (SELECT ref FROM distrusted WHERE actor=?1)", actor)

    def numbered(self, actor: str, n: int) -> Event | None:
        return next((event for page in self._linked("actor=? AND n=?", actor, n) for event in page), None)

    def in_folder_since_s(self, actor: str) -> float | None:
        """Since when a writer's latest event has lain in its shard. None if that is unknown, or a rail brought it."""
        folder, files, head = ledger_folder(self.name), self._state.files, self.heads[actor]
        shards = [each for each in shards_among(self._folder.names(folder)) if each.owner == actor]
        if not shards:
            return None
        path = self._folder.join(f"{folder}/{shards[-1].name}")
        # Classic events have no number, and come by the folder alone.
        if head.n and (latest := self.numbered(actor, head.n)):
            end = latest.line + b"\n"
            try:
                stamp = files.stamp(path)
                if not stamp or files.read(path, max(0, stamp[0] - len(end)), len(end)) != end:
                    return None
            except OSError:
                return None
        return changed_s(path)

    def classic_events(self) -> Iterator[list[Event]]:
        return self._linked("actor IN (SELECT actor FROM heads) AND n=0")

    def mismatches(self) -> dict[str, str]:
        """The other writers whose shard may lack events that are held here. See `chains.mismatches`."""
        return {writer: lack for writer, lack in self._ask(chains.mismatches).items() if writer != self.machine}

    def holes(self) -> list[Hole]:
        """Where the shards show that events are missing. A gap in what only a chat brings is usual, and is none."""
        return [*self.closed_shards, *self._ask(lambda index: holes(index, self.name, self.machine))]

    def harmless_damage(self, unsure_of: Collection[str]) -> set[Problem]:
        """The damaged lines that have cost no event, but for those in the shards of these writers."""
        lacking = {*unsure_of, *(hole.writer for hole in self.holes())}
        return self._ask(lambda index: harmless_damage(index, lacking))

    def signers(self) -> list[str]:
        """The writers whose latest event bears a signature."""
        # The plus keeps SQLite from going through all of a writer's links.
        query = "SELECT ref FROM heads CROSS JOIN links USING(actor, n) WHERE +heads.n>0"
        refs = [ref for (ref,) in self._query(query)]
        return [each.actor for each in self._ask(lambda index: index.events_at(refs)).values() if "sig" in each.fields]

    def is_pruned(self, event: Event) -> bool:
        return self._ask(lambda index: chains.is_pruned(index, event))

    def prunes(self) -> int:
        """How many PRUNE events count."""
        return int(self._query("SELECT count(*) FROM prunes WHERE counts")[0][0])

    # What keys have ruled

    def withheld(self, topic: str) -> list[Event]:
        """The events of a topic that do not count, for want of a signature that does."""
        return self._ask(lambda index: _withheld(index, topic)) if self.trust() else []

    def with_withheld_events(self, limit: int) -> list[str]:
        return [name for (name,) in self._query("SELECT DISTINCT topic FROM withheld LIMIT ?", limit)]

    def distrusted(self, actor: str) -> Callable[[Event], bool]:
        """Tells whether an event in this name is one that does not count."""
        found = {name for (name,) in self._query("SELECT hash FROM distrusted WHERE actor=?", actor)}
        return lambda event: event.hash[:HASH_CHARS] in found

    def history(self, trust: Trust, actor: str) -> list[str]:
        return self._ask(lambda index: trust.history(index, actor))

    def history_before_listing(self, trust: Trust, actor: str, cut: Sequence[str] | None) -> list[str]:
        return self._ask(lambda index: trust.history_before_listing(index, actor, cut))

    def _load(self, index: Index, names: Sequence[str]) -> dict[str, list[Event]]:
        found = index.load(list(index.refs_of(names)))
        if self.name == DECISIONS and index.db.execute("SELECT 1 FROM withheld LIMIT 1").fetchone():
            for name in names:
                if events := _withheld(index, name):
                    found.setdefault(name, []).extend(events)
        return found

    def _query(self, query: str, *values: object) -> list[Any]:
        return self._ask(lambda index: index.db.execute(query, values).fetchall())

    def _rows(self, condition: str, *values: object, rank: str = "rank") -> list[Row]:
        query = f"SELECT topic, kind, listing, {rank}, changed FROM topics {condition}"
        return [Row(*columns) for columns in self._query(query, *values)]

    def _names(self, condition: str, *values: object) -> list[str]:
        return [name for (name,) in self._query(f"SELECT topic FROM topics {condition}", *values)]

    def _topics(self, condition: str, *values: object) -> Iterator[tuple[str, list[Event]]]:
        names = self._names(condition, *values)
        for start in range(0, len(names), PAGE_TOPICS):
            yield from self.load(names[start : start + PAGE_TOPICS]).items()

    def _founders(self, condition: str, *values: object) -> list[Event]:
        names = self._names(condition, *values)
        loaded = self.load(names) if names else {}
        return [event for name in names if (event := founder(name, loaded.get(name, ())))]

    def _linked(self, condition: str, *values: object) -> Iterator[list[Event]]:
        refs = [ref for (ref,) in self._query(f"SELECT ref FROM links WHERE {condition}", *values)]

        def page(some: list[int]) -> list[Event]:
            return self._ask(lambda index: list(index.events_at(some).values()))

        return (page(refs[start : start + PAGE_TOPICS]) for start in range(0, len(refs), PAGE_TOPICS))


def _withheld(index: Index, topic: str) -> list[Event]:
    rows = index.db.execute("SELECT ref, kind, reason FROM withheld WHERE topic=?", (topic,)).fetchall()
    events = index.events_at([ref for ref, _, _ in rows])
    for ref, kind, reason in rows:
        events[ref].withhold(kind, reason)
    return sorted(events.values(), key=lambda event: (event.seq, event.hash))
