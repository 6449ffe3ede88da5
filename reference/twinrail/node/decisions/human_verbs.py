"""The verbs that are the human's alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from twinrail.node.context import Context
from twinrail.node.decisions.verbs import advance, view
from twinrail.node.decisions.views import Decision, decision_view
from twinrail.node.keys.answers import answer_signer
from twinrail.node.transaction import Transaction
from twinrail.protocol.decisions import drafts, duties, guards
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import BadInput, NotFound, check_complete, enforce
from twinrail.protocol.events import DECISIONS, Draft
from twinrail.protocol.names import machine_of
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.text import short
from twinrail.protocol.topics import DECISION, TASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.decisions.views import Show
    from twinrail.node.keys.views import KeyFile

_LONGEST_APPROVAL_S = 366 * 24 * 3600
_LONGEST_REPEATS_S = 24 * 3600


def approve(
    context: Context,
    given: str,
    proof: str,
    seen: str | None,
    key: KeyFile,
    expires_s: float,
    for_s: float | None,
    prompt: bool,
    show: Show,
) -> Decision:
    context.refuse_agents()
    proof = context.clean(proof, "the approval")
    if not 0 < expires_s <= _LONGEST_APPROVAL_S:
        raise BadInput("an approval lasts more than no time, and a year at most")
    repeats = for_s is not None
    if for_s is not None:
        if not 0 < for_s <= _LONGEST_REPEATS_S:
            raise BadInput("a command is approved for more than no time, and for 24 hours at most")
        if key is None:
            raise BadInput("an approval for some hours has to be signed; register a key with `twinrail keys add-human`")
    make = partial(drafts.human_answer, approve=True, text=proof, now_s=context.clock(), repeats=repeats)
    return _answer(context, given, make, seen, key, prompt, show, for_s or expires_s, repeats)


def deny(
    context: Context, given: str, reason: str, seen: str | None, key: KeyFile, prompt: bool, show: Show
) -> Decision:
    context.refuse_agents()
    make = partial(drafts.human_answer, approve=False, text=context.clean(reason, "the reason"), now_s=context.clock())
    return _answer(context, given, make, seen, key, prompt, show)


def settle(context: Context, given: str, stands: str, reason: str, key: KeyFile, prompt: bool, show: Show) -> Decision:
    context.refuse_agents()
    make = partial(drafts.settle, choice=stands, reason=context.clean(reason, "the reason"))
    return _answer(context, given, make, None, key, prompt, show)


def _answer(
    context: Context,
    given: str,
    make: Callable[[DecisionState], list[Draft]],
    seen: str | None,
    key: KeyFile,
    prompt: bool,
    show: Show,
    expires_s: float | None = None,
    repeats: bool = False,
) -> Decision:
    """Showing and signing can take minutes, so they come before the lock. The answer is to the position shown."""
    shown = fold_decision(context.ledgers.find(_question_about(context, given), DECISION).events)
    enforce(guards.check_seen(shown.position, seen))
    if not (context.ledgers.keyring and context.ledgers.keyring.gate.registered):
        enforce(check_complete(context.missing.keys(shown.events), "record an answer", "the human's key"))
    signer = answer_signer(context.ledgers, context.files, key, prompt)
    if shown.untold and not (shown.commits or shown.rivals):
        # An answer closes only a question that has been put, and no tick has put this one yet.
        with context.write(DECISIONS, fresh=True) as tx:
            state = _as_shown(tx, shown)
            shown = advance(tx, state, duties.void_question(state, state.untold))
    answer = make(shown)
    if answer and show:
        show(decision_view(context.decisions, context.fleet(), shown))
    signed = None
    if answer and signer:
        terms = drafts.terms(shown, signer.name, None if expires_s is None else context.clock() + expires_s)
        signed = signer.signed_answer(answer[0], {**terms, "repeats": True} if repeats else terms)
    with context.write(DECISIONS, fresh=True) as tx:
        state = _as_shown(tx, shown)
        new = make(state) if answer else []
        if new and signed:
            enforce(guards.check_unanswered(state, shown))
            new = [signed.replace(follows=state.events)]
        return view(tx, advance(tx, state, new))


def _question_about(context: Context, given: str) -> str:
    """A task that is held stands for its question."""
    if not context.names_a_task(given):
        return given
    task = fold_task(context.ledgers.find(given, TASK).events)
    name = task.question_id or task.own_question_id(machine_of(task.holder or ""))
    if not context.decisions.events_of(name):
        raise NotFound(f"no question about task #{short(task.id)} is here; `twinrail asks` lists what waits for you")
    return name


def _as_shown(tx: Transaction, shown: DecisionState) -> DecisionState:
    state = fold_decision(tx.ledgers.find(shown.id, DECISION).events)
    enforce(guards.check_seen(state.position, shown.position.event.hash) or guards.check_rivals(state, shown))
    return state
