"""Registering and removing humans, and naming their phones."""

from __future__ import annotations

import os
from collections.abc import Sequence

from twinrail.fleet import key_watch
from twinrail.ledger.trust.keybook import KeyBook
from twinrail.ledger.trust.keygen import ADVICE
from twinrail.node.context import Context
from twinrail.node.keys.machines import human_deed, is_named, opened
from twinrail.node.keys.signing import Pen, read_key_file
from twinrail.node.keys.views import Keys, keys_view
from twinrail.node.transaction import Transaction
from twinrail.protocol.decisions.fold import SET_ASIDE, fold
from twinrail.protocol.decisions.state import is_human_answer
from twinrail.protocol.errors import BadInput, NotFound, Refused
from twinrail.protocol.events import format_time, is_id
from twinrail.protocol.keys import signatures
from twinrail.protocol.keys import statements as k
from twinrail.protocol.keys.gate import LAPSED, Gate, differ, is_committed
from twinrail.protocol.keys.machines import SIGNING
from twinrail.protocol.names import machine_name
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.decisions.human import KeyFile


def add(context: Context, name: str, file: str | os.PathLike[str], key: KeyFile, prompt: bool, replace: bool) -> None:
    context.refuse_agents()
    name = " ".join(name.split())
    if not is_id(name) or len(name) > 63:
        raise BadInput(f"'{one_line(name, 40)}' cannot be a human's name; use up to 63 printable characters")
    public, book = _public_key(context, file), opened(context)
    gate = book.keyring.gate
    _refuse_machine_key(context, book, public)
    if not book.keygen().works():
        raise BadInput(f"signatures cannot be checked here, so the gate would never open; {ADVICE}")
    if any(public in council.removed for council in (gate.pinned, gate.accepted)):
        raise Refused("removed", "that key was removed, which is for good; make a new one")
    if public in gate.humans:
        return
    if replace or not gate.registered:
        _first(context, book, name, public)
        return
    pen = _pen(context, gate, key, prompt)
    if public == pen.key:
        raise Refused("self-vouch", "a key cannot vouch for itself; the other first human has to add it")
    keeps = _answers(context) if len(gate.councils) > 1 else {}
    human_deed(context, pen, {"kind": k.ADD_HUMAN, "name": name, "key": public}, keeps)
    if pen.key not in book.keyring.gate.humans:
        context.warn(f"{pen.name}'s key does not open the gate until {name} adds it in turn")


def remove(context: Context, who: str, key: KeyFile, prompt: bool) -> None:
    context.refuse_agents()
    gate = opened(context).keyring.gate
    pen = _pen(context, gate, key, prompt)
    mine = next(council for council in (gate.pinned, *gate.councils) if pen.key in council.humans)
    rivals = [root for council in gate.councils if council is not mine for root in council.roots]
    rivals = [root for root in rivals if root.key not in gate.humans or root.key not in mine.humans]
    names = {**mine.humans, **{root.key: root.text("name") for root in rivals}}
    found = [each for each, name in names.items() if name.lower() == who.strip().lower()]
    found = found or [each for each in names if len(who) >= 20 and is_named(each, who)]
    if len(found) != 1:
        problem = "several keys have" if found else "no human has"
        raise NotFound(f"{problem} the name '{one_line(who, 60)}'; give a fingerprint from `twinrail keys`")
    if roots := [root.id for root in rivals if root.key == found[0]]:
        if mine is not gate.pinned:
            raise Refused(
                "not-pinned",
                f"this machine did not see {pen.name} first; "
                f"run `twinrail keys trust NAME {signatures.fingerprint(mine.roots[0].key)}` here, then this again",
            )
        human_deed(context, pen, {"kind": k.DISMISS, "roots": roots}, _answers(context))
    elif len(mine.humans) == 1:
        raise Refused("last-human", "that is the last human key, and nobody could open the gate; add another first")
    else:
        keeps = {**_answers(context), "deeds": [deed.id for deed in mine.valid]}
        human_deed(context, pen, {"kind": k.REMOVE_HUMAN, "key": found[0]}, keeps)


