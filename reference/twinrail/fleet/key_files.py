"""The files about keys in the bus folder: each machine's public key, and the list of revoked machines."""

from __future__ import annotations

import os

from twinrail.protocol.keys import signatures
from twinrail.system.files import decode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.ledger.logs.shards import BusFolder
    from twinrail.system.files import Files

SIGNERS = "_engine/signers"
REVOKED = f"{SIGNERS}/REVOKED.txt"
_MAX_BYTES = 64 * 1024


class KeyFiles:
    """Methods raise `OSError`."""

    def __init__(self, files: Files, folder: BusFolder) -> None:
        self._files, self._folder = files, folder
        self._names = {name.upper(): name for name in files.names(folder.join(SIGNERS)) or ()}

    def machines(self) -> list[str]:
        return sorted(name[:-4] for name in self._names if name.endswith(".PUB"))

    def keys_of(self, machine: str) -> list[str] | None:
        """None if there is no such file."""
        text = self._text(f"{machine}.PUB")
        return None if text is None else signatures.keys_in(text)

    def revoked(self) -> list[str]:
        """Names are parted by lines, commas or spaces, and `#` starts a comment."""
        lines = (line.partition("#")[0].replace(",", " ") for line in (self._text("REVOKED.TXT") or "").split("\n"))
        words = (word.strip("\"';").upper().removesuffix(".PUB") for line in lines for word in line.split())
        return list(dict.fromkeys(filter(None, words)))

    def revoked_at_s(self) -> float:
        """Sync tools keep a file's time, so readers agree on it however late they look."""
        try:
            return os.path.getmtime(self._path("REVOKED.TXT"))
        except OSError:
            return float("inf")

    def _path(self, upper: str) -> str:
        return self._folder.join(f"{SIGNERS}/{self._names[upper]}")

    def _text(self, upper: str) -> str | None:
        try:
            return decode(self._files.read(self._path(upper), 0, _MAX_BYTES)) if upper in self._names else None
        except FileNotFoundError:
            return None


def key_path(machine: str) -> str:
    return f"{SIGNERS}/{machine}.pub"


def write_key(files: Files, folder: BusFolder, machine: str, key: str) -> None:
    """Raises `OSError`."""
    for relative in (SIGNERS.partition("/")[0], SIGNERS):
        files.make_folder(folder.join(relative))
    files.replace(folder.join(key_path(machine)), f"{signatures.key_line(key)} {machine}\n".encode())
