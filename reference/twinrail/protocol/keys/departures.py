"""What becomes of the open work of a machine that has left.

A fold reads one topic and knows no key, so the news is written into each decision and task that it changes. There it
counts only while a key statement bears it out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from twinrail.protocol.decisions.state import CANCELLED, NAMED_QUORUMS, DecisionState
from twinrail.protocol.event_types import Renamed, Retired
from twinrail.protocol.events import Draft
from twinrail.protocol.names import machine_of, renamed
from twinrail.protocol.tasks.state import BLOCKED, TaskState

Departed = Mapping[str, str]
"""The machines that have left, each with its new name, or else an empty one."""


def in_decision(state: DecisionState, departed: Departed) -> list[Draft]:
    """Only where it changes something, since an older version cannot read the commit of such a decision."""
    rules = state.rules
    if state.done or state.status == CANCELLED:
        return []
    awaited = {each.actor for each in state.failures}
    if not state.commits:
        voters = set(rules.voters if rules.quorum in NAMED_QUORUMS else ())
        awaited |= {rules.owner or state.root.author, *(voters - {state.position.author, *state.position.standing})}
    # One that goes on under a new name must keep its one voice.
    voices = {*rules.voters} if rules.quorum in NAMED_QUORUMS else set()
    voices = {name for name in (*voices, *(each.actor for each in state.events)) if departed.get(name)}
    told = {each.machine for each in rules.departures}
    return [
        Retired(proposal_id=state.id, machine=name, heir=departed[name], project=state.project, follows=state.events)
        for name in _with_heirs(awaited | voices | {*rules.heirs.values()}, departed)
        if name not in told
    ]


def in_task(state: TaskState, departed: Departed) -> list[Draft]:
    """A holder that leaves no heir needs no such word, since any machine may move a task on."""
    task = state.task
    if not (state.open or state.status == BLOCKED):
        return []
    named = {*map(machine_of, (state.sender, *task.candidates, *task.reviewers)), *state.heirs.values()}
    return [
        Renamed(topic=state.id, machine=name, heir=departed[name], project=task.project, follows=state.events)
        for name in _with_heirs(named, departed)
        if departed[name] and name not in state.heirs
    ]


def has_left(holder: str, departed: Departed) -> bool:
    """For good, and not for another name."""
    return machine_of(renamed(holder, departed)) in departed


def _with_heirs(names: Iterable[str], departed: Departed) -> Iterator[str]:
    """Those that have left, and their heirs that have too."""
    seen = set()
    for name in sorted(names):
        while name in departed and name not in seen:
            seen.add(name)
            yield name
            name = departed[name]
