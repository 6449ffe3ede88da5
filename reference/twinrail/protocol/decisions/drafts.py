"""What each verb writes, given a decision's state. An empty list means that the verb has already taken effect."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence

from twinrail.protocol.decisions import guards
from twinrail.protocol.decisions.state import (
    AGREED,
    ASKED,
    CANCELLED,
    COMMITTED,
    ESCALATED,
    EXPIRED,
    TIER_2,
    DecisionState,
    Position,
    has_expired,
)
from twinrail.protocol.errors import BadInput, NotFound, enforce
from twinrail.protocol.event_types import (
    Accept,
    Commit,
    Counter,
    DecisionEvent,
    Escalate,
    HumanApproved,
    Reject,
    Verify,
)
from twinrail.protocol.events import Draft, Event, format_time, parse_time
from twinrail.protocol.guard.held_command import QUESTION_CHARS
from twinrail.protocol.projects import Code
from twinrail.protocol.proofs import Check, words_of
from twinrail.protocol.record import plain
from twinrail.protocol.text import one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

APPROVAL_S = 24 * 3600.0
WITHDRAWN = "Do nothing: this proposal was withdrawn."


def _about(state: DecisionState, *, quoting: str = "", names_position: bool = True) -> dict[str, Any]:
    """The fields of every reply. What is answered rides along, so that a chat line can be made from the event alone."""
    return {
        "proposal_id": state.id,
        "subject": one_line(quoting or state.position.text, 80),
        "position": state.position.event.hash if names_position else "",
        "project": state.project,
        "guarded": bool(state.binding),
        "follows": state.events,
    }


def _repeated(verb: str, state: DecisionState) -> list[Draft]:
    """Nothing, for a verb that has taken effect. On a withdrawn proposal that would pass for a success."""
    if state.status == CANCELLED:
        enforce(guards.check_status(verb, state.status))
    return []


def counter(state: DecisionState, me: str, text: str, details: object, tier: int, risks: Sequence[str]) -> list[Draft]:
    position = state.position
    if position.parent and (position.author, position.text, position.details) == (me, text, details):
        return _repeated("counter", state)
    enforce(guards.check_status("counter", state.status))
    tier = 2 if risks else max(state.tier, tier)
    return [Counter(**_about(state), text=text, details=details, risk_tier=tier, risks=risks)]


def accept(state: DecisionState, me: str, text: str, risks: Sequence[str]) -> list[Draft]:
    if any(each.actor == me for each in state.position.accepts):
        return _repeated("accept", state)
    enforce(guards.check_status("accept", state.status) or guards.check_accept(state.position, me))
    return [Accept(**_about(state), text=text, risk_tier=2 if risks else None, risks=risks)]


def reject(state: DecisionState, me: str, text: str) -> list[Draft]:
    if any(each.actor == me for each in state.position.rejects):
        return []
    enforce(guards.check_status("reject", state.status) or guards.check_vote(state.position, me))
    return [Reject(**_about(state), text=text)]


def withdraw(state: DecisionState, machine: str, agent: str, reason: str) -> list[Draft]:
    """A reject, which also stops a machine that knows nothing of withdrawals.

    There the human's approval outranks a reject. So where such a machine might commit on one, the position is replaced.
    """
    if _revocable(state) == CANCELLED:
        return []
    enforce(guards.check_status("cancel", _revocable(state)) or guards.check_withdraw(state, machine, not agent))
    new: list[Draft] = [Reject(**_about(state), text=reason, withdrawn=True, agent=agent)]
    is_a_release = state.task_id or state.binding
    if state.rules.owner != machine and not is_a_release and (state.position.approved or state.open_escalations):
        new.append(Counter(**_about(state), text=WITHDRAWN, risk_tier=state.tier, withdrawn=True))
    return new


def _revocable(state: DecisionState) -> str:
    """The status that the human's word meets. An approval for some hours can be taken back after it was used."""
    if state.has_repeated and state.status == COMMITTED:
        return CANCELLED if state.withdrawal else AGREED
    return state.status


def commit(state: DecisionState, me: str, *, now_s: float) -> list[Draft]:
    position = state.position
    # Succeeding on any other machine would tell it to apply the position a second time.
    if state.status == COMMITTED and any(each.actor == me for each in state.commits):
        return []
    enforce(
        (guards.check_first_commit(state) if state.status in (AGREED, ESCALATED) else None)
        or guards.check_status("commit", state.status)
        or guards.check_commit(position, state.tier, position.standing, position.approved)
        or guards.check_owner(state.rules, me)
    )
    return [use(state, me, now_s)]


def use(state: DecisionState, me: str, now_s: float) -> Draft:
    """The COMMIT itself. With an approval it records the time, by which every fold judges whether that had expired."""
    position, clock = state.position, ""
    if isinstance(position.human, HumanApproved):
        clock = format_time(now_s)
        enforce(guards.check_approval(position.human, me, parse_time(clock)))
    return Commit(**_about(state), **_grounds(position), risk_tier=state.tier, clock=clock)


def time_of_commit(position: Position, me: str, now_s: float, shown_s: Callable[[str], float]) -> float:
    """A signed approval also runs out by the clock where it was given, so a slow one here cannot stretch it."""
    answer = position.human
    signed_on = answer.actor if answer and "account" not in answer.warrant else me
    return now_s if signed_on == me else max(now_s, shown_s(signed_on))


def override(state: DecisionState) -> list[Draft]:
    """The arbiter's commit of what nobody agreed to."""
    return [Commit(**_about(state), **_grounds(state.position), risk_tier=state.tier, override=True)]


def _grounds(position: Position) -> dict[str, Any]:
    departures = position.rules.departures
    basis = [each.hash for each in (*position.standing.values(), position.human, *departures) if each]
    return {"basis": basis, "retired": sorted({each.machine for each in departures})}


