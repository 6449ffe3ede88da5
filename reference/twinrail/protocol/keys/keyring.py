"""All that the key statements add up to, for one reader: who is let in, and with which key.

The same statements give the same keyring everywhere, unless they contradict each other. Then a reader stays with what
it saw first, its pins; one that saw both at once trusts neither.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from twinrail.protocol.errors import Problem, Refused
from twinrail.protocol.event_types import KeyEvent, Renamed, Retired
from twinrail.protocol.events import HASH_CHARS, LEDGERS, NOT_RETIRED, Event
from twinrail.protocol.keys import signatures, statements
from twinrail.protocol.keys.gate import CLOSED, Gate, is_recorder
from twinrail.protocol.keys.signatures import Objection, fingerprint
from twinrail.protocol.keys.statements import (
    ADMIT,
    MACHINE,
    REMOVE_HUMAN,
    RETIRE,
    REVOKE,
    TRUST,
    KeyStatement,
    Preserved,
)
from twinrail.protocol.names import is_name
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Final

    from twinrail.protocol.vocabulary import MachineKeyStatus

SIGNING: Final = "signing"
REVOKED: Final = "revoked"
LISTED: Final = "listed"
CONTESTED: Final = "contested"
STRANGER: Final = "stranger"
RETIRED: Final = "retired"
NOT_ADMITTED = "not-admitted"
_MAX_RIVALS_SHOWN = 3


class Admissions:
    """Who the humans have let in. A fleet is open until the first admission, and then only admitted keys count."""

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


class Pins(Record):
    """The statements that one reader has accepted. Unlike the index, this cannot be made again from the events."""

    machines: Mapping[str, str] = {}
    refused: Sequence[str] = ()
    """Rivals of a machine's key that this reader was told to pass over."""
    roots: Sequence[str] = ()
    removals: Sequence[str] = ()
    files: Sequence[str] = ()
    """The machines whose key files have been seen."""
    held: Mapping[str, Preserved] = {}
    """For each machine in REVOKED.txt, its history up to then."""


