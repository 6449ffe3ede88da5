"""What has ended lately, and what still waits. The index counts them, and only those that are shown are folded."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.ledger.ledger import Row
from twinrail.ledger.ledgers import Ledgers
from twinrail.node.browse.entries import check_limit, of_result
from twinrail.node.browse.views import Brief, Headline
from twinrail.node.context import Context
from twinrail.protocol import topics
from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.state import COMMITTED
from twinrail.protocol.events import Event, format_time, parse_since
from twinrail.protocol.names import HUMAN
from twinrail.protocol.projects import Sight
from twinrail.protocol.rooms.forms import fold_form
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.tasks.state import DONE

MAX_WAITING = 1000
"""Of each kind. Any more are not counted."""
_WAITING = "waiting"


def brief(context: Context, since: str, project: str, limit: int) -> Brief:
    check_limit(limit)
    since_s = parse_since(since, context.clock())
    context.refresh()
    context.advance_plans()
    sight, sections, more = Sight(context.inbox, context.within, project), {}, {}
    with context.state.lock.if_possible():
        for name in (topics.DECIDED, topics.DONE, topics.FAILED, _WAITING):
            rows, count = (
                _waiting(context, sight) if name == _WAITING else _ended(context.ledgers, sight, name, since_s, limit)
            )
            sections[name] = list(filter(None, (_headline(context, x, waiting=name == _WAITING) for x in rows[:limit])))
            more.update({name: count - limit} if count > limit else {})
    # `since_s` lies a hair before a time that was given.
    return Brief(since=format_time(round(since_s, 3)), more=more, **sections)


def _ended(ledgers: Ledgers, sight: Sight, outcome: str, since_s: float, limit: int) -> tuple[list[Row], int]:
    found = [ledger.ended(outcome, sight, since_s, limit) for ledger in ledgers]
    rows = sorted((row for some, _ in found for row in some), key=lambda row: (row.rank, row.topic), reverse=True)
    return rows, sum(count for _, count in found)


def _waiting(context: Context, sight: Sight) -> tuple[list[Row], int]:
    """However long ago it began. What needs the human comes first."""
    rows = list[Row]()
    for kind in (topics.FORM, topics.DECISION, topics.TASK):
        ledger = context.ledgers.ledger_of(kind)
        some = ledger.still_open(kind, ledger.last_change() + 1, MAX_WAITING)
        if sight.within or sight.only:
            some = [row for row, events in zip(some, ledger.scan([x.topic for x in some])) if sight.covers(events)]
        rows += some
    asked = set(context.decisions.with_the_human())
    return sorted(rows, key=lambda row: row.kind != topics.FORM and row.topic not in asked), len(rows)


def _headline(context: Context, row: Row, *, waiting: bool) -> Headline | None:
    if not (events := context.ledgers.ledger_of(row.kind).events_of(row.topic)):
        return None
    if row.kind == topics.DECISION:
        return _of_decision(context, events, waiting)
    if row.kind == topics.TASK:
        return _of_task(context, events)
    form = fold_form(row.topic, events)
    return Headline(row.topic, "form", form.status, form.form.text, form.form.ts, waits_for=[HUMAN])


def _of_decision(context: Context, events: Sequence[Event], waiting: bool) -> Headline:
    state = fold_decision(events)
    ending, position = state.ending, state.position
    line = Headline(state.id, "decision", state.status, position.text, (ending or position.event).ts)
    successor = context.decisions.successors([state.id]).get(state.id, "")
    line = line.replace(verified=state.done and not state.binding, superseded_by=successor, project=state.project)
    if not waiting:
        return line.replace(outcome=ending.text if ending and state.status != COMMITTED else "")
    if duties.is_with_the_human(state):
        return line.replace(waits_for=[HUMAN])
    return line.replace(waits_for=[name for name in context.fleet().members if duties.owed_by(state, name)])


def _of_task(context: Context, events: Sequence[Event]) -> Headline:
    state = fold_task(events)
    line = Headline(state.id, "task", state.status, state.text, state.task.ts, project=state.task.project)
    if state.open or not state.ending:
        return line.replace(waits_for=list(state.on_duty), outcome=context.deferred.describe_task(context, state).why)
    result = of_result(state, state.ending)
    return line.replace(ts=result.ts, outcome=result.text, verified=state.status == DONE and bool(state.task.review))
