"""Finding mail, notes, tasks and decisions by their words. Each topic is one hit, and only events that count speak."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from twinrail.ledger.index.search import Document, Query, SearchIndex
from twinrail.ledger.ledger import Ledger, Row
from twinrail.node.browse import entries
from twinrail.node.browse.views import Said, Transcript
from twinrail.node.context import Context
from twinrail.protocol import topics
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.errors import BadInput
from twinrail.protocol.event_types import Cancel, DecisionEvent, Msg, Propose, Start, TaskEvent, TaskStep
from twinrail.protocol.events import Event, parse_since, parse_time
from twinrail.protocol.names import HUMAN
from twinrail.protocol.projects import Sight
from twinrail.protocol.rooms.forms import fold_form
from twinrail.protocol.search_text import missing, words_of
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.text import is_random

_KINDS = frozenset((topics.MESSAGE, topics.TASK, topics.FORM, topics.STOP, topics.NOTE, topics.DECISION))
_OF_A_TASK = (TaskEvent, TaskStep, Start, Cancel)
# Classic machines put their words under `reason`.
_WORDED = ("text", "proof", "reason", "criteria", "scope", "evidence", "details", "answers")


def search(
    context: Context,
    text: str,
    conversation: str | None,
    before: str | None,
    limit: int,
    since: str | None,
    project: str | None,
) -> Transcript:
    if not isinstance(text, str):
        raise BadInput(f"give the words to search for as one text, not {type(text).__name__}")
    if not (words := words_of(text)):
        raise BadInput("there is nothing to search for; give a word")
    entries.check_limit(limit)
    name = None if conversation is None else entries.conversation_name(conversation)
    since_s = parse_since(since, context.clock()) if since else -1.0
    sight = Sight(context.inbox, context.within)
    party = context.machine if name == HUMAN else ""
    query = Query(words, sight, name, project or None, since_s, entries.place_of(before), limit + 1, party)

    ledgers = [context.messages] if name else list(context.ledgers)
    context.refresh(*(ledger.name for ledger in ledgers), rails=False)
    found = [(place, x) for x in ledgers for place in SearchIndex(context.state, x).find(query, _KINDS, _document)]
    found.sort(key=lambda each: (each[0].time_s, each[0].topic), reverse=True)
    with context.state.lock.if_possible():
        hits = [hit for place, ledger in found[:limit] if (hit := _hit(ledger, place.topic, query))]
    hits = [hit for hit in hits if not party or entries.is_for_the_human(hit, party)]
    older = entries.cursor_at(found[limit - 1][0]) if len(found) > limit else None
    return Transcript(entries.with_successors(context.decisions, hits), older)


def _document(row: Row, events: Sequence[Event]) -> Document | None:
    said, counted = _read(row, events)
    if said is None:
        return None
    began_s = parse_time(said.ts)
    return Document(
        began_s,
        max([began_s, *(each.time_s for each in counted)]),
        said.conversation,
        said.project,
        {each.addressee() for each in events} if said.project else (),
        "\n".join([*_heading(said), *(text for each in counted for text in _texts(each))]),
    )


def _hit(ledger: Ledger, topic: str, query: Query) -> Said | None:
    """The entry, and below its text each further line that was needed for the match."""
    rows = [row for row in ledger.starting_with(topic, 1) if row.topic == topic and row.kind in _KINDS]
    events = ledger.events_of(topic)
    if not (rows and events and query.sight.covers(events)):
        return None
    said, counted = _read(rows[0], events)
    if said is None or (query.id and topic.startswith(query.id)):
        return said
    wanted, lines = missing(query.words, *_heading(said)), [said.text]
    for event in reversed(counted):
        for line in (line for text in _texts(event) for line in text.splitlines()) if wanted else ():
            if (rest := missing(wanted, line)) != wanted:
                wanted = rest
                lines.append(f"{event.actor} {event.type}: {line}")
    return None if wanted else said.replace(text="\n".join(lines))


def _read(row: Row, events: Sequence[Event]) -> tuple[Said | None, Sequence[Event]]:
    """A topic's entry, and those of its events that count and may have more to say."""
    if row.kind == topics.DECISION:
        state = fold_decision(events)
        counted = [x for x in state.events if isinstance(x, DecisionEvent) and x.hash not in state.uncounted]
        # A proposal that the keys rule out stays a decision if somebody has applied it.
        return None if state.root.event.withheld else entries.of_decision(state), counted
    if row.kind == topics.TASK:
        job = fold_task(events)
        return entries.of_task(job), [
            x for x in job.events if isinstance(x, _OF_A_TASK) and x.hash not in job.uncounted
        ]
    said = entries.of_message(row.kind, row.topic, events)
    if row.kind == topics.FORM and (answer := fold_form(row.topic, events).end):
        return said, [answer]
    return said, [each for each in events if said.kind == "handoff" and each.id == said.id]


def _heading(said: Said) -> list[str]:
    """A decision is the whole fleet's, so it has no sender or recipient to be found by. It may have a name."""
    if said.kind == topics.DECISION:
        return [said.text, "" if is_random(said.id) else f"#{said.id}"]
    return [said.text, said.from_, said.to]


def _texts(event: Event) -> Iterator[str]:
    if isinstance(event, Propose):
        yield event.subject
    if isinstance(event, Msg) and isinstance(event.file, dict):
        yield str(event.file.get("name", ""))
    for name in _WORDED:
        if name in event.fields:
            yield from _flattened(event.fields[name])


def _flattened(value: object) -> Iterator[str]:
    """Not as JSON, which would spell a path's backslashes and a text's quotes another way."""
    if isinstance(value, dict):
        yield from (f"{key}: {' '.join(_flattened(item))}" for key, item in value.items())
    elif isinstance(value, list):
        yield from (text for item in value for text in _flattened(item))
    elif value is not None:
        yield str(value)