class Keyring:
    def __init__(self, known: Mapping[str, KeyStatement], pins: Pins) -> None:
        self.statements, self.pins = known, pins
        self.claims: dict[str, list[KeyStatement]] = {name: [] for name in (*pins.machines, *pins.held)}
        """The keys and revocations in each machine's name."""
        for _, each in sorted(known.items()):
            name = each.machine
            if (each.kind in (REVOKE, TRUST) or is_machine_key(each)) and is_name(name) and name == name.upper():
                self.claims.setdefault(name, []).extend([] if each.kind == TRUST else [each])
        self.machine_keys = {
            claim.key: name
            for name, claims in self.claims.items()
            for claim in claims
            if claim.kind == MACHINE and claim.key in claim.signers
        }
        self.gate = Gate(known, pins.roots, pins.removals, self.machine_keys)
        self.admissions = Admissions(self.gate.valid, known)
        self.members_only = bool(self.admissions.valid)
        self.members = {
            name: keys for name, each in self.claims.items() if (keys := self.admissions.keys_of(name, each))
        }
        """The machines that were admitted, with the statements of the keys that they were admitted by."""
        self.machines = {name: identity for name in sorted(self.claims) if (identity := self._identify(name))}
        self.departed = self._departures()
        """The machines that are retired or revoked, each with its new name, or else an empty one."""

    def judged_as(self, writer: str) -> MachineIdentity | None:
        """What decides whether an event in this name counts. None if every one does."""
        if self.is_stranger(writer):
            return MachineIdentity(writer, STRANGER, [], cut=self.admissions.history_of(writer))
        return self.machines.get(writer)

    def is_stranger(self, machine: str) -> bool:
        return self.members_only and machine not in self.members

    def is_out(self, machine: str) -> bool:
        """Whether it is no peer, candidate, voter or arbiter."""
        return self.is_stranger(machine) or machine in self.departed or machine in self.pins.held

    def unsigned_retirements(self) -> list[str]:
        """The ids of those that count. Anybody can write one, so the first human's registration lists them."""
        names = [name for name, each in self.statements.items() if each.kind == RETIRE and is_name(each.machine)]
        return sorted(name for name in names if not self.gate.registered or name in self.gate.earlier_statements)

    def objection_to(self, word: Retired | Renamed) -> Objection | None:
        """The statement that lets a machine return preserves those that were true."""
        if self.departed.get(word.machine) == word.heir or word.hash[:HASH_CHARS] in self.gate.preserved:
            return None
        return Objection(NOT_RETIRED, f"no key statement here says this of {one_line(word.machine, 80)}")

    def check_member(self, machine: str) -> Refused | None:
        """For a machine's own verbs, whose events would count for nothing."""
        if heir := self.departed.get(machine):
            return Refused(RETIRED, f"{machine} is now called {heir}; correct or unset MACHINE_KEY")
        if machine in self.departed:
            return Refused(RETIRED, f"{machine} is retired; join under another name")
        if self.is_stranger(machine):
            step = f"run `twinrail keys init` here, and have the human run `twinrail keys admit {machine} --key FILE`"
            return Refused(NOT_ADMITTED, f"{machine} is not admitted to this fleet, so nothing from it counts; {step}")
        return None

    def rulings(self, machine: str) -> list[KeyStatement]:
        return [each for each in self.gate.valid if each.kind in (REVOKE, TRUST) and each.machine == machine]

    def lineage(self, machine: str) -> list[str]:
        """The ids of the statements of a machine's keys, newest first."""
        return [each.id for each in self.machines[machine].lineage] if machine in self.machines else []

    def in_force(self, machine: str) -> str:
        """The id of the newest of those, if there is one."""
        return next(iter(self.lineage(machine)), "")

    def spent_keys(self, machine: str, held: set[str]) -> set[str]:
        """Of the tags of a machine's private keys, those that have signed their own end, or were never announced.

        None unless it holds the key in force or has revoked it: its view may be partial, as after a restore.
        """
        lineage = self.machines[machine].lineage if machine in self.machines else ()
        ended = {signatures.tag(key) for each in lineage for key in each.signers if key != each.key}
        if not lineage or lineage[0].kind != MACHINE:
            return held & ended
        in_force = signatures.tag(lineage[0].key)
        if in_force not in held or len(held) == 1:
            return set()
        announced = {signatures.tag(each.key) for each in self.statements.values() if each.kind == MACHINE and each.key}
        return held - (announced - ended) - {in_force}

    def grants_to(self, machine: str) -> dict[str, KeyStatement]:
        """The phone statements under which a machine records replies, by their human's key."""
        lineage = self.lineage(machine)
        return {key: grant for key, grant in self.gate.phones().items() if is_recorder(grant, machine, lineage)}

    def has_had_buttons(self, machine: str) -> bool:
        """Buttons outlast their statement on the phone, so their recorder stays to say that they no longer count."""
        lineage = self.lineage(machine)
        return any(each.buttons and is_recorder(each, machine, lineage) for each in self.gate.valid)

    def settled(self) -> Keyring:
        """The keyring once whatever is beyond dispute has been pinned."""
        keyring = self
        while (pins := keyring._undisputed()) != keyring.pins:
            keyring = Keyring(self.statements, pins)
        return keyring

    def pins_for_machine(self, machine: str, chosen: str, rivals: Sequence[str]) -> Pins:
        """Those of a reader that takes one key's side."""
        refused = sorted({*self.pins.refused, *rivals} - {chosen})
        return self.pins.replace(machines={**self.pins.machines, machine: chosen}, refused=refused)

    def pins_for_human(self, key: str) -> Pins:
        """Those of a reader that takes one human's side, against rival first humans and rival removals."""
        pinned, roots = self.gate.pinned, self.pins.roots
        if self.gate.dismissed or key not in {*pinned.humans, *pinned.removed}:
            roots = [root.id for root in self.gate.roots if root.key == key] or roots
        removals = [each for each in self.statements.values() if each.kind == REMOVE_HUMAN]
        theirs = {each.id for each in removals if key in each.signers}
        against = {each.id for each in removals if each.key == key}
        return self.pins.replace(roots=roots, removals=sorted({*self.pins.removals, *theirs} - against))

    def machine_alarms(self) -> Iterator[Problem]:
        for name, identity in self.machines.items():
            shown = identity.rivals[:_MAX_RIVALS_SHOWN]
            keys = ", ".join(fingerprint(each.key) if each.key else "none" for each in shown)
            if identity.status == CONTESTED:
                what = f"rival keys claim the name {name} ({keys}), so none of its events counts"
            elif identity.rivals:
                what = f"another key claims the name {name} ({keys}), and is not trusted"
            else:
                continue
            choose = f"`twinrail keys trust {name} FINGERPRINT` with the key that it holds"
            yield Problem("rival-key", what, f"run `twinrail keys` on {name}, then {choose}")

    def human_alarms(self) -> Iterator[Problem]:
        if self.gate.closed:
            rivals = [root for group in self.gate.groups for root in group.roots][: _MAX_RIVALS_SHOWN + 1]
            names = " and ".join(f"{one_line(root.name, 40)} ({fingerprint(root.key)})" for root in rivals)
            yield Problem(
                CLOSED,
                f"the human gate is closed: {names or 'nobody'} claim to be the first human",
                "if both are genuine, each runs `twinrail keys add-human` with the other's public key; "
                "if not, the real one runs `twinrail keys remove-human FINGERPRINT --key FILE`",
            )
        for root in self.gate.dismissed:
            yield Problem(
                "rival-human",
                f"{one_line(root.name, 40)} has been dismissed as the first human, but still counts as that here",
                "run `twinrail keys trust NAME FINGERPRINT` here, with the first human whom the other machines trust",
            )
        for key, twins in self.gate.twins.items():
            names = ", ".join(sorted({one_line(root.name, 40) for root in twins})[: _MAX_RIVALS_SHOWN + 1])
            yield Problem(
                "rival-human",
                f"{len(twins)} events that differ register the first human's key ({names}), "
                "so old approvals may not count",
                f"the human runs `twinrail keys trust NAME {fingerprint(key)} --key FILE` where they registered",
            )

    def _identify(self, name: str) -> MachineIdentity | None:
        pins = self.pins
        pin, admitted = pins.machines.get(name, ""), self.members.get(name, ())
        found = identify(name, self.claims[name], self.rulings(name), admitted, pin, pins.refused)
        if name in pins.held and not (found and found.status == REVOKED):
            return MachineIdentity(name, LISTED, found.lineage if found else [], cut=pins.held[name])
        return found

    def _departures(self) -> dict[str, str]:
        gate, unsigned = self.gate, (self.statements[name] for name in self.unsigned_retirements())
        found = {each.machine: each.heir for each in unsigned if each.machine not in self.members}
        for name, identity in self.machines.items():
            if identity.status == REVOKED and identity.lineage[0] in gate.valid:
                found[name] = identity.lineage[0].heir
            elif identity.status == REVOKED and not self.is_stranger(name):
                found.setdefault(name, "")
        return found

    def _undisputed(self) -> Pins:
        pins, gate = self.pins, self.gate
        newest = {name: each.lineage[0] for name, each in self.machines.items() if each.lineage}
        removals = [each.id for each in (*gate.pinned.undisputed, *gate.accepted.undisputed)]
        return pins.replace(
            machines={**pins.machines, **{name: each.id for name, each in newest.items() if each.signers}},
            roots=pins.roots or [root.id for root in gate.accepted.roots],
            removals=list(dict.fromkeys([*pins.removals, *removals])),
        )


