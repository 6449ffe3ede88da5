"""All that was said, as the human sees it. A page costs the same however long the ledger is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from twinrail.ledger.ledger import Ledger, Row
from twinrail.node.browse.views import Conversation, Said, Transcript
from twinrail.node.context import Context
from twinrail.node.mail.reading import take_in
from twinrail.node.mail.views import message_status
from twinrail.node.tasks.views import task_view
from twinrail.node.waiting import changes
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput
from twinrail.protocol.event_types import FormEvent, Notice, Resume, Speech, StopEvent
from twinrail.protocol.events import MESSAGES, Event, founder, is_id
from twinrail.protocol.filing import FILERS
from twinrail.protocol.mail import letters as mail
from twinrail.protocol.names import HUMAN, address, is_group
from twinrail.protocol.projects import Sight
from twinrail.protocol.rooms import forms
from twinrail.protocol.rooms.pace import lifted_by
from twinrail.protocol.tasks.fold import fold_task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import SaidKind, SaidStatus

MAX_PAGE = 1000
SCAN_ENTRIES = 3000
_SPOKEN = (Speech, Notice, FormEvent, StopEvent, Resume)
_REMEMBERED = 5000


def page(context: Context, conversation: str | None, before: str | None, limit: int) -> Transcript:
    context.refresh(MESSAGES)
    take_in(context)
    return _page(context.messages, _sight(context), _listing(conversation), before, limit)


def conversations(context: Context) -> list[Conversation]:
    """The most recent first."""
    context.refresh(MESSAGES)
    messages, sight = context.messages, _sight(context)
    rows = [row for listing in messages.listings(topics.SAID) for row in _seen(messages, sight, listing, None, 1)[0]]
    return [Conversation(last.conversation, last) for last in _entries(messages, _oldest_first(rows)[::-1])]


def search(context: Context, text: str, conversation: str | None, before: str | None, limit: int) -> Transcript:
    """One call looks at a limited stretch."""
    words = text.casefold().split()
    if not words:
        raise BadInput("there is nothing to search for; give a word")
    check_limit(limit)
    context.refresh(MESSAGES, rails=False)
    rows = _rows_before(context.messages, _listing(conversation), before, SCAN_ENTRIES + 1)
    found, looked, sight = [], 0, _sight(context)
    for row, events in zip(rows, context.messages.scan([_topic_of(row) for row in rows[:SCAN_ENTRIES]])):
        looked += 1
        # Only the few whose events hold the words are worth folding.
        parts = (part for x in events for part in (x.text, x.addressee(), x.origin, x.writer))
        if sight.covers(events) and mentions(words, *parts):
            said = _said(row, events)
            found += [said] if mentions(words, said.text, said.from_, said.to) else []
        if len(found) == limit:
            break
    context.messages.end_scan()
    return Transcript(found, _cursor_at(rows[looked - 1]) if looked < len(rows) else None)


def follow(context: Context, conversation: str | None, last: int, until: Callable[[], bool]) -> Iterator[list[Said]]:
    """It goes by arrival, so what a sleeping machine wrote hours ago still shows."""
    listing, messages, sight = _listing(conversation), context.messages, _sight(context)
    context.refresh(rails=False)
    take_in(context)
    with context.state.lock.if_possible():
        starts = messages.ends()
        recent = list(_page(messages, sight, listing, None, last).entries)[::-1] if last else []
    shown: dict[tuple[str, bool], None] = {}
    yield _unseen(recent, shown)
    for _ in changes(context, None, *context.ledgers, until=until):
        take_in(context)
        ends = messages.ends()
        if ends == starts:
            yield []
        for events in messages.arrivals(starts, ends):
            yield _unseen(_said_in(messages, sight, listing, events), shown)
        starts = ends


def check_limit(limit: int) -> None:
    if type(limit) is not int or not 0 < limit <= MAX_PAGE:
        raise BadInput(f"a page holds 1 to {MAX_PAGE} entries")


def mentions(words: Sequence[str], *texts: str) -> bool:
    """`words` are casefolded."""
    whole = " ".join(texts).casefold()
    return all(word in whole for word in words)


# Finding entries


def _listing(conversation: str | None) -> str | None:
    if conversation is None:
        return None
    if conversation.strip().upper() == HUMAN:
        return topics.SAID + HUMAN
    names = [address(word) for word in conversation.split()]
    if len(names) == 1 and is_group(names[0]):
        return topics.SAID + names[0]
    if len(names) != 2 or any(map(is_group, names)):
        raise BadInput("a conversation is #channel, @capability, ALL, HUMAN, or the two who talk, as in HUB/api LAPTOP")
    return topics.SAID + mail.conversation(*names)


def _sight(context: Context) -> Sight:
    return Sight(context.inbox, context.within)


def _page(messages: Ledger, sight: Sight, listing: str | None, before: str | None, limit: int) -> Transcript:
    check_limit(limit)
    rows, older = _seen(messages, sight, listing, before, limit)
    return Transcript(_entries(messages, rows), older)


def _seen(
    messages: Ledger, sight: Sight, listing: str | None, before: str | None, limit: int
) -> tuple[list[Row], str | None]:
    """A page of rows, and the cursor of the next. It passes over a limited stretch of other projects' entries."""
    most = SCAN_ENTRIES if sight.within else limit
    rows = _rows_before(messages, listing, before, most + 1)
    found = list(islice(_covered(messages, sight, rows[:most]), limit))
    last = found[-1] if len(found) == limit else rows[most - 1] if len(rows) > most else None
    return found, _cursor_at(last) if last and last is not rows[-1] else None


