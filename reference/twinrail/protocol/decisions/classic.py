"""Which position a classic COMMIT stands on. It names nothing, so that is the latest earlier one that justifies it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from twinrail.protocol.decisions import guards
from twinrail.protocol.decisions.state import Position
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Accept, HumanApproved, Reject
from twinrail.protocol.events import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Order = Callable[[Event], tuple[Any, ...]]


class ClassicCommits:
    """Is asked about the commits in their order, and goes through the other events once for all of them."""

    def __init__(self, events: Sequence[Event], positions: Sequence[Position], order: Order) -> None:
        self._positions, self._order = positions, order
        self._labels = [each for each in reversed(events) if not each.classic]
        self._reached = self._tier = 0
        self._hopeful: list[_Answers] = []
        """Of the positions so far, the latest and those that may yet justify a commit."""

    def judge(self, commit: Event, earlier: int) -> tuple[Position | None, Refused | None]:
        """`earlier` is how many positions come before the commit."""
        moment, hopeful = self._order(commit), self._hopeful
        while self._labels and self._order(self._labels[-1]) < moment:
            self._tier = max(self._tier, self._labels.pop().tier)
        for position in self._positions[self._reached : earlier]:
            self._tier = max(self._tier, position.tier)
            hopeful.append(_Answers(position, self._order))
        self._reached, refusal = earlier, None
        for at in range(len(hopeful) - 1, -1, -1):
            objection = hopeful[at].check(commit, moment, self._tier)
            if objection is None:
                return hopeful[at].position, None
            if refusal and hopeful[at].is_final:
                del hopeful[at]
            refusal = refusal or objection
        if self._positions[0].event.classic and self._tier < 2:
            return self._positions[earlier - 1], None
        return None, refusal


class _Answers:
    """An accept or an approval counts even when a slow commit clock puts it later; a reject only from its time on."""

    def __init__(self, position: Position, order: Order) -> None:
        self.position, self._order = position, order
        self._coming = answers = [*reversed(position.answers.values())]
        self._accepters = {each.actor for each in answers if isinstance(each, Accept)}
        self._approvals = [each for each in answers if isinstance(each, HumanApproved)]
        self._against: set[str] = set()

    @property
    def is_final(self) -> bool:
        """What it refuses now, it refuses to every later commit."""
        return not self._coming and not self._approvals

    def check(self, commit: Event, moment: tuple[Any, ...], tier: int) -> Refused | None:
        while self._coming and self._order(self._coming[-1]) < moment:
            answer = self._coming.pop()
            if not isinstance(answer, Reject):
                self._against.discard(answer.actor)
                continue
            self._against.add(answer.actor)
            if answer is self.position.human:
                self._approvals = []
        approved = any(not guards.check_approval(each, commit.actor, commit.time_s) for each in self._approvals)
        return guards.check_commit(self.position, tier, () if self._against else self._accepters, approved)
