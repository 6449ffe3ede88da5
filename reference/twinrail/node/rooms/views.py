"""Agents, and what they share, as callers see them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from twinrail.protocol.record import Record
from twinrail.protocol.rooms.forms import Field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import AgentState, FormStatus


class Agent(Record, omit_empty=("project",)):
    name: str
    joined: bool
    state: AgentState
    """`idle` while it waits for mail, else `busy`, or `quiet` with no heartbeat. A machine is `live` or `quiet`."""
    folder: str = ""
    branch: str = ""
    status: str = ""
    channels: Sequence[str] = ()
    last_seen: str | None = None
    project: str = ""


class Channel(Record, frozen=False):
    name: str
    topic: str
    members: Sequence[str]


class Floor(Record, frozen=False):
    room: str
    holder: str | None
    reason: str
    expires: str | None
    hands: Sequence[str]
    """In the order in which they were raised."""


class Form(Record, frozen=False):
    id: str
    status: FormStatus
    title: str
    fields: Sequence[Field]
    askers: Sequence[str]
    ts: str
    answers: Mapping[str, str | Sequence[str]] | None
    reason: str
    """Why it was refused."""


class Note(Record, omit_empty=("project",)):
    id: str
    topic: str
    from_: str
    text: str
    ts: str
    project: str = ""


class Claim(Record, omit_empty=("project",)):
    id: str
    path: str
    holder: str
    reason: str
    expires: str
    project: str = ""
