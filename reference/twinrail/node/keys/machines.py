"""Making, rotating, revoking and trusting machines' keys."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence

from twinrail.ledger.ledgers import Ledgers
from twinrail.ledger.logs.shards import REVOKED_LIST
from twinrail.ledger.trust.trust import NEW_KEY, CannotSign, Trust
from twinrail.node.context import Context
from twinrail.node.keys.answers import HumanSigner
from twinrail.node.keys.checkup import names_in_files
from twinrail.node.keys.departures import see_off
from twinrail.node.keys.views import Keys, MachineKey, keys_view, own_key_view
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import BadInput, NotFound, enforce
from twinrail.protocol.events import LEDGERS, MESSAGES
from twinrail.protocol.keys import changes, statements
from twinrail.protocol.keys.keyring import LISTED, REVOKED
from twinrail.protocol.keys.lapses import is_only_pinned
from twinrail.protocol.keys.signatures import KeygenFailed, fingerprint, public_half
from twinrail.protocol.keys.statements import Body, Preserved
from twinrail.protocol.names import is_name, machine_name
from twinrail.system.files import describe
from twinrail.system.local_state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.keys.views import KeyFile

_MAX_PRIVATE_KEY_BYTES = 8192


def keys(context: Context) -> Keys:
    context.refresh(rails=False)
    trust = context.ledgers.open_trust()
    context.ledgers.remove_spent_keys(context.warn)
    fleet = context.fleet()
    strangers = filter(is_name, names_in_files(fleet)) if trust.keyring.members_only else ()
    return keys_view(trust.keyring, [*fleet.members, *strangers], trust.holds)


def init_key(context: Context, replace: bool) -> MachineKey:
    trust = latest_trust(context)
    identity = trust.keyring.machines.get(context.machine)
    if identity is None or (replace and identity.status != LISTED and not _can_sign(trust, identity.key)):
        return _change_key(context, trust, old="")
    key = trust.own_key()
    trust.sign(b"", key)
    trust.key_files.publish(key)
    return own_key_view(trust.keyring, context.machine, key)


def rotate_key(context: Context) -> MachineKey:
    trust = latest_trust(context)
    enforce(changes.check_rotate(trust.keyring, context.machine))
    return _change_key(context, trust, old=trust.own_key())


def make_invited_key(context: Context, trust: Trust, secret: str) -> MachineKey:
    """`secret` is the invitation's private key. To a version that knows no invitations this is any first key."""
    invited = public_half(secret)
    path = trust.private_key_path(invited)
    context.files.replace(path, secret.encode(errors="replace"), private=True)
    try:
        return _change_key(context, trust, old=invited, is_first=True)
    finally:
        context.files.remove(path)


def revoke_key(context: Context, machine: str, file: KeyFile, prompt: bool) -> Keys:
    machine, trust = machine_name(machine), latest_trust(context)
    keyring, identity = trust.keyring, trust.keyring.machines.get(machine)
    if identity is None and machine not in context.fleet().members:
        raise NotFound(f"no machine here is called {machine}; `twinrail peers` lists them")
    if identity and identity.status == REVOKED and not is_only_pinned(keyring, machine):
        return keys(context)
    if machine == context.machine and file is None and (own := trust.own_key()):
        with context.write(*LEDGERS, fresh=True) as tx:
            _add_own_statement(tx, trust, changes.dated(changes.revocation(keyring, machine), context.clock()), [own])
        with context.writer.after_storing():
            context.files.remove(trust.private_key_path(own))
        return keys_after_change(context, trust)
    advice = f"only a registered human can revoke {machine} for good; until then, list it in {REVOKED_LIST}"
    enforce(changes.check_registered(keyring.gate, advice))
    context.refuse_agents()
    signer, body = HumanSigner(trust, context.files, file, prompt), changes.revocation_by_human(keyring, machine)
    revoke_as_human(context, trust, signer, body, machine)
    found = keys_after_change(context, trust)
    if machine != context.machine:
        with context.writer.after_storing():
            see_off(context, trust.keyring.departed)
    return found


