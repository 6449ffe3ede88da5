"""Which key speaks for a machine, by the key statements."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from twinrail.protocol.event_types import KeyEvent
from twinrail.protocol.events import Event
from twinrail.protocol.keys import signatures, statements
from twinrail.protocol.keys.signatures import Objection
from twinrail.protocol.keys.statements import MACHINE, REVOKE, KeyStatement, Preserved

SIGNING = "signing"
REVOKED = "revoked"
LISTED = "listed"
CONTESTED = "contested"


class MachineIdentity:
    """An event in this name counts if `key` signed it, if it is preserved, or if one that counts follows it."""

    def __init__(
        self,
        machine: str,
        status: str,
        lineage: Sequence[KeyStatement],
        rivals: Sequence[KeyStatement] = (),
        before_listing: Preserved | None = None,
    ) -> None:
        self.machine, self.status = machine, status
        self.lineage = lineage
        """The statement in force, and then those that it replaced."""
        self.rivals = rivals
        """Statements that claim the name and have no right to it."""
        self.key = lineage[0].key if status == SIGNING else ""
        self._tag = signatures.tag(self.key) if self.key else ""
        self._before_listing = before_listing

    def preserved(self, ledger: str, known: Mapping[str, KeyStatement]) -> set[str]:
        if self._before_listing is not None:
            return set(self._before_listing.get(ledger, ()))
        return self.lineage[0].preserved(ledger, known) if self.lineage else set()

    def objection(self, line: bytes) -> Objection | None:
        """Why an event's own signature cannot make it count. None if it is for `ssh-keygen` to say."""
        name = self.machine
        if self.status == CONTESTED:
            reason = f"rival keys claim the name {name}, and this machine cannot tell which is right"
            return Objection(CONTESTED, reason)
        if self.status != SIGNING:
            how = "listed in REVOKED.txt" if self.status == LISTED else "revoked"
            return Objection(REVOKED, f"revoked: {name} is {how}, and this is not part of its earlier history")
        tag = signatures.claimed_tag(line)
        if not tag:
            return Objection(signatures.UNSIGNED, f"unsigned: {name} has a key, so only what it signs counts")
        if tag != self._tag:
            return Objection(signatures.BAD, f"bad signature: it was not made with {name}'s present key")
        return None

    def announces_revocation(self, event: Event, preserved: Collection[str]) -> bool:
        """Whether a revoked machine wrote this to say so, which its history cannot list.

        It has to follow that history directly, or a thief could write it again to make what lies between count.
        """
        if self.status != REVOKED or not isinstance(event, KeyEvent):
            return False
        revocation, *earlier = self.lineage
        if statements.id_of(event.statement) != revocation.id:
            return False
        follows = statements.place(event.n - 1, event.prev) in preserved
        if earlier:
            return follows and signatures.claimed_tag(event.line) == signatures.tag(earlier[0].key)
        # The machine never had a key, and this may be its first event.
        return follows or (event.n, event.prev) == (1, "")


def is_machine_key(statement: KeyStatement) -> bool:
    """Without `ssh-keygen` a statement is taken at its word, which only makes the reader stricter."""
    proven = statement.key in statement.signers or statement.key in statement.unchecked
    return statement.kind == MACHINE and proven and signatures.key_type(statement.key) == signatures.ED25519


def identify(
    machine: str, claims: Sequence[KeyStatement], rulings: Sequence[KeyStatement], pin: str, refused: Collection[str]
) -> MachineIdentity | None:
    """None if the machine has never had a key.

    `claims` are the keys and revocations in its name, and `rulings` the humans' statements about it. `pin` is the
    statement that this reader last accepted, and `refused` are those that it was told to pass over.
    """
    by_id = {claim.id: claim for claim in claims}
    rulings = [each for each in rulings if each.kind == REVOKE or each.trusted in by_id]
    ruling = max(rulings, key=lambda each: each.rank, default=None)
    if ruling:
        refused = ruling.rivals
    keys = [claim for claim in claims if claim.kind == MACHINE and claim.id not in refused]
    if ruling and ruling.kind == REVOKE:
        replacements = [claim for claim in keys if claim.parent == ruling.id]
        return MachineIdentity(machine, REVOKED, [ruling, *lineage_of(ruling.parent, by_id)], replacements)
    if first := (ruling.trusted if ruling else pin):
        options = [by_id[first]] if first in by_id else []
    elif keys:
        options = [claim for claim in keys if not claim.parent] or keys
    else:
        return None
    successors, pinned = _successors(by_id, refused), lineage_of(pin, by_id)
    while len(options) == 1 and options[0].id in successors:
        options = successors[options[0].id]
        options = [claim for claim in options if claim in pinned] or options
    if len(options) != 1:
        return MachineIdentity(machine, CONTESTED, [], options)
    lineage = lineage_of(options[0].id, by_id)
    status = SIGNING if lineage[0].kind == MACHINE else REVOKED
    return MachineIdentity(machine, status, lineage, [claim for claim in keys if claim not in lineage])


def lineage_of(name: str, by_id: Mapping[str, KeyStatement]) -> list[KeyStatement]:
    """A statement and its ancestors. Its id is a hash over its parent's, so this cannot go round."""
    lineage = []
    while name in by_id:
        lineage.append(by_id[name])
        name = by_id[name].parent
    return lineage


def _successors(by_id: Mapping[str, KeyStatement], refused: Collection[str]) -> dict[str, list[KeyStatement]]:
    """For each key's statement, the rotations and revocations that this key has signed."""
    found: dict[str, list[KeyStatement]] = {}
    for claim in by_id.values():
        parent = by_id.get(claim.parent)
        if parent and parent.kind == MACHINE and parent.key in claim.signers and claim.id not in refused:
            found.setdefault(parent.id, []).append(claim)
    return found
