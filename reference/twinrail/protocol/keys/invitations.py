"""An invitation, the token that holds it, and when one may be used."""

from __future__ import annotations

import json
import re
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping, Sequence

from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.events import LATEST_S, format_time, strings
from twinrail.protocol.keys.keyring import Keyring
from twinrail.protocol.names import capability_name, is_name, machine_name
from twinrail.protocol.record import Record

PREFIX = "twinrail1_"
_SHAPE = re.compile(PREFIX + r"([0-9]{1,5})_([A-Za-z0-9_-]*)")
# What mail programs put into a long line: breaks, marks of quoting, and the `=` of quoted-printable.
_WRAPPING = re.compile(r"[\s>=|\u00ad\u200b]+")
_MAX_BYTES = 64 * 1024
MAX_SETTINGS_BYTES = 48 * 1024
"""As JSON."""
_ASK_AGAIN = "ask for a new one with `twinrail invite`"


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


def encode(invitation: Invitation) -> str:
    """One word. Its length tells a cut from other damage, which zlib's checksum finds."""
    body = urlsafe_b64encode(zlib.compress(json.dumps(invitation.to_json()).encode(), 9)).decode().rstrip("=")
    return f"{PREFIX}{len(body)}_{body}"


def parse(token: str) -> Invitation:
    """Raises `BadInput`, which repeats nothing of the token."""
    token = token.strip().strip("\"'`<>\ufeff")
    if token.startswith("[redacted"):
        raise BadInput("the token was redacted, since it went through twinrail; pass it on by another way")
    joined = _WRAPPING.sub("", token)
    if not (shape := _SHAPE.fullmatch(joined)):
        if joined and PREFIX.startswith(joined.rstrip("0123456789")):
            raise BadInput("the token is cut off after its first letters; copy it again, whole")
        if joined.startswith(PREFIX):
            raise BadInput("the token is damaged: it holds characters that no token has; copy it again")
        raise BadInput(f"that is no invitation, or its start is cut off: a token begins with {PREFIX}; copy it again")
    size, body = int(shape[1]), shape[2]
    if len(body) < size:
        how = "it may have been wrapped over several lines; copy it again, whole and as one line"
        raise BadInput(f"the token is cut off: {size - len(body)} characters are missing, or {how}")
    if joined != token:
        step = "take out the line breaks, spaces and marks of quoting, so that it is one word"
        raise BadInput(f"the token has been wrapped over several lines, as mail programs do; {step}")
    try:
        unpacker = zlib.decompressobj()
        text = unpacker.decompress(urlsafe_b64decode(body + "=" * (-len(body) % 4)), _MAX_BYTES)
        if len(body) != size or not unpacker.eof:
            raise ValueError("it does not end where it should")
        return _invitation(json.loads(text))
    except (zlib.error, ValueError, TypeError, KeyError, AttributeError, RecursionError, BadInput):
        raise BadInput("the token is damaged: a character has been changed or added; copy it again") from None


def _invitation(stored: Mapping[str, object]) -> Invitation:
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


def check_in_time(invitation: Invitation, now_s: float) -> Refused | None:
    if now_s < invitation.expires_s:
        return None
    when = format_time(invitation.expires_s)[:16].replace("T", " ")
    return Refused("invitation-expired", f"the invitation expired at {when} UTC; {_ASK_AGAIN}")


def check_unused(invitation: Invitation, keyring: Keyring, has_appeared: bool) -> Refused | None:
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
