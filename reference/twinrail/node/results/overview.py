"""What awaits a machine, and who its peers are."""

from __future__ import annotations

from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from twinrail.node.results.rooms import Agent


class Pending(Record):
    id: str
    action: str
    """`respond`, `commit` or `verify` for a decision; `ack` or `result` for a task."""
    from_: str
    subject: str
    position: str
    details: object
    tier: int | None
    position_hash: str | None
    unverified: bool = False
    """A task that was found on the board."""

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_json().items() if value or key != "unverified"}


class Peer(Record):
    name: str
    live: bool
    capabilities: Sequence[str]
    since: str | None
    """When it became live."""
    last_seen: str | None
    open_tasks: int
    label: str
    role: str
    agents: Sequence[Agent] = ()
    """Those that have joined."""

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_json().items() if value or key != "agents"}
