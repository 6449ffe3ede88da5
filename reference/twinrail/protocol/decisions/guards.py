"""The guards on decisions. A verb asks them before it writes, and the fold asks them again of what it reads."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from twinrail.protocol import proofs
from twinrail.protocol.decisions.state import (
    AGREED,
    BAD_COMMIT,
    CANCELLED,
    COMMITTED,
    CONFLICT,
    ESCALATED,
    EXPIRED,
    REJECTED,
    VERBS,
    DecisionState,
    Position,
    Proof,
    Rules,
    Void,
    has_expired,
)
from twinrail.protocol.errors import BadInput, Problem, Refused, check_complete
from twinrail.protocol.event_types import Commit, HumanApproved, Propose, Verdict
from twinrail.protocol.events import Event
from twinrail.protocol.names import is_name
from twinrail.protocol.text import one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class Lacks(Protocol):
        """The signs by which a machine can tell that events have not reached it."""

        def anything(self, events: Iterable[Event]) -> list[Problem]: ...
        def keys_of(self, machines: Collection[str]) -> list[Problem]: ...
        def closed_shards(self) -> list[Problem]: ...
        def every_rail(self) -> list[Problem]: ...


def checked_tier(tier: int) -> int:
    if type(tier) is not int or not 0 <= tier <= 2:
        raise BadInput(f"the tier is 0 (local), 1 (shared) or 2 (irreversible), not '{one_line(str(tier), 20)}'")
    return tier


def checked_id(given: str) -> str:
    """An id that the proposer chose."""
    if not (isinstance(given, str) and len(given) <= 128 and all(is_name(f"{x}x") or x in "-_.:" for x in given)):
        raise BadInput(f"'{one_line(str(given), 40)}' cannot be an id; use up to 128 letters, digits and - _ . :")
    if not given[:1].isalnum():
        raise BadInput("an id starts with a letter or a digit")
    return given


def check_repeat(earlier: DecisionState | None, again: Propose, machine: str) -> Refused | None:
    """An id that is in use may be given only for the very same proposal. `earlier` is None if only answers bear it."""
    if earlier:
        first, rules = earlier.root, Rules(again.rules)
        same_rules = (first.author, first.rules.owner, first.rules.quorum) == (machine, rules.owner, rules.quorum)
        same_words = (first.text, first.details) == (again.subject, again.details)
        same_place = (earlier.project, earlier.supersedes) == (again.project, again.supersedes)
        if same_rules and same_words and same_place and first.event.risk_tier == again.tier:
            return None
    return Refused("id-taken", f"the id {short(again.proposal_id)} belongs to another proposal; choose a new one")


def check_status(verb: str, status: str) -> Refused | None:
    """A verb is allowed only in the statuses that the table gives it."""
    if status in VERBS[verb][0]:
        return None
    if status == CONFLICT:
        return Refused("conflict", "the decision is in conflict; the human has to run `twinrail settle` first")
    if verb == "settle":
        return Refused("no-conflict", f"the decision is {status}, so there is no conflict to settle")
    if status == COMMITTED:
        return Refused("committed", f"it is too late to {verb}: the decision is committed; propose a new one")
    if status == CANCELLED:
        return Refused("cancelled", f"it is too late to {verb}: the proposal was withdrawn; propose a new one")
    if verb == "verify":
        step = "commit it first" if status == AGREED else "it has to be agreed and committed first"
        return Refused("not-committed", f"the decision is {status}, so there is nothing to verify yet; {step}")
    if status == ESCALATED:
        return Refused("needs-human", "the decision is escalated; the human has to approve this position first")
    if status == REJECTED:
        return Refused("rejected", "the position was rejected; counter with another, or propose anew")
    return Refused("not-agreed", f"the position is {status}, not agreed; other machines have to accept it first")


def check_open_to_machines(state: DecisionState) -> Refused | None:
    """A held command is for the human to answer, as it stands, and for the guard to commit."""
    if not state.binding:
        return None
    return Refused("held-command", "this only asks the human about a command; once they approve, run the command again")


def check_seen(position: Position, seen: str | None) -> Refused | None:
    """A caller that names the position which it read never answers a counter that came since."""
    if seen is None or (len(seen) >= 4 and position.event.hash.startswith(seen.lower())):
        return None
    return Refused(
        "position-changed", f"the position is now {position.author}'s {position.event.hash[:8]}; read it first"
    )


def check_rivals(state: DecisionState, shown: DecisionState) -> Refused | None:
    """A settlement sets aside every other rival, so the human must have been shown them all."""
    if {each.hash for each in state.rivals} <= {each.hash for each in shown.rivals}:
        return None
    return Refused("conflict", "another rival has just come; read it, then settle the conflict")


def check_unanswered(state: DecisionState, shown: DecisionState) -> Refused | None:
    """A signed answer bears its turn, which another must not have taken while it was being signed."""
    if state.next_turn == shown.next_turn:
        return None
    return Refused("answered", "another answer of a human has just come; read it, then answer again")


def check_vote(position: Position, machine: str) -> Refused | None:
    """A majority is a majority of the machines that the proposal named."""
    machine = position.rules.named(machine)
    if position.rules.may_vote(machine) or machine == position.author:
        return None
    return Refused("not-a-voter", f"{machine} is not a voter here; ask {', '.join(position.rules.voters)} to answer")


def check_accept(position: Position, machine: str) -> Refused | None:
    """A position needs a second machine's agreement."""
    if position.rules.named(machine) == position.author:
        return Refused("self-accept", f"{machine} wrote this position; another machine has to accept it")
    return check_vote(position, machine)


