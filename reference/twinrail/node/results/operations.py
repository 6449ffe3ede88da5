"""What a tick did, and how a rail is."""

from __future__ import annotations

from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Action(Record):
    id: str
    action: str
    """`accept`, `commit`, `escalate`, `remind`, `move` or `alert`."""
    reason: str


class Tick(Record):
    actions: Sequence[Action]
    arbiter: str | None
    dry: bool


class RailStatus(Record):
    name: str
    url: str
    """With its secret masked. Empty for the folder and for a command."""
    status: str
    """`ok`, `down` or `off`."""
    reason: str
    two_way: bool
    alerts: bool
    behind: int
    """Events that it has yet to post."""
