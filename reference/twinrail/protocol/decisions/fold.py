"""From the events of one proposal to its state. Order of arrival, repeats and clocks change nothing."""

from __future__ import annotations

from twinrail.protocol.decisions import guards
from twinrail.protocol.decisions import state as d
from twinrail.protocol.decisions.state import (
    DecisionState,
    Escalation,
    Position,
    Proof,
    Rules,
    tier_of,
    turn_of,
    warrant,
)
from twinrail.protocol.errors import Refused
from twinrail.protocol.events import MAX_COUNTER, logical_order, stamp_order, strings
from twinrail.protocol.proofs import words_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable
    from typing import Any

    from twinrail.protocol.decisions.classic import ClassicCommits, Order
    from twinrail.protocol.events import Event

SET_ASIDE = "the human settled the conflict for its rival"
_UNLABELLED_TIER = 1
# These are new even when the human has just answered another. A conflict is among them for when its rival never comes.
_NEW_QUESTIONS = (d.ASKED, d.BAD_COMMIT, d.EXPIRED, d.RIVALS)
# Events are counted in four rounds, so that each finds what it names whatever the clocks said.
_ROUND = {
    "PROPOSE": 0,
    "COUNTER": 0,
    "ACCEPT": 1,
    "LEADER_OVERRIDE": 1,
    "REJECT": 1,
    "ESCALATE": 1,
    "HUMAN_APPROVED": 1,
    "COMMIT": 2,
    "VERIFY": 3,
}


def fold(events: Iterable[Event]) -> DecisionState | None:
    """None until a PROPOSE has arrived."""
    return _Fold(events).run()


def fold_decision(events: Iterable[Event]) -> DecisionState:
    """For a topic that the index lists as a decision, and that therefore has its PROPOSE."""
    state = fold(events)
    assert state is not None
    return state


