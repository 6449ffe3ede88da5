"""All that was said, as the human sees it. A page costs the same however long the ledger is."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.node.context import Context
from twinrail.node.mail.views import message_status
from twinrail.node.rooms.views import Conversation, Said, Transcript
from twinrail.node.tasks.views import task_view
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import MESSAGES, Event, founder, is_id
from twinrail.protocol.mail import letters as mail
from twinrail.protocol.names import HUMAN, address, is_group
from twinrail.protocol.rooms import forms
from twinrail.protocol.rooms.pace import lifted_by
from twinrail.protocol.tasks.state import fold_task

Row = tuple[float, str, str]
"""An entry in the index: its place, topic and kind."""

MAX_PAGE = 1000
_TOP = (float("inf"), "")


def page(context: Context, conversation: str | None, before: str | None, limit: int) -> Transcript:
    check_limit(limit)
    rows = rows_before(context, conversation, before, limit + 1)
    return Transcript(entries(context, rows[:limit]), cursor_at(rows[limit - 1]) if len(rows) > limit else None)


def conversations(context: Context) -> list[Conversation]:
    """The most recent first."""
    rows = [row for shelf in context.messages.listings(topics.SAID) for row in context.messages.said(shelf, _TOP, 1)]
    return [Conversation(last.conversation, last) for last in entries(context, sorted(rows, reverse=True))]


def check_limit(limit: int) -> None:
    if type(limit) is not int or not 0 < limit <= MAX_PAGE:
        raise BadInput(f"a page holds 1 to {MAX_PAGE} entries")


def shelf_of(conversation: str | None) -> str | None:
    return None if conversation is None else topics.SAID + _name(conversation)


def rows_before(context: Context, conversation: str | None, cursor: str | None, limit: int) -> list[Row]:
    return context.messages.said(shelf_of(conversation), _place(cursor) if cursor else _TOP, limit)


def cursor_at(row: Row) -> str:
    return f"{row[0]!r}_{row[1]}"


def topic_of(row: Row) -> str:
    """The topic that holds an entry's events. A task's entry is a marker that names it."""
    _, topic, kind = row
    return topic.partition(":")[2] if kind == topics.MARKER else topic


def entries(context: Context, rows: Sequence[Row]) -> list[Said]:
    names = [topic_of(row) for row in rows]
    loaded = context.messages.load(names)
    return [_said(name, kind, loaded[name]) for name, (_, _, kind) in zip(names, rows)]


def _name(given: str) -> str:
    if given.strip().upper() == HUMAN:
        return HUMAN
    names = [address(word) for word in given.split()]
    if len(names) == 1 and is_group(names[0]):
        return names[0]
    if len(names) != 2 or any(map(is_group, names)):
        raise BadInput("a conversation is #channel, @capability, ALL, HUMAN, or the two who talk, as in HUB/api LAPTOP")
    return mail.conversation(*names)


def _place(cursor: str) -> tuple[float, str]:
    place, _, topic = cursor.partition("_")
    try:
        if is_id(topic) and float(place) >= 0:
            return float(place), topic
    except ValueError:
        pass
    raise BadInput("that is not a place in the transcript; give the `older` value of the page before")


def _said(topic: str, kind: str, events: Sequence[Event]) -> Said:
    if kind == topics.MARKER:
        state = fold_task(events)
        job = task_view(state)
        return _entry(topic, "task", state.task, job.to, job.status).replace(receipts=job.receipts)
    if kind == topics.FORM:
        form = forms.fold_form(topic, events)
        return _entry(topic, kind, form.form, HUMAN, form.status)
    if kind == topics.STOP and (stop := founder(topic, events)):
        return _entry(topic, kind, stop, stop.legacy_text("to"), "lifted" if lifted_by(events) else "stopped")
    letter = mail.first_letter(topic, events)
    status = message_status(topic, events)
    said = _entry(topic, letter.kind, letter.event, letter.to[0] if letter.to else HUMAN, status.status)
    return said.replace(to=status.to or HUMAN, receipts=status.receipts)


def _entry(topic: str, kind: str, event: Event, to: str, status: str) -> Said:
    sender, text, ts = event.origin or mail.author(event), event.text, event.ts
    return Said(topic, mail.conversation(sender, to), kind, sender, to, text, ts, status, (), "origin" in event.fields)


def transcript_verb(context: Context, conversation: str | None, before: str | None, limit: int) -> Transcript:
    from twinrail.node.mail.inbox import take_in

    context.refresh(MESSAGES)
    take_in(context)
    return page(context, conversation, before, limit)


def conversations_verb(context: Context) -> list[Conversation]:

    context.refresh(MESSAGES)
    return conversations(context)
