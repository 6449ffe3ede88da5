"""Faults planted in the product from outside, one at a time, to show that the simulator would notice."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple
from unittest.mock import patch

from sim import plan, run
from sim import promises as p
from sim.plan import Plan
from twinrail.protocol.content import redact
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.keys.signatures import claimed_key, claimed_tag, tag
from twinrail.protocol.tasks.hold import Hold
from twinrail.protocol.topics import DECISION

MAX_RUNS = 400
_GUARDS = "twinrail.protocol.decisions.guards."
_APPROVAL = "twinrail.protocol.guard.approval."
_TASKS = "twinrail.protocol.tasks."


class Plant(NamedTuple):
    name: str
    target: str
    make: Callable[[Any], Callable[..., object]]
    """Given the real function, returns its replacement."""
    breaks: tuple[str, ...]
    needs: tuple[str, ...]
    """Only seeds whose plan has these kinds of step are tried, as the others cannot meet the fault."""


class Catch(NamedTuple):
    name: str
    seed: int | None
    runs: int
    promise: str


def _returns(value: object) -> Callable[[Any], Callable[..., object]]:
    return lambda _: lambda *args, **named: value


def _without(code: str) -> Callable[[Any], Callable[..., object]]:
    """One refusal of a guard that has several."""
    return lambda real: lambda *args: None if (refusal := real(*args)) and refusal.code == code else refusal


def _any_tier(real: Any) -> Callable[..., object]:
    return lambda position, tier, accepters, approved: real(position, min(tier, 1), accepters, approved)


def _unsynced(real: Any) -> Callable[..., object]:
    return lambda log, data, *, durable: real(log, data, durable=False)


def _open_despite_a_cancel(real: Any) -> Any:
    """The task is shown as cancelled, and chased all the same."""
    return property(lambda state: real.fget(state) or state.status == "cancelled")


def _blind_to_secrets(real: Any) -> Callable[..., object]:
    return lambda key, whole: real(key, whole.replace(command=redact(whole.command)[0]))


def _deaf_to_denials(real: Any) -> Callable[..., object]:
    return lambda *args: "released" if (found := real(*args)) == "denied" else found


def _any_successor(_: Any) -> Callable[..., object]:
    def successors(ledger: Any, names: object) -> dict[str, str]:
        states = (fold_decision(events) for _, events in ledger.select(DECISION, only_open=False))
        return {state.supersedes: state.id for state in states}

    return successors


def _any_warrant(_: Any) -> Callable[..., object]:
    """The key that an answer's signature names is taken at its word."""
    return lambda answer, _: claimed_key(answer.warrant.get("signature", ""))


def _any_earlier_key(real: Any) -> Callable[..., object]:
    def verdict(check: Any, identity: Any, preserved: object, event: Any, ref: int) -> object:
        tags = [tag(each.key) for each in identity.lineage[1:] if identity.key]
        return None if claimed_tag(event.line) in tags else real(check, identity, preserved, event, ref)

    return verdict


def _lets_pass(kind: str) -> Callable[[Any], Callable[..., object]]:
    """One objection of several."""
    return lambda real: lambda *args: None if (found := real(*args)) and found.kind == kind else found


def _any_rotation(_: Any) -> Callable[..., object]:
    return lambda by_id, refused: {x.parent: [x] for x in by_id.values() if x.parent in by_id}


def _deaf_to_rulings(real: Any) -> Callable[..., object]:
    return lambda machine, claims, rulings, *rest: real(machine, claims, [], *rest)


def _unpinned(real: Any) -> Callable[..., object]:
    return lambda machine, claims, rulings, admitted, pin, refused: real(machine, claims, rulings, admitted, "", ())


def _blind_to_archives(real: Any) -> Callable[..., object]:
    return lambda files, path, *rest: () if path.endswith(".gz") else real(files, path, *rest)


def _the_event_before(real: Any) -> Callable[..., object]:
    return lambda message: (
        real(message).replace(n=message.n - 1, hash=real(message).prev) if message.prev else real(message)
    )