class _Fold:
    def __init__(self, events: Iterable[Event]) -> None:
        unique = {event.hash: event for event in events}
        self.arrived = unique
        self.order: Order = logical_order
        for event in unique.values():
            if event.classic:
                self.order = stamp_order
                break
            if event.seq == MAX_COUNTER:
                self.order = _order_at_the_last_clock
        self.events = sorted(unique.values(), key=self.order)
        self.uncounted: dict[str, str | None] = {}
        self.positions: dict[str, Position] = {}
        self.committed: dict[str, Position] = {}
        self.ranked: list[Position] = []
        self.placed_by: list[Event] = []
        """For each counter in `ranked`, the last in order of it and those that it had to wait for."""
        self.asked: set[int] = set()
        """The ranks of the positions that have been put to the human so far."""
        self.classic_commits: ClassicCommits | None = None

    def run(self) -> DecisionState | None:
        rounds: tuple[list[Event], ...] = ([], [], [], [], [])
        set_aside: set[str] = set()
        settlements = []
        for event in self.events:
            if "stands" in event.fields and event.type == "HUMAN_APPROVED":
                settlements.append(event)
            else:
                rounds[_ROUND.get(event.type, 4)].append(event)
        for event in sorted(settlements, key=turn_of):
            if event.legacy_text("stands") in self.arrived:
                set_aside.discard(event.legacy_text("stands"))
                set_aside.update(event.texts("over"))
        roots = self._without([event for event in rounds[0] if event.type == "PROPOSE"], set_aside)
        if not roots:
            return None
        self._place(roots, rounds[0])
        state = DecisionState(self.events, self.positions, self.uncounted)
        for event in rounds[1]:
            self._answer(state, event)
        for event in rounds[2]:
            self._commit(event)
        if self.committed:
            state.commits = self._without([self.arrived[name] for name in self.committed], set_aside)
            state.position = self.committed[state.commits[0].hash]
        for event in rounds[3]:
            self._verify(state, event)
        self._conclude(state, roots, bool(set_aside))
        return state

    def _without(self, rivals: list[Event], set_aside: Collection[str]) -> list[Event]:
        """A settlement chooses among rivals. It cannot void the only one."""
        kept = [event for event in rivals if event.hash not in set_aside] if set_aside else rivals
        if not kept or len(kept) == len(rivals):
            return rivals
        self.uncounted.update((event.hash, SET_ASIDE) for event in rivals if event.hash in set_aside)
        return kept

    def _place(self, roots: list[Event], candidates: list[Event]) -> None:
        """A counter whose clock puts it before the position that it answers comes straight after that instead."""
        for event in roots:
            rules = Rules(None if event.classic else event.fields.get("rules"))
            self._add(Position(event, None, rules, tier_of(event, _UNLABELLED_TIER), len(self.ranked)))
        early: dict[str, list[Event]] = {}
        for event in candidates:
            if event.type != "COUNTER":
                continue
            parent = self.ranked[-1] if event.classic else self.positions.get(event.legacy_text("position"))
            if parent is None:
                early.setdefault(event.legacy_text("position"), []).append(event)
                continue
            ready = [(event, parent)]
            for counter, parent in ready:
                self._add(Position(counter, parent, parent.rules, max(parent.tier, tier_of(counter)), len(self.ranked)))
                self.placed_by.append(event)
                ready += [(each, self.ranked[-1]) for each in early.pop(counter.hash, ())]
        if early:
            self._leave_out(early)

    def _add(self, position: Position) -> None:
        self.positions[position.event.hash] = position
        self.ranked.append(position)

    def _leave_out(self, counters: dict[str, list[Event]]) -> None:
        """`counters` go by the position that they name. One that names another of them shares its fate."""
        among = {each.hash for named in counters.values() for each in named}
        names = [name for name in counters if name not in among]
        for name in names:
            for event in counters.get(name, ()):
                self._lacks(event, name, "position")
                names.append(event.hash)

    def _answered(self, event: Event) -> Position | None:
        """The position that an event names; for a classic event, the latest one before it."""
        if event.classic:
            return self.ranked[self._positions_before(event) - 1]
        name = event.legacy_text("position")
        position = self.positions.get(name)
        if position is None:
            self._lacks(event, name, "position")
        return position

    def _positions_before(self, event: Event) -> int:
        """How many. A PROPOSE comes before everything, even when a fast clock stamped it later."""
        low, high = 0, len(self.placed_by)
        while low < high:
            middle = (low + high) // 2
            if self.order(self.placed_by[middle]) < self.order(event):
                low = middle + 1
            else:
                high = middle
        return len(self.ranked) - len(self.placed_by) + low

    def _lacks(self, event: Event, name: str, what: str) -> None:
        waits = name and (name not in self.arrived or self.uncounted.get(name, "") is None)
        self.uncounted[event.hash] = None if waits else f"it names no {what} that counts"

    def _refused(self, event: Event, refusal: Refused | None) -> bool:
        if refusal:
            self.uncounted[event.hash] = refusal.reason
        return refusal is not None

    def _answer(self, state: DecisionState, event: Event) -> None:
        position = self._answered(event)
        if position is None:
            return
        if event.type == "ESCALATE":
            state.escalations.append(Escalation(event, position))
            self.asked.add(position.rank)
        elif d.is_human_answer(event):
            if event.classic and position.parent and position.rank not in self.asked:
                self.uncounted[event.hash] = "the human was not asked about the counter, so the approval leaves it out"
            elif "account" not in warrant(event) or not self._refused(
                event, guards.check_recorder(position, event.actor)
            ):
                position.answers[event.hash] = event
                position.human = _later(position.human, event)
        else:
            check = guards.check_vote if event.type == "REJECT" else guards.check_accept
            if not self._refused(event, check(position, event.actor)):
                position.standing[event.actor] = position.answers[event.hash] = event

    def _commit(self, event: Event) -> None:
        position = self._classic_commit(event) if event.classic else self._named_commit(event)
        if position and not self._refused(event, guards.check_owner(position.rules, event.actor)):
            self.committed[event.hash] = position

    def _named_commit(self, event: Event) -> Position | None:
        """A COMMIT is judged on the events that it names and no others, so nothing that comes later undoes it."""
        position = self._answered(event)
        if position is None:
            return None
        tier, accepters, opposed, human = max(position.tier, tier_of(event)), set(), False, None
        for name in event.texts("basis"):
            answer = position.answers.get(name)
            if answer is None:
                if name not in self.arrived:
                    self.uncounted[event.hash] = None
                    return None
            elif d.is_human_answer(answer):
                human = _later(human, answer)
            elif answer.type == "REJECT":
                opposed = True
            else:
                accepters.add(answer.actor)
                tier = max(tier, tier_of(answer))
        approval = human if human and human.type == "HUMAN_APPROVED" else None
        if opposed or (human and not approval):
            refusal = guards.check_status("commit", d.REJECTED)
        elif event.flag("override"):
            refusal = guards.check_override(position, tier, event.actor)
        else:
            refusal = guards.check_commit(position, tier, accepters, False)
        if refusal and approval:
            refusal = guards.check_approval(approval, event.actor, d.committed_at_s(event))
        return None if self._refused(event, refusal) else position

    def _classic_commit(self, event: Event) -> Position | None:
        if self.classic_commits is None:
            from twinrail.protocol.decisions.classic import ClassicCommits

            self.classic_commits = ClassicCommits(self.events, self.ranked, self.order)
        position, refusal = self.classic_commits.judge(event, self._positions_before(event))
        self._refused(event, refusal)
        return position

    def _verify(self, state: DecisionState, event: Event) -> None:
        if event.classic:
            if not state.commits or self.order(event) < self.order(state.commits[0]):
                self._refused(event, Refused("not-committed", "it comes before any commit"))
                return
        elif (
            self.committed.get(event.legacy_text("commit")) is not state.position
            or event.legacy_text("commit") in self.uncounted
        ):
            self._lacks(event, event.legacy_text("commit"), "commit")
            return
        proof = event.legacy_text("proof")
        words = words_of(proof)
        exit_code = None if event.classic else exit_code_of(event)
        if exit_code is None:
            refusal = guards.check_proof(proof, words, event.actor, state.position.rules, state.proofs)
            if self._refused(event, refusal):
                return
        state.proofs[event.actor] = Proof(event, exit_code, "".join(words))

    def _conclude(self, state: DecisionState, roots: list[Event], settled: bool) -> None:
        position, commits = state.position, state.commits
        state.tier = max(position.tier, *(tier_of(each) for each in self._tier_sources(state)))
        if len(roots) > 1:
            state.rivals = commits if len(commits) > 1 else roots
            state.tier = max(state.tier, *(each.tier for each in self.positions.values()))
        elif len(commits) > 1 and not self._one_act(commits):
            state.rivals = commits
        if state.escalations:
            state.open_escalations = self._open_escalations(state, settled)
        if commits:
            state.objections = self._objections(state)
        if state.rivals:
            state.status = d.CONFLICT
        elif commits:
            state.status = d.COMMITTED
            state.done = guards.is_done(state.proofs)
        elif state.open_escalations:
            state.status = d.ESCALATED
        elif position.human:
            state.status = d.AGREED if position.approved else d.REJECTED
        elif position.rejects:
            state.status = d.REJECTED
        elif state.tier >= 2:
            state.status = d.ESCALATED
        elif position.agreed:
            state.status = d.AGREED
        else:
            state.status = d.COUNTERED if position.parent else d.PROPOSED

    def _tier_sources(self, state: DecisionState) -> Iterable[Event]:
        """A committed decision keeps the tier at which it was committed; until then, any event can raise it."""
        return state.commits or [event for event in self.events if event.hash not in self.uncounted]

    def _one_act(self, commits: list[Event]) -> bool:
        """Repeats of one commit: by the same machine, or by two arbiters that a partition kept apart."""
        first = commits[0]
        return all(
            self.committed[each.hash] is self.committed[first.hash]
            and (each.actor == first.actor or (each.flag("override") and first.flag("override")))
            for each in commits
        )

    def _open_escalations(self, state: DecisionState, settled: bool) -> list[Escalation]:
        moot = state.commits or (state.task_id and any(each.actor == state.root.author for each in state.root.rejects))
        closed = set() if moot else self._closed(state)

        def is_open(escalation: Escalation) -> bool:
            if escalation.cause == d.RIVALS and (state.rivals or settled or moot):
                return bool(state.rivals) or not settled
            return not moot and escalation.event.hash not in closed

        return [each for each in state.escalations if is_open(each)]

    def _closed(self, state: DecisionState) -> set[str]:
        """The questions that the human, or an agreement, has answered on their own position or a later one."""
        questions: dict[int, list[Escalation]] = {}
        for each in state.escalations:
            questions.setdefault(each.position.rank, []).append(each)
        closed: set[str] = set()
        named: set[str] = set()
        latest: tuple[Any, ...] = ()
        answered = agreed = False
        for position in reversed(self.ranked):
            answered, agreed = answered or bool(position.human), agreed or (state.tier < 2 and position.agreed)
            for answer in filter(d.is_human_answer, position.answers.values()):
                # Anybody can write a signed answer again, later, so it answers only the questions that it names.
                if warrant(answer):
                    named.update(strings(warrant(answer).get("closes")))
                else:
                    latest = max(latest, self.order(answer))
            for each in questions.get(position.rank, ()):
                new = each.cause in _NEW_QUESTIONS and not each.event.classic
                by_human = (each.event.hash in named or latest > self.order(each.event)) if new else answered
                if by_human or (agreed and each.cause in d.CLEARED_BY_AGREEMENT):
                    closed.add(each.event.hash)
        return closed

    def _objections(self, state: DecisionState) -> list[Event]:
        position, commit = state.position, state.commits[0]
        found = position.rejects
        if position.human and not position.approved:
            found.append(position.human)
        if len(self.positions) > 1:
            found += [each.event for each in self.positions.values() if each.parent and each.rank > position.rank]
        if state.tier < 2:
            found += [each.event for each in state.escalations if tier_of(each.event) >= 2]
        if not found:
            return found
        if commit.classic and position.event.classic:
            return [each for each in found if self.order(each) > self.order(commit)]
        known = set(commit.texts("basis"))
        return [each for each in found if each.hash not in known]


def _order_at_the_last_clock(event: Event) -> tuple[Any, ...]:
    """Once `seq` can rise no further, the stamp tells what came later, and failing that the writer's own counter."""
    time_s, n = (event.time_s, event.n) if event.seq == MAX_COUNTER else (0, 0)
    return event.seq, time_s, event.actor, n, event.id, event.hash


def _later(earlier: Event | None, answer: Event) -> Event:
    """Which of two human answers stands. They go by turn, and at a tie the denial wins. Classic ones have none."""
    if answer.classic:
        return answer
    ranks = [(turn_of(each), turn_of(each) > 0 and each.type == "REJECT") for each in (earlier or answer, answer)]
    return earlier if earlier and ranks[0] > ranks[1] else answer


def exit_code_of(event: Event) -> int | None:
    """The exit code of the check that a VERIFY records, if it records one."""
    check = event.fields.get("check")
    code = check.get("exit_code") if type(check) is dict else None
    return code if type(code) is int else None
