"""What a removed human had signed, and their removal had not seen.

It lapses, since nothing tells it from what a thief signs with that key later. Only a reader that had pinned it may keep
to it. But it may be all that kept a stolen machine out, so it is reported until a present human has done the same.
So is a pinned revocation by a first human who has been dismissed or replaced.
"""

from __future__ import annotations

from collections.abc import Iterator

from twinrail.protocol.errors import Problem
from twinrail.protocol.keys.gate import LAPSED
from twinrail.protocol.keys.keyring import Keyring
from twinrail.protocol.keys.signatures import fingerprint, key_type
from twinrail.protocol.keys.statements import ADD_HUMAN, ADMIT, REMOVE_HUMAN, REVOKE, TRUST, KeyStatement
from twinrail.protocol.names import is_name


def lapses(keyring: Keyring) -> Iterator[tuple[KeyStatement, Problem]]:
    gate = keyring.gate
    removed, roots = gate.pinned.removed | gate.accepted.removed, {root.id for root in gate.roots}
    for _, each in sorted(keyring.statements.items()) if removed or len(roots) > 1 else ():
        if each in gate.valid or roots.isdisjoint(each.fleet):
            continue
        is_pinned = each.kind == REVOKE and keyring.in_force(each.machine) == each.id
        if removed.intersection(each.signers):
            why = "a removed human's key signed it, and the removal had not seen it"
        elif is_pinned:
            why = "its signer is no human here any more, so it counts only on machines that knew of it"
        else:
            continue
        way_back = f"; if not, `twinrail keys trust {each.machine} FINGERPRINT --key FILE`" if is_pinned else ""
        for act, command in _undone(keyring, each):
            fix = f"if it was meant, run `twinrail {command} --key FILE`{way_back}"
            yield each, Problem(LAPSED, f"{act} has lapsed: {why}", fix)


def is_only_pinned(keyring: Keyring, machine: str) -> bool:
    """Whether a machine is revoked here by a statement that has lapsed, so that others may count it."""
    return any(each.id == keyring.in_force(machine) for each, _ in lapses(keyring))


def _undone(keyring: Keyring, statement: KeyStatement) -> Iterator[tuple[str, str]]:
    """What it did that no present human has, each with the command that does it again."""
    kind, machine, gate = statement.kind, statement.machine, keyring.gate
    last = max(keyring.rulings(machine), key=lambda each: each.rank, default=None)
    is_last_word = is_name(machine) and (last is None or last.turn < statement.turn)
    if kind == REVOKE and is_last_word and (keyring.in_force(machine) == statement.id or not keyring.is_out(machine)):
        command = "retire" if statement.retires else "keys revoke"
        yield f"the revocation of {machine}", f"{command} {machine}"
    elif kind == TRUST and is_last_word and not (last and last.trusted == statement.trusted):
        for claim in keyring.claims.get(machine, ()):
            if claim.id == statement.trusted and claim.key:
                yield f"the choice of {machine}'s key", f"keys trust {machine} {fingerprint(claim.key)}"
    elif kind == ADMIT:
        shut_out = {*statement.members, machine}.difference(keyring.admissions.latest, keyring.departed)
        if names := sorted(filter(is_name, shut_out)):
            yield f"the admission of {', '.join(names)}", f"keys admit {' '.join(names)}"
    elif kind == ADD_HUMAN and key_type(statement.key) and statement.key not in {*gate.humans, *gate.accepted.removed}:
        yield f"the addition of the human {fingerprint(statement.key)}", "keys add-human NAME FILE"
    elif kind == REMOVE_HUMAN and statement.key in gate.humans and len(gate.humans) > 1:
        yield (
            f"the removal of the human {fingerprint(statement.key)}",
            f"keys remove-human {fingerprint(statement.key)}",
        )