def _covered(messages: Ledger, sight: Sight, rows: Sequence[Row]) -> Iterable[Row]:
    if not sight.within:
        return rows
    return (row for row, events in zip(rows, messages.scan(list(map(_topic_of, rows)))) if sight.covers(events))


def _cursor_at(row: Row) -> str:
    return f"{row.rank!r}_{row.topic}"


def _rows_before(messages: Ledger, listing: str | None, cursor: str | None, limit: int) -> list[Row]:
    if not cursor:
        return messages.said(listing, limit)
    number, _, topic = cursor.partition("_")
    try:
        rank = float(number)
    except ValueError:
        rank = -1.0
    if not (rank >= 0 and is_id(topic)):
        raise BadInput("that is not a place in the transcript; give the `older` value of the page before")
    return messages.said(listing, limit, rank, topic)


def _oldest_first(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.rank, row.topic))


def _said_in(messages: Ledger, sight: Sight, listing: str | None, events: Sequence[Event]) -> list[Said]:
    names = {name for event in events if isinstance(event, _SPOKEN) for name in FILERS[MESSAGES].topics_of(event)}
    rows = [row for row in messages.said_in(list(names)) if listing in (None, row.listing)]
    return _entries(messages, _oldest_first(list(_covered(messages, sight, rows))))


def _unseen(entries: list[Said], shown: dict[tuple[str, bool], None]) -> list[Said]:
    """Several machines may write one notice. A stop shows a second time, once it is lifted."""
    new = [each for each in entries if (each.id, each.status == "lifted") not in shown]
    shown.update(((each.id, each.status == "lifted"), None) for each in new)
    for key in list(shown)[:-_REMEMBERED]:
        del shown[key]
    return new


# From rows to entries


def _topic_of(row: Row) -> str:
    """The topic that holds an entry's events. A task's entry is a marker that names it."""
    return row.topic.partition(":")[2] if row.kind == topics.MARKER else row.topic


def _entries(messages: Ledger, rows: Sequence[Row]) -> list[Said]:
    loaded = messages.load([_topic_of(row) for row in rows])
    return [_said(row, loaded[_topic_of(row)]) for row in rows]


def _said(row: Row, events: Sequence[Event]) -> Said:
    topic = _topic_of(row)
    if row.kind == topics.MARKER:
        state = fold_task(events)
        job = task_view(state)
        return _entry(topic, "task", state.task, job.to, job.status).replace(receipts=job.receipts)
    if row.kind == topics.FORM:
        form = forms.fold_form(topic, events)
        return _entry(topic, "form", form.form, HUMAN, form.status)
    if row.kind == topics.STOP and isinstance(stop := founder(topic, events), StopEvent):
        return _entry(topic, "stop", stop, stop.to, "lifted" if lifted_by(events) else "stopped")
    letter, status = mail.first_letter(topic, events), message_status(topic, events)
    said = _entry(
        topic, mail.spoken_kind(letter.event), letter.event, letter.to[0] if letter.to else HUMAN, status.status
    )
    return said.replace(to=status.to or HUMAN, receipts=status.receipts)


def _entry(topic: str, kind: SaidKind, event: Event, to: str, status: SaidStatus) -> Said:
    sender = event.origin or event.writer
    conversation = mail.conversation(sender, to)
    return Said(
        topic, conversation, kind, sender, to, event.text, event.ts, status, (), event.from_board, event.project
    )