def trust(context: Context, book: KeyBook, name: str, wanted: str, key_file: KeyFile, prompt: bool) -> bool:
    """Take a human's side on this reader, against rival first humans and rival removals. False if it is no human."""
    deeds = book.keyring.deeds.values()
    keys = {deed.key for deed in deeds if deed.kind in (k.FIRST_HUMAN, k.ADD_HUMAN) and is_named(deed.key, wanted)}
    # Anybody can write a first-human deed around a machine's key, or around a later human's.
    if len(keys) != 1 or not keys.isdisjoint(book.keyring.machine_keys):
        return False
    (key,) = keys
    with context.state.lock:
        book.catch_up()
        gate, pins, before = book.keyring.gate, book.pins, book.version
        if key not in {*gate.pinned.humans, *gate.pinned.removed}:
            pins.roots = [root.id for root in gate.roots if root.key == key] or pins.roots
        removals = [deed for deed in deeds if deed.kind == k.REMOVE_HUMAN]
        against = {deed.id for deed in removals if deed.key == key}
        pins.removals = sorted({*pins.removals, *(deed.id for deed in removals if key in deed.signers)} - against)
        book.save()
    gate = book.keyring.gate
    if (key in gate.twins and (key_file or book.version == before)) or (key in gate.pinned.confirmed and key_file):
        _confirm(context, book, name, key, Pen(context, key_file, prompt, gate.humans))
    return True


def _confirm(context: Context, book: KeyBook, name: str, key: str, pen: Pen) -> None:
    """Of the roots around one key, sign for the one with this name that this machine saw first."""
    gate = book.keyring.gate
    named = [root for root in gate.roots if root.key == key and root.text("name").lower() == name.strip().lower()]
    if not named:
        raise NotFound(f"that key was not registered as '{one_line(name, 60)}'; give the name that you registered")
    named = [root for root in named if root in gate.pinned.roots] or named
    if differ(named, book.keyring.deeds):
        raise Refused(
            "not-pinned", "this machine cannot tell which of the events came first; run this where you registered"
        )
    if gate.pinned.confirmed.get(key) not in named:
        turn = 1 + max((deed.rank[0] for deed in gate.pinned.confirmations), default=0)
        human_deed(context, pen, {"kind": k.CONFIRM, "root": named[0].id, "turn": turn}, {})


def set_phone(context: Context, accounts: Sequence[str], recorders: Sequence[str], key: KeyFile, prompt: bool) -> None:
    context.refuse_agents()
    keyring = opened(context).keyring
    if not keyring.gate.registered:
        raise Refused("no-human", "a phone is listed under a human's signature; run `twinrail keys add-human` first")
    accounts, names = [each.strip() for each in accounts], [machine_name(each) for each in recorders]
    if bool(accounts) != bool(names) or not all(map(is_id, accounts)):
        raise BadInput("give at least one account, as the chat service names it, and one machine to record its replies")
    for name in names:
        if name not in keyring.machines or keyring.machines[name].status != SIGNING:
            raise Refused("no-key", f"{name} has no key, so anybody could write as it; run `twinrail keys init` there")
    pen = Pen(context, key, prompt, keyring.gate.humans)
    last = keyring.gate.phones().get(pen.key)
    if (last.texts("accounts") if last else []) == accounts and all(pen.key in keyring.grants_to(x) for x in names):
        listed = last.body.get("recorders") if last else {}
        if isinstance(listed, dict) and listed.keys() == set(names):
            return
    body = {"kind": k.PHONE, "accounts": accounts, "recorders": {name: keyring.deeds_of(name)[0] for name in names}}
    human_deed(context, pen, {**body, "turn": last.rank[0] + 1 if last else 1}, _answers(context) if last else {})


def _pen(context: Context, gate: Gate, key: KeyFile, prompt: bool) -> Pen:
    """A rival may sign too, since that is how one gives way to another."""
    if not gate.registered:
        raise Refused("no-human", "no human is registered; run `twinrail keys add-human`")
    return Pen(context, key, prompt, {each: name for council in gate.councils for each, name in council.humans.items()})


