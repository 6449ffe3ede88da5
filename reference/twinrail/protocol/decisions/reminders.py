"""How seldom people hear again of a decision that stands still.

A reminder names marker topics, so every machine can tell that it was sent. `Ages` says how long ago that was.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions.state import AGREED, DecisionState
from twinrail.protocol.event_types import Escalate
from twinrail.protocol.events import Event, Timer
from twinrail.protocol.record import Record
from twinrail.protocol.text import minutes, one_line, short
from twinrail.protocol.topics import NUDGED_MARKER

REMIND_AFTER_S = 4 * 3600.0
DIGEST_EVERY_S = 24 * 3600.0

Ages = Callable[[Sequence[str]], list[float]]
"""The age of each notice that names one of these markers."""


class Reminder(Record):
    lead: str
    decisions: Sequence[DecisionState]
    markers: Sequence[str]


class Stall(Record):
    """What is due for a decision that sits agreed or committed."""

    decision_id: str
    to: tuple[str, ...]
    """Who owes the next step. Empty for the human."""
    marker: str
    line: str


def questions(state: DecisionState) -> list[Escalate]:
    """A question about a position that has been replaced matters only if none was asked since."""
    current = [each for each in state.open_escalations if each.position is state.position]
    return [each.event for each in current or state.open_escalations]


def waits_since(state: DecisionState) -> Event:
    return next(iter(questions(state)), state.position.event)


def markers(state: DecisionState) -> list[str]:
    return [NUDGED_MARKER + each.hash[:16] for each in questions(state)]


def for_the_human(overdue: Sequence[DecisionState], ages_s: Ages, now_s: float) -> Reminder:
    """One reminder of each question, and after that one digest a day of all."""
    day = int(now_s // DIGEST_EVERY_S)
    digests = [f"~digest:{day + offset}" for offset in (0, -1, 1)]
    reminded_s = [ages_s(markers(state)) for state in overdue]
    new = [state for state, ages in zip(overdue, reminded_s) if not ages]
    named = [markers(state)[0] for state in new]
    stale = any(max(ages, default=0) >= DIGEST_EVERY_S for ages in reminded_s)
    if stale and min(ages_s(digests), default=DIGEST_EVERY_S) >= DIGEST_EVERY_S:
        return Reminder(f"daily digest: {len(overdue)} waiting for you.", overdue, [digests[0], *named])
    return Reminder(f"reminder: {len(new)} waiting for you.", new, named)


def stall(
    state: DecisionState, timer: Timer, waited_s: float, ages_s: Ages, machines: Collection[str], me: str
) -> Stall | None:
    """One reminder to those who owe the next step, and a timeout later one message to the human."""
    reminded, told = (f"~{kind}:{timer.since.hash[:16]}" for kind in ("reminded", "told"))
    candidates = dict.fromkeys([*machines, one_line(state.rules.owner or state.root.author)])
    owing = tuple(name for name in candidates if duties.owed_by(state, name))
    step = duties.COMMIT if state.status == AGREED else duties.VERIFY
    line = (
        f'#{short(state.id)} "{one_line(state.position.text, 80)}" has waited {minutes(waited_s)} '
        f"for {', '.join(owing) or 'a second machine'} to {step} it"
    )
    reminded_s = ages_s([reminded])
    if not reminded_s:
        return Stall(state.id, owing or (me,), reminded, line)
    return Stall(state.id, (), told, line) if max(reminded_s) >= timer.limit_s and not ages_s([told]) else None
