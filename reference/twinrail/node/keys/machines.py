"""Making, rotating, revoking and trusting machines' keys."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

from twinrail.fleet import key_files
from twinrail.fleet.key_watch import publish
from twinrail.ledger.trust.keybook import CannotSign, KeyBook
from twinrail.ledger.trust.keygen import KeygenFailed
from twinrail.node.context import Context
from twinrail.node.keys.signing import Pen
from twinrail.node.keys.views import Keys, MachineKey, keys_view
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import BadInput, NotFound, Refused
from twinrail.protocol.events import MESSAGES, Draft, format_time
from twinrail.protocol.keys import statements as k
from twinrail.protocol.keys.machines import LISTED, REVOKED
from twinrail.protocol.keys.signatures import fingerprint
from twinrail.protocol.names import machine_name
from twinrail.protocol.text import one_line
from twinrail.system.files import describe

Body = Mapping[str, object]


def opened(context: Context) -> KeyBook:
    context.refresh(rails=True)
    return context.ledgers.book()


def init(context: Context, replace: bool) -> str:
    book = opened(context)
    standing = book.keyring.machines.get(context.machine)
    if standing and not (replace and standing.status != LISTED and not _can_sign(book, standing.key)):
        key = book.own_key()
        book.sign(b"", key)
        publish(context.machine, context.state, context.folder, context.scans.ask, context.warn, book, key)
        return key
    return _new_key(context, book, "")


def rotate(context: Context) -> str:
    book = opened(context)
    old = book.own_key()
    if not old:
        raise Refused("no-key", f"{context.machine} has no key to rotate; run `twinrail keys init`")
    return _new_key(context, book, old)


def revoke(context: Context, machine: str, key: str | os.PathLike[str] | None, prompt: bool) -> None:
    book = opened(context)
    keyring, standing = book.keyring, book.keyring.machines.get(machine)
    if standing is None and machine not in context.fleet().members:
        raise NotFound(f"no machine here is called {machine}; `twinrail peers` lists them")
    if standing and standing.status == REVOKED:
        return
    body = {"kind": k.REVOKE, "machine": machine, "parent": "".join(keyring.deeds_of(machine)[:1])}
    if machine == context.machine and key is None and (own := book.own_key()):
        _own_deed(context, book, lambda: body, [own])
        context.files.remove(book.key_file(own))
    elif keyring.gate.registered:
        context.refuse_agents()
        pen = Pen(context, key, prompt, keyring.gate.humans)
        ruling = {**body, "turn": _next_turn(book, machine)}
        if machine == context.machine:
            _revoke_here(context, pen, ruling)
        else:
            human_deed(context, pen, ruling, _history(context, machine))
    else:
        raise Refused(
            "no-human",
            f"only a registered human can revoke {machine} for good; until then, list it in {key_files.REVOKED}",
        )


def trust(context: Context, machine: str, wanted: str, key: str | os.PathLike[str] | None, prompt: bool) -> None:
    """With a human registered this is a deed, and holds everywhere. Without, it holds on this reader."""
    book = context.ledgers.book()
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
        pen = Pen(context, key, prompt, keyring.gate.humans)
        own = chosen.key if machine == context.machine and book.holds(chosen.key) else None
        human_deed(context, pen, {**body, "turn": _next_turn(book, machine)}, {}, own)
    else:
        _pin(context, book, machine, chosen.id, list(rivals))


def is_named(key: str, given: str) -> bool:
    word = given.strip().removeprefix("SHA256:")
    if len(word) < 20:
        raise BadInput(f"'{one_line(given, 40)}' is too short for a fingerprint; copy it whole from `twinrail keys`")
    return fingerprint(key).removeprefix("SHA256:").startswith(word)


def human_deed(
    context: Context, pen: Pen, body: Body, keeps: Mapping[str, Sequence[str]], own: str | None = None
) -> None:
    """`own` is the key for the event that carries it, where this machine's usual one does not count."""
    book = context.ledgers.book()
    own = book.own_key() if own is None else own
    bodies = k.with_keeps(_in_this_fleet(context, body), keeps)
    signature = pen.sign(k.statement(bodies[-1]))

    def compose(tx: Transaction) -> None:
        for draft in k.drafts(bodies, [signature]):
            tx.add(draft, key=own)

    context.legacy_send(compose)
    context.refresh(rails=False)


def _in_this_fleet(context: Context, body: Body) -> Body:
    return {
        **body,
        "fleet": [root.id for root in context.ledgers.book().keyring.gate.roots],
        "at": format_time(context.clock()),
    }


