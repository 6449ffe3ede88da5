"""What a tick did, how a rail is, and what the monitor, doctor and schedule found."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.protocol.errors import Problem
from twinrail.protocol.record import Record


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


class Report(Record):
    problems: Sequence[Problem]
    notes: Sequence[Problem] = ()
    """Worth knowing, but not wrong."""


class Schedule(Record):
    using: str
    """`cron`, `systemd`, `launchd` or `schtasks`."""
    entry: str
    every_min: int
    settings_file: str
    installed: bool
    """By this call."""


class Syncthing(Record):
    api: str
    folder: str
    """Its id for the folder that holds the bus folder."""
    in_use: bool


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
