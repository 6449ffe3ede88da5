"""Changing keys: when each change is allowed, and the statement that makes it."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from twinrail.protocol.errors import BadInput, NotFound, Problem, Refused, check_complete
from twinrail.protocol.events import format_time
from twinrail.protocol.keys.gate import CLOSED, NOT_HUMAN, Gate, HumanGroup, differ
from twinrail.protocol.keys.keyring import SIGNING, Keyring, lineage_of
from twinrail.protocol.keys.signatures import fingerprint
from twinrail.protocol.keys.statements import (
    ADD_HUMAN,
    CONFIRM,
    DISMISS,
    FIRST_HUMAN,
    MACHINE,
    PHONE,
    REMOVE_HUMAN,
    REVOKE,
    TRUST,
    Body,
    KeyStatement,
    next_turn,
)
from twinrail.protocol.text import one_line

_MIN_FINGERPRINT_CHARS = 20


def dated(body: Body, now_s: float) -> Body:
    return {**body, "at": format_time(now_s)}


def for_this_fleet(body: Body, gate: Gate, now_s: float) -> Body:
    """A human's statement names the roots, so that it cannot be replayed in another fleet of theirs."""
    return dated({**body, "fleet": [root.id for root in gate.roots]}, now_s)


def has_fingerprint(key: str, given: str) -> bool:
    word = given.strip().removeprefix("SHA256:")
    if len(word) < _MIN_FINGERPRINT_CHARS:
        raise BadInput(f"'{one_line(given, 40)}' is too short for a fingerprint; copy it whole from `twinrail keys`")
    return fingerprint(key).removeprefix("SHA256:").startswith(word)


# Who may sign


def check_registered(gate: Gate, otherwise: str) -> Refused | None:
    """`otherwise` says what cannot be done without a human, and what to do about it."""
    return None if gate.registered else Refused("no-human", otherwise)


def check_open(gate: Gate) -> Refused | None:
    if gate.closed:
        return Refused(CLOSED, "rival first humans have closed the gate; `twinrail doctor` says how to open it")
    return None


def check_can_sign(gate: Gate, otherwise: str) -> Refused | None:
    """Whether a human's signature would count."""
    return check_registered(gate, otherwise) or check_open(gate)


def needs_signature() -> Refused:
    """For a verb of the human's that came without a key."""
    return Refused("needs-signature", "a human key is registered, so the human has to run this with --key FILE")


def check_signer(keyring: Keyring, key: str, allowed: Collection[str], path: str) -> Refused | None:
    if key in allowed:
        return None
    machine = keyring.machine_keys.get(key)
    whose = f"is the key of the machine {machine}" if machine else "is not a registered human's key"
    return Refused(NOT_HUMAN, f"{path} {whose}; `twinrail keys` lists those that count")


# Machines


def check_rotate(keyring: Keyring, machine: str) -> Refused | None:
    if machine not in keyring.machines:
        return Refused("no-key", f"{machine} has no key to rotate; run `twinrail keys init`")
    return None


def check_own_history(missing: Sequence[Problem]) -> Refused | None:
    return check_complete(missing, "make a key", "its own earlier key, or history that a new one would void")


def check_same_key(keyring: Keyring, machine: str, in_force: str) -> Refused | None:
    if keyring.in_force(machine) != in_force:
        return Refused("key-changed", f"{machine}'s key has just changed; see `twinrail keys`")
    return None


def check_silent(machine: str, last_events: object, expected: object) -> Refused | None:
    """A revocation voids whatever the machine wrote after its history was taken."""
    if last_events != expected:
        return Refused("still-writing", f"{machine} has just written more; stop its agents, and run this again")
    return None


def new_key(machine: str, key: str, parent: str) -> Body:
    return {"kind": MACHINE, "machine": machine, "key": key, "parent": parent}


def revocation(keyring: Keyring, machine: str) -> Body:
    return {"kind": REVOKE, "machine": machine, "parent": keyring.in_force(machine)}


def revocation_by_human(keyring: Keyring, machine: str) -> Body:
    return {**revocation(keyring, machine), "turn": next_turn(keyring.rulings(machine))}


def find_machine_key(keyring: Keyring, machine: str, given: str) -> KeyStatement:
    for claim in keyring.claims.get(machine, ()):
        if claim.kind == MACHINE and has_fingerprint(claim.key, given):
            return claim
    raise NotFound(f"no key of {machine} here has that fingerprint; compare `twinrail keys` there and here")


def rivals_of(keyring: Keyring, chosen: KeyStatement) -> list[str]:
    by_id = {claim.id: claim for claim in keyring.claims[chosen.machine]}
    lineage = lineage_of(chosen.id, by_id)
    return [claim.id for claim in by_id.values() if claim not in lineage]


def trust_in(keyring: Keyring, chosen: KeyStatement) -> Body:
    machine, rivals = chosen.machine, rivals_of(keyring, chosen)
    turn = next_turn(keyring.rulings(machine))
    return {"kind": TRUST, "machine": machine, "deed": chosen.id, "rivals": rivals, "turn": turn}


# Humans


def check_not_a_machines(keyring: Keyring, key: str, publishers: Sequence[str]) -> Refused | None:
    """`publishers` are the machines whose key files hold it. A classic machine has such a file and no statement."""
    if machine := keyring.machine_keys.get(key) or next(iter(publishers), ""):
        reason = f"that is the key of the machine {machine}, which its agents can use; give your own"
        return Refused("machine-key", reason)
    return None


