"""The names of shard files: whose they are, and in which order they were written."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

SEGMENT_BYTES = 2 * 1024 * 1024
KEPT_BY = " (kept by "


class Shard:
    __slots__ = ("conflict_copy", "name", "owner", "packed", "segment")

    def __init__(self, name: str, owner: str, segment: int, conflict_copy: bool, packed: bool) -> None:
        self.name = name
        self.owner = owner
        self.segment = segment
        self.conflict_copy = conflict_copy
        self.packed = packed


def shard_name(machine: str, segment: int) -> str:
    return f"log-{machine}.jsonl" if segment == 1 else f"log-{machine}.{segment:06d}.jsonl"


def kept_name(writer: str, keeper: str) -> str:
    """The file in which one machine gives back another's events. Every reader takes it for a conflict copy."""
    return f"log-{writer}{KEPT_BY}{keeper}).jsonl"


def parse_name(name: str) -> Shard | None:
    """None for a file that is no shard, such as a sync tool's temporary file."""
    upper = name.upper()
    packed = upper.endswith(".JSONL.GZ")
    if not upper.startswith("LOG-") or not (packed or upper.endswith(".JSONL")):
        return None
    stem = upper[4 : -9 if packed else -6]
    original = _without_conflict_mark(stem) if " " in stem or ".SYNC-CONFLICT-" in stem else stem
    owner, dot, number = original.rpartition(".")
    if dot and len(number) == 6 and number.isascii() and number.isdigit():
        return Shard(name, owner, int(number), original != stem, packed)
    return Shard(name, original, 1, original != stem, packed)


def shards_among(names: Iterable[str]) -> list[Shard]:
    """Each writer's files together, oldest first."""
    found = [shard for shard in map(parse_name, names) if shard]
    return sorted(found, key=lambda each: (each.owner, each.segment, each.conflict_copy, not each.packed, each.name))


def placeholder_for(name: str) -> str | None:
    """The shard that an iCloud placeholder stands for."""
    return name[1:-7] if name.startswith(".") and name.endswith(".icloud") and parse_name(name[1:-7]) else None


def _without_conflict_mark(stem: str) -> str:
    """Syncthing adds `.sync-conflict-…`, iCloud ` 2`, and Dropbox, Nextcloud and Google Drive ` (…)`."""
    stem = stem.partition(".SYNC-CONFLICT-")[0].partition(" (")[0]
    start, _, copy = stem.rpartition(" ")
    return start if start and copy.isdigit() else stem
