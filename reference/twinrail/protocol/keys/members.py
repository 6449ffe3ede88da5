"""Admitting, inviting and retiring machines: when each is allowed, and the statement that does it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from twinrail.protocol.errors import Refused
from twinrail.protocol.events import format_time
from twinrail.protocol.keys import changes
from twinrail.protocol.keys.admissions import history_key
from twinrail.protocol.keys.keyring import SIGNING, Keyring
from twinrail.protocol.keys.statements import ADMIT, RETIRE, Body, Preserved, next_turn

INVITATION_S = 72 * 3600.0


def check_admit(keyring: Keyring, machine: str) -> Refused | None:
    """An admission names one key, so there must be no doubt which is meant."""
    identity = keyring.machines.get(machine)
    if identity is None:
        step = "run `twinrail keys init` there and wait for the sync, or `twinrail invite` a new machine"
        return Refused("no-key", f"{machine} has no key that could be admitted; {step}")
    if identity.status != SIGNING:
        return Refused(identity.status, f"{machine} is {identity.status}; `twinrail keys` shows its keys")
    if identity.rivals and machine not in keyring.members:
        step = f"run `twinrail keys trust {machine} FINGERPRINT --key FILE` with the one that it holds"
        return Refused("rival-key", f"several keys claim the name {machine}; {step}")
    return None


def is_by_invitation(keyring: Keyring, machine: str) -> bool:
    return machine in keyring.members and keyring.admissions.latest[machine].machine == machine


def admission(keyring: Keyring, machines: Collection[str]) -> Body:
    """Every one but the first names that as its `parent`.

    It also names the keys of the machines that have joined by invitation, after which their tokens are worth nothing.
    """
    admissions = keyring.admissions
    joined = [name for name in keyring.members if is_by_invitation(keyring, name) and not keyring.machines[name].rivals]
    members = {name: keyring.in_force(name) for name in (*machines, *joined) if keyring.machines[name].key}
    parent = admissions.firsts[0].id if admissions.firsts else ""
    return {"kind": ADMIT, "members": members, "parent": parent, "turn": next_turn(admissions.valid)}


def histories(by_machine: Mapping[str, Preserved]) -> Preserved:
    """What the first admission preserves of the machines that it leaves out."""
    return {history_key(name, x): places for name, each in by_machine.items() for x, places in each.items() if places}


def check_new_name(keyring: Keyring | None, machine: str, in_use: Collection[str]) -> Refused | None:
    if keyring and machine in keyring.departed:
        return Refused("name-taken", f"{machine} is retired, and its name stays its own; choose another")
    if keyring and keyring.members_only and machine in keyring.machines and machine not in keyring.members:
        step = f"if that is yours, run `twinrail keys admit {machine} --key FILE`, and else choose another name"
        return Refused("name-taken", f"a stranger has made a key as {machine}; {step}")
    if machine in in_use:
        step = "choose another name. If it has lost its local state, it needs `twinrail init` and no token"
        return Refused("name-taken", f"{machine} is in the fleet already; {step}")
    return None


def check_none_left_out(left_out: Sequence[str]) -> Refused | None:
    """A signed invitation closes an open fleet, which nobody expects to shut other machines out."""
    if not left_out:
        return None
    step = f"first run `twinrail keys admit {' '.join(left_out)} --key FILE`"
    return Refused("open-fleet", f"from a signed invitation on only admitted machines count; {step}")


def invitation(keyring: Keyring, machines: Collection[str], guest: str, key: str, expires_s: float) -> Body:
    """`machines` are admitted with it. `key` is the public half of the one in the token."""
    return {**admission(keyring, machines), "machine": guest, "key": key, "expires": format_time(expires_s)}


def check_all_follow(outdated: Sequence[str], *, has_work: bool) -> Refused | None:
    """To an older version a renamed machine is a new one, whose steps in the old one's work do not count."""
    if not (outdated and has_work):
        return None
    reason = f"{', '.join(outdated)} would not see open work follow a new name; finish it, or upgrade twinrail there"
    return Refused("outdated", reason, {"machines": list(outdated)})


def retirement(keyring: Keyring, machine: str, heir: str) -> Body:
    """A revocation, which every version enforces, once there is a human to sign one."""
    body: Body = {"kind": RETIRE, "machine": machine}
    if keyring.gate.registered:
        body = {**changes.revocation_by_human(keyring, machine), "retires": True}
    return {**body, "heir": heir} if heir else body