def check_not_removed(gate: Gate, key: str) -> Refused | None:
    if key in gate.pinned.removed or key in gate.accepted.removed:
        return Refused("removed", "that key was removed, which is for good; make a new one")
    return None


def check_add(key: str, signer: str) -> Refused | None:
    if key == signer:
        return Refused("self-vouch", "a key cannot vouch for itself; the other first human has to add it")
    return None


def first_human(name: str, key: str, nonce: str) -> Body:
    return {"kind": FIRST_HUMAN, "name": name, "key": key, "nonce": nonce}


def addition(name: str, key: str) -> Body:
    return {"kind": ADD_HUMAN, "name": name, "key": key}


def group_of(gate: Gate, key: str) -> HumanGroup:
    return next(group for group in (gate.pinned, *gate.groups) if key in group.humans)


def rival_roots(gate: Gate, own: HumanGroup) -> list[KeyStatement]:
    others = (root for group in gate.groups if group is not own for root in group.roots)
    return [root for root in others if root.key not in gate.humans or root.key not in own.humans]


def find_human(gate: Gate, own: HumanGroup, who: str) -> str:
    """The key of one of this group, or of a rival, by name or by fingerprint."""
    names = {**own.humans, **{root.key: root.name for root in rival_roots(gate, own)}}
    found = [key for key, name in names.items() if name.lower() == who.strip().lower()]
    found = found or [key for key in names if len(who) >= _MIN_FINGERPRINT_CHARS and has_fingerprint(key, who)]
    if len(found) != 1:
        problem = "several keys have" if found else "no human has"
        raise NotFound(f"{problem} the name '{one_line(who, 60)}'; give a fingerprint from `twinrail keys`")
    return found[0]


def check_dismiss(gate: Gate, own: HumanGroup, signer_name: str) -> Refused | None:
    if own is gate.pinned:
        return None
    return Refused(
        "not-pinned",
        f"this machine did not see {signer_name} first; "
        f"run `twinrail keys trust NAME {fingerprint(own.roots[0].key)}` here, then this again",
    )


def dismissal(roots: Sequence[KeyStatement]) -> Body:
    return {"kind": DISMISS, "roots": [root.id for root in roots]}


def check_remove(own: HumanGroup) -> Refused | None:
    if len(own.humans) == 1:
        return Refused("last-human", "that is the last human key, and nobody could open the gate; add another first")
    return None


def check_side(gate: Gate, own: HumanGroup, signer: str) -> Refused | None:
    """A removal keeps all that `own` has signed, so it must not be made on the side of a rival who added the signer."""
    is_in_doubt = any(root not in gate.accepted.roots for root in own.roots)
    if is_in_doubt and sum(signer in group.humans for group in gate.groups) > 1:
        return Refused(
            "not-pinned",
            f"a removal here would keep all that {one_line(own.roots[0].name, 40)}, a rival first human, has signed; "
            "first settle who is first, on a machine that saw the real one first",
        )
    return None


def removal(key: str) -> Body:
    return {"kind": REMOVE_HUMAN, "key": key}


def human_key_with(keyring: Keyring, given: str) -> str:
    """Empty unless the fingerprint is one human's. Anybody can write a root around a machine's key."""
    humans = (each for each in keyring.statements.values() if each.kind in (FIRST_HUMAN, ADD_HUMAN))
    keys = {each.key for each in humans if has_fingerprint(each.key, given)}
    return keys.pop() if len(keys) == 1 and keys.isdisjoint(keyring.machine_keys) else ""


def find_roots(gate: Gate, name: str, key: str) -> list[KeyStatement]:
    """Of the roots around one key, those with this name, and of them those that this reader saw first."""
    named = [root for root in gate.roots if root.key == key and root.name.lower() == name.strip().lower()]
    if not named:
        raise NotFound(f"that key was not registered as '{one_line(name, 60)}'; give the name that you registered")
    return [root for root in named if root in gate.pinned.roots] or named


def check_confirm(keyring: Keyring, roots: Sequence[KeyStatement]) -> Refused | None:
    if differ(roots, keyring.statements):
        reason = "this machine cannot tell which of the events came first; run this where you registered"
        return Refused("not-pinned", reason)
    return None


def confirmation(gate: Gate, root: KeyStatement) -> Body:
    return {"kind": CONFIRM, "root": root.id, "turn": next_turn(gate.pinned.confirmations)}


# Phones


def check_recorders(keyring: Keyring, recorders: Sequence[str]) -> Refused | None:
    for name in recorders:
        if name not in keyring.machines or keyring.machines[name].status != SIGNING:
            reason = f"{name} has no key, so anybody could write as it; run `twinrail keys init` there"
            return Refused("no-key", reason)
    return None


def phone_grant(
    keyring: Keyring, human: str, accounts: Sequence[str], recorders: Sequence[str], buttons: bool, own_requests: bool
) -> Body | None:
    """None if the human's last one says the same."""
    last = keyring.gate.phones().get(human)
    listed = (
        (last.accounts, set(last.recorders), last.buttons, last.own_requests) if last else ([], set(), False, False)
    )
    wanted = list(accounts), set(recorders), buttons, own_requests
    if listed == wanted and all(human in keyring.grants_to(name) for name in recorders):
        return None
    keys = {name: keyring.in_force(name) for name in recorders}
    options = {name: True for name, is_on in (("buttons", buttons), ("own_requests", own_requests)) if is_on}
    return {"kind": PHONE, "accounts": accounts, "recorders": keys, "turn": last.turn + 1 if last else 1, **options}
