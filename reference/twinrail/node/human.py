"""The verbs that are the human's alone."""

from __future__ import annotations

from twinrail.node.callers import refuse_agents
from twinrail.node.decisions import act, clean, view
from twinrail.node.site import Verbs
from twinrail.protocol import decision_drafts as drafts
from twinrail.protocol import folds, guards
from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.topics import DECISION

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Callable

    from twinrail.node.decisions import Write
    from twinrail.node.results.decisions import Decision
    from twinrail.node.results.keys import Ask
    from twinrail.node.site import Site
    from twinrail.protocol.decision import DecisionState
    from twinrail.protocol.events import Draft

    KeyFile = str | os.PathLike[str] | None
    Show = Callable[[Decision], object] | None

_LONGEST_APPROVAL_S = 366 * 24 * 3600


class HumanVerbs(Verbs):
    """Once a human is registered these need `key`: a private key's file, or a public key's if ssh-agent holds it.

    `prompt` lets ssh-keygen ask for a passphrase on the terminal. `show` is given the decision before anything is
    signed, and the answer is to that position alone.
    """

    def approve(
        self,
        id: str,
        proof: str,
        *,
        position: str | None = None,
        key: KeyFile = None,
        expires_s: float = drafts.APPROVAL_S,
        prompt: bool = False,
        show: Show = None,
    ) -> Decision:
        """Release the current position, and no later one. A signed approval has to be committed within `expires_s`."""
        site, proof = self._site, self._as_human(proof, "the approval")
        if not 0 < expires_s <= _LONGEST_APPROVAL_S:
            raise BadInput("an approval lasts more than no time, and a year at most")

        def make(state: DecisionState) -> list[Draft]:
            return drafts.human_answer(state, True, proof, site.clock())

        return _answer(site, id, make, position, key, prompt, show, expires_s)

    def deny(
        self,
        id: str,
        reason: str,
        *,
        position: str | None = None,
        key: KeyFile = None,
        prompt: bool = False,
        show: Show = None,
    ) -> Decision:
        site, reason = self._site, self._as_human(reason, "the reason")

        def make(state: DecisionState) -> list[Draft]:
            return drafts.human_answer(state, False, reason, site.clock())

        return _answer(site, id, make, position, key, prompt, show)

    def settle(
        self,
        id: str,
        stands: str,
        reason: str = "settled by the human",
        *,
        key: KeyFile = None,
        prompt: bool = False,
        show: Show = None,
    ) -> Decision:
        """End a conflict by naming the commit or proposal that stands: its machine, event id or hash."""
        reason = self._as_human(reason, "the reason")
        return _answer(self._site, id, lambda state: drafts.settle(state, stands, reason), None, key, prompt, show)

    def asks(self) -> list[Ask]:
        """The decisions that wait for the human, oldest first."""
        from twinrail.node import asks

        self._site.look(self._site.decisions)
        return [asks.ask_view(self._site, state) for state in asks.waiting(self._site)]

    def _as_human(self, text: str, what: str) -> str:
        refuse_agents(self._site)
        return clean(self._site, text, what)


def _answer(
    site: Site,
    given: str,
    make: Callable[[DecisionState], list[Draft]],
    seen: str | None,
    key: KeyFile,
    prompt: bool,
    show: Show,
    expires_s: float | None = None,
) -> Decision:
    site.look(site.decisions)
    state, book = folds.decision(site.find(given, DECISION)[2]), site.keys()
    guards.enforce(guards.check_seen(state.position, seen))
    if not (book and book.keyring.gate.registered):
        if key is not None:
            raise Refused(
                "no-human", "no human key is registered, so nothing can be signed; run `twinrail keys add-human`"
            )
        if make(state) and show:
            show(view(site, state))
        return act(site, state.id, lambda now, write: write(make(now)), state.position.event.hash, rails=False)
    from twinrail.node.signing import Pen
    from twinrail.protocol.gate import statement

    if book.keyring.gate.closed:
        raise Refused("gate-closed", "rival first humans have closed the gate; `twinrail doctor` says how to open it")
    book.own_key()
    pen, answer = Pen(site, key, prompt, book.keyring.gate.humans), make(state)
    if not answer:
        return view(site, state)
    if show:
        show(view(site, state))
    until_s = None if expires_s is None else site.clock() + expires_s
    terms = drafts.terms(state, pen.name, until_s)
    fields = {**{name: value for name, value in answer[0].fields.items() if value}, "warrant": terms}
    terms["signature"] = pen.sign(statement(answer[0].type, fields))

    def steps(now: DecisionState, write: Write) -> None:
        if make(now):
            if drafts.terms(now, pen.name, until_s)["turn"] != terms["turn"]:
                raise Refused("answered", "another answer of a human has just come; read it, then answer again")
            write([answer[0].replace(fields=fields, after=now.events)])

    return act(site, state.id, steps, state.position.event.hash, rails=False)