def revoke_as_human(context: Context, trust: Trust, signer: HumanSigner, body: Body, machine: str) -> None:
    if machine == context.machine:
        _revoke_this_machine(context, trust, signer, body)
    else:
        send_as_human(context, trust, signer, body, context.ledgers.history(machine))


def absence(context: Context, trust: Trust, machines: Collection[str]) -> Preserved:
    """What a statement that lets machines return has to preserve, or decisions made without them would be void."""
    gone = trust.keyring.departed.keys() & machines
    found = context.ledgers.departures(gone) if gone else []
    return {statements.ANSWERS: found} if found else {}


def trust_machine(context: Context, trust: Trust, machine: str, given: str, file: KeyFile, prompt: bool) -> None:
    """With a human registered this is a statement, and holds everywhere. Without, it holds on this reader."""
    keyring = trust.keyring
    chosen = changes.find_machine_key(keyring, machine, given)
    if keyring.gate.registered:
        signer = HumanSigner(trust, context.files, file, prompt)
        own = chosen.key if machine == context.machine and trust.holds(chosen.key) else ""
        send_as_human(
            context, trust, signer, changes.trust_in(keyring, chosen), absence(context, trust, [machine]), own
        )
    else:
        _pin(context.state, trust, machine, chosen.id, changes.rivals_of(keyring, chosen))


def latest_trust(context: Context) -> Trust:
    """A change of keys voids what it has not seen, so every rail is read first."""
    context.refresh(rails=True)
    return context.ledgers.open_trust()


def send_as_human(
    context: Context, trust: Trust, signer: HumanSigner, body: Body, preserved: Preserved, key: str = ""
) -> str:
    """Returns its id. `key` signs the events that carry it, where this machine's usual one does not count."""
    key = key or trust.own_key()
    parts, body = statements.split(changes.for_this_fleet(body, trust.keyring.gate, context.clock()), preserved)
    signature = signer.sign(statements.signed_bytes(body))
    with context.write() as tx:
        tx.add(*map(statements.draft, parts), statements.draft(body, signature), key=key)
    return statements.id_of(body)


def keys_after_change(context: Context, trust: Trust) -> Keys:
    """The change stands, so this answers from what is known if the folder or the disk has failed since."""
    with context.writer.after_storing():
        return keys(context)
    own = trust.keyring.machines.get(context.machine)
    return keys_view(trust.keyring, [context.machine], lambda key: bool(own and key and key == own.key))


def _change_key(context: Context, trust: Trust, old: str, *, is_first: bool = False) -> MachineKey:
    """The old key's file goes only once the new one's statement is in the journal.

    A key that `is_first` follows no other in this name, so `old` only vouches for it.
    """
    context.state.lock.check()
    enforce(changes.check_own_history(context.missing.written_by(context.machine)))
    machine, parent = context.machine, trust.keyring.in_force(context.machine)
    with context.state.named_lock("keys"):
        key = _generate(context.state, trust, machine)
        with context.write(*LEDGERS, fresh=True) as tx:
            if refusal := changes.check_same_key(trust.keyring, machine, parent):
                context.files.remove(trust.private_key_path(key))
                raise refusal
            replaces = not old and machine in trust.keyring.machines
            body = changes.dated(changes.new_key(machine, key, "" if is_first else parent), context.clock())
            name = _add_own_statement(tx, trust, body, [key, old] if old else [key])
    _warn_if_synced(context)
    registered = trust.keyring.gate.registered
    if replaces:
        where = "the human, with --key FILE," if registered else "each other machine"
        context.warn(f"the new key counts once {where} runs `twinrail keys trust {machine} {fingerprint(key)}`")
    with context.writer.after_storing():
        for ledger in (context.messages, context.decisions):
            ledger.refresh()
        if replaces and not registered:
            _pin(context.state, trust, machine, name, [claim.id for claim in trust.keyring.claims.get(machine, ())])
        trust.key_files.publish(key)
    if old:
        with context.writer.after_storing():
            context.files.remove(trust.private_key_path(old))
    context.ledgers.remove_spent_keys(context.warn)
    return own_key_view(trust.keyring, machine, key)


