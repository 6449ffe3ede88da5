"""Making, rotating, revoking and trusting machines' keys."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

from twinrail.fleet import key_files
from twinrail.ledger.keybook import CannotSign, KeyBook
from twinrail.ledger.keygen import KeygenFailed
from twinrail.node.callers import refuse_agents
from twinrail.node.key_watch import publish
from twinrail.node.signing import Pen
from twinrail.node.site import Site
from twinrail.protocol import deeds as k
from twinrail.protocol.errors import BadInput, NotFound, Refused
from twinrail.protocol.events import MESSAGES, Draft, format_time
from twinrail.protocol.machine_keys import LISTED, REVOKED
from twinrail.protocol.signatures import fingerprint
from twinrail.protocol.text import one_line
from twinrail.rails.outbox import Outbox
from twinrail.system.files import describe

Body = Mapping[str, object]


def opened(site: Site) -> KeyBook:
    site.look(rails=True)
    return site.book()


def init(site: Site, replace: bool) -> str:
    book = opened(site)
    standing = book.keyring.machines.get(site.me)
    if standing and not (replace and standing.status != LISTED and not _can_sign(book, standing.key)):
        key = book.own_key()
        book.sign(b"", key)
        publish(site, key)
        return key
    return _new_key(site, book, "")


def rotate(site: Site) -> str:
    book = opened(site)
    old = book.own_key()
    if not old:
        raise Refused("no-key", f"{site.me} has no key to rotate; run `twinrail keys init`")
    return _new_key(site, book, old)


def revoke(site: Site, machine: str, key: str | os.PathLike[str] | None, prompt: bool) -> None:
    book = opened(site)
    keyring, standing = book.keyring, book.keyring.machines.get(machine)
    if standing is None and machine not in site.fleet().members:
        raise NotFound(f"no machine here is called {machine}; `twinrail peers` lists them")
    if standing and standing.status == REVOKED:
        return
    body = {"kind": k.REVOKE, "machine": machine, "parent": "".join(keyring.deeds_of(machine)[:1])}
    if machine == site.me and key is None and (own := book.own_key()):
        _own_deed(site, book, lambda: body, [own])
        site.files.remove(book.key_file(own))
    elif keyring.gate.registered:
        refuse_agents(site)
        pen = Pen(site, key, prompt, keyring.gate.humans)
        ruling = {**body, "turn": _next_turn(book, machine)}
        if machine == site.me:
            _revoke_here(site, pen, ruling)
        else:
            human_deed(site, pen, ruling, _history(site, machine))
    else:
        raise Refused(
            "no-human",
            f"only a registered human can revoke {machine} for good; until then, list it in {key_files.REVOKED}",
        )


def trust(site: Site, machine: str, wanted: str, key: str | os.PathLike[str] | None, prompt: bool) -> None:
    """With a human registered this is a deed, and holds everywhere. Without, it holds on this reader."""
    book = site.book()
    keyring = book.keyring
    by_id = {deed.id: deed for deed in keyring.claims.get(machine, ()) if deed.kind == k.MACHINE}
    chosen = next((deed for deed in by_id.values() if is_named(deed.key, wanted)), None)
    if chosen is None:
        raise NotFound(f"no key of {machine} here has that fingerprint; compare `twinrail keys` there and here")
    rivals, name = dict.fromkeys(deed.id for deed in keyring.claims[machine]), chosen.id
    while name in rivals:
        del rivals[name]
        name = keyring.deeds[name].text("parent")
    if keyring.gate.registered:
        body = {"kind": k.TRUST, "machine": machine, "deed": chosen.id, "rivals": list(rivals)}
        pen = Pen(site, key, prompt, keyring.gate.humans)
        own = chosen.key if machine == site.me and book.holds(chosen.key) else None
        human_deed(site, pen, {**body, "turn": _next_turn(book, machine)}, {}, own)
    else:
        _pin(site, book, machine, chosen.id, list(rivals))


def is_named(key: str, given: str) -> bool:
    word = given.strip().removeprefix("SHA256:")
    if len(word) < 20:
        raise BadInput(f"'{one_line(given, 40)}' is too short for a fingerprint; copy it whole from `twinrail keys`")
    return fingerprint(key).removeprefix("SHA256:").startswith(word)


def human_deed(site: Site, pen: Pen, body: Body, keeps: Mapping[str, Sequence[str]], own: str | None = None) -> None:
    """`own` is the key for the event that carries it, where this machine's usual one does not count."""
    book = site.book()
    own = book.own_key() if own is None else own
    bodies = k.with_keeps(_in_this_fleet(site, body), keeps)
    signature = pen.sign(k.statement(bodies[-1]))

    def compose(outbox: Outbox) -> None:
        for draft in k.drafts(bodies, [signature]):
            outbox.add(MESSAGES, draft, own)

    site.send(compose)
    site.look(rails=False)


