"""Folding a view with the product's fold, and having the oracle judge it and every way in which it can come about."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import permutations

from explorer import oracle
from explorer.oracle import Broken, Held, Verdict
from explorer.stock import Stock, View
from twinrail.protocol.decisions import fold as decision_fold
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.events import Event

EVERY_ORDER_UP_TO = 3
"""Larger views are handed to the fold in two orders: as written, and backwards with a repeat."""
NOTHING = Verdict("", False, 0, "", (), {}, None)


class BrokenIn(Exception):
    def __init__(self, broken: Broken, view: View) -> None:
        self.promise, self.how, self.view = broken.promise, broken.how, view


class Views:
    def __init__(self, stock: Stock, longest: int) -> None:
        self._stock, self._longest = stock, longest
        self._verdicts: dict[View, Verdict] = {}
        self._of_longest: dict[View, Verdict] = {}
        self.judged = self.deliveries = 0
        self.outcomes: set[tuple[str, bool, int, int, int]] = set()
        """Status, done, tier, and how many commits count and how many events do not."""

    def state(self, view: View) -> DecisionState | None:
        return decision_fold.fold(self._stock.placed(view))

    def held(self, view: View) -> Held:
        events = self._stock.events
        return {events[number].hash: events[number].fields for number in view}

    def verdict(self, view: View) -> Verdict:
        """Raises `BrokenIn` if a promise fails in this view, in any part of it, or as any of its events arrives."""
        known = self._of_longest if len(view) == self._longest else self._verdicts
        if view not in known:
            known[view] = self._judge(view)
        return known[view]

    def forget_longest(self) -> None:
        """No other history contains them, and they are nearly all that there are."""
        self._of_longest.clear()

    def _judge(self, view: View) -> Verdict:
        events = self._stock.placed(view)
        if not any(each.type == "PROPOSE" for each in events):
            return NOTHING
        earlier = [self.verdict(view[:at] + view[at + 1 :]) for at in range(len(view))]
        verdict, held = _verdict(events), self.held(view)
        orders = permutations(events) if len(view) <= EVERY_ORDER_UP_TO else [[*reversed(events), events[-1]]]
        try:
            if any(_verdict(order) != verdict for order in orders):
                raise Broken(oracle.ANY_ORDER, "the state depends on the order of arrival")
            oracle.judge_view(held, verdict)
            for before in earlier:
                if before.commits:
                    oracle.judge_delivery(held, before, verdict)
        except Broken as broken:
            raise BrokenIn(broken, view) from None
        self.judged += 1
        self.deliveries += len(view)
        self.outcomes.add((verdict.status, verdict.done, verdict.tier, len(verdict.commits), len(verdict.uncounted)))
        return verdict._replace(rest=None)


def _verdict(events: Iterable[Event]) -> Verdict:
    state = decision_fold.fold(events)
    if state is None:
        return NOTHING
    position, proofs = state.position, [each.event for each in state.proofs.values()]
    questions = [each.event for each in state.open_escalations]
    rest = position.standing, position.human, proofs, questions, state.rivals, state.objections
    commits = [each.hash for each in state.commits]
    return Verdict(state.status, state.done, state.tier, position.event.hash, commits, state.uncounted, rest)
