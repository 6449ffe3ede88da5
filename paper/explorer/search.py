"""The search of one set-up. It goes breadth first, so the first counter-example is a shortest one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from explorer import moves, oracle
from explorer.oracle import Broken
from explorer.setups import MACHINES, PROPOSER, Setup
from explorer.stock import Stock, View
from explorer.views import BrokenIn, Views
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import Refused
from twinrail.protocol.events import Draft


class CounterExample(Exception):
    def __init__(self, broken: BrokenIn, history: View) -> None:
        self.broken, self.history = broken, history


class Search:
    def __init__(self, setup: Setup, depth: int, *, reduced: bool = True) -> None:
        self.setup, self.depth, self._reduced = setup, depth, reduced
        self.stock = Stock(setup.last_seq)
        self.states = self.writes = 0
        self._verbs = {me: moves.of_machine(setup, me) for me in MACHINES}
        self._verbs[""] = moves.of_anyone(setup)
        self._written: dict[View, dict[str, list[int]]] = {}
        self.opening = self._opening()
        self._longest = len(self.opening) + depth
        self.views = Views(self.stock, self._longest)

    def run(self) -> None:
        """Raises `CounterExample`."""
        level = [self.opening]
        self._visit(self.opening)
        for left in reversed(range(self.depth)):
            following = []
            for history in level:
                longer = [(*history, number) for number in self.steps(history)]
                for each in longer:
                    self._visit(each)
                following += longer if left else []
                self.views.forget_longest()
            level = following

    def steps(self, history: View) -> list[int]:
        """Every event that can come next."""
        found: list[int] = []
        writers = self._writers(history)
        kept = {"": set(), **{me: self._kept_by(me, history) for me in writers}}
        for view in (view for size in range(len(history), 0, -1) for view in combinations(history, size)):
            able = [me for me, own in kept.items() if own.issubset(view)]
            found += self._written_from(view, able, history)
        unguarded = moves.classic_events() if self.setup.classic else []
        if self.setup.forging:
            unguarded += moves.forgeries([self.stock.events[number] for number in history])
        found += [self.stock.add(me, draft) for draft in unguarded for me in writers]
        self.writes += len(found)
        return [*dict.fromkeys(self.stock.new_to(history, number) for number in found)]

    def _visit(self, history: View) -> None:
        self.states += 1
        try:
            self.views.verdict(history)
            if self.stock.events[history[-1]].type == "COMMIT":
                oracle.judge_history(self.views.held(history))
        except Broken as broken:
            raise CounterExample(BrokenIn(broken, history), history) from None
        except BrokenIn as broken:
            raise CounterExample(broken, history) from None

    def _opening(self) -> View:
        setup, stock = self.setup, self.stock
        history = tuple(stock.add(me, moves.proposal(setup, me)) for me in MACHINES[: 1 + setup.rival])
        answer = ("", "approve") if setup.tier == 2 else ("B", "accept")
        for me, verb in (answer, (PROPOSER, "commit")) if setup.committed else ():
            state = Views(stock, 0).state(history)
            assert state
            history = (*history, stock.add(me or PROPOSER, self._verbs[me][verb](state)[0]))
        return history

    def _writers(self, history: View) -> Sequence[str]:
        alike = self._reduced and self.setup.symmetric and all(self.stock.events[x].actor != "B" for x in history)
        return MACHINES[:2] if alike else MACHINES

    def _kept_by(self, me: str, history: View) -> set[int]:
        """Its own votes, positions, commits and proofs, and what had to be there for a verb to write those."""
        events, kept = self.stock.events, set()
        own = [x for x in history if events[x].actor == me and events[x].type not in ("ESCALATE", "HUMAN_APPROVED")]
        waiting = [x for x in own if not events[x].fields.get("human") and not events[x].fields.get("forged")]
        while waiting:
            number = waiting.pop()
            event = events[number]
            kept.add(number)
            names = [event.fields.get("position", ""), event.fields.get("commit", "")]
            names += event.fields.get("basis", []) if not event.fields.get("forged") else []
            waiting += [self.stock.number_of[name] for name in names if name]
        return kept

    def _written_from(self, view: View, able: Sequence[str], history: View) -> Iterator[int]:
        known = self._written.setdefault(view, {}) if len(view) + 1 < self._longest else {}
        state = self.views.state(view) if any(me not in known for me in able) else None
        for me in able:
            if me not in known:
                known[me] = list(self._try_verbs(me, state, view, history)) if state else []
            yield from known[me]

    def _try_verbs(self, me: str, state: DecisionState, view: View, history: View) -> Iterator[int]:
        for verb in self._verbs[me].values():
            for draft in _attempt(verb, state):
                for writer in [me] if me else [PROPOSER] if self._reduced else MACHINES:
                    number = self.stock.add(writer, draft)
                    after = (*view, self.stock.new_to(view, number))
                    try:
                        self._judge_write(verb, draft, after)
                    except BrokenIn as broken:
                        raise CounterExample(broken, (*history, after[-1])) from None
                    yield number

    def _judge_write(self, verb: moves.Verb, draft: Draft, after: View) -> None:
        views = self.views
        verdicts = views.verdict(after[:-1]), views.verdict(after)
        try:
            oracle.judge_write(views.held(after), self.stock.events[after[-1]].hash, *verdicts)
            state = views.state(after) if len(after) < self._longest else None
            if state and any(_says_the_same(draft, again) for again in _attempt(verb, state)):
                raise Broken(oracle.ONCE, f"the verb would write its {draft.type} again")
        except Broken as broken:
            raise BrokenIn(broken, after) from None


def _attempt(verb: moves.Verb, state: DecisionState) -> Sequence[Draft]:
    try:
        return verb(state)
    except Refused:
        return []


def _says_the_same(one: Draft, other: Draft) -> bool:
    return one.type == other.type and {**one.fields, "turn": 0} == {**other.fields, "turn": 0}
