"""All that was said, as the human sees it. A page costs the same however long the ledger is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

from twinrail.ledger.ledger import Ledger, ListKey, Row
from twinrail.node.browse import entries
from twinrail.node.browse.views import Conversation, Said, Transcript
from twinrail.node.context import Context
from twinrail.node.mail.reading import take_in
from twinrail.node.waiting import Until, changes
from twinrail.protocol import topics
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.event_types import FormEvent, Notice, Read, Resume, Speech, StopEvent
from twinrail.protocol.events import LEDGERS, MESSAGES, Event
from twinrail.protocol.filing import FILERS
from twinrail.protocol.names import HUMAN
from twinrail.protocol.projects import Sight
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.text import one_line

SCAN_ENTRIES = 3000
_SPOKEN = (Speech, Notice, FormEvent, StopEvent, Resume)
_REMEMBERED = 5000
_TO_THE_HUMAN = topics.SAID + HUMAN


def page(
    context: Context, conversation: str | None, before: str | None, limit: int, outcomes: bool, around: str | None
) -> Transcript:
    context.refresh(*LEDGERS if outcomes else [MESSAGES])
    take_in(context)
    reader = _Pager(context, _listing(conversation, outcomes), outcomes)
    with context.state.lock.if_possible():
        return reader.around(around, limit) if around and not before else reader.page(before, limit)


def conversations(context: Context) -> list[Conversation]:
    """The most recent first."""
    context.refresh(MESSAGES)
    with context.state.lock.if_possible():
        rows = [
            row
            for name in context.messages.listings(topics.SAID)
            for row in _Pager(context, name, replies=False).seen(None, 1)[0]
        ]
        return [Conversation(x.conversation, x) for x in _Pager(context, None).entries(_newest_first(rows))]


def follow(
    context: Context, conversation: str | None, last: int, outcomes: bool, until: Until, wake: Until = bool
) -> Iterator[list[Said]]:
    """It goes by arrival, so what a sleeping machine wrote hours ago still shows."""
    reader = _Pager(context, _listing(conversation, outcomes), outcomes)
    ledgers = list(context.ledgers) if outcomes else [context.messages]
    context.refresh(rails=False)
    take_in(context)
    with context.state.lock.if_possible():
        starts = [ledger.ends() for ledger in ledgers]
        recent = list(reader.page(None, last).entries)[::-1] if last else []
    shown: dict[tuple[str, str, str], None] = {}
    yield _unseen(recent, shown)
    for _ in changes(context, None, *context.ledgers, until=until, wake=wake):
        take_in(context)
        ends = [ledger.ends() for ledger in ledgers]
        if ends == starts:
            yield []
        for ledger, start, end in zip(ledgers, starts, ends):
            for events in ledger.arrivals(start, end):
                with context.state.lock.if_possible():
                    news = reader.news(ledger, events)
                yield _unseen(news, shown)
        starts = ends


class _Pager:
    """One listing or all, as this caller may see it. With `replies`, the human's includes the mail to this machine."""

    def __init__(self, context: Context, listing: str | None, outcomes: bool = False, replies: bool = True) -> None:
        self._ledgers, self._listing, self._outcomes = context.ledgers, listing, outcomes
        self._sight = Sight(context.inbox, context.within)
        self._replies_to = context.machine if replies and listing == _TO_THE_HUMAN else ""
        self._is_choosy = bool(self._sight.within or self._replies_to)

    def page(self, before: str | None, limit: int) -> Transcript:
        entries.check_limit(limit)
        rows, older = self.seen(before, limit)
        return Transcript(self.entries(rows), older)

    def around(self, id: str, limit: int) -> Transcript:
        entries.check_limit(limit)
        messages, above = self._ledgers.messages, limit // 2
        for row in messages.said_in([id, topics.SAID_MARKER + id]):
            place = ListKey(row.rank, row.topic)
            later = _newest_first(x for name in self._listings() for x in messages.said_after(name, place, above + 1))
            if len(later) <= above:
                return self.page(None, limit)
            top = later[-above - 1]
            return self.page(entries.cursor_at(ListKey(top.rank, top.topic)), limit).replace(newer=True)
        raise NotFound(f"nothing in the transcript has the id '{one_line(id, 40)}'; give all of it")

    def seen(self, before: str | None, limit: int) -> tuple[list[Row], str | None]:
        """A page of rows, and the cursor of the next. It passes over a limited stretch of those that are not meant."""
        most, place = SCAN_ENTRIES if self._is_choosy else limit, entries.place_of(before)
        rows = [row for name in self._listings() for row in self._ledgers.messages.said(name, place, most + 1)]
        rows += [row for x in self._ledgers for row in x.outcomes(place, most + 1)] if self._outcomes else []
        rows = _newest_first(rows)
        found = list(islice(self._covered(rows[:most]), limit))
        last = found[-1] if len(found) == limit else rows[most - 1] if len(rows) > most else None
        return found, entries.cursor_at(ListKey(last.rank, last.topic)) if last and last is not rows[-1] else None

    def news(self, ledger: Ledger, events: Sequence[Event]) -> list[Said]:
        """The entries that these events have made or moved on, oldest first."""

        def topics_of(some: Iterable[Event]) -> list[str]:
            return list({name for event in some for name in FILERS[ledger.name].topics_of(event)})

        rows = ledger.said_in(topics_of(each for each in events if isinstance(each, _SPOKEN)))
        rows = [row for row in rows if self._includes(row.listing or "")]
        rows += ledger.outcomes_in(topics_of(x for x in events if not isinstance(x, Read))) if self._outcomes else []
        return self.entries(_newest_first(self._covered(rows))[::-1])

    def entries(self, rows: Sequence[Row]) -> list[Said]:
        found = (_said(row, events) for row, events in zip(rows, self._events(rows)))
        return entries.with_successors(self._ledgers.decisions, list(filter(None, found)))

    def _listings(self) -> Sequence[str | None]:
        if not self._replies_to:
            return [self._listing]
        return list(filter(self._includes, self._ledgers.messages.listings(topics.SAID)))

    def _includes(self, listing: str) -> bool:
        return self._listing in (None, listing) or self._replies_to in listing.removeprefix(topics.SAID).split()

    def _covered(self, rows: Sequence[Row]) -> Iterable[Row]:
        if not self._is_choosy:
            return rows
        return (row for row, events in zip(rows, self._events(rows)) if self._is_meant(row, events))

    def _is_meant(self, row: Row, events: Sequence[Event]) -> bool:
        if self._replies_to and not ((said := _said(row, events)) and entries.is_for_the_human(said, self._replies_to)):
            return False
        return self._sight.covers(events)

    def _events(self, rows: Sequence[Row]) -> Iterator[list[Event]]:
        for ledger, run in groupby(rows, lambda row: self._ledgers.ledger_of(row.kind)):
            yield from ledger.scan(list(map(_topic_of, run)))