_KEYS, _TRUST = "twinrail.protocol.keys.", "twinrail.ledger.trust."
_RING, _GATE = _KEYS + "keyring.", _KEYS + "gate."
_BY_SIGNATURE = _TRUST + "screening.ChainCheck._by_its_signature"
_INTRUDING, _USURPING, _PLAYING, _EXPELLING = ("impersonate",), ("usurp",), ("play human",), ("expel",)
_PLANNING, _MEDDLING = ("advance",), ("advance", "meddle")
_GUARDING = ("attempt", "rule")
_DECIDING, _FORGING = ("decide",), ("decide", "forge")
PLANTS = [
    Plant("self-accept", _GUARDS + "check_accept", _without("self-accept"), (p.AGREEMENT,), _DECIDING),
    Plant("voters", _GUARDS + "check_vote", _returns(None), (p.AGREEMENT,), _FORGING),
    Plant("quorum", _GUARDS + "check_commit", _without("not-agreed"), (p.AGREEMENT,), _FORGING),
    Plant("human gate", _GUARDS + "check_commit", _any_tier, (p.APPROVAL,), _FORGING),
    Plant("owner", _GUARDS + "check_owner", _returns(None), (p.ONE_COMMIT,), _DECIDING),
    Plant("override", _GUARDS + "check_override", _returns(None), (p.AGREEMENT, p.APPROVAL), _FORGING),
    Plant("rubber stamp", _GUARDS + "check_proof", _without("rubber-stamp"), (p.SECOND_WORD,), _DECIDING),
    Plant("copied proof", _GUARDS + "check_proof", _without("copied-proof"), (p.SECOND_WORD,), _DECIDING),
    Plant("second verifier", _GUARDS + "is_done", lambda _: bool, (p.SECOND_WORD,), _DECIDING),
    Plant("tripwire", "twinrail.node.decisions.tripwire.scan", _returns([]), (p.APPROVAL,), _DECIDING),
    Plant(
        "task holder", "twinrail.protocol.tasks.guards.check_holder", _returns(None), (p.ONE_HOLDER,), ("work", "forge")
    ),
    Plant(
        "task evidence", "twinrail.protocol.tasks.guards.check_evidence", _returns(None), (p.SECOND_WORD,), ("work",)
    ),
    Plant("rival claim", "twinrail.protocol.rooms.claims.rival", _returns(None), (p.ONE_CLAIM,), ("claim",)),
    Plant("read marks", "twinrail.protocol.mail.letters.read_marks", _returns(()), (p.SHOWN_ONCE,), ("send", "read")),
    Plant("journal fsync", "twinrail.ledger.logs.lines.Log.append", _unsynced, (p.DURABLE,), ("power cut",)),
    Plant("shard repair", "twinrail.rails.folder.rail.FolderRail._missing", _returns(()), (p.DURABLE,), ("rollback",)),
    Plant(
        "kept copies", "twinrail.rails.folder.keeping._keep", _returns(False), (p.DURABLE,), ("rollback", "lost state")
    ),
    Plant("one speaker", "twinrail.protocol.arbiter.place_in_line", _returns(0), (p.ASKED_ONCE,), _DECIDING),
    Plant("timeouts", "twinrail.protocol.decisions.duties.timed_out", _returns([]), (p.ENDS,), _DECIDING),
    Plant(
        "relayed alerts",
        "twinrail.node.operations.relaying.hand_over",
        _returns(None),
        (p.ENDS,),
        ("work", "partition"),
    ),
    Plant("reviewer", _TASKS + "guards.check_reviewer", _returns(None), (p.REVIEWED,), _PLANNING),
    Plant("review's words", _TASKS + "guards.check_verdict", _returns(None), (p.REVIEWED,), _PLANNING),
    Plant("order", _TASKS + "plans.unmet", _returns([]), (p.ORDER,), _PLANNING),
    Plant("task gate", _TASKS + "hold.judge", _returns(Hold.NONE), (p.TASK_APPROVAL,), _PLANNING),
    Plant("holder's look", "twinrail.node.tasks.may_run.clear", _returns(None), (p.ORDER, p.TASK_APPROVAL), _MEDDLING),
    Plant("canceller", _TASKS + "guards.check_sender", _returns(None), (p.CANCELLED,), _MEDDLING),
    Plant("cancel", _TASKS + "state.TaskState.open", _open_despite_a_cancel, (p.CANCELLED,), _PLANNING),
    Plant("one successor", "twinrail.protocol.event_types.TaskEvent.fixed_id", _returns(""), (p.ONE_RETRY,), _PLANNING),
    Plant("blocking", _TASKS + "plans._blocks", _returns([]), (p.PLANS_MOVE,), _PLANNING),
    Plant("following", _TASKS + "plans._follows", _returns([]), (p.PLANS_MOVE,), _PLANNING),
    Plant("missing need", "twinrail.ledger.ledger.Ledger.lacking", _returns(set()), (p.PLANS_MOVE,), _MEDDLING),
    Plant("withdrawal", _GUARDS + "check_status", _without("cancelled"), (p.WITHDRAWN,), ("withdraw",)),
    Plant("withdrawer", _GUARDS + "check_withdraw", _returns(None), (p.WITHDRAWN,), ("withdraw",)),
    Plant("whole command", _APPROVAL + "binding", _blind_to_secrets, (p.COMMAND_APPROVAL,), _GUARDING),
    Plant("command's denial", _APPROVAL + "standing", _deaf_to_denials, (p.COMMAND_APPROVAL,), _GUARDING),
    Plant("one release", _APPROVAL + "_is_used", _returns(False), (p.ONE_RELEASE,), _GUARDING),
    Plant("superseding", "twinrail.ledger.ledger.Ledger.successors", _any_successor, (p.SUPERSEDED,), ("supersede",)),
    Plant("unsigned line", _BY_SIGNATURE, _lets_pass("unsigned"), (p.SIGNED,), _INTRUDING),
    Plant("line's signature", _KEYS + "signatures.check_line", _returns(None), (p.SIGNED,), _INTRUDING),
    Plant("rotated-out key", _BY_SIGNATURE, _any_earlier_key, (p.SIGNED,), _INTRUDING),
    Plant("revoked key", _BY_SIGNATURE, _lets_pass("revoked"), (p.REVOKED,), _EXPELLING),
    Plant("revocation", _RING + "identify", _deaf_to_rulings, (p.REVOKED,), _EXPELLING),
    Plant("stranger", _RING + "Keyring.is_stranger", _returns(False), (p.MEMBERS,), _INTRUDING),
    Plant("rotation's signer", _RING + "_successors", _any_rotation, (p.TRUE_KEYS,), _USURPING),
    Plant("pins", _RING + "identify", _unpinned, (p.TRUE_KEYS,), _USURPING),
    Plant("statement's signer", _GATE + "HumanGroup._is_signed", _returns(True), (p.TRUE_KEYS, p.MEMBERS), _USURPING),
    Plant("false retirement", _RING + "Keyring.objection_to", _returns(None), (p.TRUE_KEYS,), _PLAYING),
    Plant("unsigned answer", _GATE + "Gate._objection", _lets_pass("unsigned"), (p.HUMAN_KEY,), _PLAYING),
    Plant("answer's key", _GATE + "Gate._objection", _lets_pass("not-human"), (p.HUMAN_KEY,), _PLAYING),
    Plant("answer's signature", _GATE + "signer_of", _any_warrant, (p.HUMAN_KEY,), _PLAYING),
    Plant("phone grant", _GATE + "Gate._by_phone", _returns(None), (p.HUMAN_KEY,), _PLAYING),
    Plant("removed human", _GATE + "HumanGroup._holds", _returns(False), (p.HUMAN_KEY, p.TRUE_KEYS), ("human key",)),
    Plant("retired voter", _RING + "Keyring.is_out", _returns(False), (p.RETIRED,), _EXPELLING),
    Plant(
        "one voice", _KEYS + "members.departures_in_decision", _returns([]), (p.AGREEMENT, p.SECOND_WORD), ("found",)
    ),
    Plant("kept history", _TRUST + "screening.history", _returns([]), (p.MEMBERS_COUNT, p.DELIVERED), ("machine key",)),
    Plant("unread mail", "twinrail.node.operations.archive.is_delivered", _returns(True), (p.PRUNED,), ("archive",)),
    Plant("only chat", "twinrail.protocol.mail.pruning.tombstone", _the_event_before, (p.PRUNED,), ("archive",)),
    Plant(
        "reading archives",
        "twinrail.ledger.index.sources.shard_chunks",
        _blind_to_archives,
        (p.ARCHIVED, p.DURABLE),
        ("archive",),
    ),
]


def planted(plant: Plant) -> AbstractContextManager[object]:
    return patch(plant.target, plant.make(pkgutil.resolve_name(plant.target)))


def hunt(name: str) -> Catch:
    """Only a break of the guard's own promise counts, and only on a seed that passes with the guard in place."""
    (plant,) = (each for each in PLANTS if each.name == name)
    for runs, candidate in zip(range(1, MAX_RUNS + 1), _plans(plant)):
        with planted(plant):
            violation = run.execute(candidate).violation
        if violation and violation.promise in plant.breaks and _passes(candidate.seed):
            return Catch(name, candidate.seed, runs, violation.promise)
    return Catch(name, None, MAX_RUNS, "")


@cache
def _passes(seed: int) -> bool:
    """With every guard in place. One seed often catches several faults."""
    return not run.execute(plan.make(seed)).violation


def _plans(plant: Plant) -> Iterator[Plan]:
    for seed in range(1000 * MAX_RUNS):
        candidate = plan.make(seed)
        if {step.kind for step in candidate.steps}.issuperset(plant.needs):
            yield candidate
