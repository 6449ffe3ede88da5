"""The verbs that take a decision from its proposal to its proof, and that look decisions up."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.sightings import answers_since_s
from twinrail.ledger.revoked_list import without_keys
from twinrail.node.context import Context
from twinrail.node.decisions.grounds import require_grounds, time_of_use
from twinrail.node.decisions.tripwire import overlooked_risks, risks_in
from twinrail.node.decisions.views import Ask, Decision, ask_view, decision_view, decision_views, with_the_human
from twinrail.node.transaction import Transaction
from twinrail.protocol.content import Content
from twinrail.protocol.decisions import drafts, duties, guards
from twinrail.protocol.decisions.fold import fold, fold_decision
from twinrail.protocol.decisions.letters import authorship
from twinrail.protocol.decisions.state import ESCALATED, EXPIRED, NAMED_QUORUMS, DecisionState, Rules
from twinrail.protocol.errors import BadInput, Refused, enforce
from twinrail.protocol.event_types import Commit, Escalate, Propose
from twinrail.protocol.events import DECISIONS, Draft
from twinrail.protocol.names import ANY, machine_name
from twinrail.protocol.projects import check_upgraded, concerns
from twinrail.protocol.text import one_line, suggestion
from twinrail.protocol.topics import DECISION


def propose(
    context: Context,
    subject: str,
    details: object,
    tier: int,
    id: str | None,
    owner: str | None,
    quorum: int | str,
    task_id: str = "",
    supersedes: str | None = None,
) -> Decision:
    content, tier = Content(), guards.checked_tier(tier)
    clean_subject, clean_details = content.text(subject, "the subject"), content.details(details)
    context.warn_of_secrets(content)
    topic = context.new_id() if id is None else guards.checked_id(id)
    context.refresh(DECISIONS)
    fleet, project = context.fleet(), context.project.name
    rules = _rules(fleet, project, _owner(fleet, owner), _quorum(fleet, quorum))
    risks = risks_in(fleet, context.settings, clean_subject, clean_details)
    proposal = Propose(
        proposal_id=topic,
        subject=clean_subject,
        details=clean_details,
        risk_tier=2 if risks else tier,
        risks=risks,
        rules=rules,
        task=task_id,
        project=project,
        supersedes="" if supersedes is None else context.ledgers.find(supersedes, DECISION).id,
    )
    with context.write(DECISIONS, fresh=True) as tx:
        events = tx.decisions.events_of(topic)
        if (earlier := fold(events)) or not all(each.withheld for each in events):
            enforce(guards.check_repeat(earlier, proposal, tx.machine))
            return view(tx, fold_decision(events))
        state = fold_decision(tx.add(proposal))
        _await_answers(tx, state)
        return view(tx, advance(tx, state, duties.needed_question(state)))


def accept(context: Context, given: str, text: str, seen: str | None) -> Decision:
    text = context.clean(text, "the note", required=False)
    with context.write(DECISIONS) as tx:
        state = find(tx, given, seen)
        risks = overlooked_risks(tx.fleet, context.settings, state)
        state = advance(tx, state, drafts.accept(state, tx.machine, text, risks))
        return view(tx, advance(tx, state, duties.needed_question(state, risks)))


def counter(context: Context, given: str, text: str, details: object, tier: int) -> Decision:
    content, tier = Content(), guards.checked_tier(tier)
    clean_text, clean_details = content.text(text, "the counter"), content.details(details)
    context.warn_of_secrets(content)
    risks = risks_in(context.fleet(), context.settings, clean_text, clean_details)
    with context.write(DECISIONS) as tx:
        state = find(tx, given)
        state = advance(tx, state, drafts.counter(state, tx.machine, clean_text, clean_details, tier, risks))
        _await_answers(tx, state)
        return view(tx, advance(tx, state, duties.needed_question(state)))


def reject(context: Context, given: str, text: str, seen: str | None) -> Decision:
    text = context.clean(text, "the reason", required=False)
    with context.write(DECISIONS) as tx:
        state = find(tx, given, seen)
        return view(tx, advance(tx, state, drafts.reject(state, tx.machine, text)))


def cancel(context: Context, given: str, reason: str) -> Decision:
    reason = context.clean(reason, "the reason")
    with context.write(DECISIONS) as tx:
        state = fold_decision(tx.ledgers.find(given, DECISION).events)
        enforce(guards.check_proposal(state))
        return view(tx, advance(tx, state, drafts.withdraw(state, tx.machine, tx.agent, reason)))


def commit(context: Context, given: str, seen: str | None) -> Decision:
    with context.write(DECISIONS) as tx:
        state = find(tx, given, seen)
        state = advance(tx, state, duties.needed_question(state, overlooked_risks(tx.fleet, context.settings, state)))
        now_s = time_of_use(tx, state)
        try:
            if new := drafts.commit(state, tx.machine, now_s=now_s):
                require_grounds(tx, state)
                for problem in tx.missing.in_shards()[:1]:
                    tx.warn(f"{problem.what}, so a reject or a stop may be missing here; {problem.fix}")
            return view(tx, advance(tx, state, new))
        except Refused as refusal:
            if refusal.code == EXPIRED:
                tx.add(drafts.ask_again(state))
            raise


def verify(context: Context, given: str, proof: str, seen: str | None) -> Decision:
    proof, code = context.clean(proof, "the proof", required=False), context.code()
    with context.write(DECISIONS) as tx:
        state = find(tx, given, seen)
        return view(tx, advance(tx, state, drafts.verify(state, tx.machine, proof, None, code=code)))


def escalate(context: Context, given: str, reason: str) -> Decision:
    reason = context.clean(reason, "the reason")
    with context.write(DECISIONS) as tx:
        state = find(tx, given)
        return view(tx, advance(tx, state, drafts.ask(state, reason)))


def decision(context: Context, given: str) -> Decision:
    context.refresh(DECISIONS)
    topic = context.ledgers.find(given, DECISION)
    return decision_view(context.decisions, context.fleet(), fold_decision(topic.events))


def decisions(context: Context, *, only_open: bool) -> list[Decision]:
    context.refresh(DECISIONS)
    states = [fold_decision(events) for _, events in context.decisions.select(DECISION, only_open=only_open)]
    states = _concerning(context.within, states)
    states.sort(key=lambda state: (state.root.event.time_s, state.id))
    return decision_views(
        context.decisions, context.fleet(), [state for state in states if not guards.check_proposal(state)]
    )


def asks(context: Context) -> list[Ask]:
    context.refresh(DECISIONS)
    return [
        ask_view(context.ledgers, state) for state in _concerning(context.within, with_the_human(context.decisions))
    ]


def _concerning(within: str, states: Sequence[DecisionState]) -> list[DecisionState]:
    return [state for state in states if concerns(within, state.root.event)]


def find(tx: Transaction, given: str, seen: str | None = None) -> DecisionState:
    """`seen` is the position that the caller read, if it says."""
    state = fold_decision(tx.ledgers.find(given, DECISION).events)
    enforce(guards.check_proposal(state) or guards.check_open_to_machines(state))
    enforce(guards.check_seen(state.position, seen))
    return state


def advance(tx: Transaction, state: DecisionState, new: Sequence[Draft]) -> DecisionState:
    """Add the drafts, and give the decision as it then stands."""
    return fold_decision([*state.events, *state.withheld, *tx.add(*new)]) if new else state


def view(tx: Transaction, state: DecisionState) -> Decision:
    """A verb's answer. It is made before the events are stored, so that nothing can fail once they are."""
    if state.status == ESCALATED and any(isinstance(each, Escalate) for each in tx.events):
        tx.warn_if_unheard()
    if state.voided and any(isinstance(each, Commit) for each in tx.events):
        tx.warn(duties.APPLIED_BEFORE)
    for problem in () if tx.ledgers.keyring else without_keys(tx.fleet.shared.finder):
        tx.warn(f"{problem.what}; {problem.fix}")
    return decision_view(tx.decisions, tx.fleet, state)


