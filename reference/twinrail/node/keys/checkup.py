"""What `doctor` says of keys, besides the alarms that every command gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from twinrail.fleet.fleet import FleetView, heard_file
from twinrail.fleet.shared_files import CARDS, PRESENCE
from twinrail.ledger.revoked_list import without_keys
from twinrail.ledger.trust.key_files import SignersFolder, key_path, open_signers
from twinrail.ledger.trust.trust import CannotSign, Trust
from twinrail.node.context import Context
from twinrail.protocol.errors import Problem, as_problem
from twinrail.protocol.keys.keyring import SIGNING, Keyring
from twinrail.protocol.keys.signatures import CANNOT_CHECK, KEYGEN_ADVICE
from twinrail.protocol.mail import board
from twinrail.protocol.text import one_line
from twinrail.rails.rail import Rail


def problems(context: Context) -> list[Problem]:
    trust, found = context.ledgers.trust(), list[Problem]()
    if trust:
        if trust.keyring.machines or trust.keyring.gate.registered:
            found += _signing(trust, context.machine)
        found += _members(context, trust.keyring)
        found += _rival_humans(trust.keyring)
        found += _phone_rails(trust.keyring, context.machine, [cursor.rail for cursor in context.bus.cursors])
        found += _weak_approvals(trust.keyring)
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


def _phone_rails(keyring: Keyring, machine: str, rails: Sequence[Rail]) -> Iterator[Problem]:
    grants = keyring.grants_to(machine).values()
    if any(grant.accounts for grant in grants) and all(rail.has_buttons for rail in rails):
        what = f"{machine} is to record replies from the phone, but reads no chat that says who wrote them"
        yield Problem("no-phone-rail", what, "run `twinrail rail add URL --alerts` here")
    if any(grant.buttons for grant in grants) and not any(rail.has_buttons for rail in rails):
        what = f"{machine} is to record the presses of buttons, but reads no ntfy topic"
        yield Problem("no-phone-rail", what, "run `twinrail rail add ntfy://TOPIC --alerts` here")


def _weak_approvals(keyring: Keyring) -> Iterator[Problem]:
    for key, grant in keyring.gate.phones().items():
        name, fix = one_line(keyring.gate.humans[key]), "to end that, run `twinrail keys phone` with --off, or without"
        if grant.buttons:
            what = f"whoever can read the ntfy topic can approve as {name}, also an agent that finds its address"
            yield Problem("weak-approvals", what, f"{fix} --buttons")
        if grant.own_requests:
            machines = one_line(", ".join(grant.recorders))
            what = f"{name}'s answers to requests from {machines} rest on that machine's own word, with no signature"
            yield Problem("weak-approvals", what, f"{fix} --own-requests")


def _members(context: Context, keyring: Keyring) -> Iterator[Problem]:
    """A stranger's events are reported with the ledgers. These are the other traces that one leaves."""
    if not keyring.members_only:
        if keyring.gate.registered:
            what = "the fleet is open, so a made-up name counts as a machine"
            yield Problem("open-fleet", what, "run `twinrail keys admit NAME... --key FILE` with every machine's name")
        return
    fleet = context.fleet()
    if strangers := sorted(
        name for name in names_in_files(fleet) - keyring.departed.keys() if keyring.is_stranger(name)
    ):
        what = f"not admitted, and so no part of this fleet: {one_line(', '.join(strangers), 400)}"
        yield Problem("no-member", what, "`twinrail keys admit` those that are yours, and `twinrail retire` the rest")
    if files := sorted(filter(board.parse_name, context.folder.names())):
        what = f"the board is not read, since only admitted keys count: {one_line(', '.join(files), 400)}"
        yield Problem("no-member", what, "run twinrail on the machines that write there, and invite them")
    for name, invitation in keyring.admissions.latest.items():
        unused = name == invitation.machine and name not in keyring.members and name not in keyring.departed
        if unused and invitation.expires_s < fleet.now_s:
            fix = f"invite it again, or end the token for good with `twinrail retire {name} --key FILE`"
            yield Problem("no-member", f"the invitation of {name} has expired unused", fix)


def names_in_files(fleet: FleetView) -> set[str]:
    """Of every card and presence, whether or not its machine counts."""
    names = {name.upper() for folder in (CARDS, PRESENCE) for name, _ in fleet.shared.within(folder)}
    return names.union(heard_file(fleet.state).read())


def _rival_humans(keyring: Keyring) -> Iterator[Problem]:
    gate = keyring.gate
    rivals = [name for key, name in gate.claimants.items() if key not in gate.humans]
    if rivals and not gate.closed:
        what = f"the key of {one_line(', '.join(dict.fromkeys(rivals)))} does not open the gate: no human has added it"
        yield Problem("rival-human", what, "add it with `twinrail keys add-human`, or `remove-human` it")


def _key_files(signers: SignersFolder, keyring: Keyring) -> Iterator[Problem]:
    for name, identity in keyring.machines.items():
        expected = identity.status == SIGNING and not keyring.is_out(name)
        if expected and name not in keyring.pins.files and signers.keys_of(name) is None:
            fix = f"wait for the sync, or run `twinrail keys init` on {name}"
            yield Problem("key-file", f"the key file {key_path(name)} is missing", fix)