def _in_this_fleet(site: Site, body: Body) -> Body:
    return {**body, "fleet": [root.id for root in site.book().keyring.gate.roots], "at": format_time(site.clock())}


def _revoke_here(site: Site, pen: Pen, body: Body) -> None:
    """The deed has to keep all that this machine wrote before it, its own parts included, or that is void.

    The human signs with the lock released, so the deed is written only if the history has not grown meanwhile.
    """
    with site.state.lock:
        own, ends, history = site.book().own_key(), _ends(site), _history(site, site.me)
    *parts, deed = k.with_keeps(_in_this_fleet(site, body), history)

    def write(drafts: Sequence[Draft]) -> None:
        def compose(outbox: Outbox) -> None:
            if _ends(site) != ends:
                raise Refused("still-writing", f"{site.me} has just written more; stop its agents, and run this again")
            for draft in drafts:
                last = outbox.add(MESSAGES, draft, own)
                ends[MESSAGES] = k.place(last.n, last.hash)

        site.send(compose)

    if parts:
        write(k.drafts(parts, []))
        deed["keeps"] = {MESSAGES: [ends[MESSAGES]]}
    write(k.drafts([deed], [pen.sign(k.statement(deed))]))
    site.look(rails=False)


def _ends(site: Site) -> dict[str, str]:
    """The place of this machine's last event in each ledger."""
    for ledger in site.ledgers.values():
        ledger.refresh()
    heads = {name: ledger.heads.get(site.me) for name, ledger in site.ledgers.items()}
    return {name: k.place(head.n, head.hash) for name, head in heads.items() if head}


def _can_sign(book: KeyBook, key: str) -> bool:
    try:
        return bool(book.holds(key) and book.sign(b"", key))
    except CannotSign:
        return False


def _new_key(site: Site, book: KeyBook, old: str) -> str:
    """The old key's file goes only once the new one's deed is in the journal."""
    before, path = book.keyring.deeds_of(site.me)[:1], site.state.path(f"key-new-{os.urandom(4).hex()}")
    try:
        key = book.keygen().generate(path, f"twinrail {site.me}")
        site.files.replace(book.key_file(key), site.files.read(path, 0, 8192), durable=True, private=True)
    except KeygenFailed as error:
        raise BadInput(f"cannot make a key: {error}") from None
    except OSError as error:
        raise CannotSign(f"cannot keep a key in {site.state.folder} ({describe(error)}); fix its permissions") from None
    finally:
        site.files.remove(path)

    def body() -> Body:
        if book.keyring.deeds_of(site.me)[:1] != before:
            site.files.remove(book.key_file(key))
            raise Refused("key-changed", f"{site.me}'s key has just changed; see `twinrail keys`")
        return {"kind": k.MACHINE, "machine": site.me, "key": key, "parent": "".join(before)}

    replaces = not old and site.me in book.keyring.machines
    name = _own_deed(site, book, body, [key, old] if old else [key])
    if replaces and not book.keyring.gate.registered:
        _pin(site, book, site.me, name, [deed.id for deed in book.keyring.claims[site.me] if deed.id != name])
    if replaces:
        where = "the human, with --key FILE," if book.keyring.gate.registered else "each other machine"
        site.warn(f"the new key counts once {where} runs `twinrail keys trust {site.me} {fingerprint(key)}`")
    if old:
        site.files.remove(book.key_file(old))
    publish(site, key)
    return key


def _own_deed(site: Site, book: KeyBook, body: Callable[[], Body], keys: Sequence[str]) -> str:
    """The history is taken under the lock, so that no event of another process falls between it and the deed."""
    names = []

    def compose(outbox: Outbox) -> None:
        site.messages.refresh()
        site.decisions.refresh()
        bodies = k.with_keeps({**body(), "at": format_time(site.clock())}, _history(site, site.me))
        deed = bodies[-1]
        # The events that carry its parts are history too, since a revoked key vouches for nothing.
        for draft in k.drafts(bodies, [])[:-1]:
            part = outbox.add(MESSAGES, draft, keys[0])
            deed["keeps"] = {MESSAGES: [k.place(part.n, part.hash)]}
        (draft,) = k.drafts([deed], [book.sign(k.statement(deed), key) for key in keys])
        outbox.add(MESSAGES, draft, keys[0])
        names.append(k.name_of(deed))

    site.send(compose)
    site.messages.refresh()
    site.decisions.refresh()
    return names[0]


def _history(site: Site, machine: str) -> dict[str, list[str]]:
    return {name: ledger.history(machine) for name, ledger in site.ledgers.items()}


def _next_turn(book: KeyBook, machine: str) -> int:
    return 1 + max((deed.rank[0] for deed in book.keyring.rulings(machine)), default=0)


def _pin(site: Site, book: KeyBook, machine: str, name: str, rivals: Sequence[str]) -> None:
    with site.state.lock:
        book.catch_up()
        book.pins.machines[machine] = name
        book.pins.refused = sorted({*book.pins.refused, *rivals} - {name})
        book.save()
