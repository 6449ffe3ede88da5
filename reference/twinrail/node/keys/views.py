"""Keys, an audit, and the human's open questions, as callers see them."""

from __future__ import annotations

from collections.abc import Iterator

from twinrail.ledger.trust.keybook import KeyBook
from twinrail.node.context import Context
from twinrail.protocol.keys import statements as k
from twinrail.protocol.keys.signatures import fingerprint, key_line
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


def keys_view(context: Context) -> Keys:
    context.refresh(rails=False)
    book = context.ledgers.book()
    gate = book.keyring.gate
    names = sorted({*context.fleet().members, *book.keyring.machines})
    state = "closed" if gate.closed else "signed" if gate.registered else "unsigned"
    return Keys(state, [row for name in names for row in _machine(book, name)], list(_humans(book)))


def own_key_view(context: Context, key: str) -> MachineKey:
    rows = (row for row in _machine(context.ledgers.book(), context.machine) if row.fingerprint == fingerprint(key))
    return next(rows, MachineKey(context.machine, "untrusted", fingerprint(key), key_line(key), True))


def _machine(book: KeyBook, name: str) -> Iterator[MachineKey]:
    def row(status: str, key: str) -> MachineKey:
        return MachineKey(name, status, key and fingerprint(key), key and key_line(key), book.holds(key))

    standing = book.keyring.machines.get(name)
    if standing is None:
        yield row("unsigned", "")
        return
    yield row(standing.status, next((deed.key for deed in standing.line if deed.kind == k.MACHINE), ""))
    yield from (row("untrusted", deed.key) for deed in standing.rivals if deed.kind == k.MACHINE)


def _humans(book: KeyBook) -> Iterator[HumanKey]:
    keyring, gate = book.keyring, book.keyring.gate
    phones = gate.phones()
    for key, name in {
        **{key: name for each in gate.councils for key, name in each.humans.items()},
        **gate.humans,
    }.items():
        accounts = phones[key].texts("accounts") if key in phones else []
        recorders = [machine for machine in keyring.machines if key in keyring.grants_to(machine)]
        status = "active" if key in gate.humans else "rival"
        yield HumanKey(name, status, fingerprint(key), key_line(key), accounts, recorders)
