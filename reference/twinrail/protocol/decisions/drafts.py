"""What each verb writes, given a decision's state. An empty list means that the verb has already taken effect."""

from __future__ import annotations

import json

from twinrail.protocol.decisions import guards
from twinrail.protocol.decisions import state as d
from twinrail.protocol.errors import NotFound, enforce
from twinrail.protocol.events import Draft, format_time, legacy_draft
from twinrail.protocol.proofs import words_of
from twinrail.protocol.text import one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from twinrail.protocol.decisions.state import DecisionState, Position
    from twinrail.protocol.events import Event
    from twinrail.protocol.proofs import Check

APPROVAL_S = 24 * 3600.0


def _reply(state: DecisionState, kind: str, **fields: object) -> Draft:
    """What is answered rides along, so that a chat line can be made from the event alone. A question quotes both."""
    subject = state.subject if kind == "ESCALATE" else state.position.text
    named = {"proposal_id": state.id, "subject": one_line(subject, 80), "position": state.position.event.hash}
    return legacy_draft(kind, {**named, **fields}, state.events)


def counter(state: DecisionState, me: str, text: str, details: object, tier: int, risks: Sequence[str]) -> list[Draft]:
    position = state.position
    if position.parent and (position.author, position.text, position.details) == (me, text, details):
        return []
    enforce(guards.check_status("counter", state.status))
    return [_reply(state, "COUNTER", text=text, details=details, risk_tier=max(state.tier, tier), risks=risks)]


def accept(state: DecisionState, me: str, text: str, risks: Sequence[str]) -> list[Draft]:
    if any(each.actor == me for each in state.position.accepts):
        return []
    enforce(guards.check_status("accept", state.status) or guards.check_accept(state.position, me))
    return [_reply(state, "ACCEPT", text=text, risk_tier=2 if risks else None, risks=risks)]


def reject(state: DecisionState, me: str, text: str) -> list[Draft]:
    if any(each.actor == me for each in state.position.rejects):
        return []
    enforce(guards.check_status("reject", state.status) or guards.check_vote(state.position, me))
    return [_reply(state, "REJECT", text=text)]


def commit(state: DecisionState, me: str, *, override: bool = False) -> list[Draft]:
    position = state.position
    # Succeeding on any other machine would tell it to apply the position a second time.
    if state.status == d.COMMITTED and any(each.actor == me for each in state.commits):
        return []
    if override:
        refusal = guards.check_override(position, state.tier, me)
    else:
        accepters = [each.actor for each in position.accepts]
        refusal = guards.check_status("commit", state.status)
        refusal = refusal or guards.check_commit(position, state.tier, accepters, position.approved)
    enforce(refusal or guards.check_owner(state.rules, me) or guards.check_first_commit(state, me))
    basis = [each.hash for each in (*position.standing.values(), position.human) if each]
    return [_reply(state, "COMMIT", basis=basis, risk_tier=state.tier, override=override)]


def verify(state: DecisionState, me: str, proof: str, check: Check | None) -> list[Draft]:
    enforce(guards.check_status("verify", state.status))
    mine, words = state.proofs.get(me), words_of(proof)
    recorded = check.to_json() if check else None
    if mine and mine.fingerprint == "".join(words) and mine.event.fields.get("check") == recorded:
        return []
    if check is None:
        enforce(guards.check_proof(proof, words, me, state.rules, state.proofs))
    return [_reply(state, "VERIFY", position=None, commit=state.commits[0].hash, proof=proof, check=recorded)]


def ask(state: DecisionState, reason: str) -> list[Draft]:
    """A machine chooses to put the decision to the human."""
    asked = state.escalations if state.commits else state.open_escalations
    if any(each.position is state.position and each.event.text == reason for each in asked):
        return []
    return [escalation(state, d.ASKED, reason)]


def escalation(
    state: DecisionState, cause: str, reason: str, about: Sequence[Event] = (), risks: Sequence[str] = ()
) -> Draft:
    """It holds all that the human needs in order to answer."""
    position = state.position
    return _reply(
        state,
        "ESCALATE",
        cause=cause,
        text=reason,
        about=[each.hash for each in about],
        risk_tier=2 if cause == d.TIER_2 else None,
        risks=risks,
        author=position.author,
        proposal=proposal_text(position),
        committed=bool(state.commits),
    )


def proposal_text(position: Position) -> str:
    return one_line(position.text, 400) + summary_of(position.details)


def summary_of(details: object) -> str:
    text = details if isinstance(details, str) else json.dumps(details, ensure_ascii=False)
    return "" if details in (None, "", {}, []) else f" [{one_line(text, 300)}]"


def human_answer(state: DecisionState, approve: bool, text: str, now_s: float) -> list[Draft]:
    position = state.position
    said = position.human if position.approved == approve and not state.open_escalations else None
    if said and (state.commits or not (approve and d.has_expired(said, now_s))):
        return []
    enforce(guards.check_status("approve" if approve else "deny", state.status))
    if approve:
        return [_reply(state, "HUMAN_APPROVED", proof=text, turn=_next_turn(state))]
    return [_reply(state, "REJECT", text=text, human=True, turn=_next_turn(state))]


def terms(state: DecisionState, name: str, until_s: float | None) -> dict[str, Any]:
    """The warrant of a human's next answer, without its signature."""
    found = {"by": name, "turn": _next_turn(state), "closes": [each.event.hash for each in state.open_escalations]}
    return found if until_s is None else {**found, "expires": format_time(until_s)}


def _next_turn(state: DecisionState) -> int:
    """Answers given on two machines that had not synced share a turn, and then the denial stands."""
    return 1 + max(map(d.turn_of, filter(d.is_human_answer, state.events)), default=0)


def settle(state: DecisionState, choice: str, reason: str) -> list[Draft]:
    """The human names the commit, or the proposal, that stands: by its machine, its event id or its hash."""
    if not state.rivals and any(_is_named(each, choice) for each in _settled_for(state)):
        return []
    enforce(guards.check_status("settle", state.status))
    chosen = [each for each in state.rivals if _is_named(each, choice)]
    if len(chosen) != 1:
        raise NotFound(f"'{one_line(choice, 40)}' does not name exactly one of: {describe_rivals(state)}")
    over = [each.hash for each in state.rivals if each is not chosen[0]]
    if chosen[0].type == "COMMIT":
        root = state.positions.get(chosen[0].legacy_text("position"), state.position)
        while root.parent:
            root = root.parent
        over += [name for name, each in state.positions.items() if each.parent is None and each is not root]
    return [_reply(state, "HUMAN_APPROVED", position=None, stands=chosen[0].hash, over=over, proof=reason)]


def describe_rivals(state: DecisionState) -> str:
    def describe(event: Event) -> str:
        position = state.positions.get(event.legacy_text("position") or event.hash, state.position)
        return f'{event.actor}\'s {event.type} {short(event.hash)} ("{one_line(position.text, 80)}")'

    return ", ".join(map(describe, state.rivals[:5]))


def _settled_for(state: DecisionState) -> list[Event]:
    chosen = {each.legacy_text("stands") for each in state.events if each.type == "HUMAN_APPROVED"}
    return [each for each in state.events if each.hash in chosen and each.hash not in state.uncounted]


def _is_named(event: Event, choice: str) -> bool:
    by_prefix = len(choice) >= 4 and (event.hash.startswith(choice) or event.id.startswith(choice))
    return by_prefix or event.actor == choice.upper()