def verify(
    state: DecisionState, me: str, proof: str, check: Check | None, reason: str = "", code: Code | None = None
) -> list[Draft]:
    """`reason` says why the check takes the place of those that have failed here. Where it does not, it is dropped."""
    enforce(guards.check_status("verify", state.status))
    mine, words, recorded = state.proofs.get(me), words_of(proof), check.to_json() if check else {}
    if not (check and not check.exit_code and mine and mine.failures.keys() - {tuple(check.command)}):
        reason = ""
    said_before = mine and (mine.fingerprint, mine.latest.check, Code.of(mine.latest.code))
    if said_before == ("".join(words), recorded, code) and not reason:
        return []
    if check is None:
        enforce(guards.check_proof(proof, words, me, state.rules, state.proofs))
    elif not check.exit_code:
        enforce(guards.check_failures(mine, check.command, reason))
    about = _about(state, names_position=False)
    return [Verify(**about, commit=state.commits[0].hash, proof=proof, check=recorded, text=reason, code=plain(code))]


def ask(state: DecisionState, reason: str) -> list[Draft]:
    """A machine chooses to put the decision to the human."""
    asked = state.escalations if state.commits else state.open_escalations
    if any(each.position is state.position and each.event.text == reason for each in asked):
        return []
    enforce(guards.check_status("escalate", state.status))
    return [escalation(state, ASKED, reason)]


def ask_again(state: DecisionState) -> Draft:
    """An approval that has run out is a new question for the human."""
    approvals = [state.position.human] if state.position.human else []
    return escalation(state, EXPIRED, "your approval expired before it was committed", approvals)


def escalation(
    state: DecisionState, cause: str, reason: str, about: Sequence[Event] = (), risks: Sequence[str] = ()
) -> Draft:
    """It holds all that the human needs in order to answer."""
    return Escalate(
        **_about(state, quoting=state.subject),
        cause=cause,
        text=reason,
        about=[each.hash for each in about],
        risk_tier=2 if cause == TIER_2 else None,
        risks=risks,
        author=state.position.author,
        proposal=proposal_text(state.position),
        committed=bool(state.commits),
    )


def proposal_text(position: Position) -> str:
    if position.event.guarded:
        return one_line(position.text, QUESTION_CHARS)
    return one_line(position.text, 400) + summary_of(position.details)


def summary_of(details: object) -> str:
    text = details if isinstance(details, str) else json.dumps(details, ensure_ascii=False)
    return "" if details in (None, "", {}, []) else f" [{one_line(text, 300)}]"


def human_answer(state: DecisionState, approve: bool, text: str, now_s: float, repeats: bool = False) -> list[Draft]:
    """`repeats` is for an approval of a held command for some hours."""
    position = state.position
    if repeats and not state.binding:
        raise BadInput("only a command that the guard holds can be approved for some hours; leave that out")
    if approve and state.status == COMMITTED and (failures := state.orphaned_failures):
        about = _about(state, names_position=False)
        return [HumanApproved(**about, over=[each.hash for each in failures], proof=text, turn=state.next_turn)]
    is_asked = state.open_escalations or (approve and state.is_orphaned)
    said = position.human if position.approved == approve and not (is_asked or repeats or state.repeats) else None
    if said and (state.commits or not (approve and has_expired(said, now_s))):
        return _repeated("approve", state) if approve else []
    enforce(guards.check_status("approve" if approve else "deny", _revocable(state)))
    if approve:
        return [HumanApproved(**_about(state), proof=text, turn=state.next_turn)]
    return [Reject(**_about(state), text=text, human=True, turn=state.next_turn)]


def terms(state: DecisionState, name: str, until_s: float | None) -> dict[str, Any]:
    """The warrant of a human's next answer, without its signature."""
    found = {"by": name, "turn": state.next_turn, "closes": [each.event.hash for each in state.open_escalations]}
    return found if until_s is None else {**found, "expires": format_time(until_s)}


def settle(state: DecisionState, choice: str, reason: str) -> list[Draft]:
    """The human names the commit, or the proposal, that stands: by its machine, its event id or its hash."""
    if not state.rivals and any(_is_named(each, choice) for each in _settled_for(state)):
        return []
    enforce(guards.check_status("settle", state.status))
    chosen = [each for each in state.rivals if _is_named(each, choice)]
    if len(chosen) != 1:
        rivals = describe_rivals(state)
        raise NotFound(f"'{one_line(choice, 40)}' does not name exactly one of: {rivals}; give the hash of one")
    winner = chosen[0]
    over = [each.hash for each in state.rivals if each is not winner]
    if isinstance(winner, Commit):
        root = state.positions.get(winner.position, state.position)
        while root.parent:
            root = root.parent
        over += [name for name, each in state.positions.items() if each.parent is None and each is not root]
    return [HumanApproved(**_about(state, names_position=False), stands=winner.hash, over=over, proof=reason)]


def describe_rivals(state: DecisionState) -> str:
    def describe(event: DecisionEvent) -> str:
        position = state.positions.get(event.position or event.hash, state.position)
        return f'{event.actor}\'s {event.type} {short(event.hash)} ("{one_line(position.text, 80)}")'

    return ", ".join(map(describe, state.rivals[:5]))


def _settled_for(state: DecisionState) -> list[Event]:
    chosen = {each.stands for each in state.events if isinstance(each, HumanApproved)}
    return [each for each in state.events if each.hash in chosen and each.hash not in state.uncounted]


def _is_named(event: Event, choice: str) -> bool:
    by_prefix = len(choice) >= 4 and (event.hash.startswith(choice) or event.id.startswith(choice))
    return by_prefix or event.actor == choice.upper()
