"""The overview, the lists and the transcript, as callers see them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from twinrail.node.decisions.views import Decision
from twinrail.node.history import Entry
from twinrail.node.mail.views import Receipt
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.node.rooms.views import Agent
    from twinrail.node.tasks.views import Task
    from twinrail.protocol.vocabulary import GateStatus, HeadlineKind, HeadlineStatus, SaidKind, SaidStatus, Step


class Listing(Record, frozen=False):
    entries: Sequence[Decision | Task]
    """The latest to change first."""
    older: str | None
    """Give this as `before` to look further. None once there is nothing left to look at."""


class Plan(Record, frozen=False):
    id: str
    """Of the step that was asked for, or of its latest retry."""
    steps: Sequence[Decision | Task]
    """Each follows those in its `after`, which names steps of this list. A retry stands in for the tries before it."""
    cut: bool
    """There are more than these, which are the nearest 200."""


class Outlook(Record, frozen=False):
    arbiter: str | None
    gate: GateStatus
    """As in `Keys`."""
    untaken: Sequence[Task]
    """Tasks that have had no ACK in time, or ran out of candidates in the last week. The newest 50."""
    objected: Sequence[Decision]
    """Those whose `objections`, here with any call for the human, came too late for the commit. The newest 50."""
    more: int
    """How many of those two kinds are not listed."""
    marks: Mapping[str, str]
    """By id, what `dismiss` takes. A mark changes when there is news."""
    repeating: Sequence[Decision]
    """The held commands that may run again and again just now."""


class Ignored(Record, frozen=False):
    id: str
    """Of the decision, task or message that the event belongs to."""
    event: Entry


class Pending(Record, omit_empty=("unverified", "project")):
    id: str
    action: Step
    """`respond`, `commit` or `verify` for a decision; `ack`, `result` or `review` for a task."""
    from_: str
    subject: str
    position: str
    details: Any
    tier: int | None
    position_hash: str | None
    unverified: bool = False
    """A task that was found on the board."""
    project: str = ""


class Peer(Record, omit_empty=("agents", "outdated"), frozen=False):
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
    outdated: bool = False
    """It runs an older twinrail, which skips what belongs to a project."""


class Said(Record, omit_empty=("project", "superseded_by")):
    id: str
    conversation: str
    kind: SaidKind
    """Only a search gives a `note`, whose `to` is its topic. A `decision` comes from a search, or with outcomes."""
    from_: str
    to: str
    text: str
    ts: str
    status: SaidStatus
    """That of the message, task, form or decision; `stopped` or `lifted` for a stop; empty for a note."""
    receipts: Sequence[Receipt] = ()
    unverified: bool = False
    project: str = ""
    superseded_by: str = ""
    """As in `Decision`."""


class Transcript(Record, omit_empty=("newer",), frozen=False):
    entries: Sequence[Said]
    """Newest first."""
    older: str | None
    """Give this as `before` for the next page. None on the last."""
    newer: bool = False
    """With `around`: later entries exist."""


class Conversation(Record):
    name: str
    last: Said


class Headline(Record, omit_empty=("outcome", "waits_for", "superseded_by", "project"), frozen=False):
    id: str
    kind: HeadlineKind
    status: HeadlineStatus
    text: str
    """A decision's position, a task's text or a form's title."""
    ts: str
    """When it ended or was committed. Until then, when it was put forward."""
    verified: bool = False
    """A decision that is done, or a task that has passed its review."""
    outcome: str = ""
    """A task's result; or why it failed, was refused or is not moving."""
    waits_for: Sequence[str] = ()
    """Machines, agents or `HUMAN`."""
    superseded_by: str = ""
    project: str = ""


class Brief(Record, frozen=False):
    since: str
    decided: Sequence[Headline]
    """Decisions that are committed, the latest first."""
    done: Sequence[Headline]
    """Tasks."""
    failed: Sequence[Headline]
    """Tasks that ended badly or are blocked, and decisions that were rejected or withdrawn."""
    waiting: Sequence[Headline]
    """All that is open, however old. What needs the human comes first."""
    more: Mapping[str, int]
    """By the name of each list that was cut short, how many it leaves out."""