def _listing(conversation: str | None, outcomes: bool) -> str | None:
    if conversation is not None and outcomes:
        raise BadInput("decisions and results are shown with the whole transcript; name no conversation")
    return None if conversation is None else topics.SAID + entries.conversation_name(conversation)


def _newest_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.rank, row.topic), reverse=True)


def _unseen(found: list[Said], shown: dict[tuple[str, str, str], None]) -> list[Said]:
    """Several machines may write one notice. A stop, a decision and a result show again with each new status."""

    def key(said: Said) -> tuple[str, str, str]:
        return said.id, said.kind, said.status if said.kind in (topics.STOP, topics.DECISION, "result") else ""

    new = [each for each in found if key(each) not in shown]
    shown.update((key(each), None) for each in new)
    for old in list(shown)[:-_REMEMBERED]:
        del shown[old]
    return new


def _topic_of(row: Row) -> str:
    """The topic that holds an entry's events. A task's entry is a marker that names it; its own row is its result."""
    return row.topic.partition(":")[2] if row.kind == topics.MARKER else row.topic


def _said(row: Row, events: Sequence[Event]) -> Said | None:
    """None for a topic that is gone since its row was read, and for a task that has gone back to work."""
    if not events:
        return None
    if row.kind == topics.DECISION:
        state = fold_decision(events)
        return entries.of_decision(state).replace(ts=(state.ending or state.position.event).ts)
    if row.kind == topics.TASK:
        job = fold_task(events)
        return entries.of_result(job, job.ending) if job.ending else None
    if row.kind == topics.MARKER:
        return entries.of_task(fold_task(events))
    return entries.of_message(row.kind, row.topic, events)
