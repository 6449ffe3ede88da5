"""The keyring as callers see it."""

from __future__ import annotations

from collections.abc import Iterator

from twinrail.ledger.keybook import KeyBook
from twinrail.node.results.keys import HumanKey, Keys, MachineKey
from twinrail.node.site import Site
from twinrail.protocol import deeds as k
from twinrail.protocol.signatures import fingerprint, key_line


def keys_view(site: Site) -> Keys:
    site.look(rails=False)
    book = site.book()
    gate = book.keyring.gate
    names = sorted({*site.fleet().members, *book.keyring.machines})
    state = "closed" if gate.closed else "signed" if gate.registered else "unsigned"
    return Keys(state, [row for name in names for row in _machine(book, name)], list(_humans(book)))


def own_key_view(site: Site, key: str) -> MachineKey:
    rows = (row for row in _machine(site.book(), site.me) if row.fingerprint == fingerprint(key))
    return next(rows, MachineKey(site.me, "untrusted", fingerprint(key), key_line(key), True))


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
