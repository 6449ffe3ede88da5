"""What `Node` returns. Each `to_json()` is what the command line prints with `--json`."""

from __future__ import annotations

from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from twinrail.protocol.proofs import Check


class Entry(Record):
    """One event in a history."""

    event_id: str
    type: str
    actor: str
    ts: str
    hash: str
    text: str
    reason: str
    """Why it does not count, or why the human is asked. Otherwise empty."""
    fields: Mapping[str, Any]
    """The event as it was written."""

    def to_json(self) -> dict[str, Any]:
        return {**self.fields, "hash": self.hash, **({"reason": self.reason} if self.reason else {})}


class Verification(Record):
    machine: str
    proof: str
    grade: str
    """`check` for a command that was run, `evidence` for something that can be looked up, else `claim`."""
    passed: bool
    check: Check | None


class Decision(Record):
    id: str
    status: str
    tier: int
    subject: str
    position: str
    """The text that gets applied: the subject, or the latest counter."""
    details: object
    """Of the position. A counter does not inherit the details that it replaces."""
    done: bool
    position_hash: str
    author: str
    """Of the position."""
    proposer: str
    owner: str
    """A machine, or `any`."""
    quorum: int | str
    risks: Sequence[str]
    accepted_by: Sequence[str]
    rejected_by: Sequence[str]
    approved: bool
    committed_by: Sequence[str]
    proofs: Sequence[Verification]
    escalations: Sequence[Entry]
    """Those that still await the human."""
    objections: Sequence[Entry]
    """Those that came too late to stop the commit."""
    events: Sequence[Entry]
    ignored: Sequence[Entry]
    waiting: Sequence[Entry]
    """Uncounted until the events that they name arrive."""


class Receipt(Record):
    to: str
    status: str
    """`sent`, `read`, `acked` or `done`; for a task also `failed`, `declined`, `moved` or `late`."""


class Result(Record):
    machine: str
    text: str
    evidence: str
    failed: bool
    late: bool


class Task(Record):
    id: str
    status: str
    holder: str | None
    epoch: int
    from_: str
    to: str
    text: str
    criteria: str
    scope: str
    candidates: Sequence[str]
    failover: bool
    result: Result | None
    late_results: Sequence[Result]
    receipts: Sequence[Receipt]
    events: Sequence[Entry]
    ignored: Sequence[Entry]


class Message(Record):
    id: str
    from_: str
    to: str
    text: str
    ts: str
    kind: str
    """`message`, `task`, `result`, or `notice` for what twinrail itself says."""


class MessageStatus(Record):
    id: str
    status: str
    """`read` once every recipient has read it; until then `sent`."""
    from_: str
    to: str
    text: str
    receipts: Sequence[Receipt]


class Sent(Record):
    id: str
    rails: Mapping[str, str]
    """`ok`, `down` or `off` for each rail. `ok` says that the rail took it, not that anybody has read it."""

    @property
    def delivered(self) -> bool:
        return "ok" in self.rails.values()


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


class Action(Record):
    id: str
    action: str
    """`accept`, `commit`, `escalate`, `remind`, `move` or `alert`."""
    reason: str


class Tick(Record):
    actions: Sequence[Action]
    arbiter: str | None
    dry: bool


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
