"""A stand-in for `ssh-keygen`. Its keys and signatures have the real shapes, and a hash in place of the mathematics.

It is patched in for the length of a run. A forger signs only with the keys that the story has given it.
"""

from __future__ import annotations

import hashlib
from base64 import b64decode, b64encode

from sim.disk import Disk
from twinrail.protocol.keys.signatures import KeygenFailed

_TYPE = b"ssh-ed25519"


def key_for(label: str) -> str:
    return b64encode(_strings(_TYPE, hashlib.sha256(label.encode()).digest())).decode()


def key_file(key: str) -> bytes:
    return f"{_TYPE.decode()} {key}\n".encode()


def signature(message: bytes, key: str) -> str:
    parts = _strings(b64decode(key), b"fleet", b"", b"sha512", _strings(_TYPE, _raw(message, key)))
    return b64encode(b"SSHSIG\0\0\0\1" + parts).decode()


def line_signature(ledger: str, bare_line: bytes, key: str, claimed: str) -> str:
    """The `sig` of an event that `key` signs, and that names the key `claimed`."""
    raw = _raw(f"twinrail {ledger} 1\n".encode() + bare_line, key)
    return f"{hashlib.sha256(b64decode(claimed)).hexdigest()[:8]}:{b64encode(raw).decode()}"


class StandIn:
    """What the product asks of its `Keygen`, on one machine's disk."""

    def __init__(self, disk: Disk, made: dict[str, str]) -> None:
        """`made` has the machine of each key that was ever generated."""
        self._disk, self._made = disk, made

    def is_there(self) -> bool:
        return True

    def works(self) -> bool:
        return True

    def generate(self, path: str, comment: str) -> str:
        key = key_for(f"{comment} {len(self._made)}")
        self._made[key] = comment.split()[-1]
        self._disk.put(path, key_file(key))
        return key

    def sign(self, message: bytes, path: str, *, human: bool = False, prompt: bool = False) -> str:
        words = self._disk.data.get(path, b"").split()
        if len(words) != 2:
            raise KeygenFailed("no such key")
        return signature(message, words[1].decode())

    def signer(self, message: bytes, given: str) -> str:
        key = b64encode(b64decode(given)[14:65]).decode()
        return key if given == signature(message, key) else ""


def _raw(message: bytes, key: str) -> bytes:
    return hashlib.sha256(key.encode() + message).digest().ljust(64, b"\0")


def _strings(*parts: bytes) -> bytes:
    return b"".join(len(part).to_bytes(4, "big") + part for part in parts)
