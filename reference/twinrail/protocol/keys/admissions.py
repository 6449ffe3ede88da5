"""Who the humans have let in. A fleet is open until the first admission, and from then on only admitted keys count."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from twinrail.protocol.events import LEDGERS
from twinrail.protocol.keys.statements import ADMIT, MACHINE, KeyStatement, Preserved


class Admissions:
    def __init__(self, valid: Sequence[KeyStatement], known: Mapping[str, KeyStatement]) -> None:
        """`valid` are the statements that a registered human has signed."""
        self.valid = sorted((each for each in valid if each.kind == ADMIT), key=lambda each: each.rank)
        self.latest = {name: each for each in self.valid for name in (*each.members, each.machine) if name}
        """For each name, the admission or invitation that holds."""
        self.firsts = [each for each in self.valid if not each.parent]
        """Several, if humans closed the fleet without sight of each other."""
        self._known = known

    @property
    def is_incomplete(self) -> bool:
        """An admission is here, but no first one that counts: that is late, or its signer is in doubt."""
        return not self.firsts and any(each.kind == ADMIT for each in self._known.values())

    def keys_of(self, machine: str, claims: Sequence[KeyStatement]) -> list[KeyStatement]:
        """Those of the claims to a name that are admitted. More than one means that an invitation was used twice."""
        admission = self.latest.get(machine)
        keys = [claim for claim in claims if claim.kind == MACHINE]
        if admission is None:
            return []
        if machine in admission.members:
            return [claim for claim in keys if claim.id == admission.members[machine]]
        return [claim for claim in keys if is_invited(claim, admission)]

    def history_of(self, stranger: str) -> Preserved:
        """What it had written when the fleet was closed."""
        return {
            ledger: sorted(
                {x for each in self.firsts for x in each.preserved(history_key(stranger, ledger), self._known)}
            )
            for ledger in LEDGERS
        }


def is_invited(claim: KeyStatement, invitation: KeyStatement) -> bool:
    """The key in a token never speaks for a machine. It vouches, in time, for the one that the machine makes."""
    return invitation.key in claim.signers and claim.key != invitation.key and 0 < claim.at_s <= invitation.expires_s


def history_key(machine: str, ledger: str) -> str:
    return f"{machine}/{ledger}"
