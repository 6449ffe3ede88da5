"""Registering, removing and trusting humans, and naming their phones."""

from __future__ import annotations

import os
from collections.abc import Sequence

from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.shards import BusFolder
from twinrail.ledger.trust.key_files import open_signers
from twinrail.ledger.trust.trust import Trust
from twinrail.node.context import Context
from twinrail.node.keys.answers import HumanSigner, public_half, read_key_file
from twinrail.node.keys.machines import init_key, keys_after_change, latest_trust, send_as_human, trust_machine
from twinrail.node.keys.views import Keys
from twinrail.protocol.decisions.fold import fold
from twinrail.protocol.errors import BadInput, check_complete, enforce
from twinrail.protocol.events import DECISIONS, is_id
from twinrail.protocol.keys import changes, signatures, statements
from twinrail.protocol.keys.gate import answers_to_preserve
from twinrail.protocol.keys.statements import Preserved
from twinrail.protocol.names import BUTTON, MAX_NAME_CHARS, machine_name
from twinrail.protocol.text import one_line
from twinrail.system.files import Files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.keys.views import KeyFile


def add_human(
    context: Context, name: str, public_file: str | os.PathLike[str], file: KeyFile, prompt: bool, replace: bool
) -> Keys:
    context.refuse_agents()
    name = " ".join(name.split())
    if not is_id(name) or len(name) > MAX_NAME_CHARS:
        advice = f"use up to {MAX_NAME_CHARS} printable characters"
        raise BadInput(f"'{one_line(name, 40)}' cannot be a human's name; {advice}")
    trust = latest_trust(context)
    gate, key = trust.keyring.gate, _read_public_key(context.files, context.folder, trust, public_file)
    if not trust.keygen().works():
        raise BadInput(f"signatures cannot be checked here, so the gate would never open; {signatures.KEYGEN_ADVICE}")
    enforce(changes.check_not_removed(gate, key))
    if key in gate.humans:
        return keys_after_change(context, trust)
    if file is not None and not replace and public_half(context.files, file) != key:
        advice = "no human is registered here who could vouch; wait for the sync, or leave out --key to be the first"
        enforce(changes.check_registered(gate, advice))
    if replace or not gate.registered:
        return _add_first_human(context, trust, name, key)
    signer = HumanSigner(trust, context.files, file, prompt, or_rival=True)
    enforce(changes.check_add(key, signer.key))
    preserved = _before_the_gate(context.decisions, trust) if len(gate.groups) > 1 else {}
    send_as_human(context, trust, signer, changes.addition(name, key), preserved)
    keys = keys_after_change(context, trust)
    if signer.key not in trust.keyring.gate.humans:
        context.warn(f"{signer.name}'s key does not open the gate until {name} adds it in turn")
    return keys


def remove_human(context: Context, who: str, file: KeyFile, prompt: bool) -> Keys:
    context.refuse_agents()
    trust = latest_trust(context)
    gate = trust.keyring.gate
    enforce(changes.check_registered(gate, "no human is registered; run `twinrail keys add-human`"))
    signer = HumanSigner(trust, context.files, file, prompt, or_rival=True)
    own = changes.group_of(gate, signer.key)
    key = changes.find_human(gate, own, who)
    if roots := [root for root in changes.rival_roots(gate, own) if root.key == key]:
        enforce(changes.check_dismiss(gate, own, signer.name))
        send_as_human(context, trust, signer, changes.dismissal(roots), _answers(context.decisions))
    else:
        enforce(changes.check_side(gate, own, signer.key) or changes.check_remove(own))
        kept = [*(each.id for each in own.valid), *trust.keyring.unsigned_retirements()]
        preserved = {**_answers(context.decisions), statements.STATEMENTS: kept}
        send_as_human(context, trust, signer, changes.removal(key), preserved)
    return keys_after_change(context, trust)


def trust_key(context: Context, name: str, fingerprint: str, file: KeyFile, prompt: bool) -> Keys:
    context.refuse_agents()
    trust = latest_trust(context)
    if key := changes.human_key_with(trust.keyring, fingerprint):
        _trust_human(context, trust, name, key, file, prompt)
    else:
        trust_machine(context, trust, machine_name(name), fingerprint, file, prompt)
    return keys_after_change(context, trust)


