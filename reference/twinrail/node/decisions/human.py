"""The verbs that are the human's alone."""

from __future__ import annotations

from twinrail.node.decisions.verbs import act, view
from twinrail.protocol.decisions import drafts, guards
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.errors import BadInput, Refused, enforce
from twinrail.protocol.events import DECISIONS
from twinrail.protocol.topics import DECISION

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Callable

    from twinrail.node.context import Context
    from twinrail.node.decisions.verbs import Write
    from twinrail.node.decisions.views import Decision
    from twinrail.protocol.decisions.state import DecisionState
    from twinrail.protocol.events import Draft

    KeyFile = str | os.PathLike[str] | None
    Show = Callable[[Decision], object] | None

_LONGEST_APPROVAL_S = 366 * 24 * 3600


def _answer(
    context: Context,
    given: str,
    make: Callable[[DecisionState], list[Draft]],
    seen: str | None,
    key: KeyFile,
    prompt: bool,
    show: Show,
    expires_s: float | None = None,
) -> Decision:
    context.refresh(DECISIONS)
    state, book = fold_decision(context.ledgers.find(given, DECISION).events), context.ledgers.keys()
    enforce(guards.check_seen(state.position, seen))
    if not (book and book.keyring.gate.registered):
        if key is not None:
            raise Refused(
                "no-human", "no human key is registered, so nothing can be signed; run `twinrail keys add-human`"
            )
        if make(state) and show:
            show(view(context, state))
        return act(context, state.id, lambda now, write: write(make(now)), state.position.event.hash, rails=False)
    from twinrail.node.keys.signing import Pen
    from twinrail.protocol.keys.gate import statement

    if book.keyring.gate.closed:
        raise Refused("gate-closed", "rival first humans have closed the gate; `twinrail doctor` says how to open it")
    book.own_key()
    pen, answer = Pen(context, key, prompt, book.keyring.gate.humans), make(state)
    if not answer:
        return view(context, state)
    if show:
        show(view(context, state))
    until_s = None if expires_s is None else context.clock() + expires_s
    terms = drafts.terms(state, pen.name, until_s)
    fields = {**{name: value for name, value in answer[0].fields.items() if value}, "warrant": terms}
    terms["signature"] = pen.sign(statement(answer[0].type, fields))

    def steps(now: DecisionState, write: Write) -> None:
        if make(now):
            if drafts.terms(now, pen.name, until_s)["turn"] != terms["turn"]:
                raise Refused("answered", "another answer of a human has just come; read it, then answer again")
            write([answer[0].replace(**fields, follows=now.events)])

    return act(context, state.id, steps, state.position.event.hash, rails=False)


def approve(
    context: Context,
    id: str,
    proof: str,
    position: str | None,
    key: KeyFile,
    expires_s: float,
    prompt: bool,
    show: Show,
) -> Decision:
    proof = _as_human(context, proof, "the approval")
    if not 0 < expires_s <= _LONGEST_APPROVAL_S:
        raise BadInput("an approval lasts more than no time, and a year at most")

    def make(state: DecisionState) -> list[Draft]:
        return drafts.human_answer(state, True, proof, context.clock())

    return _answer(context, id, make, position, key, prompt, show, expires_s)


def deny(
    context: Context, id: str, reason: str, position: str | None, key: KeyFile, prompt: bool, show: Show
) -> Decision:
    reason = _as_human(context, reason, "the reason")

    def make(state: DecisionState) -> list[Draft]:
        return drafts.human_answer(state, False, reason, context.clock())

    return _answer(context, id, make, position, key, prompt, show)


def settle(context: Context, id: str, stands: str, reason: str, key: KeyFile, prompt: bool, show: Show) -> Decision:
    reason = _as_human(context, reason, "the reason")
    return _answer(context, id, lambda state: drafts.settle(state, stands, reason), None, key, prompt, show)


def _as_human(context: Context, text: str, what: str) -> str:
    context.refuse_agents()
    return context.clean(text, what)
