"""The events that do not count."""

from __future__ import annotations

from twinrail.node import history
from twinrail.node.browse import scanning
from twinrail.node.browse.lists import SCAN_ROWS
from twinrail.node.browse.views import Ignored
from twinrail.node.context import Context
from twinrail.node.history import withheld
from twinrail.protocol.decisions import fold as decision_fold
from twinrail.protocol.tasks import state as task
from twinrail.protocol.topics import DECISION, TASK

RECENT_TOPICS = 200
MAX_IGNORED = 50


def ignored(context: Context) -> list[Ignored]:
    context.refresh(rails=False)
    found = []
    for kind, ledger, fold in ((DECISION, context.decisions, decision_fold.fold), (TASK, context.messages, task.fold)):
        top = scanning.last_change(ledger) + 1
        names = [topic for _, topic in scanning.changed(ledger, kind, top - SCAN_ROWS, top, RECENT_TOPICS)]
        for topic, state in zip(names, map(fold, scanning.events_of(ledger, names))):
            found += [Ignored(topic, each) for each in history.ignored(state.events, state.uncounted)] if state else []
        for (topic,) in ledger.rows("SELECT DISTINCT topic FROM withheld LIMIT ?", MAX_IGNORED):
            found += [Ignored(topic, each) for each in withheld(ledger, topic)]
    once = {each.event.hash: each for each in reversed(found)}
    return sorted(once.values(), key=lambda each: each.event.ts, reverse=True)[:MAX_IGNORED]
