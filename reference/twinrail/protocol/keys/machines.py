"""Which key speaks for a machine, by the deeds."""

from __future__ import annotations

from twinrail.protocol.keys import signatures
from twinrail.protocol.keys import statements as k

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

    from twinrail.protocol.keys.statements import Deed, Keeps

SIGNING = "signing"
REVOKED = "revoked"
LISTED = "listed"
CONTESTED = "contested"


class Standing:
    """An event in this machine's name counts if `key` signed it, if it is kept, or if one that counts follows it."""

    def __init__(self, machine: str, status: str, line: Sequence[Deed], rivals: Sequence[Deed]) -> None:
        self.machine, self.status = machine, status
        self.line = line
        """The deed in force, and then those that it replaced."""
        self.rivals = rivals
        """Deeds that claim the name and have no right to it."""
        self.key = line[0].key if status == SIGNING else ""
        self.tag = signatures.tag(self.key) if self.key else ""
        self.held: Keeps | None = None

    def keeps(self, ledger: str, deeds: Mapping[str, Deed]) -> set[str]:
        if self.held is not None:
            return set(self.held.get(ledger, ()))
        return self.line[0].keeps(ledger, deeds) if self.line and self.status != CONTESTED else set()

    def objection(self, line: bytes) -> tuple[str, str] | None:
        """Why an event's own signature cannot make it count. None if it is for `ssh-keygen` to say."""
        if self.status == CONTESTED:
            return CONTESTED, f"rival keys claim the name {self.machine}, and this machine cannot tell which is right"
        if self.status != SIGNING:
            how = "listed in REVOKED.txt" if self.status == LISTED else "revoked"
            return signatures.REVOKED, f"revoked: {self.machine} is {how}, and this is not part of its earlier history"
        tag = signatures.claimed_tag(line)
        if not tag:
            return signatures.UNSIGNED, f"unsigned: {self.machine} has a key, so only what it signs counts"
        if tag != self.tag:
            return signatures.BAD, f"bad signature: it was not made with {self.machine}'s present key"
        return None


def is_machine_key(deed: Deed) -> bool:
    """Without `ssh-keygen` a deed is taken at its word, which only makes the reader stricter."""
    proven = deed.key in deed.signers or deed.key in deed.unchecked
    return deed.kind == k.MACHINE and proven and signatures.key_type(deed.key) == signatures.ED25519


def standing(
    machine: str, claims: Sequence[Deed], rulings: Sequence[Deed], pin: str, refused: Collection[str]
) -> Standing | None:
    """None if the machine has never had a key.

    `claims` are the key and revocation deeds in its name, and `rulings` those of the humans about it. `pin` is the
    deed that this reader last accepted, and `refused` are those that it was told to pass over.
    """
    by_id = {deed.id: deed for deed in claims}
    rulings = [deed for deed in rulings if deed.kind == k.REVOKE or deed.text("deed") in by_id]
    ruling = max(rulings, key=lambda deed: deed.rank, default=None)
    if ruling:
        refused = ruling.texts("rivals")
    keys = [deed for deed in claims if deed.kind == k.MACHINE and deed.id not in refused]
    heirs: dict[str, list[Deed]] = {}
    for deed in claims:
        parent = by_id.get(deed.text("parent"))
        if parent and parent.kind == k.MACHINE and parent.key in deed.signers and deed.id not in refused:
            heirs.setdefault(parent.id, []).append(deed)

    def back_from(name: str) -> list[Deed]:
        # A deed's name is a hash over its parent's, so this cannot go round.
        line = []
        while name in by_id:
            line.append(by_id[name])
            name = by_id[name].text("parent")
        return line

    if ruling and ruling.kind == k.REVOKE:
        heirs_of_ruling = [deed for deed in keys if deed.text("parent") == ruling.id]
        return Standing(machine, REVOKED, [ruling, *back_from(ruling.text("parent"))], heirs_of_ruling)
    first = ruling.text("deed") if ruling else pin
    if first:
        options = [by_id[first]] if first in by_id else []
    elif keys:
        options = [deed for deed in keys if not deed.text("parent")] or keys
    else:
        return None
    pinned = back_from(pin)
    while len(options) == 1 and options[0].id in heirs:
        options = heirs[options[0].id]
        options = [deed for deed in options if deed in pinned] or options
    if len(options) != 1:
        return Standing(machine, CONTESTED, [], options)
    line = back_from(options[0].id)
    status = SIGNING if line[0].kind == k.MACHINE else REVOKED
    return Standing(machine, status, line, [deed for deed in keys if deed not in line])
