"""Keys and an audit, as callers see them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from twinrail.protocol.keys.keyring import RETIRED, SIGNING, STRANGER, Keyring
from twinrail.protocol.keys.signatures import fingerprint, key_line
from twinrail.protocol.keys.statements import MACHINE, KeyStatement
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os

    from typing_extensions import TypeAlias

    from twinrail.protocol.vocabulary import GateStatus, HumanKeyStatus, MachineKeyStatus

KeyFile: TypeAlias = "str | os.PathLike[str] | None"


class MachineKey(Record):
    machine: str
    status: MachineKeyStatus
    """`signing`, `unsigned`, `revoked`, `listed` (in REVOKED.txt), `contested`, `stranger`, `retired`, `invited`, or
    `untrusted` for a rival key."""
    fingerprint: str
    public_key: str
    held_here: bool
    """The private half is in this machine's local state."""


class HumanKey(Record, omit_empty=("buttons", "own_requests"), frozen=False):
    name: str
    status: HumanKeyStatus
    """`active`, or `rival` for a first human whose key does not open the gate."""
    fingerprint: str
    public_key: str
    accounts: Sequence[str]
    """The chat accounts whose replies count as this human's."""
    recorders: Sequence[str]
    buttons: bool = False
    """Whoever presses a button on ntfy counts as this human."""
    own_requests: bool = False
    """A recorder may record the answer to its own request."""


class Keys(Record, omit_empty=("retired",), frozen=False):
    gate: GateStatus
    """`unsigned` until a human is registered, then `signed`, or `closed` while first humans are rivals."""
    machines: Sequence[MachineKey]
    humans: Sequence[HumanKey]
    members_only: bool = False
    """A human has signed an admission, so only admitted keys count."""
    retired: Mapping[str, str] = {}
    """The machines that have left, each with its new name if it was renamed."""


class Finding(Record):
    """The first bad event of one shard."""

    shard: str
    line: int
    """0 if the fault is the whole file's."""
    event_id: str
    kind: str
    """Such as `unsigned`, `bad-signature`, `cannot-check`, `revoked`, `stranger`, `damage`, `gap`, `edit` or `fork`."""
    reason: str


class Audit(Record, frozen=False):
    ok: bool
    shards: int
    events: int
    signatures: int
    """How many were checked and found good."""
    findings: Sequence[Finding]


def keys_view(keyring: Keyring, members: Iterable[str], holds: Callable[[str], bool]) -> Keys:
    names = sorted({*members, *keyring.machines, *keyring.admissions.latest, *keyring.departed})
    machines = [row for name in names for row in _machine_keys(keyring, name, holds)]
    return Keys(keyring.gate.status, machines, list(_human_keys(keyring)), keyring.members_only, dict(keyring.departed))


def own_key_view(keyring: Keyring, machine: str, key: str) -> MachineKey:
    rows = (row for row in _machine_keys(keyring, machine, lambda each: each == key) if row.held_here)
    return next(rows, MachineKey(machine, "untrusted", fingerprint(key), key_line(key), True))


def _machine_keys(keyring: Keyring, name: str, holds: Callable[[str], bool]) -> Iterator[MachineKey]:
    def row(status: MachineKeyStatus, key: str) -> MachineKey:
        return MachineKey(name, status, key and fingerprint(key), key and key_line(key), holds(key))

    identity = keyring.machines.get(name)
    if identity is None:
        yield row(_standing(keyring, name, "unsigned"), "")
        return
    status = _standing(keyring, name, SIGNING) if identity.status == SIGNING else identity.status
    yield row(status, next((each.key for each in identity.lineage if each.kind == MACHINE), ""))
    yield from (row("untrusted", each.key) for each in identity.rivals if each.kind == MACHINE)


def _standing(keyring: Keyring, name: str, otherwise: MachineKeyStatus) -> MachineKeyStatus:
    if name in keyring.departed:
        return RETIRED
    if not keyring.is_stranger(name):
        return otherwise
    return "invited" if name in keyring.admissions.latest and name not in keyring.machines else STRANGER


def _human_keys(keyring: Keyring) -> Iterator[HumanKey]:
    gate, phones = keyring.gate, keyring.gate.phones()
    for key, name in {**gate.claimants, **gate.humans}.items():
        grant = phones.get(key) or KeyStatement("", {})
        recorders = [machine for machine in keyring.machines if key in keyring.grants_to(machine)]
        status: HumanKeyStatus = "active" if key in gate.humans else "rival"
        yield HumanKey(
            name, status, fingerprint(key), key_line(key), grant.accounts, recorders, grant.buttons, grant.own_requests
        )
