"""Before a task is shown to its holder or taken, that machine checks for itself that it may run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from twinrail.node.context import Context
from twinrail.node.decisions.grounds import time_of_use
from twinrail.node.decisions.views import with_the_human
from twinrail.node.tasks.plans import Folds, require_approvals_stand
from twinrail.node.transaction import Transaction
from twinrail.protocol.decisions import drafts as decision_drafts
from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.guards import check_withdraw
from twinrail.protocol.decisions.state import CONFLICT, ROUND_CAP
from twinrail.protocol.errors import Refused, StorageError, enforce
from twinrail.protocol.event_types import Propose
from twinrail.protocol.events import LEDGERS, Draft
from twinrail.protocol.tasks import drafts, hold, plans
from twinrail.protocol.tasks.drafts import Outcome
from twinrail.protocol.tasks.guards import was_scanned
from twinrail.protocol.tasks.hold import Hold
from twinrail.protocol.tasks.state import SENT, TaskState

FindRisks = Callable[[Sequence[object]], list[str]]


def clear(tx: Transaction, state: TaskState, find_risks: FindRisks) -> Outcome | None:
    """None if the task may run, and its outcome if it never will. Raises `Refused` while it has to wait.

    It asks the human about a risk that the sender did not: that one may be older, or lack this machine's terms.
    """
    folds = Folds(tx.ledgers)
    if ending := plans.undone(state, folds.known):
        return ending
    enforce(plans.check_ready(state, folds.known))
    name = state.first_question_id or state.own_question_id(tx.machine)
    question = folds.decision(name)
    if state.first_question_id:
        held = plans.hold_of(state, folds.known)
    elif question:
        held = hold.judge(state, tx.machine, question, time_of_use(tx, question))
        if held is Hold.EXPIRED:
            tx.add(decision_drafts.ask_again(question))
    else:
        held = _ask_if_dangerous(tx, state, folds, find_risks)
    if question and held is Hold.DENIED:
        return hold.denial(question)
    enforce(hold.check_released(held, name))
    require_approvals_stand(tx, folds, state, name)
    return None


def _ask_if_dangerous(tx: Transaction, state: TaskState, folds: Folds, find_risks: FindRisks) -> Hold:
    carried = plans.carried(state, folds.known)
    risks = find_risks(hold.unapproved_wording(state, carried))
    if not risks and not hold.needs_the_human(state, carried):
        return Hold.NONE
    ask(tx, state, hold.before_running(state, tx.machine, risks))
    return Hold.WAIT


def ask(tx: Transaction, state: TaskState, question: Propose) -> None:
    rules = tx.fleet.policy.pinned(tx.fleet.reading(question).voters, tx.machine)
    asked = fold_decision(tx.add(question.replace(rules=rules)))
    if question.proposal_id == state.question_id and state.round:
        tx.add(decision_drafts.escalation(asked, ROUND_CAP, f"round cap: {state.round} reviews have failed"))
    else:
        tx.add(*duties.needed_question(asked))
    tx.warn_if_unheard()


def clear_for_agent(tx: Transaction, state: TaskState, find_risks: FindRisks) -> None:
    """Raises `Refused` unless the task may run. One that the human has denied is ended first."""
    if denial := clear(tx, state, find_risks):
        tx.add(*drafts.result(state, tx.machine, "", denial, ()))
        raise hold.refusal_after(denial)


def may_show(context: Context, state: TaskState) -> bool:
    if state.status != SENT:
        return True
    scanned = was_scanned(state.task, context.fleet().outdated)
    try:
        with context.write(*LEDGERS, quiet=True) as tx:
            clear_for_agent(tx, state, (lambda _: []) if scanned else context.find_risks)
    except (Refused, StorageError):
        return False
    return True


def may_post(tx: Transaction, id: str) -> bool:
    """Whoever reads the board can check nothing, so the machine that posts a task there does it for them."""
    folds = Folds(tx.ledgers)
    state = folds.task(id)
    return bool(state and not plans.unmet(state, folds.known) and plans.hold_of(state, folds.known) is Hold.NONE)


def stale_questions(tx: Transaction, find: Callable[[str], TaskState | None], *, by_human: bool = False) -> list[Draft]:
    """What takes a question off the human's list once its task has been cancelled or has moved on."""
    found: list[Draft] = []
    for question in with_the_human(tx.decisions):
        mine = question.task_id and question.status != CONFLICT and not check_withdraw(question, tx.machine, by_human)
        if mine and (state := find(question.task_id)) and not hold.is_asked(state, question.id, question.root.author):
            found += decision_drafts.withdraw(question, tx.machine, tx.agent, hold.WITHDRAWN)
    return found