def check_withdraw(state: DecisionState, machine: str, by_human: bool) -> Refused | None:
    """A proposal is its proposer's to withdraw, or the human's."""
    if by_human or state.rules.named(machine) == state.root.author:
        return None
    return Refused("not-proposer", f"only {state.root.author}, which proposed it, or the human may cancel; reject it")


def check_owner(rules: Rules, machine: str) -> Refused | None:
    """One machine commits, which makes a split brain impossible."""
    if rules.owner in (None, rules.named(machine)):
        return None
    return Refused("not-owner", f"only the owner may commit; run the commit on {rules.owner}")


def new_owner(position: Position, approval: Event | None) -> str | None:
    """The machine on which the human approves a decision takes the place of a retired owner."""
    rules, root = position.rules, position
    while root.parent:
        root = root.parent
    # The machine that records a reply from the phone may not commit on it.
    at_a_terminal = isinstance(approval, HumanApproved) and "account" not in approval.warrant
    return (
        rules.named(approval.actor)
        if approval and at_a_terminal and (rules.owner or root.author) in rules.retired
        else None
    )


def check_proposal(state: DecisionState) -> Refused | None:
    """A proposal that is withheld is shown only so that the human hears of its commit."""
    if not state.root.event.withheld:
        return None
    return Refused("void-proposal", f"the proposal does not count ({state.root.event.withheld}); propose it anew")


def check_first_commit(state: DecisionState) -> Refused | None:
    """A commit that does not count was applied all the same, so only the human can let another follow it."""
    human = state.position.human if state.position.approved else None
    asking = any(each.cause == BAD_COMMIT for each in state.open_escalations)
    for void in state.voided:
        machine = void.event.actor
        if (void.told and not asking) or (check_owner(state.rules, machine) and not void.by_keys):
            continue
        if void.why or void.told:
            return Refused("needs-human", f"{describe_void(void)}; the human has to answer first")
        if not (human and human.seq > void.event.seq):
            step = "wait for the sync, or if they are gone for good, escalate it for the human to approve"
            return Refused("commit-waits", f"{machine} has committed this, on events that are missing here; {step}")
    return None


def describe_void(void: Void) -> str:
    """Only the keys' verdict shows that it once counted. Without that, it may be an event that never did."""
    machine, why = void.event.actor, one_line(void.why, 300) or "events that it rests on are missing"
    lapse = "does not count, or no longer counts" if void.why and not void.by_keys else "no longer counts"
    if isinstance(void.event, Commit):
        return f"{machine} has applied this by a commit that {lapse}: {why}"
    return f"this was applied and taken for done, but {machine}'s proof no longer counts: {why}"


def check_commit(position: Position, tier: int, accepters: Collection[str], approved: bool) -> Refused | None:
    """Tier 2 needs the human's approval of this very position; the lower tiers need that or a quorum."""
    if approved:
        return None
    if tier >= 2:
        return Refused("needs-human", "tier 2 needs the human's approval of this position")
    needed = position.rules.accepts_needed(position.author, accepters)
    if len(accepters) < needed:
        return Refused("not-agreed", f"the position has {len(accepters)} of the {needed} accepts that it needs")
    return None


