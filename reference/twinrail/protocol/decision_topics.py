"""How events group into decisions, and what the index keeps of each."""

from __future__ import annotations

from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions import fold as decision_fold
from twinrail.protocol.decisions.state import CONFLICT, ESCALATED, proposal_id
from twinrail.protocol.names import HUMAN
from twinrail.protocol.topics import DECISION, NOTHING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.protocol.events import Event
    from twinrail.protocol.topics import Summary


def topics_of(event: Event) -> Sequence[str]:
    return (proposal_id(event),)


def summarize(topic: str, events: Sequence[Event], machine: str) -> Summary:
    state = decision_fold.fold(events)
    if state is None:
        return NOTHING
    if state.done and not state.objections and not state.uncounted:
        return DECISION, False, False, None, None, None, None
    since_s = due_s = None
    timer = duties.timer(state, state.rules)
    # A classic proposal pins no timeout or round cap, so only `tick`, with the settings, can tell when it is due.
    if duties.trouble(state, state.rules) or (timer and state.root.event.classic):
        since_s = due_s = 0.0
    elif timer:
        since_s, due_s = timer.since.time_s, timer.since.time_s + timer.limit_s
    holder = HUMAN if state.status in (ESCALATED, CONFLICT) else None
    return DECISION, state.open, duties.owed_by(state, machine) is not None, since_s, due_s, holder, None
