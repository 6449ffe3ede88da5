"""Keys, an audit, and the human's open questions, as callers see them."""

from __future__ import annotations

from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class MachineKey(Record):
    machine: str
    status: str
    """`signing`, `unsigned`, `revoked`, `listed` (in REVOKED.txt), `contested`, or `untrusted` for a rival key."""
    fingerprint: str
    public_key: str
    held_here: bool
    """The private half is in this machine's local state."""


class HumanKey(Record):
    name: str
    status: str
    """`active`, or `rival` for a first human whose key does not open the gate."""
    fingerprint: str
    public_key: str
    accounts: Sequence[str]
    """The chat accounts whose replies count as this human's."""
    recorders: Sequence[str]


class Keys(Record):
    gate: str
    """`unsigned` until a human is registered, then `signed`, or `closed` while first humans are rivals."""
    machines: Sequence[MachineKey]
    humans: Sequence[HumanKey]


class Finding(Record):
    """The first bad event of one shard."""

    shard: str
    line: int
    """0 if the fault is the whole file's."""
    event_id: str
    kind: str
    """Such as `unsigned`, `bad-signature`, `cannot-check`, `revoked`, `damage`, `gap`, `edit` or `fork`."""
    reason: str


class Audit(Record):
    ok: bool
    shards: int
    events: int
    signatures: int
    """How many were checked and found good."""
    findings: Sequence[Finding]


class Ask(Record):
    """A decision that waits for the human."""

    id: str
    cause: str
    tier: int
    subject: str
    position: str
    details: object
    position_hash: str
    author: str
    why: Sequence[str]
    since: str
    yes: str
    """The command that releases it, or that settles a conflict."""
    no: str
    reply: str
    """What follows `ok` or `no` in a reply from the phone. Empty if no machine can record one."""
