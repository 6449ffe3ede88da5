"""Who has joined, who is in a channel, and whose words count there."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

from twinrail.protocol import topics
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Addressed, AgentEvent, Member
from twinrail.protocol.events import Draft, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class Listings(Protocol):
        """The message ledger, as `Event.filing` groups it. A rule reads only as far back as it needs."""

        def newest(self, listing: str, limit: int, /, *, above: float = ...) -> Sequence[Event]: ...

        def listings(self, prefix: str, /) -> Sequence[str]: ...

        def events_of(self, topic: str, /) -> Sequence[Event]: ...


Age = Callable[[Event], float]
"""How many seconds ago an event was written, as far as this machine can tell."""

JUST_AFTER_S = 0.0015
"""A machine whose clock is behind an event stamps its answer a millisecond after it, whatever the time."""


def history(events: Listings, listing: str) -> Iterator[Event]:
    """Newest first. Nearly every caller stops at the first, so it is read in growing steps."""
    given, limit = 0, 1
    while page := events.newest(listing, limit)[given:]:
        yield from page
        given, limit = given + len(page), 8 * limit


def check_agent(agent: str) -> Refused | None:
    if agent:
        return None
    return Refused("not_agent", "this is for an agent; set TWINRAIL_AGENT to its name")


def check_human(agent: str) -> Refused | None:
    if agent:
        return Refused("not-human", f"{agent} is an agent; ask the human to run this in their own terminal")
    return None


def require_joined(profile: AgentEvent | None, writer: str) -> AgentEvent:
    if profile is None or not profile.present:
        raise Refused("not_joined", f"{writer} has not joined, so nobody would see it; join first")
    return profile


def join(
    last: AgentEvent | None, agent: str, folder: str, branch: str, status: str, project: str, now: str
) -> list[Draft]:
    """Nothing if the `last` profile says it all."""
    said = last and last.present and last.since and (last.folder, last.branch, last.status, last.works_in)
    if said == (folder, branch, status, project):
        return []
    since = last.since if last and last.since else now
    return [
        AgentEvent(
            agent=agent, present=True, folder=folder, branch=branch, status=status, since=since, works_in=project
        )
    ]


def check_member(room: str, agent: str, channels: Collection[str]) -> Refused | None:
    """An agent writes only in the `channels` that it has joined. The human and scripts write anywhere."""
    if agent and room.startswith("#") and room not in channels:
        return Refused("not_member", f"you are not in {room}; join it first", {"room": room})
    return None


def by_member(events: Listings, event: Addressed) -> bool:
    """Whether it passed `check_member` when it was written. Its writer's own earlier events tell."""
    if not check_member(event.to, event.agent, ()):
        return True
    changes = history(events, f"{topics.MEMBER}{event.writer} {event.to}")
    last = next((change for change in changes if change.seq <= event.seq), None)
    return isinstance(last, Member) and last.present


def current_topic(events: Listings, channel: str) -> Event | None:
    """The TOPIC that counts."""
    changes = history(events, topics.TOPIC + channel)
    return next((each for each in changes if isinstance(each, Addressed) and by_member(events, each)), None)
