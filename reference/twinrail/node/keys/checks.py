"""What `doctor` says of keys, besides the alarms that every command gives."""

from __future__ import annotations

from collections.abc import Iterator

from twinrail.ledger.trust.key_files import SignersFolder, key_path, open_signers
from twinrail.ledger.trust.revoked_list import without_keys
from twinrail.ledger.trust.trust import CannotSign, Trust
from twinrail.node.context import Context
from twinrail.protocol.errors import Problem, as_problem
from twinrail.protocol.keys.keyring import SIGNING, Keyring
from twinrail.protocol.keys.signatures import CANNOT_CHECK, KEYGEN_ADVICE
from twinrail.protocol.text import one_line


def problems(context: Context) -> list[Problem]:
    trust, found = context.ledgers.trust(), list[Problem]()
    if trust:
        found += _signing(trust, context.machine)
        found += _rival_humans(trust.keyring)
        if trust.records_replies() and not context.bus.cursors:
            what = f"{context.machine} is to record replies from the phone, but reads no chat"
            found.append(Problem("no-phone-rail", what, "run `twinrail rail add URL --alerts` here"))
    if not (trust and trust.keyring.gate.registered):
        what = "no human key is registered, so approvals are unsigned and any agent could write one"
        found.append(Problem("unsigned-approvals", what, "run `twinrail keys add-human NAME PUBLIC_KEY_FILE`"))
    if not trust:
        return found + without_keys(context.fleet().shared.finder)
    try:
        if signers := open_signers(context.files, context.folder):
            found += _key_files(signers, trust.keyring)
    except OSError:
        pass  # It is among the alarms.
    return found


def _signing(trust: Trust, machine: str) -> Iterator[Problem]:
    if not trust.keygen().works():
        what = "ssh-keygen is missing or does not work, so nothing signed counts here"
        yield Problem(CANNOT_CHECK, what, KEYGEN_ADVICE)
        return
    try:
        if key := trust.own_key():
            trust.sign(b"", key)
    except CannotSign as error:
        problem = as_problem(error)
        yield problem.replace(what=problem.what.replace("nothing was written", f"{machine} can write nothing"))


def _rival_humans(keyring: Keyring) -> Iterator[Problem]:
    gate = keyring.gate
    rivals = [name for key, name in gate.claimants.items() if key not in gate.humans]
    if rivals and not gate.closed:
        what = f"the key of {one_line(', '.join(dict.fromkeys(rivals)))} does not open the gate: no human has added it"
        yield Problem("rival-human", what, "add it with `twinrail keys add-human`, or `remove-human` it")


def _key_files(signers: SignersFolder, keyring: Keyring) -> Iterator[Problem]:
    for name, identity in keyring.machines.items():
        if identity.status == SIGNING and name not in keyring.pins.files and signers.keys_of(name) is None:
            fix = f"wait for the sync, or run `twinrail keys init` on {name}"
            yield Problem("key-file", f"the key file {key_path(name)} is missing", fix)
