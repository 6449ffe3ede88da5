"""Decisions and tasks, a page at a time, and the events in them that do not count. A call scans a limited stretch."""

from __future__ import annotations

import re
from collections.abc import Sequence

from twinrail.fleet.fleet import FleetView
from twinrail.ledger.ledger import Ledger
from twinrail.node import history
from twinrail.node.browse.entries import check_limit
from twinrail.node.browse.views import Ignored, Listing
from twinrail.node.context import Context
from twinrail.node.decisions.views import Decision, decision_view
from twinrail.node.rooms import directory
from twinrail.node.tasks.views import Task, task_view
from twinrail.protocol.decisions import fold as decision_fold
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import Event
from twinrail.protocol.names import MAX_NAME_CHARS
from twinrail.protocol.projects import Sight
from twinrail.protocol.search_text import folded, missing, words_of
from twinrail.protocol.tasks import fold as task_fold
from twinrail.protocol.tasks import state as task
from twinrail.protocol.text import one_line
from twinrail.protocol.topics import DECISION, TASK

STATUSES = {
    DECISION: (
        "open",
        "proposed",
        "countered",
        "agreed",
        "escalated",
        "conflict",
        "committed",
        "done",
        "rejected",
        "cancelled",
    ),
    TASK: ("open", *task.OPEN, task.DONE, *task.ENDED_BADLY, task.BLOCKED),
}
SCAN_ROWS = 20_000
SCAN_TOPICS = 1000
RECENT_TOPICS = 200
MAX_IGNORED = 50
_ALWAYS_OPEN = frozenset(("open", "proposed", "countered", "agreed", "escalated", "conflict", "committed", *task.OPEN))
_SEARCHED = (
    *("origin", "first_sender", "to", "project"),
    *("subject", "text", "criteria", "scope", "details", "proof", "evidence"),
)
_ID = re.compile(r"\b[0-9a-f]{32}\b|(?<=#)[0-9a-f]{8}\b")
_MIN_ID_CHARS = 4


def page(context: Context, kind: str, status: str, text: str, project: str, before: str | None, limit: int) -> Listing:
    _check_choice(kind, status, before)
    check_limit(limit)
    ledger, words = context.ledgers.ledger_of(kind), words_of(text)
    context.refresh(ledger.name, rails=False)
    below = int(before) if before else ledger.last_change() + 1
    if status in _ALWAYS_OPEN:
        floor, rows = 0, ledger.still_open(kind, below, SCAN_TOPICS)
    else:
        floor = max(0, below - SCAN_ROWS)
        rows = ledger.changed_between(kind, floor, below, SCAN_TOPICS)
    older = rows[-1].changed if len(rows) == SCAN_TOPICS else floor and floor + 1
    found: list[Decision | Task] = []
    sight, fleet = Sight(context.inbox, context.within, project), context.fleet()
    for row, events in zip(rows, ledger.scan([row.topic for row in rows])):
        if (
            sight.covers(events)
            and _matches(words, row.topic, events)
            and (view := _view(context.decisions, fleet, kind, status, events))
        ):
            if len(found) == limit:
                older = row.changed + 1
                break
            found.append(view)
    ledger.end_scan()
    return Listing(found, str(older) if older else None)


def projects(context: Context) -> list[str]:
    context.refresh(rails=False)
    messages = context.messages
    tasks = [row.topic for row in messages.still_open(TASK, messages.last_change() + 1, SCAN_TOPICS)]
    names = {each.project for events in messages.scan(tasks) for each in events}
    names.update(each.works_in for each in directory.joined(messages))
    names.update(name for ledger in context.ledgers for name in ledger.projects_of_outcomes(SCAN_ROWS))
    return sorted({one_line(name.lower(), MAX_NAME_CHARS) for name in names if name})


def ignored(context: Context) -> list[Ignored]:
    context.refresh(rails=False)
    found = []
    for kind, fold in ((DECISION, decision_fold.fold), (TASK, task_fold.fold)):
        ledger = context.ledgers.ledger_of(kind)
        top = ledger.last_change() + 1
        names = [row.topic for row in ledger.changed_between(kind, top - SCAN_ROWS, top, RECENT_TOPICS)]
        for topic, state in zip(names, map(fold, ledger.scan(names))):
            found += [Ignored(topic, each) for each in history.ignored(state.events, state.uncounted)] if state else []
        for topic in ledger.with_withheld_events(MAX_IGNORED):
            found += [Ignored(topic, each) for each in history.withheld(ledger, topic)]
    once = {each.event.hash: each for each in reversed(found)}
    return sorted(once.values(), key=lambda each: each.event.ts, reverse=True)[:MAX_IGNORED]


def _check_choice(kind: str, status: str, before: str | None) -> None:
    if kind not in STATUSES:
        raise BadInput(f"'{one_line(kind, 40)}' cannot be listed; choose {' or '.join(STATUSES)}")
    if status and status not in STATUSES[kind]:
        raise BadInput(f"a {kind} is never '{one_line(status, 40)}'; choose from {', '.join(STATUSES[kind])}")
    if before and not (before.isascii() and before.isdigit() and len(before) < 18):
        raise BadInput("that is not a place in the list; give the `older` value of the page before")


def _matches(words: Sequence[str], topic: str, events: Sequence[Event]) -> bool:
    """It goes by what is stored, so that only the topics that match are folded.

    Any short number lies inside some id, so an id matches only at its start, also where a text quotes one.
    """
    if not words:
        return True
    stored = (str(each.fields[name]) for each in events for name in _SEARCHED if name in each.fields)
    text = " ".join((topic, *(each.writer for each in events), *stored))
    ids = [folded(topic), *_ID.findall(text)]
    return all(any(_starts(id, word) for id in ids) for word in missing(words, _ID.sub(" ", text)))


def _starts(id: str, word: str) -> bool:
    return f"#{id}".startswith(word) or (len(word) >= _MIN_ID_CHARS and id.startswith(word))


def _view(
    decisions: Ledger, fleet: FleetView, kind: str, status: str, events: Sequence[Event]
) -> Decision | Task | None:
    """None unless it has this status."""
    if kind == TASK:
        job = task_fold.fold(events) if events else None
        return task_view(job) if job and status in ("", job.status, job.open and "open") else None
    state = decision_fold.fold(events) if events else None
    if state and status in ("", "done" if state.done else state.status, state.open and "open"):
        return decision_view(decisions, fleet, state)
    return None
