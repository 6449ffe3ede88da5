"""Pages of a long history, and the fleet as its operator needs it."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.node.results.decisions import Decision
from twinrail.node.results.history import Entry
from twinrail.node.results.tasks import Task
from twinrail.protocol.record import Record


class Listing(Record):
    entries: Sequence[Decision | Task]
    """The latest to change first."""
    older: str | None
    """Give this as `before` to look further. None once there is nothing left to look at."""


class Outlook(Record):
    arbiter: str | None
    gate: str
    """As in `Keys`."""
    untaken: Sequence[Task]
    """Tasks of the last week that ran out of candidates, or have had no ACK in time. The newest 50."""


class Ignored(Record):
    id: str
    """Of the decision, task or message that the event belongs to."""
    event: Entry
