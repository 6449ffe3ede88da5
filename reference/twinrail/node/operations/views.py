"""What a tick did, how a rail is, and what the monitor, doctor and schedule found."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.protocol.errors import Problem
from twinrail.protocol.event_types import Accept, Block, Commit, Escalate, Follow, Notice, Start
from twinrail.protocol.events import Draft
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import ActionName, RailState, Scheduler

_ACTION_OF: dict[type[Draft], ActionName] = {
    Accept: "accept",
    Commit: "commit",
    Escalate: "escalate",
    Notice: "remind",
    Start: "start",
    Block: "block",
    Follow: "follow",
}


class Action(Record):
    id: str
    action: ActionName
    reason: str


def action_of(topic: str, draft: Draft, reason: str) -> Action:
    """For what a tick writes to move a decision, or a waiting task."""
    return Action(topic, _ACTION_OF[type(draft)], reason)


class Tick(Record, frozen=False):
    actions: Sequence[Action]
    arbiter: str | None
    dry: bool


class RailStatus(Record):
    name: str
    url: str
    """With its secret masked. Empty for the folder and for a command."""
    status: RailState
    reason: str
    two_way: bool
    alerts: bool
    behind: int
    """Events that it has yet to post."""


class Report(Record, frozen=False):
    problems: Sequence[Problem]
    notes: Sequence[Problem] = ()
    """Worth knowing, but not wrong."""


class Schedule(Record, omit_empty=("follow", "running")):
    using: Scheduler
    entry: str
    every_min: int
    settings_file: str
    installed: bool
    """By this call."""
    follow: bool = False
    running: bool = False
    """A monitor is following on this machine."""


class Syncthing(Record):
    api: str
    folder: str
    """Its id for the folder that holds the bus folder."""
    in_use: bool


class Skipped(Record):
    path: str
    reason: str


class Archive(Record, frozen=False):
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
