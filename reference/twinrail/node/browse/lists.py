"""Decisions and tasks, a page at a time."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.node.browse import scanning
from twinrail.node.browse.transcript import check_limit
from twinrail.node.browse.views import Listing
from twinrail.node.context import Context
from twinrail.node.decisions.views import Decision, decision_view
from twinrail.node.history import withheld
from twinrail.node.tasks.views import Task, task_view
from twinrail.protocol.decisions import fold as decision_fold
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import Event
from twinrail.protocol.tasks import state as task
from twinrail.protocol.text import one_line
from twinrail.protocol.topics import DECISION, TASK

STATUSES = {
    DECISION: ("open", "proposed", "countered", "agreed", "escalated", "conflict", "committed", "done", "rejected"),
    TASK: ("open", "sent", "acked", "done", "failed", "unavailable"),
}
SCAN_ROWS = 20_000
SCAN_TOPICS = 1000
_ALWAYS_OPEN = frozenset(("open", "proposed", "countered", "agreed", "escalated", "conflict", "sent", "acked"))
_SEARCHED = ("subject", "text", "proof", "evidence", "details", "to")


def page(context: Context, kind: str, status: str, text: str, before: str | None, limit: int) -> Listing:
    if kind not in STATUSES:
        raise BadInput(f"'{one_line(kind, 40)}' cannot be listed; choose {' or '.join(STATUSES)}")
    if status and status not in STATUSES[kind]:
        raise BadInput(f"a {kind} is never '{one_line(status, 40)}'; choose from {', '.join(STATUSES[kind])}")
    if before and not (before.isascii() and before.isdigit() and len(before) < 18):
        raise BadInput("that is not a place in the list; give the `older` value of the page before")
    check_limit(limit)
    ledger, words = context.decisions if kind == DECISION else context.messages, text.casefold().split()
    context.refresh(ledger.name, rails=False)
    below = int(before) if before else scanning.last_change(ledger) + 1
    if status in _ALWAYS_OPEN or status == "committed":
        floor, rows = 0, scanning.still_open(ledger, kind, below, SCAN_TOPICS)
    else:
        floor = max(0, below - SCAN_ROWS)
        rows = scanning.changed(ledger, kind, floor, below, SCAN_TOPICS)
    older = rows[-1][0] if len(rows) == SCAN_TOPICS else floor and floor + 1
    found: list[Decision | Task] = []
    for (change, topic), events in zip(rows, scanning.events_of(ledger, [topic for _, topic in rows])):
        view = _view(context, kind, status, events) if _mentions(words, topic, events) else None
        if view and len(found) == limit:
            older = change + 1
            break
        found += [view] if view else []
    scanning.drop_cache(ledger)
    return Listing(found, str(older) if older else None)


def _mentions(words: Sequence[str], topic: str, events: Sequence[Event]) -> bool:
    if not words:
        return True
    texts = [str(each.fields[name]) for each in events for name in ("actor", *_SEARCHED) if name in each.fields]
    return scanning.holds(words, f"#{topic}", *texts)


def _view(context: Context, kind: str, status: str, events: Sequence[Event]) -> Decision | Task | None:
    """None unless it has this status."""
    if kind == TASK:
        job = task.fold(events) if events else None
        return task_view(job) if job and status in ("", job.status, job.open and "open") else None
    state = decision_fold.fold(events) if events else None
    if state and status in ("", "done" if state.done else state.status, state.open and "open"):
        return decision_view(state, withheld(context.decisions, state.id))
    return None
