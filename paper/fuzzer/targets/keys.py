"""Key files and signatures, and the fold of key statements into a keyring."""

from __future__ import annotations

import json
import zlib
from base64 import b64encode, urlsafe_b64encode

from fuzzer.case import bomb
from fuzzer.target import Target, require, text_of
from fuzzer.targets.events import FIELDS
from twinrail import BadInput
from twinrail.ledger.trust.keybook import parse_pins
from twinrail.protocol.keys import members, signatures, statements
from twinrail.protocol.keys.keyring import Keyring, Pins
from twinrail.protocol.keys.members import Invitation
from twinrail.system import json_input

_STATEMENT_FIELDS = (
    "kind",
    "key",
    "machine",
    "name",
    "parent",
    "fleet",
    "rivals",
    "roots",
    "root",
    "parts",
    "accounts",
    "members",
    "expires",
    "heir",
)


def _blob(*parts: bytes) -> bytes:
    return b"".join(len(part).to_bytes(4, "big") + part for part in parts)


_PUBLIC = [_blob(b"ssh-ed25519", bytes([fill]) * 32) for fill in range(4)]
_KEYS = [b64encode(each).decode() for each in _PUBLIC]
_SIGNATURE = b"SSHSIG\0\0\0\1" + _blob(_PUBLIC[0], b"fleet", b"", b"sha512", _blob(b"ssh-ed25519", bytes(64)))
_PRIVATE = b"openssh-key-v1\0" + _blob(b"none", b"none", b"") + b"\0\0\0\1" + _blob(_PUBLIC[0], b"")


def key_files(data: bytes) -> None:
    """As it is, and as the bytes within the base64."""
    for text in (text_of(data), b64encode(data).decode()):
        for key in signatures.keys_in(text):
            signatures.fingerprint(key)
        signatures.public_half(f"-----BEGIN OPENSSH PRIVATE KEY-----\n{text}")
        signatures.claimed_key(signatures.unarmoured(text) or text)
    if signatures.claimed_tag(data):
        signatures.split(data, _KEYS[0])


def key_seeds() -> list[str | bytes]:
    signature = b64encode(_SIGNATURE).decode()
    putty = f"---- BEGIN SSH2 PUBLIC KEY ----\nComment: a\\\nb\n{_KEYS[0]}\n---- END SSH2 PUBLIC KEY ----"
    signed = signatures.with_signature(b'{"a":1}', signature)
    return [f"ssh-ed25519 {_KEYS[0]} me", putty, signatures.armoured(signature), signed, *_PUBLIC, _SIGNATURE, _PRIVATE]


def keyring(data: bytes) -> None:
    """Each line is a statement, taken as signed by every key."""
    bodies = [body for body in map(json_input.parse_reply, data.split(b"\n")) if isinstance(body, dict)]
    found: dict[str, statements.KeyStatement] = {}
    for at, body in enumerate(bodies):
        # A number stands for an earlier statement's name. A name is a hash, so none can name itself or a later one.
        parent = body.get("parent")
        later = isinstance(parent, str) and parent.isdigit() and parent not in found
        found[str(at)] = statements.KeyStatement(str(at), {**body, "parent": "unknown"} if later else body, _KEYS)
    pins = Pins()
    for _ in range(2):
        ring = Keyring(found, pins).settled()
        pins = parse_pins(json.loads(json.dumps(ring.pins.to_json())))
        ring.grants_to("HUB")


def statement_seeds() -> list[str]:
    keeps = {"keeps": {"answers": ["a"], "deeds": ["1"]}, "parts": ["9"]}
    signed = {"fleet": ["2"], "turn": 1, **keeps}
    bodies = [
        {"kind": statements.MACHINE, "machine": "HUB", "key": _KEYS[0], "parent": ""},
        {"kind": statements.MACHINE, "machine": "HUB", "key": _KEYS[1], "parent": "0", **keeps},
        {"kind": statements.FIRST_HUMAN, "name": "first", "key": _KEYS[2], **keeps},
        {"kind": statements.ADD_HUMAN, "name": "second", "key": _KEYS[3], **signed},
        {"kind": statements.PHONE, "accounts": ["a"], "recorders": {"HUB": "0"}, **signed},
        {"kind": statements.TRUST, "machine": "HUB", "deed": "0", "rivals": ["1"], **signed},
        {"kind": statements.REVOKE, "machine": "HUB", "parent": "1", **signed},
        {"kind": statements.CONFIRM, "root": "2", **signed},
        {"kind": statements.REMOVE_HUMAN, "key": _KEYS[3], **signed},
        {"kind": statements.PART, **keeps},
    ]
    return ["\n".join(map(json.dumps, bodies[:size])) for size in (5, 6, len(bodies))]


def token(data: bytes) -> None:
    """As it is, and as what a token holds, since hardly a change to a token gets past its checksum."""
    packed = urlsafe_b64encode(zlib.compress(data)).decode().rstrip("=")
    is_token = data.startswith(members.TOKEN_PREFIX.encode())
    invitation = members.read_token(text_of(data) if is_token else f"{members.TOKEN_PREFIX}{len(packed)}_{packed}")
    members.check_invitation_in_time(invitation, 2e9)
    require(members.read_token(members.token_of(invitation)).machine == invitation.machine, "it does not read back")


def token_seeds() -> list[str]:
    rails, keys = {"git": "git+ssh://git@example.org/fleet.git"}, ("SHA256:x", "0" * 32, "secret")
    some = [Invitation("PI", 1.8e9, "~/bus"), Invitation("PI", 1.8e9, "none", ["gpu"], rails, ["git"], ["1"], *keys)]
    return [*map(members.token_of, some), *(json.dumps(each.to_json()) for each in some)]


TARGETS = (
    Target("tokens", token, token_seeds, (BadInput,), bombs=(bomb("twinrail1_9_", "> \n"), bomb("", "["))),
    Target("key-files", key_files, key_seeds, bombs=(bomb("", "AAAA"), bomb("BEGIN SSH2 PUBLIC KEY", "\\\n"))),
    Target("deeds", keyring, statement_seeds, words=[*FIELDS, *_STATEMENT_FIELDS]),
)
