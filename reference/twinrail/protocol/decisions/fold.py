"""From the events of one proposal to its state. Order of arrival, repeats and clocks change nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from twinrail.protocol.decisions import classic, guards
from twinrail.protocol.decisions.state import (
    AGREED,
    ASKED,
    BAD_COMMIT,
    CANCELLED,
    CLEARED_BY_AGREEMENT,
    COMMITTED,
    CONFLICT,
    COUNTERED,
    ESCALATED,
    EXPIRED,
    PROPOSED,
    REJECTED,
    RIVALS,
    TIMEOUT,
    DecisionState,
    Escalation,
    Position,
    Proof,
    Rules,
    Void,
    is_human_answer,
    turn_of,
)
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import (
    Accept,
    Commit,
    Counter,
    DecisionEvent,
    Escalate,
    HumanApproved,
    Propose,
    Reject,
    Retired,
    Verdict,
    Verify,
    by_own_clock_s,
)
from twinrail.protocol.events import Event, logical_order, strings
from twinrail.protocol.proofs import words_of
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    from twinrail.protocol.decisions.classic import Order

    Kind = TypeVar("Kind", bound=Event)
    Rival = TypeVar("Rival", Propose, Commit)

SET_ASIDE = "the human settled the conflict for its rival"
_UNLABELLED_TIER = 1
# These are new even when the human has just answered another. A conflict is among them for when its rival never comes.
_NEW_QUESTIONS = (ASKED, BAD_COMMIT, EXPIRED, RIVALS)


def fold(events: Iterable[Event]) -> DecisionState | None:
    """None until a PROPOSE has arrived. Withheld events count for nothing, and only show what has ceased to count."""
    return _DecisionFold(events).run()


def fold_decision(events: Iterable[Event]) -> DecisionState:
    """For a topic that the index lists as a decision, and that therefore has its PROPOSE."""
    state = fold(events)
    assert state is not None
    return state


class _DecisionFold:
    def __init__(self, events: Iterable[Event], *, trusting: bool = False) -> None:
        """One that is `trusting` counts the withheld events too, as a reader did before the keys changed."""
        self.arrived = {event.hash: event for event in events}
        self.order: Order = logical_order
        self.withheld: list[Event] = []
        if any(event.classic or event.withheld for event in self.arrived.values()):
            self._sort_out(trusting)
        self.events = sorted(self.arrived.values(), key=self.order)
        self._by_class: dict[type, list[Any]] = {}
        for event in self.events:
            self._by_class.setdefault(type(event), []).append(event)
        self.uncounted: dict[str, str | None] = {}
        self.positions: dict[str, Position] = {}
        self.committed: dict[str, Position] = {}
        self.ranked: list[Position] = []
        self.placed_by: list[Event] = []
        """For each counter in `ranked`, the last in order of it and those that it had to wait for."""
        self.asked: set[int] = set()
        """The ranks of the positions that have been put to the human so far."""
        self.wash_outs: list[Verify] = []
        """The checks that passed, and are ignored because another stands failed."""
        self.classic_commits: classic.ClassicCommits | None = None

    def _sort_out(self, trusting: bool) -> None:
        every = list(self.arrived.values())
        counted = classic.with_overrides_as_commits([each for each in every if trusting or not each.withheld])
        withheld = classic.with_overrides_as_commits([each for each in every if each.withheld and not trusting])
        self.arrived, self.withheld = {each.hash: each for each in counted}, sorted(withheld, key=logical_order)
        if any(each.classic for each in counted):
            self.order = classic.order_of(counted)

    def run(self) -> DecisionState | None:
        """Events are counted in four rounds, so that each finds what it names whatever the clocks said."""
        set_aside = self._set_aside()
        roots = self._without(self._of(Propose), set_aside)
        applied = [*self._of(Commit), *self._barred(Commit)] if self.withheld else self._of(Commit)
        if applied and not roots:
            roots = self._barred(Propose)[:1]
        if not roots:
            return None
        self._place(roots, [] if roots[0].command else self._of(Counter))
        state = DecisionState(self.events, self.positions, self.uncounted)
        for event in self.events:
            if roots[0].command and _is_a_machines_say(event):
                self._refused(event, guards.check_open_to_machines(state))
                continue
            if isinstance(event, HumanApproved) and (event.is_settlement or event.over):
                continue
            if isinstance(event, (Accept, Reject, HumanApproved, Escalate)):
                self._answer(state, event)
        for reject in self._of(Reject):
            if reject.withdrawn and not (state.withdrawal or reject.classic):
                self._withdraw(state, reject)
        if counted := [commit for commit in self._of(Commit) if self._commit(state, commit)]:
            state.commits = self._without(counted, set_aside)
            state.position = self.committed[state.commits[0].hash]
        for proof in () if roots[0].command else self._of(Verify):
            self._verify(state, proof)
        if state.rules.departures:
            self._do_without_the_retired(state)
        if self.withheld or self.uncounted:
            state.withheld, state.voided = self.withheld, self._voided(state, applied, set_aside)
        self._conclude(state, roots, bool(set_aside))
        return state

    def _of(self, kind: type[Kind]) -> list[Kind]:
        return self._by_class.get(kind, [])

    def _barred(self, kind: type[Kind]) -> list[Kind]:
        """The withheld events of this kind, but for those that only this reader cannot check."""
        return [each for each in self.withheld if isinstance(each, kind) and not each.unchecked]

    def _set_aside(self) -> set[str]:
        """The hashes of the rivals that the human has settled against."""
        losers: set[str] = set()
        for event in sorted(self._of(HumanApproved), key=turn_of):
            if event.stands in self.arrived:
                losers.discard(event.stands)
                losers.update(event.over)
        return losers

    def _without(self, rivals: list[Rival], set_aside: Collection[str]) -> list[Rival]:
        """A settlement chooses among rivals. It cannot void the only one."""
        kept = [event for event in rivals if event.hash not in set_aside] if set_aside else rivals
        if not kept or len(kept) == len(rivals):
            return rivals
        self.uncounted.update((event.hash, SET_ASIDE) for event in rivals if event.hash in set_aside)
        return kept

    def _place(self, roots: list[Propose], counters: list[Counter]) -> None:
        """A counter whose clock puts it before the position that it answers comes straight after that instead."""
        for root in roots:
            rules = Rules(None if root.classic else root.rules, self._of(Retired))
            tier = _UNLABELLED_TIER if root.risk_tier is None else root.tier
            self._add(Position(root, None, rules, tier, len(self.ranked)))
        early: dict[str, list[Counter]] = {}
        for event in counters:
            parent = self.ranked[-1] if event.classic else self.positions.get(event.position)
            if parent is None:
                early.setdefault(event.position, []).append(event)
                continue
            ready = [(event, parent)]
            for counter, parent in ready:
                self._add(Position(counter, parent, parent.rules, max(parent.tier, counter.tier), len(self.ranked)))
                self.placed_by.append(event)
                ready += [(each, self.ranked[-1]) for each in early.pop(counter.hash, ())]
        if early:
            self._leave_out(early)

    def _add(self, position: Position) -> None:
        self.positions[position.event.hash] = position
        self.ranked.append(position)

    def _leave_out(self, counters: dict[str, list[Counter]]) -> None:
        """`counters` go by the position that they name. One that names another of them shares its fate."""
        among = {each.hash for named in counters.values() for each in named}
        names = [name for name in counters if name not in among]
        for name in names:
            for event in counters.get(name, ()):
                self._lacks(event, name, "position")
                names.append(event.hash)

    def _answered(self, event: DecisionEvent) -> Position | None:
        """The position that an event names; for a classic event, the latest one before it."""
        if event.classic:
            return self.ranked[self._positions_before(event) - 1]
        position = self.positions.get(event.position)
        if position is None:
            self._lacks(event, event.position, "position")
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

    def _answer(self, state: DecisionState, event: Accept | Reject | HumanApproved | Escalate) -> None:
        position = self._answered(event)
        if position is None:
            return
        if isinstance(event, Escalate):
            state.escalations.append(Escalation(event, position))
            self.asked.add(position.rank)
        elif isinstance(event, HumanApproved) or (isinstance(event, Reject) and event.human):
            self._human_answer(position, event)
        else:
            check = guards.check_vote if isinstance(event, Reject) else guards.check_accept
            if not self._refused(event, check(position, event.actor)):
                position.standing[position.rules.named(event.actor)] = position.answers[event.hash] = event

    def _withdraw(self, state: DecisionState, event: Reject) -> None:
        """It counts whichever position it names. One that the guard refuses remains an ordinary reject."""
        if not guards.check_withdraw(state, event.actor, event.may_be_human):
            state.withdrawal = event
            self.uncounted.pop(event.hash, None)

    def _human_answer(self, position: Position, event: Verdict) -> None:
        needs_bystander = "account" in event.warrant and not event.to_own_request
        if event.classic and position.parent and position.rank not in self.asked:
            self.uncounted[event.hash] = "the human was not asked about the counter, so the approval leaves it out"
        elif not (needs_bystander and self._refused(event, guards.check_recorder(position, event.actor))):
            position.answers[event.hash] = event
            position.human = _later(position.human, event)

    def _commit(self, state: DecisionState, event: Commit) -> bool:
        if self._refused(event, guards.check_proposal(state)):
            return False
        position = self._classic_commit(event) if event.classic else self._named_commit(event)
        if position is None:
            return False
        if refusal := guards.check_owner(position.rules, event.actor):
            owners = [guards.new_owner(position, position.answers.get(name)) for name in event.basis]
            if position.rules.named(event.actor) not in owners:
                return not self._refused(event, refusal)
        self.committed[event.hash] = position
        return True

    def _named_commit(self, event: Commit) -> Position | None:
        """A COMMIT is judged on the events that it names and no others, so nothing that comes later undoes it."""
        position = self._answered(event)
        if position is None:
            return None
        tier, accepters, opposed, human = max(position.tier, event.tier), set(), False, None
        for name in event.basis:
            answer = position.answers.get(name)
            if answer is None:
                if name not in self.arrived:
                    self.uncounted[event.hash] = None
                    return None
            elif is_human_answer(answer):
                human = _later(human, answer)
            elif isinstance(answer, Reject):
                opposed = True
            else:
                accepters.add(position.rules.named(answer.actor))
                tier = max(tier, answer.tier)
        approval = human if isinstance(human, HumanApproved) else None
        if opposed or (human and not approval):
            refusal = guards.check_status("commit", REJECTED)
        elif event.override:
            refusal = guards.check_override(position, tier, event.actor)
        else:
            refusal = guards.check_commit(position, tier, accepters, False)
        if refusal and approval:
            refusal = guards.check_approval(approval, event.actor, by_own_clock_s(event))
        return None if self._refused(event, refusal) else position

    def _classic_commit(self, event: Commit) -> Position | None:
        if self.classic_commits is None:
            self.classic_commits = classic.ClassicCommits(self.events, self.ranked, self.order)
        position, refusal = self.classic_commits.judge(event, self._positions_before(event))
        self._refused(event, refusal)
        return position

    def _verify(self, state: DecisionState, event: Verify) -> None:
        if event.classic:
            if not state.commits or self.order(event) < self.order(state.commits[0]):
                self._refused(event, Refused("not-committed", "it comes before any commit"))
                return
        elif not self._is_of_the_commit(state, event):
            self._lacks(event, event.commit, "commit")
            return
        machine = state.rules.named(event.actor)
        words, earlier, refusal = words_of(event.proof), state.proofs.get(machine), None
        if event.exit_code is None:
            refusal = guards.check_proof(event.proof, words, machine, state.rules, state.proofs)
        elif event.exit_code == 0:
            refusal = guards.check_failures(earlier, event.command, event.text)
        if not self._refused(event, refusal):
            state.proofs[machine] = Proof(event, "".join(words), earlier)
        elif event.exit_code == 0:
            self.wash_outs.append(event)

    def _do_without_the_retired(self, state: DecisionState) -> None:
        """The human's approval gives it a new owner, or lifts the failed checks that it names."""
        rules = state.rules
        lifted = {name for each in self._of(HumanApproved) if not each.is_settlement for name in each.over}
        for machine in rules.retired & state.proofs.keys():
            if (failures := state.proofs[machine].failures) and all(each.hash in lifted for each in failures.values()):
                del state.proofs[machine]
        rules.owner = guards.new_owner(state.position, state.position.human) or rules.owner

    def _is_of_the_commit(self, state: DecisionState, proof: Verify) -> bool:
        """A failed check outlasts its commit, if that has ceased to count and the position is committed again."""
        if proof.commit in self.committed:
            return self.committed[proof.commit] is state.position and proof.commit not in self.uncounted
        commits = (*self._of(Commit), *self._barred(Commit)) if proof.exit_code and state.commits else ()
        return any((each.hash, each.position) == (proof.commit, state.position.event.hash) for each in commits)

    def _voided(self, state: DecisionState, applied: Sequence[Commit], set_aside: Collection[str]) -> list[Void]:
        told = {name for each in state.escalations if each.cause == BAD_COMMIT for name in each.event.about}
        barred = self._barred(Event)
        before = _DecisionFold([*self.events, *barred], trusting=True).run() if barred else None
        counted_before = {each.hash for each in before.commits} if before else set()
        standing = {(each.actor, each.position) for each in state.commits}
        settled, found = SET_ASIDE in self.uncounted.values(), []
        for commit in applied:
            if commit.hash in set_aside or not (commit.withheld or commit.hash in self.uncounted):
                continue
            reason = self.uncounted.get(commit.hash)
            cause = _withheld_from(commit, barred, commit.hash in counted_before)
            # One that rests on a proposal which the human set aside has been dealt with.
            if cause or not (reason and settled):
                known = commit.hash in told or (not reason and (commit.actor, commit.position) in standing)
                found.append(Void(commit, cause or reason or "", bool(cause or state.root.event.withheld), known))
        if before and (moved := classic.moved_commit(before, state)):
            why = f'{_withheld_from(moved, barred, True)}, and it applied "{one_line(before.position.text, 80)}"'
            found.append(Void(moved, why, True, moved.hash in told))
        for proof in self._lost_proofs(state, before):
            why = proof.withheld or self.uncounted.get(proof.hash) or ""
            found.append(Void(proof, why, bool(proof.withheld), proof.hash in told))
        return found

    def _lost_proofs(self, state: DecisionState, before: DecisionState | None) -> list[Verify]:
        """Those by which it was done before the keys changed, or is to a twinrail that lets any check clear another."""
        if not state.commits or state.binding or guards.is_done(state.proofs):
            return []
        if before and before.done:
            proofs = (each.event for each in before.proofs.values())
            return [each for each in proofs if each.withheld and (each.classic or each.commit in self.committed)]
        latest = {state.rules.named(each.actor): each for each in self._of(Verify)}
        failing = [latest[machine] for machine, proof in state.proofs.items() if not proof.passed]
        return failing if len(state.proofs) > 1 and all(each in self.wash_outs for each in failing) else []

    def _conclude(self, state: DecisionState, roots: list[Propose], settled: bool) -> None:
        position, commits = state.position, state.commits
        state.tier = max([position.tier, *(each.tier for each in self._tier_sources(state))])
        if len(roots) > 1:
            state.rivals = commits if len(commits) > 1 else roots
            state.tier = max(state.tier, *(each.tier for each in self.positions.values()))
        elif len(commits) > 1 and not self._one_act(commits):
            state.rivals = commits
        if state.escalations:
            state.open_escalations = self._open_escalations(state, settled)
        # To take back an approval for some hours is no objection to the runs so far.
        if commits and not state.has_repeated:
            state.objections = self._objections(state)
            if state.withdrawal and state.withdrawal not in state.objections:
                state.objections = [state.withdrawal, *state.objections]
        if state.rivals:
            state.status = CONFLICT
        elif commits:
            state.status = COMMITTED
            state.done = bool(state.binding) or guards.is_done(state.proofs)
        elif state.withdrawal:
            state.status = CANCELLED
        elif state.open_escalations or _lapsed(state):
            state.status = ESCALATED
        elif state.root.event.withheld:
            state.status = REJECTED
        elif position.human:
            state.status = AGREED if position.approved else REJECTED
        elif position.rejects:
            state.status = REJECTED
        elif state.tier >= 2:
            state.status = ESCALATED
        elif position.agreed:
            state.status = AGREED
        else:
            state.status = COUNTERED if position.parent else PROPOSED

    def _tier_sources(self, state: DecisionState) -> Iterable[Event]:
        """A committed decision keeps the tier at which it was committed; until then, any event can raise it."""
        return state.commits or [event for event in self.events if event.hash not in self.uncounted]

    def _one_act(self, commits: list[Commit]) -> bool:
        """Repeats of one commit: by the same machine, or by two arbiters that a partition kept apart."""
        first = commits[0]
        return all(
            self.committed[each.hash] is self.committed[first.hash]
            and (each.actor == first.actor or (each.overrides and first.overrides))
            for each in commits
        )

    def _open_escalations(self, state: DecisionState, settled: bool) -> list[Escalation]:
        task_dropped = state.task_id and any(each.actor == state.root.author for each in state.root.rejects)
        moot = state.commits or state.withdrawal or task_dropped
        closed = set() if moot else self._closed(state)

        def is_open(escalation: Escalation) -> bool:
            if escalation.cause == RIVALS and (state.rivals or settled or moot):
                return bool(state.rivals) or not (settled or state.withdrawal)
            return not moot and escalation.event.hash not in closed

        found = [each for each in state.escalations if is_open(each)]
        # What has been applied did not time out, though a question from before its commit may say so.
        applied = _lapsed(state) or any(each.cause == BAD_COMMIT for each in found)
        return [each for each in found if not (applied and each.cause == TIMEOUT)]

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
            for answer in filter(is_human_answer, position.answers.values()):
                # Anybody can write a signed answer again, later, so it answers only the questions that it names.
                if answer.warrant:
                    named.update(strings(answer.warrant.get("closes")))
                else:
                    latest = max(latest, self.order(answer))
            for each in questions.get(position.rank, ()):
                new = each.cause in _NEW_QUESTIONS and not each.event.classic
                by_human = (each.event.hash in named or latest > self.order(each.event)) if new else answered
                if by_human or (agreed and each.cause in CLEARED_BY_AGREEMENT):
                    closed.add(each.event.hash)
        return closed

    def _objections(self, state: DecisionState) -> list[Event]:
        position, commit = state.position, state.commits[0]
        found: list[Event] = [*position.rejects]
        if position.human and not position.approved:
            found.append(position.human)
        if len(self.positions) > 1:
            found += [each.event for each in self.positions.values() if each.parent and each.rank > position.rank]
        if state.tier < 2:
            found += [each.event for each in state.escalations if each.event.tier >= 2]
        if not found:
            return found
        if commit.classic and position.event.classic:
            return [each for each in found if self.order(each) > self.order(commit)]
        known = set(commit.basis)
        return [each for each in found if each.hash not in known]


