"""The events that do not count."""

from __future__ import annotations

from twinrail.node.browse import scanning
from twinrail.node.browse.lists import SCAN_ROWS
from twinrail.node.results import history
from twinrail.node.results.browsing import Ignored
from twinrail.node.site import Site
from twinrail.protocol import decision_fold, task
from twinrail.protocol.topics import DECISION, TASK

RECENT_TOPICS = 200
MAX_IGNORED = 50


def ignored(site: Site) -> list[Ignored]:
    site.look(rails=False)
    found = []
    for kind, ledger, fold in ((DECISION, site.decisions, decision_fold.fold), (TASK, site.messages, task.fold)):
        top = scanning.last_change(ledger) + 1
        names = [topic for _, topic in scanning.changed(ledger, kind, top - SCAN_ROWS, top, RECENT_TOPICS)]
        for topic, state in zip(names, map(fold, scanning.events_of(ledger, names))):
            found += [Ignored(topic, each) for each in history.ignored(state.events, state.uncounted)] if state else []
        for (topic,) in ledger.rows("SELECT DISTINCT topic FROM withheld LIMIT ?", MAX_IGNORED):
            found += [Ignored(topic, each) for each in site.ignored(ledger, topic)]
    once = {each.event.hash: each for each in reversed(found)}
    return sorted(once.values(), key=lambda each: each.event.ts, reverse=True)[:MAX_IGNORED]
