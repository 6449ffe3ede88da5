"""The shapes of SSH keys and signatures, and which bytes are signed. The mathematics is all `ssh-keygen`'s.

A key is its base64 word, as in a `.pub` file. A signature is the base64 of an SSHSIG blob, without the armour.
"""

from __future__ import annotations

import json
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable

from twinrail.protocol import events
from twinrail.protocol.record import Record
from twinrail.quick import sha256

NAMESPACE = "fleet"
ED25519 = "ssh-ed25519"
KEY_TYPES = (
    ED25519,
    "ssh-rsa",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "sk-ssh-ed25519@openssh.com",
    "sk-ecdsa-sha2-nistp256@openssh.com",
)
UNSIGNED = "unsigned"
BAD = "bad-signature"
CANNOT_CHECK = events.CANNOT_CHECK
KEYGEN_ADVICE = "install OpenSSH 8.1 or later, or set SSH_KEYGEN to its ssh-keygen"

_MAGIC = b"SSHSIG\x00\x00\x00\x01"
_MAX_CHARS = 8192
_FIELD = b',"sig":"'
_TAG_CHARS, _RAW_CHARS = 8, 88
FIELD_BYTES = len(_FIELD) + _TAG_CHARS + 1 + _RAW_CHARS + 1
# RFC 8032 refuses a signature whose second half reaches this. OpenSSH does not always, and then anybody could turn
# one signed line into two.
_ORDER = 2**252 + 27742317777372353535851937790883648493


FindSigner = Callable[[bytes, str], "str | None"]
"""For a message and a signature: the key that made it; empty if it is bad; None if that cannot be told here."""


class KeygenFailed(Exception):
    """`ssh-keygen` made no key or no signature. The message says why."""


class Objection(Record):
    """Why an event does not count."""

    kind: str
    """A stable word for programs."""
    reason: str


UNCHECKED = Objection(CANNOT_CHECK, "cannot check here: ssh-keygen is missing or does not work")


def key_type(key: str) -> str:
    """Empty unless `key` is a plain public key of a kind that can sign."""
    parts = _parts(_decode(key))
    kind = parts[0].decode(errors="replace") if len(parts) > 1 else ""
    return kind if kind in KEY_TYPES else ""


def key_line(key: str) -> str:
    return f"{key_type(key)} {key}"


def keys_in(text: str) -> list[str]:
    """The keys in a `.pub` or `authorized_keys` file, or in the RFC 4716 form that PuTTY saves."""
    words = text.split()
    if "BEGIN SSH2 PUBLIC KEY" in text:
        lines = (line.strip() for line in text.replace("\\\n", "").split("\n"))
        words = ["".join(line for line in lines if ":" not in line and not line.startswith("----"))]
    return list(dict.fromkeys(word for word in (each.strip("\"'") for each in words) if key_type(word)))


def public_half(private_key: str) -> str:
    """OpenSSH's private key files show it even when they have a passphrase. Empty for any other text."""
    body = private_key.partition("-----BEGIN OPENSSH PRIVATE KEY-----")[2].partition("-----END")[0]
    blob, at = _decode("".join(body.split())), len(b"openssh-key-v1\x00")
    for _ in ("cipher", "key derivation", "its options"):
        at += 4 + int.from_bytes(blob[at : at + 4], "big")
    key = _encode(blob[at + 8 : at + 8 + int.from_bytes(blob[at + 4 : at + 8], "big")])
    return key if key_type(key) else ""


def fingerprint(key: str) -> str:
    """As `ssh-keygen -l` prints it."""
    return "SHA256:" + _encode(sha256(_decode(key)).digest()).rstrip("=")


def tag(key: str) -> str:
    """Says which of a machine's keys to try. It proves nothing."""
    return sha256(_decode(key)).hexdigest()[:_TAG_CHARS]


def is_tag(text: str) -> bool:
    return len(text) == _TAG_CHARS and not text.strip("0123456789abcdef")


def claimed_key(signature: str) -> str:
    """The key that a signature says it was made with; empty if it is no signature."""
    blob = _decode(signature)
    parts = _parts(blob[len(_MAGIC) :]) if blob.startswith(_MAGIC) else []
    key = _encode(parts[0]) if len(parts) == 5 else ""
    return key if key_type(key) else ""


def armoured(signature: str) -> bytes:
    lines = (signature[start : start + 70] for start in range(0, len(signature), 70))
    return "\n".join(["-----BEGIN SSH SIGNATURE-----", *lines, "-----END SSH SIGNATURE-----\n"]).encode()


def unarmoured(output: str) -> str:
    return "".join(output.partition("SIGNATURE-----")[2].partition("-----END")[0].split())


def json_bytes(kind: str, value: object) -> bytes:
    """What is signed for a JSON value. `kind` keeps a signature for one purpose from serving another."""
    return f"twinrail {kind} 1\n{json.dumps(value, sort_keys=True, separators=(',', ':'))}".encode()


def event_bytes(ledger: str, bare_line: bytes) -> bytes:
    return f"twinrail {ledger} 1\n".encode() + bare_line


def with_signature(bare_line: bytes, signature: str) -> bytes:
    """A line holds only the 64 bytes of an Ed25519 signature, since the rest of the blob follows from the key."""
    field = f"{tag(claimed_key(signature))}:{_encode(_decode(signature)[-64:])}"
    return bare_line[:-1] + _FIELD + field.encode() + b'"}'


def claimed_tag(line: bytes) -> str:
    """Empty if the line does not end with a signature."""
    end = line[-FIELD_BYTES - 1 :]
    fits = end.startswith(_FIELD) and end.endswith(b'"}') and end[len(_FIELD) + _TAG_CHARS :].startswith(b":")
    return end[len(_FIELD) :][:_TAG_CHARS].decode(errors="replace") if fits else ""


def split(line: bytes, key: str) -> tuple[bytes, str]:
    """A signed line as it was before signing, and its signature; that is empty unless spelled the one right way."""
    raw = _decode(line[-_RAW_CHARS - 2 : -2].decode(errors="replace"))
    bare = line[: -FIELD_BYTES - 1] + b"}"
    if len(raw) != 64 or int.from_bytes(raw[32:], "little") >= _ORDER:
        return bare, ""
    return bare, _encode(_MAGIC + _join(_decode(key), NAMESPACE.encode(), b"", b"sha512", _join(ED25519.encode(), raw)))


def check_line(find_signer: FindSigner, ledger: str, line: bytes, key: str) -> Objection | None:
    bare, signature = split(line, key)
    signer = find_signer(event_bytes(ledger, bare), signature)
    if signer is None:
        return UNCHECKED
    return None if signer else Objection(BAD, "bad signature: the line is not what its machine signed")


def _join(*parts: bytes) -> bytes:
    return b"".join(len(part).to_bytes(4, "big") + part for part in parts)


def _parts(blob: bytes) -> list[bytes]:
    """SSH's strings, each after its length. Nothing if they do not fill `blob` exactly."""
    parts, at = [], 0
    while at + 4 <= len(blob):
        size = int.from_bytes(blob[at : at + 4], "big")
        parts.append(blob[at + 4 : at + 4 + size])
        at += 4 + size
    return parts if at == len(blob) else []


def _encode(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()


def _decode(text: str) -> bytes:
    """Nothing unless `text` is the one spelling of its bytes."""
    try:
        data = a2b_base64(text) if len(text) <= _MAX_CHARS else b""
    except ValueError:
        return b""
    return data if _encode(data) == text else b""