def set_phone(
    context: Context,
    accounts: Sequence[str],
    recorders: Sequence[str],
    buttons: bool,
    own_requests: bool,
    file: KeyFile,
    prompt: bool,
) -> Keys:
    context.refuse_agents()
    trust = latest_trust(context)
    advice = "a phone is listed under a human's signature; run `twinrail keys add-human` first"
    enforce(changes.check_registered(trust.keyring.gate, advice))
    accounts, recorders = ([each] if isinstance(each, str) else each for each in (accounts, recorders))
    accounts, recorders = [each.strip() for each in accounts], [machine_name(each) for each in recorders]
    recorders = recorders or ([context.machine] if own_requests else [])
    if bool(accounts or buttons) != bool(recorders) or BUTTON in accounts or not all(map(is_id, accounts)):
        raise BadInput(
            "give an account, as the chat service names it, or --buttons; "
            "and a machine to record the replies, or --own-requests for this one"
        )
    keyless = {context.machine}.intersection(recorders) - trust.keyring.machines.keys()
    enforce(changes.check_recorders(trust.keyring, [name for name in recorders if name not in keyless]))
    signer = HumanSigner(trust, context.files, file, prompt)
    if keyless:
        init_key(context, replace=False)
    keyring = trust.keyring
    if grant := changes.phone_grant(keyring, signer.key, accounts, recorders, buttons, own_requests):
        replaces = signer.key in keyring.gate.phones()
        send_as_human(context, trust, signer, grant, _answers(context.decisions) if replaces else {})
    return keys_after_change(context, trust)


def _add_first_human(context: Context, trust: Trust, name: str, key: str) -> Keys:
    enforce(trust.check_member())
    replaces = trust.keyring.gate.registered
    with context.write(DECISIONS, fresh=True) as tx:
        missing = tx.missing.anything() + tx.missing.every_rail()
        enforce(check_complete(missing, "register a first human", "an earlier one, or their answers"))
        body = changes.dated(changes.first_human(name, key, context.new_id()), context.clock())
        parts, body = statements.split(body, _before_the_gate(tx.decisions, trust))
        tx.add(*map(statements.draft, [*parts, body]))
    if replaces:
        context.warn(
            f"the gate is closed until `twinrail keys trust NAME {signatures.fingerprint(key)}` has run on "
            "every machine, and `twinrail keys remove-human` has removed the lost key"
        )
    keys = keys_after_change(context, trust)
    with context.writer.after_storing():
        context.presence.show()  # It tells those whom the event does not reach.
    return keys


def _trust_human(context: Context, trust: Trust, name: str, key: str, file: KeyFile, prompt: bool) -> None:
    """Take a human's side on this reader. Where several roots share their key, that takes their signature too."""
    with context.state.lock:
        trust.book.catch_up()
        before = trust.book.version
        trust.book.pin(trust.keyring.pins_for_human(key))
    gate = trust.keyring.gate
    if (key in gate.twins and (file or trust.book.version == before)) or (key in gate.pinned.confirmed and file):
        signer = HumanSigner(trust, context.files, file, prompt)
        roots = changes.find_roots(gate, name, key)
        enforce(changes.check_confirm(trust.keyring, roots))
        if gate.pinned.confirmed.get(key) not in roots:
            send_as_human(context, trust, signer, changes.confirmation(gate, roots[0]), {})


def _before_the_gate(decisions: Ledger, trust: Trust) -> Preserved:
    """What a first human keeps of the time when nothing was signed, and takes along when joining a rival."""
    retired = {statements.STATEMENTS: found} if (found := trust.keyring.unsigned_retirements()) else {}
    return {**_answers(decisions), **retired}


def _answers(decisions: Ledger) -> Preserved:
    return answers_to_preserve(filter(None, map(fold, decisions.load(decisions.answered()).values())))


def _read_public_key(files: Files, folder: BusFolder, trust: Trust, file: str | os.PathLike[str]) -> str:
    path = os.path.expanduser(file)
    text = read_key_file(files, path)
    private = "PRIVATE KEY" in text
    keys = [signatures.public_half(text)] if private else signatures.keys_in(text)
    if len(keys) != 1:
        held = f"{len(keys)} keys" if keys else "no SSH public key (Ed25519, ECDSA or RSA, not a certificate)"
        raise BadInput(f"{one_line(path, 300)} holds {held}; give one key's .pub file, as `ssh-keygen` makes it")
    signers = open_signers(files, folder)
    publishers = [name for name in signers.machines() if keys[0] in (signers.keys_of(name) or ())] if signers else []
    enforce(changes.check_not_a_machines(trust.keyring, keys[0], publishers))
    if private:
        raise BadInput(f"{one_line(path, 300)} is a private key; give its public half, the file that ends in .pub")
    return keys[0]
