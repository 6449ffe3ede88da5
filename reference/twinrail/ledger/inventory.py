"""Which lines some shard files hold, in little memory."""

from __future__ import annotations

from twinrail.ledger.lines import Mark, bare_line, shard_chunks
from twinrail.protocol import digest as hashing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from twinrail.protocol.events import Event
    from twinrail.system.files import Files


class Inventory:
    def __init__(self, files: Files, paths: Iterable[str]) -> None:
        """It takes time in proportion to the files' size. Raises `OSError`."""
        self._digests: set[bytes] = set()
        for path in paths:
            try:
                for chunk in shard_chunks(files, path, Mark(), (files.stamp(path) or (0, 0))[0]):
                    self._digests.update(hashing.sha256(bare_line(line)).digest()[:16] for line in chunk.split(b"\n"))
            except OSError as error:
                # With no number it is damaged compression, which is a loss to make good and not an outage.
                if error.errno is not None:
                    raise

    def lacks(self, event: Event) -> bool:
        return bytes.fromhex(event.hash[:32]) not in self._digests

    def add(self, event: Event) -> None:
        self._digests.add(bytes.fromhex(event.hash[:32]))
