"""A decision, and a question to the human, as callers see them."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.installation import Voices
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.ledgers import Ledgers
from twinrail.node.history import Entry, entry, ignored
from twinrail.protocol import proofs
from twinrail.protocol.decisions import duties, guards
from twinrail.protocol.decisions.drafts import describe_rivals
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.state import (
    ASKED,
    BAD_COMMIT,
    COMMITTED,
    CONFLICT,
    RIVALS,
    TIER_2,
    DecisionState,
    Proof,
    allows_repeats,
)
from twinrail.protocol.event_types import Reject, Verdict, answer_command, answer_commands
from twinrail.protocol.events import Event, strings
from twinrail.protocol.guard.held_command import HeldCommand
from twinrail.protocol.projects import Code
from twinrail.protocol.proofs import Check
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from typing_extensions import TypeAlias

    from twinrail.protocol.vocabulary import AnswerWay, DecisionStatus, Grade

Show: TypeAlias = "Callable[[Decision], object] | None"


class Ask(Record, omit_empty=("project", "command"), frozen=False):
    """A decision that waits for the human."""

    id: str
    cause: str
    tier: int
    subject: str
    position: str
    details: Any
    position_hash: str
    author: str
    why: Sequence[str]
    since: str
    yes: str
    """The command that releases it, that settles a conflict, or that proves it again."""
    no: str
    reply: str
    """What follows `ok` or `no` in a reply from the phone. Empty if no machine can record one."""
    project: str = ""
    command: HeldCommand | None = None
    """If it is one that the guard holds."""


class Verification(Record, omit_empty=("replaces", "reason", "code")):
    machine: str
    proof: str
    grade: Grade
    """`check` for a command that was run, `evidence` for something that can be looked up, else `claim`."""
    passed: bool
    check: Check | None
    replaces: Sequence[str] = ()
    """The commands that failed on this machine, and whose place another check has taken."""
    reason: str = ""
    """Why it has."""
    code: Code | None = None
    """What its Git work tree held, if it was made in one."""


class HumanAnswer(Record, omit_empty=("repeats", "own_request")):
    how: AnswerWay
    """`signed`, `phone`, `button`, which any reader of the ntfy topic could have pressed, or `unsigned`, which any
    agent could have written."""
    by: str
    """The human's name. Empty if unsigned."""
    machine: str
    """The one that wrote it down."""
    expires: str | None
    repeats: bool = False
    """Until then, a held command may run again and again."""
    own_request: bool = False
    """It rests on the word of the machine that asked."""


class Decision(
    Record, omit_empty=("voided", "project", "supersedes", "superseded_by", "one_installation", "command"), frozen=False
):
    id: str
    status: DecisionStatus
    tier: int
    subject: str
    position: str
    """The text that gets applied: the subject, or the latest counter."""
    details: Any
    """Of the position. A counter does not inherit the details that it replaces."""
    done: bool
    position_hash: str
    author: str
    """Of the position."""
    proposer: str
    owner: str
    """A machine, or `any`."""
    quorum: int | str
    risks: Sequence[str]
    accepted_by: Sequence[str]
    rejected_by: Sequence[str]
    approved: bool
    answer: HumanAnswer | None
    """The human's last word on the position."""
    committed_by: Sequence[str]
    proofs: Sequence[Verification]
    escalations: Sequence[Entry]
    """Those that still await the human."""
    objections: Sequence[Entry]
    """Those that came too late to stop the commit."""
    events: Sequence[Entry]
    ignored: Sequence[Entry]
    waiting: Sequence[Entry]
    """Uncounted until the events that they name arrive."""
    voided: Sequence[Entry] = ()
    """Commits that were applied and do not count, and proofs for want of which it is no longer done."""
    project: str = ""
    ts: str = ""
    """When it was proposed."""
    supersedes: str = ""
    superseded_by: str = ""
    """A committed decision that names this one; of several, the one that was committed last."""
    one_installation: Sequence[str] = ()
    """Those of its author, accepters and verifiers that were one installation under several names."""
    command: HeldCommand | None = None
    """If it only asks about one that the guard holds. Each commit is then one run."""


def decision_view(ledger: Ledger, fleet: FleetView, state: DecisionState) -> Decision:
    return decision_views(ledger, fleet, [state])[0]


def decision_views(ledger: Ledger, fleet: FleetView, states: Sequence[DecisionState]) -> list[Decision]:
    successors, voices = ledger.successors([state.id for state in states]), Voices(fleet)
    return [state_view(x, successors.get(x.id, ""), voices.of_one_installation(_vouching(x))) for x in states]


def _vouching(state: DecisionState) -> list[Event]:
    return [state.position.event, *state.position.accepts, *(each.latest for each in state.proofs.values())]