def _is_a_machines_say(event: Event) -> bool:
    is_a_vote = isinstance(event, Reject) and not (event.human or event.withdrawn)
    return is_a_vote or isinstance(event, (Accept, Counter, Verify))


def _withheld_from(commit: Commit, barred: Sequence[Event], counted_before: bool) -> str:
    """Which of the `barred` events keeps the commit from counting, and why. Empty if none does."""
    if commit.withheld:
        return commit.withheld
    named = [each for each in barred if each.hash == commit.position or each.hash in commit.basis]
    cause = next(iter(named or (barred if counted_before else ())), None)
    return f"{cause.actor}'s {cause.type} is ignored ({cause.withheld})" if cause else ""


def _lapsed(state: DecisionState) -> bool:
    """The keys have voided a commit, and the human has yet to be asked."""
    return any(each.by_keys for each in state.untold) if state.voided else False


def _later(earlier: Verdict | None, answer: Verdict) -> Verdict:
    """Which of two human answers stands. They go by turn, and at a tie the denial wins. Classic ones have none."""
    if answer.classic:
        return answer
    ranks = [(turn_of(each), turn_of(each) > 0 and isinstance(each, Reject)) for each in (earlier or answer, answer)]
    return earlier if earlier and ranks[0] > ranks[1] else answer