def _first(context: Context, book: KeyBook, name: str, public: str) -> None:
    replaces = book.keyring.gate.registered

    def compose(tx: Transaction) -> None:
        context.decisions.refresh()
        body = {"kind": k.FIRST_HUMAN, "name": name, "key": public, "nonce": context.new_id()}
        for draft in k.drafts(k.with_keeps({**body, "at": format_time(context.clock())}, _answers(context)), []):
            tx.add(draft)

    context.legacy_send(compose)
    context.refresh(rails=False)
    if replaces:
        context.warn(
            f"the gate is closed until `twinrail keys trust NAME {signatures.fingerprint(public)}` has run on "
            "every machine, and `twinrail keys remove-human` has removed the lost key"
        )


def _answers(context: Context) -> dict[str, list[str]]:
    """The human's answers that have had their effect, and so outlive a change of keys, and those that have not."""
    keeps: dict[str, list[str]] = {"answers": [], LAPSED: []}
    for state in filter(None, map(fold, context.decisions.load(context.decisions.answered()).values())):
        commits = [each for each in state.events if state.uncounted.get(each.hash, SET_ASIDE) == SET_ASIDE]
        denials = [each.human for each in state.positions.values() if not each.approved]
        for answer in filter(is_human_answer, state.events):
            approved = answer.type != "REJECT" and is_committed(answer, commits)
            kept = approved or answer in denials or "stands" in answer.fields
            keeps["answers" if kept else LAPSED].append(answer.hash[: k.NAME_CHARS])
    return keeps


def _public_key(context: Context, file: str | os.PathLike[str]) -> str:
    path = os.path.expanduser(file)
    text = read_key_file(context, path)
    keys = signatures.keys_in(text)
    if "PRIVATE KEY" in text:
        _refuse_machine_key(context, context.ledgers.book(), signatures.public_half(text))
        raise BadInput(f"{one_line(path, 300)} is a private key; give its public half, the file that ends in .pub")
    if len(keys) != 1:
        held = f"{len(keys)} keys" if keys else "no SSH public key (Ed25519, ECDSA or RSA, not a certificate)"
        raise BadInput(f"{one_line(path, 300)} holds {held}; give one key's .pub file, as `ssh-keygen` makes it")
    return keys[0]


def _refuse_machine_key(context: Context, book: KeyBook, key: str) -> None:
    """A classic machine has a key file and no deed."""
    files = key_watch.key_files(context.state, context.folder)
    published = [name for name in files.machines() if key in (files.keys_of(name) or ())] if files else []
    for machine in filter(None, (book.keyring.machine_keys.get(key), *published)):
        raise Refused(
            "machine-key", f"that is the key of the machine {machine}, which its agents can use; give your own"
        )


def trust_key(context: Context, name: str, fingerprint: str, key: KeyFile, prompt: bool) -> Keys:
    from twinrail.node.keys import machines as key_setup

    context.refuse_agents()
    book = key_setup.opened(context)
    if not trust(context, book, name, fingerprint, key, prompt):
        key_setup.trust(context, machine_name(name), fingerprint, key, prompt)
    return keys_view(context)


def add_human(
    context: Context, name: str, public_key_file: str | os.PathLike[str], key: KeyFile, prompt: bool, replace: bool
) -> Keys:

    add(context, name, public_key_file, key, prompt, replace)
    return keys_view(context)


def remove_human(context: Context, name: str, key: KeyFile, prompt: bool) -> Keys:

    remove(context, name, key, prompt)
    return keys_view(context)


def set_phone_verb(
    context: Context, accounts: Sequence[str], recorders: Sequence[str], key: KeyFile, prompt: bool
) -> Keys:

    accounts, recorders = ([each] if isinstance(each, str) else each for each in (accounts, recorders))
    set_phone(context, accounts, recorders, key, prompt)
    return keys_view(context)