def state_view(state: DecisionState, superseded_by: str = "", one_installation: Sequence[str] = ()) -> Decision:
    position, uncounted = state.position, state.uncounted
    counted = [each for each in state.events if each.hash not in uncounted]
    uncounted = {**uncounted, **_waiting_in_vain(state)} if state.withheld else uncounted
    return Decision(
        id=state.id,
        status=state.status,
        tier=state.tier,
        subject=state.subject,
        position=position.text,
        details=position.details,
        done=state.done,
        position_hash=position.event.hash,
        author=position.author,
        proposer=state.root.author,
        owner=state.rules.owner or "any",
        quorum=state.rules.quorum,
        risks=list(dict.fromkeys(risk for each in counted for risk in each.risks)),
        accepted_by=[each.actor for each in position.accepts],
        rejected_by=[each.actor for each in position.rejects],
        approved=position.approved,
        answer=_answer(position.human) if position.human else None,
        committed_by=[each.actor for each in state.commits],
        proofs=[_verification(each) for each in state.proofs.values()],
        escalations=[entry(each.event, each.cause) for each in state.open_escalations],
        objections=[entry(each) for each in state.objections],
        events=[entry(each) for each in counted],
        ignored=[*ignored(state.events, uncounted), *(entry(each, each.withheld) for each in state.withheld)],
        waiting=[entry(each) for each in state.events if uncounted.get(each.hash, "") is None],
        voided=[entry(each.event, guards.describe_void(each)) for each in state.voided if each.why or each.told],
        project=state.project,
        ts=state.root.event.ts,
        supersedes=state.supersedes,
        superseded_by=superseded_by,
        one_installation=one_installation,
        command=state.command,
    )


def _waiting_in_vain(state: DecisionState) -> dict[str, str]:
    """By hash, why an event will not count: what it names has arrived, and the keys have ruled against that."""
    barred = (each for each in state.withheld if not each.unchecked)
    reasons = {each.hash: f"it rests on {each.actor}'s {each.type}, which is ignored" for each in barred}
    for event in state.events:
        if state.uncounted.get(event.hash, "") is None:
            named = strings([event.fields.get("position"), event.fields.get("commit")])
            for name in (*named, *strings(event.fields.get("basis"))):
                if name in reasons:
                    reasons[event.hash] = reasons[name]
    return reasons


def with_the_human(ledger: Ledger) -> list[DecisionState]:
    """Oldest first."""
    states = map(fold_decision, ledger.load(ledger.with_the_human()).values())
    return sorted(states, key=lambda state: (duties.waits_since(state).time_s, state.id))


def ask_view(ledgers: Ledgers, state: DecisionState) -> Ask:
    trust, position, questions = ledgers.trust(), state.position, duties.questions(state)
    if state.status == CONFLICT:
        cause, why = RIVALS, [f"conflict between {describe_rivals(state)}"]
    elif voided := state.lost_proofs or state.untold:
        cause, why = BAD_COMMIT, [duties.explain_void(state, each) for each in voided]
    else:
        cause, why = (questions[-1].cause or ASKED) if questions else TIER_2, [each.text for each in questions]
    needs_key = bool(trust and trust.keyring.gate.registered)
    yes, no = answer_commands(state.id, position.event.hash, state.status == CONFLICT, needs_key)
    if state.status == COMMITTED:
        yes, no = answer_command("verify", state.id, "--run -- CMD", needs_key=False), ""
    return Ask(
        id=state.id,
        cause=cause,
        tier=state.tier,
        subject=state.subject,
        position=position.text,
        details=position.details,
        position_hash=position.event.hash,
        author=position.author,
        why=list(dict.fromkeys(filter(None, why))) or [f"tier {state.tier}"],
        since=duties.waits_since(state).ts,
        yes=yes,
        no=no,
        reply=trust.reply_code(state) if trust else "",
        project=state.project,
        command=state.command,
    )


def _answer(event: Verdict) -> HumanAnswer:
    terms = event.warrant
    how: AnswerWay = (
        "signed" if "signature" in terms else "button" if event.by_button else "phone" if terms else "unsigned"
    )
    expires = str(terms.get("expires")) if terms and not isinstance(event, Reject) else None
    return HumanAnswer(how, str(terms.get("by", "")), event.actor, expires, allows_repeats(event), event.to_own_request)


def _verification(proof: Proof) -> Verification:
    event, replaces = proof.event, tuple(map(" ".join, proof.excused))
    reason = "; ".join(dict.fromkeys(proof.excused.values()))
    digest, tail = event.check.get("sha256", ""), event.check.get("tail", "")
    check = None if event.exit_code is None else Check(list(event.command), event.exit_code, str(digest), str(tail))
    grade = proofs.CHECK if check else proofs.grade(event.proof)
    return Verification(event.actor, event.proof, grade, proof.passed, check, replaces, reason, Code.of(event.code))