class MachineIdentity:
    """An event in this name counts if `key` signed it, if it is preserved, or if one that counts follows it."""

    def __init__(
        self,
        machine: str,
        status: MachineKeyStatus,
        lineage: Sequence[KeyStatement],
        rivals: Sequence[KeyStatement] = (),
        cut: Preserved | None = None,
    ) -> None:
        """`cut` is all that counts of a machine which no statement of its own has ended."""
        self.machine, self.status = machine, status
        self.lineage = lineage
        """The statement in force, and then those that it replaced."""
        self.rivals = rivals
        """Statements that claim the name and have no right to it."""
        self.key = lineage[0].key if status == SIGNING else ""
        self._tag = signatures.tag(self.key) if self.key else ""
        self._cut = cut

    def preserved(self, ledger: str, known: Mapping[str, KeyStatement]) -> set[str]:
        if self._cut is not None:
            return set(self._cut.get(ledger, ()))
        return self.lineage[0].preserved(ledger, known) if self.lineage else set()

    def objection(self, line: bytes) -> Objection | None:
        """Why an event's own signature cannot make it count. None if it is for `ssh-keygen` to say."""
        name = self.machine
        if self.status == CONTESTED:
            reason = f"rival keys claim the name {name}, and this machine cannot tell which is right"
            return Objection(CONTESTED, reason)
        if self.status == STRANGER:
            return Objection(STRANGER, f"stranger: no human has admitted {one_line(name, 80)} to this fleet")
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
    machine: str,
    claims: Sequence[KeyStatement],
    rulings: Sequence[KeyStatement],
    admitted: Sequence[KeyStatement],
    pin: str,
    refused: Collection[str],
) -> MachineIdentity | None:
    """None if the machine has never had a key.

    `claims` are the keys and revocations in its name, and `rulings` the humans' statements about it. These outrank
    the `admitted` keys, and those this reader's own choice: `pin` is the statement that it last accepted, and
    `refused` are those that it was told to pass over.
    """
    by_id = {claim.id: claim for claim in claims}
    rulings = [each for each in rulings if each.kind == REVOKE or each.trusted in by_id]
    ruling = max(rulings, key=lambda each: each.rank, default=None)
    if ruling or admitted:
        refused = ruling.rivals if ruling else ()
    keys = [claim for claim in claims if claim.kind == MACHINE and claim.id not in refused]
    if ruling and ruling.kind == REVOKE:
        replacements = [claim for claim in keys if claim.parent == ruling.id]
        return MachineIdentity(machine, REVOKED, [ruling, *lineage_of(ruling.parent, by_id)], replacements)
    pinned = lineage_of(pin, by_id)
    if admitted and not ruling:
        options = [claim for claim in admitted if claim in pinned] or list(admitted)
    elif first := (ruling.trusted if ruling else pin):
        options = [by_id[first]] if first in by_id else []
    elif keys:
        options = [claim for claim in keys if not claim.parent] or keys
    else:
        return None
    options = _latest_of(options, _successors(by_id, refused), pinned)
    if len(options) != 1:
        return MachineIdentity(machine, CONTESTED, [], options)
    lineage = lineage_of(options[0].id, by_id)
    status: MachineKeyStatus = SIGNING if lineage[0].kind == MACHINE else REVOKED
    return MachineIdentity(machine, status, lineage, [claim for claim in keys if claim not in lineage])


def lineage_of(name: str, by_id: Mapping[str, KeyStatement]) -> list[KeyStatement]:
    """A statement and its ancestors. Its id is a hash over its parent's, so this cannot go round."""
    lineage = []
    while name in by_id:
        lineage.append(by_id[name])
        name = by_id[name].parent
    return lineage


def _latest_of(
    options: list[KeyStatement], successors: Mapping[str, list[KeyStatement]], pinned: Sequence[KeyStatement]
) -> list[KeyStatement]:
    """Follows one key to its last successor. It stops at a fork, unless this reader has accepted one branch."""
    while len(options) == 1 and options[0].id in successors:
        options = successors[options[0].id]
        options = [claim for claim in options if claim in pinned] or options
    return options


def _successors(by_id: Mapping[str, KeyStatement], refused: Collection[str]) -> dict[str, list[KeyStatement]]:
    """For each key's statement, the rotations and revocations that this key has signed."""
    found: dict[str, list[KeyStatement]] = {}
    for claim in by_id.values():
        parent = by_id.get(claim.parent)
        if parent and parent.kind == MACHINE and parent.key in claim.signers and claim.id not in refused:
            found.setdefault(parent.id, []).append(claim)
    return found
