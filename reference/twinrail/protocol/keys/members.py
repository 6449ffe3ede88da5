"""Machines that come and go: admitting, inviting and retiring them, and what becomes of their open work.

A fold reads one topic and knows no key, so the news of a departure is written into each decision and task that it
changes. There it counts only while a key statement bears it out.
"""

from __future__ import annotations

import json
import re
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from twinrail.protocol.decisions.state import CANCELLED, NAMED_QUORUMS, DecisionState
from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.event_types import Renamed, Retired
from twinrail.protocol.events import LATEST_S, Draft, format_time, strings
from twinrail.protocol.keys import changes
from twinrail.protocol.keys.keyring import SIGNING, Keyring, history_key
from twinrail.protocol.keys.statements import ADMIT, RETIRE, Body, Preserved, next_turn
from twinrail.protocol.names import capability_name, is_name, machine_name, machine_of, renamed
from twinrail.protocol.record import Record
from twinrail.protocol.tasks.state import BLOCKED, TaskState

INVITATION_S = 72 * 3600.0
TOKEN_PREFIX = "twinrail1_"
_TOKEN_SHAPE = re.compile(TOKEN_PREFIX + r"([0-9]{1,5})_([A-Za-z0-9_-]*)")
# What mail programs put into a long line: breaks, marks of quoting, and the `=` of quoted-printable.
_WRAPPING = re.compile(r"[\s>=|\u00ad\u200b]+")
_MAX_TOKEN_BYTES = 64 * 1024
MAX_SETTINGS_BYTES = 48 * 1024
"""As JSON."""
_ASK_AGAIN = "ask for a new one with `twinrail invite`"
Departed = Mapping[str, str]
"""The machines that have left, each with its new name, or else an empty one."""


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


def name_taken_from_heir(keyring: Keyring, heir: str, members: Collection[str], is_here: bool) -> Refused | None:
    """`check_new_name` for a rename. A host whose name has changed may have used the new one, which `is_here` then."""
    in_use = {*keyring.admissions.latest, *(() if is_here else members)}
    is_its_own = is_here and heir not in {*in_use, *keyring.departed}
    return None if is_its_own else check_new_name(keyring, heir, in_use)


def check_none_left_out(left_out: Sequence[str]) -> Refused | None:
    """A signed invitation closes an open fleet, which nobody expects to shut other machines out."""
    if not left_out:
        return None
    step = f"first run `twinrail keys admit {' '.join(left_out)} --key FILE`"
    return Refused("open-fleet", f"from a signed invitation on only admitted machines count; {step}")


def inviting_statement(keyring: Keyring, machines: Collection[str], guest: str, key: str, expires_s: float) -> Body:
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


class Invitation(Record, omit_empty=True):
    machine: str
    expires_s: float
    bus: str
    """The bus folder, as the inviting machine has it."""
    capabilities: Sequence[str] = ()
    rails: Mapping[str, str] = {}
    """The URL of each, by name."""
    alerts: Sequence[str] = ()
    """Those of the rails that lead to the human."""
    roots: Sequence[str] = ()
    """The first-human statements. Each id is a hash over that human's key."""
    human: str = ""
    """The fingerprint of the human who signed the admission."""
    admission: str = ""
    """Its id. Empty in an open fleet."""
    secret: str = ""
    """The private key that the admission names, as `ssh-keygen` wrote it."""
    settings: Mapping[str, str] = {}
    """The texts of the fleet's terms, rules and roster, by path, where no folder would bring them."""

    def __repr__(self) -> str:
        return f"Invitation({self.machine})"


def token_of(invitation: Invitation) -> str:
    """One word. Its length tells a cut from other damage, which zlib's checksum finds."""
    body = urlsafe_b64encode(zlib.compress(json.dumps(invitation.to_json()).encode(), 9)).decode().rstrip("=")
    return f"{TOKEN_PREFIX}{len(body)}_{body}"


def read_token(token: str) -> Invitation:
    """Raises `BadInput`, which repeats nothing of the token."""
    token = token.strip().strip("\"'`<>\ufeff")
    if token.startswith("[redacted"):
        raise BadInput("the token was redacted, since it went through twinrail; pass it on by another way")
    joined = _WRAPPING.sub("", token)
    if not (shape := _TOKEN_SHAPE.fullmatch(joined)):
        if joined and TOKEN_PREFIX.startswith(joined.rstrip("0123456789")):
            raise BadInput("the token is cut off after its first letters; copy it again, whole")
        if joined.startswith(TOKEN_PREFIX):
            raise BadInput("the token is damaged: it holds characters that no token has; copy it again")
        raise BadInput(
            f"that is no invitation, or its start is cut off: a token begins with {TOKEN_PREFIX}; copy it again"
        )
    size, body = int(shape[1]), shape[2]
    if len(body) < size:
        how = "it may have been wrapped over several lines; copy it again, whole and as one line"
        raise BadInput(f"the token is cut off: {size - len(body)} characters are missing, or {how}")
    if joined != token:
        step = "take out the line breaks, spaces and marks of quoting, so that it is one word"
        raise BadInput(f"the token has been wrapped over several lines, as mail programs do; {step}")
    try:
        unpacker = zlib.decompressobj()
        text = unpacker.decompress(urlsafe_b64decode(body + "=" * (-len(body) % 4)), _MAX_TOKEN_BYTES)
        if len(body) != size or not unpacker.eof:
            raise ValueError("it does not end where it should")
        return _parse_invitation(json.loads(text))
    except (zlib.error, ValueError, TypeError, KeyError, AttributeError, RecursionError, BadInput):
        raise BadInput("the token is damaged: a character has been changed or added; copy it again") from None