def _await_answers(tx: Transaction, state: DecisionState) -> None:
    """The answers to a position that has just been added are to reach its writer."""
    if state.position.event in tx.events and not state.task_id:
        tx.add(*authorship(state.position.event, tx.agent))
        answers_since_s(tx.fleet.state, tx.fleet.now_s)


def _rules(fleet: FleetView, project: str, owner: str | None, quorum: int | str) -> dict[str, object]:
    """A project's decision is made among the machines that can read it."""
    among = fleet.reading(Propose(project=project))
    rules = fleet.policy.pinned(among.voters, owner, quorum, among.passed_over)
    if owner and owner in among.passed_over:
        enforce(check_upgraded([owner], f"make {owner} the owner"))
    if left_out := [name for name in fleet.voters if name in among.passed_over]:
        if len(among.voters) - 1 < Rules(rules).accepts_needed(fleet.machine):
            enforce(check_upgraded(left_out, "propose this, as too few machines could answer"))
        fleet.warn(f"{', '.join(left_out)} cannot read a project's decision, and has no vote; upgrade twinrail there")
    return rules


def _owner(fleet: FleetView, given: str | None) -> str | None:
    if given is None:
        return fleet.machine
    if given.strip().upper() == ANY:
        return None
    owner = machine_name(given)
    if owner not in fleet.members:
        fleet.refuse_retired(owner)
        if hint := suggestion(owner, fleet.members):
            raise BadInput(f"no machine is called {owner}, so nobody could commit; {hint}")
        fleet.warn(f"the owner {owner} has not been seen here; nobody else can commit this decision")
    return owner


def _quorum(fleet: FleetView, given: int | str) -> int | str:
    word, others = str(given).strip().lower(), len(fleet.voters) - 1
    if word in NAMED_QUORUMS:
        if not others:
            raise BadInput(f"a quorum of '{word}' needs other machines, and none is known; run `twinrail init` on them")
        return word
    if not (word.isascii() and word.isdigit() and len(word) < 6 and int(word) > 0):
        raise BadInput(f"the quorum is a number from 1, 'majority' or 'all', not '{one_line(str(given), 20)}'")
    if int(word) > max(others, 1):
        fleet.warn(f"the quorum is {int(word)}, but only {others} other machines are known here")
    return int(word)
