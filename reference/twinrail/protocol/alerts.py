"""What is said while something stays wrong, when, and by which machine. An outage's notices are its whole state."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from twinrail.protocol.arbiter import place_in_line
from twinrail.protocol.errors import Problem
from twinrail.protocol.event_types import Notice
from twinrail.protocol.names import ALL
from twinrail.protocol.record import Record
from twinrail.protocol.text import minutes

DOWN = "down"
NUDGE = "nudge"
REMIND = "remind"
BACK = "back"

MAX_NUDGES = 3
NUDGE_EVERY_S = 30 * 60.0
REMIND_EVERY_S = 3 * 3600.0
_TOLD_IN_FULL = 3
TURN_S = 10 * 60.0
"""How long each machine leaves a notice to those before it in the order: more than a pass and a slow sync."""


class Watch(Record):
    """One thing that can go wrong and come right."""

    problem: Problem | None
    recovery: str
    grace_s: float = 0.0
    shared: bool = False
    """Other machines see it too."""
    peer: str = ""
    """The machine that it is about, if that is another. It is nudged, and does not speak of it."""
    rail: str = ""
    """The rail that it is about. The same fault on many machines is that of the service."""


class Speakers(Record):
    """The machines that could speak, as one of them sees them."""

    machine: str
    order: Sequence[str]
    away: Collection[str]
    silent_s: Mapping[str, float]
    since_tick_s: Mapping[str, float]
    down_s: float

    def has_turn(self, due_for_s: float, peer: str = "") -> bool:
        """The first machine speaks at once. The next does if that came to nothing, as when the first only ticks."""
        return due_for_s >= self._place(peer) * TURN_S

    def has_turn_at_own_fault(self, due_for_s: float) -> bool:
        """For one that the first machine may have too. The others wait one turn, since only they may know of it."""
        return due_for_s >= min(self._place(""), 1) * TURN_S

    def may_close(self, watch: Watch, teller: str, *, saw_it: bool) -> bool:
        """Whoever told of an outage tells of its end. Two machines that see it differently would never stop."""
        if teller == self.machine:
            return True
        gone = self.silent_s.get(teller, self.down_s) >= self.down_s or (saw_it and teller in self.away)
        return watch.shared and gone and self._place(watch.peer) == 0

    def _place(self, peer: str) -> int:
        order = [name for name in self.order if name != peer and name not in self.away]
        return place_in_line(order, self.machine, self.since_tick_s, self.down_s)


def is_open(notices: Sequence[Notice]) -> bool:
    return bool(notices) and all(notice.step != BACK for notice in notices)


def due_notice(
    watch: Watch, seen_for_s: float, said: Sequence[Notice], age_s: Callable[[Notice], float], *, early: bool = False
) -> Notice | None:
    """What is due, given the notices of the open outage so far.

    Two machines that say the same thing at once give it one number, so it counts once. With `early`, the human is
    being reminded of something else, and this reminder goes along: outages that began a pass apart then share theirs.
    """
    if watch.problem is None or seen_for_s < watch.grace_s:
        return None
    text = f"{watch.problem.what}; {watch.problem.fix}"
    if not said:
        return Notice(step=DOWN, number=0, to=[ALL], human=True, text=text)

    def next_number(step: str) -> int:
        return 1 + max((each.number or 0 for each in said if each.step == step), default=0)

    def quiet_s(*steps: str) -> float:
        return min((age_s(each) for each in said if each.step in steps), default=float("inf"))

    if quiet_s(DOWN, REMIND) >= (NUDGE_EVERY_S if early else REMIND_EVERY_S):
        text = f"still so after {minutes(age_s(said[0]))}: {text}"
        return Notice(step=REMIND, number=next_number(REMIND), to=[], human=True, text=text)
    if watch.peer and (number := next_number(NUDGE)) <= MAX_NUDGES and quiet_s(DOWN, NUDGE) >= NUDGE_EVERY_S:
        text = f"nudge {number} of {MAX_NUDGES}: {text}"
        return Notice(step=NUDGE, number=number, to=[watch.peer], human=False, text=text)
    return None


def closing_notice(watch: Watch, lasted_s: float) -> Notice:
    return Notice(step=BACK, to=[ALL], human=True, text=f"{watch.recovery}, after {minutes(lasted_s)}")


def together(due: Sequence[tuple[Watch, Notice]]) -> Notice:
    """Notices of one step as one. Where many peers have the same trouble, it is spelled out for the first alone."""
    alike: dict[object, list[tuple[Watch, Notice]]] = {}
    for watch, notice in due:
        trouble = watch.problem.kind if watch.problem else BACK
        alike.setdefault(trouble if watch.peer else notice.text, []).append((watch, notice))
    lines = []
    for some in alike.values():
        if len(some) <= _TOLD_IN_FULL:
            lines += [notice.text for _, notice in some]
        else:
            lines.append(f"{some[0][1].text}. The same goes for {len(some) - 1} more: {_peers(some[1:])}")
    latest = max((notice for _, notice in due), key=lambda each: each.number or 0)
    return latest.replace(to=list(dict.fromkeys(name for _, each in due for name in each.to)), text="\n".join(lines))


def _peers(due: Sequence[tuple[Watch, Notice]]) -> str:
    return ", ".join(watch.peer for watch, _ in due)