def _parse_invitation(stored: Mapping[str, object]) -> Invitation:
    def text(name: str) -> str:
        if not isinstance(value := stored.get(name, ""), str):
            raise TypeError(name)
        return value

    rails, expires_s = stored.get("rails", {}), stored["expires_s"]
    if not (isinstance(expires_s, (int, float)) and 0 < expires_s < LATEST_S and text("bus")):
        raise ValueError("it has no end, or no bus")
    if not (isinstance(rails, dict) and all(is_name(name) and type(url) is str for name, url in rails.items())):
        raise TypeError("rails")
    settings = stored.get("settings", {})
    if not (isinstance(settings, dict) and all(type(each) is str for each in settings.values())):
        raise TypeError("settings")
    capabilities = [capability_name(each) for each in strings(stored.get("capabilities"))]
    alerts, roots = strings(stored.get("alerts")), strings(stored.get("roots"))
    keys = text("human"), text("admission"), text("secret")
    machine = machine_name(text("machine"))
    return Invitation(machine, expires_s, text("bus"), capabilities, rails, alerts, roots, *keys, settings)


def check_invitation_in_time(invitation: Invitation, now_s: float) -> Refused | None:
    if now_s < invitation.expires_s:
        return None
    when = format_time(invitation.expires_s)[:16].replace("T", " ")
    return Refused("invitation-expired", f"the invitation expired at {when} UTC; {_ASK_AGAIN}")


def fleets_time_s(seen_s: Collection[float]) -> float:
    """For a newcomer whose clock may be slow. The middle one is neither a lone fast clock nor a lone forged one."""
    return sorted(seen_s)[(len(seen_s) - 1) // 2] if seen_s else 0.0


def check_invitation_unused(invitation: Invitation, keyring: Keyring, has_appeared: bool) -> Refused | None:
    """`has_appeared` says that the name has left a trace, which is all that an open fleet has to go by."""
    name, roots = invitation.machine, {root.id for root in keyring.gate.roots}
    if invitation.roots and roots and roots.isdisjoint(invitation.roots):
        return Refused("other-fleet", "the invitation is to another fleet than the one here; check the bus folder")
    if name in keyring.departed:
        return Refused("invitation-withdrawn", f"{name} has been retired, which ended its invitation; {_ASK_AGAIN}")
    if name in keyring.members or (has_appeared and not invitation.admission):
        step = "`twinrail whoami` shows whether that was this machine; if it was none of yours, retire it"
        return Refused("invitation-used", f"the invitation has been used already: {name} has joined; {step}")
    if keyring.members_only and not invitation.admission:
        return Refused("invitation-withdrawn", f"the fleet has since been closed to strangers; {_ASK_AGAIN} --key FILE")
    latest = keyring.admissions.latest.get(name)
    if invitation.admission in keyring.statements and latest and latest.id != invitation.admission:
        return Refused(
            "invitation-withdrawn", f"{name} has been invited again, which ended this token; use the new one"
        )
    return None


def departures_in_decision(state: DecisionState, departed: Departed) -> list[Draft]:
    """Only where it changes something, since an older version cannot read the commit of such a decision."""
    rules = state.rules
    if state.done or state.status == CANCELLED:
        return []
    awaited = {each.actor for each in state.failures}
    if not state.commits:
        voters = set(rules.voters if rules.quorum in NAMED_QUORUMS else ())
        awaited |= {rules.owner or state.root.author, *(voters - {state.position.author, *state.position.standing})}
    # One that goes on under a new name must keep its one voice.
    voices = {*rules.voters} if rules.quorum in NAMED_QUORUMS else set()
    voices = {name for name in (*voices, *(each.actor for each in state.events)) if departed.get(name)}
    told = {each.machine for each in rules.departures}
    return [
        Retired(proposal_id=state.id, machine=name, heir=departed[name], project=state.project, follows=state.events)
        for name in _with_heirs(awaited | voices | {*rules.heirs.values()}, departed)
        if name not in told
    ]


def departures_in_task(state: TaskState, departed: Departed) -> list[Draft]:
    """A holder that leaves no heir needs no such word, since any machine may move a task on."""
    task = state.task
    if not (state.open or state.status == BLOCKED):
        return []
    named = {*map(machine_of, (state.sender, *task.candidates, *task.reviewers)), *state.heirs.values()}
    return [
        Renamed(topic=state.id, machine=name, heir=departed[name], project=task.project, follows=state.events)
        for name in _with_heirs(named, departed)
        if departed[name] and name not in state.heirs
    ]


def has_left(holder: str, departed: Departed) -> bool:
    """For good, and not for another name."""
    return machine_of(renamed(holder, departed)) in departed


def _with_heirs(names: Iterable[str], departed: Departed) -> Iterator[str]:
    """Those that have left, and their heirs that have too."""
    seen = set()
    for name in sorted(names):
        while name in departed and name not in seen:
            seen.add(name)
            yield name
            name = departed[name]