def _revoke_here(context: Context, pen: Pen, body: Body) -> None:
    """The deed has to keep all that this machine wrote before it, its own parts included, or that is void.

    The human signs with the lock released, so the deed is written only if the history has not grown meanwhile.
    """
    with context.state.lock:
        own, ends, history = context.ledgers.book().own_key(), _ends(context), _history(context, context.machine)
    *parts, deed = k.with_keeps(_in_this_fleet(context, body), history)

    def write(drafts: Sequence[Draft]) -> None:
        def compose(tx: Transaction) -> None:
            if _ends(context) != ends:
                raise Refused(
                    "still-writing", f"{context.machine} has just written more; stop its agents, and run this again"
                )
            for draft in drafts:
                (last,) = tx.add(draft, key=own)
                ends[MESSAGES] = k.place(last.n, last.hash)

        context.legacy_send(compose)

    if parts:
        write(k.drafts(parts, []))
        deed["keeps"] = {MESSAGES: [ends[MESSAGES]]}
    write(k.drafts([deed], [pen.sign(k.statement(deed))]))
    context.refresh(rails=False)


def _ends(context: Context) -> dict[str, str]:
    """The place of this machine's last event in each ledger."""
    for ledger in context.ledgers:
        ledger.refresh()
    heads = {name: ledger.heads.get(context.machine) for name, ledger in context.ledgers.by_name.items()}
    return {name: k.place(head.n, head.hash) for name, head in heads.items() if head}


def _can_sign(book: KeyBook, key: str) -> bool:
    try:
        return bool(book.holds(key) and book.sign(b"", key))
    except CannotSign:
        return False


def _new_key(context: Context, book: KeyBook, old: str) -> str:
    """The old key's file goes only once the new one's deed is in the journal."""
    before, path = book.keyring.deeds_of(context.machine)[:1], context.state.path(f"key-new-{os.urandom(4).hex()}")
    try:
        key = book.keygen().generate(path, f"twinrail {context.machine}")
        context.files.replace(book.key_file(key), context.files.read(path, 0, 8192), durable=True, private=True)
    except KeygenFailed as error:
        raise BadInput(f"cannot make a key: {error}") from None
    except OSError as error:
        raise CannotSign(
            f"cannot keep a key in {context.state.folder} ({describe(error)}); fix its permissions"
        ) from None
    finally:
        context.files.remove(path)

    def body() -> Body:
        if book.keyring.deeds_of(context.machine)[:1] != before:
            context.files.remove(book.key_file(key))
            raise Refused("key-changed", f"{context.machine}'s key has just changed; see `twinrail keys`")
        return {"kind": k.MACHINE, "machine": context.machine, "key": key, "parent": "".join(before)}

    replaces = not old and context.machine in book.keyring.machines
    name = _own_deed(context, book, body, [key, old] if old else [key])
    if replaces and not book.keyring.gate.registered:
        _pin(
            context,
            book,
            context.machine,
            name,
            [deed.id for deed in book.keyring.claims[context.machine] if deed.id != name],
        )
    if replaces:
        where = "the human, with --key FILE," if book.keyring.gate.registered else "each other machine"
        context.warn(f"the new key counts once {where} runs `twinrail keys trust {context.machine} {fingerprint(key)}`")
    if old:
        context.files.remove(book.key_file(old))
    publish(context.machine, context.state, context.folder, context.scans.ask, context.warn, book, key)
    return key


def _own_deed(context: Context, book: KeyBook, body: Callable[[], Body], keys: Sequence[str]) -> str:
    """The history is taken under the lock, so that no event of another process falls between it and the deed."""
    names = []

    def compose(tx: Transaction) -> None:
        context.messages.refresh()
        context.decisions.refresh()
        bodies = k.with_keeps({**body(), "at": format_time(context.clock())}, _history(context, context.machine))
        deed = bodies[-1]
        # The events that carry its parts are history too, since a revoked key vouches for nothing.
        for draft in k.drafts(bodies, [])[:-1]:
            (part,) = tx.add(draft, key=keys[0])
            deed["keeps"] = {MESSAGES: [k.place(part.n, part.hash)]}
        (draft,) = k.drafts([deed], [book.sign(k.statement(deed), key) for key in keys])
        tx.add(draft, key=keys[0])
        names.append(k.name_of(deed))

    context.legacy_send(compose)
    context.messages.refresh()
    context.decisions.refresh()
    return names[0]


def _history(context: Context, machine: str) -> dict[str, list[str]]:
    return {name: ledger.history(machine) for name, ledger in context.ledgers.by_name.items()}


def _next_turn(book: KeyBook, machine: str) -> int:
    return 1 + max((deed.rank[0] for deed in book.keyring.rulings(machine)), default=0)


def _pin(context: Context, book: KeyBook, machine: str, name: str, rivals: Sequence[str]) -> None:
    with context.state.lock:
        book.catch_up()
        book.pins.machines[machine] = name
        book.pins.refused = sorted({*book.pins.refused, *rivals} - {name})
        book.save()


def init_key(context: Context, replace: bool) -> MachineKey:
    from twinrail.node.keys import views as key_list

    return key_list.own_key_view(context, init(context, replace))


def rotate_key(context: Context) -> MachineKey:
    from twinrail.node.keys import views as key_list

    return key_list.own_key_view(context, rotate(context))


def revoke_key(context: Context, machine: str, key: str | os.PathLike[str] | None, prompt: bool) -> Keys:

    revoke(context, machine_name(machine), key, prompt)
    return keys_view(context)