def _warn_if_synced(context: Context) -> None:
    """The bus folder may be only a part of what Syncthing carries."""
    folder, below = os.path.realpath(context.state.folder), "."
    while below and not os.path.exists(os.path.join(folder, ".stfolder")):
        folder, below = os.path.split(folder)
    if below:
        fix = "have it ignore the local state, or move that and set TWINRAIL_STATE_DIR; then rotate the key"
        context.warn(f"the private key lies within {folder}, which Syncthing carries; {fix}")


def _generate(state: State, trust: Trust, machine: str) -> str:
    path = state.path(NEW_KEY + os.urandom(4).hex())
    try:
        key = trust.keygen().generate(path, f"twinrail {machine}")
        private = state.files.read(path, 0, _MAX_PRIVATE_KEY_BYTES)
        state.files.replace(trust.private_key_path(key), private, durable=True, private=True)
    except KeygenFailed as error:
        raise BadInput(f"cannot make a key: {error}") from None
    except OSError as error:
        raise CannotSign(f"cannot keep a key in {state.folder} ({describe(error)}); fix its permissions") from None
    finally:
        state.files.remove(path)
    return key


def _add_own_statement(tx: Transaction, trust: Trust, body: Body, signers: Sequence[str]) -> str:
    """Returns its id. The history is taken under the lock, so that no other process's event falls in between."""
    parts, body = statements.split(body, tx.ledgers.history(tx.machine))
    if parts:
        body = statements.preserving(body, {MESSAGES: [_add_parts(tx, parts, signers[0])]})
    signatures = [trust.sign(statements.signed_bytes(body), key) for key in signers]
    tx.add(statements.draft(body, *signatures), key=signers[0])
    return statements.id_of(body)


def _add_parts(tx: Transaction, parts: Sequence[Body], key: str) -> str:
    """Returns the place of the last. Their events are history too, which the statement has to preserve."""
    last = tx.add(*map(statements.draft, parts), key=key)[-1]
    return statements.place(last.n, last.hash)


def _revoke_this_machine(context: Context, trust: Trust, signer: HumanSigner, body: Body) -> None:
    """The human signs with the lock released, so the statement is written only if the history has not grown since."""
    machine, ledgers = context.machine, context.ledgers
    with context.write(*LEDGERS, fresh=True) as tx:
        key, last_events = trust.own_key(), _last_events(ledgers, machine)
        body = changes.for_this_fleet(body, trust.keyring.gate, context.clock())
        parts, body = statements.split(body, ledgers.history(machine))
        if parts:
            last_events[MESSAGES] = _add_parts(tx, parts, key)
            body = statements.preserving(body, {MESSAGES: [last_events[MESSAGES]]})
    signature = signer.sign(statements.signed_bytes(body))
    with context.write(*LEDGERS, fresh=True) as tx:
        enforce(changes.check_silent(machine, _last_events(ledgers, machine), last_events))
        tx.add(statements.draft(body, signature), key=key)


def _last_events(ledgers: Ledgers, machine: str) -> dict[str, str]:
    """The place of a machine's last event in each ledger."""
    heads = {ledger.name: ledger.heads.get(machine) for ledger in ledgers}
    return {name: statements.place(head.n, head.hash) for name, head in heads.items() if head}


def _can_sign(trust: Trust, key: str) -> bool:
    try:
        return bool(trust.holds(key) and trust.sign(b"", key))
    except CannotSign:
        return False


def _pin(state: State, trust: Trust, machine: str, chosen: str, rivals: Sequence[str]) -> None:
    with state.lock:
        trust.book.catch_up()
        trust.book.pin(trust.keyring.pins_for_machine(machine, chosen, rivals))