def check_recorder(position: Position, machine: str) -> Refused | None:
    """A reply from the phone rests on its recorder's word, so by default that is no machine that wants the answer."""
    step: Position | None = position
    machine = position.rules.named(machine)
    while step and step.author != machine:
        step = step.parent
    if step is None and machine != position.rules.owner:
        return None
    return Refused("own-reply", f"{machine} proposed or owns this, so another machine has to record the human's reply")


def check_approval(approval: Verdict, machine: str, at_s: float) -> Refused | None:
    """Whether an approval lets this machine commit at this time. The fold passes the time that the COMMIT records."""
    if has_expired(approval, at_s):
        return Refused(EXPIRED, "the human's approval has expired; they have to approve it again")
    if "account" in approval.warrant and approval.actor == machine and not approval.to_own_request:
        return Refused("own-reply", f"{machine} recorded the human's reply, so another machine has to commit")
    return None


def check_grounds(state: DecisionState, lacks: Lacks, *, has_keys: bool) -> Refused | None:
    """An approval needs all that could void it. Accepts need their machines' keys, and no revocation out of reach.

    A closed shard can hide a revocation only in a fleet that `has_keys`, though it can hide a stop in any.
    """
    if state.position.approved:
        unheard = lacks.every_rail() if state.rules.retired else []
        refusal = check_complete(lacks.anything(state.events), "commit", "what voids the approval")
        return refusal or check_complete(unheard, "commit", "a retired machine's commit")
    missing = lacks.keys_of(state.position.standing) + (lacks.closed_shards() if has_keys else [])
    return check_complete(missing, "commit", "what voids an accept")


def check_override(position: Position, tier: int, machine: str) -> Refused | None:
    """Only an arbiter may commit what nobody agreed to, and only at tier 0."""
    if tier > 0:
        return Refused("override-tier", f"a tier-{tier} position cannot be committed by override")
    arbiters = position.rules.arbiter_order
    if not position.event.classic and arbiters and position.rules.named(machine) not in arbiters:
        return Refused("not-arbiter", f"{machine} is not one of this decision's arbiters")
    return None


def check_substance(words: list[str]) -> Refused | None:
    """A proof says what was seen."""
    if proofs.is_stock(words):
        return Refused("rubber-stamp", "that is a rubber stamp, not a proof; say what you checked and what you saw")
    return None


def check_reason(reason: str) -> Refused | None:
    if not reason or proofs.is_reason(reason):
        return None
    return Refused("rubber-stamp", "that is a stock phrase, not a reason; say why the failed check no longer applies")


def check_failures(mine: Proof | None, passed: Sequence[str] | None = None, reason: str = "") -> Refused | None:
    """A failed check stands until it passes, or until another has `passed` that says why it takes its place."""
    if (
        mine is None
        or mine.passed
        or (passed is not None and (tuple(passed) in mine.failures or proofs.is_reason(reason)))
    ):
        return None
    failed = f"{mine.event.actor}'s check `{one_line(' '.join(mine.event.command), 120)}` failed"
    step = 'run it until it passes, or say why another replaces it: `verify ID "REASON" --run -- CMD`'
    return Refused("check-failed", f"{failed}; {step}")


def check_proof(proof: str, words: list[str], machine: str, rules: Rules, given: Mapping[str, Proof]) -> Refused | None:
    """A written proof is this machine's own, and cannot talk a failed check away."""
    if refusal := check_failures(given.get(machine)):
        return refusal
    fingerprint = "".join(words)
    for other, earlier in given.items():
        if other != machine and earlier.fingerprint == fingerprint:
            return Refused("copied-proof", f"that is {other}'s proof; check it yourself and say what you saw")
    refusal = check_substance(words)
    if not refusal and rules.require_evidence and proofs.grade(proof) == proofs.CLAIM:
        return Refused("bare-claim", "this fleet requires evidence; give a figure, path or output, or use --run")
    return refusal


def is_done(given: Mapping[str, Proof]) -> bool:
    """Two machines vouch for the commit, so at least one that did not make it, and no check stands failed."""
    return len(given) >= 2 and all(proof.passed for proof in given.values())
