"""The file that a message hands over, as its event describes it."""

from __future__ import annotations

from unicodedata import category

from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Msg
from twinrail.protocol.events import Event
from twinrail.protocol.names import is_device, is_name
from twinrail.protocol.record import Record
from twinrail.quick import sha256

FOLDER = "_handoff"
MAX_BYTES = 25 * 1024 * 1024
KEEP_S = 30 * 86400.0
_MAX_NAME_BYTES = 120


class HandedFile(Record):
    name: str
    size_bytes: int
    sha256: str
    sender: str
    stored_s: int

    @property
    def path(self) -> str:
        """Within the bus folder."""
        return f"{FOLDER}/{stored_name(self.sender, self.stored_s, self.sha256)}"

    def description(self) -> dict[str, object]:
        """What the message holds in `file`."""
        return {"name": self.name, "size": self.size_bytes, "sha256": self.sha256, "stored": self.stored_s}

    def holds(self, data: bytes) -> bool:
        return sha256(data).hexdigest() == self.sha256


def check_way(*, by_folder: bool, by_rail: bool) -> Refused | None:
    """A file is too large for an event, so it needs a way of its own."""
    if by_folder or by_rail:
        return None
    reason = "a file travels only through the bus folder or a Git rail, and neither is there; send text or a link"
    return Refused("no_folder", reason)


def pack(name: str, data: bytes, sender: str, now_s: float) -> HandedFile:
    return HandedFile(safe_name(name), len(data), sha256(data).hexdigest(), sender, int(now_s))


def stored_name(machine: str, time_s: int, digest: str) -> str:
    """No part of it comes from the sender's wording."""
    return f"{machine}.{time_s}-{digest[:16]}.bin"


def stored_at_s(name: str, machine: str) -> int | None:
    """When one of `machine`'s own files was stored; None for any other name."""
    time, _, start = name.removeprefix(f"{machine}.").removesuffix(".bin").partition("-")
    if not (time.isascii() and time.isdigit() and _is_hex(start)):
        return None
    return int(time) if name == stored_name(machine, int(time), start) else None


def file_of(event: Event) -> HandedFile | None:
    """None if it describes no file, or none that is usable."""
    file = event.file if isinstance(event, Msg) else None
    if type(file) is not dict or not is_name(event.actor):
        return None
    name, size, digest, time_s = (file.get(key) for key in ("name", "size", "sha256", "stored"))
    if not (type(name) is str and type(digest) is str and type(size) is int and type(time_s) is int):
        return None
    if not (0 <= size <= MAX_BYTES and 0 <= time_s < 1e12 and len(digest) == 64 and _is_hex(digest)):
        return None
    return HandedFile(safe_name(name), size, digest, event.actor, time_s)


def safe_name(name: str) -> str:
    """One plain file name on every system: no folder, drive, stream or device, and not hidden or like an option."""
    last = name[-1000:].replace("\\", "/").rpartition("/")[2]
    plain = "".join(char if _is_plain(char) else "_" for char in last)
    plain = plain.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore").lstrip(".- ").rstrip(". ")
    return f"_{plain}" if is_device(plain) else plain or "file"


def _is_plain(char: str) -> bool:
    """Words need their accents, vowel signs and joiners. No space but the usual one means anything to a shell."""
    return char.isalnum() or char in "._-\u200c\u200d" or category(char) in ("Mn", "Mc", "Zs", "So")


def _is_hex(text: str) -> bool:
    return not text.strip("0123456789abcdef")
