"""What `archive` did."""

from __future__ import annotations

from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Skipped(Record):
    path: str
    reason: str


class Archive(Record):
    compressed: Sequence[str]
    """The segments, by their old paths within the bus folder."""
    skipped: Sequence[Skipped]
    """Old segments that were left as they are."""
    pruned: int
    """This machine's messages."""
    unread: int
    """Messages that were old enough, and stay because a recipient has not read them."""
    dropped: int
    """Local copies of messages that other machines have pruned."""
    dry: bool
