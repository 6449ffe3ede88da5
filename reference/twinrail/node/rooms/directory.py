"""Who is there, who is in which channel, and who has claimed what: read-only questions to the message ledger."""

from __future__ import annotations

from collections.abc import Iterable

from twinrail.ledger.ledger import Ledger
from twinrail.node.transaction import Transaction
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.event_types import AgentEvent, Lost, Member, StopEvent
from twinrail.protocol.events import Draft, Event
from twinrail.protocol.names import ALL, is_name
from twinrail.protocol.rooms import claims
from twinrail.protocol.rooms.members import current_topic
from twinrail.protocol.text import one_line, suggestion


class Ambiguous(BadInput):
    code = "ambiguous"

    def __init__(self, word: str, candidates: list[str]) -> None:
        super().__init__(word, candidates)
        self.word, self.candidates = word, candidates

    def __str__(self) -> str:
        return f"several agents are called {self.word}; write {' or '.join(self.candidates[:20])}"

    @property
    def extras(self) -> dict[str, object]:
        return {"candidates": self.candidates}


# Agents


def profile(messages: Ledger, inbox: str) -> AgentEvent | None:
    """An agent's last word on itself, also if that was to leave."""
    last = messages.current(topics.AGENT + inbox)
    return last if isinstance(last, AgentEvent) else None


def if_joined(messages: Ledger, inbox: str) -> AgentEvent | None:
    """Its profile, unless it has left."""
    last = profile(messages, inbox)
    return last if last and last.present else None


def joined(messages: Ledger) -> list[AgentEvent]:
    profiles = [each for each in messages.currents(topics.AGENT) if isinstance(each, AgentEvent)]
    return [each for each in profiles if each.present and is_name(each.actor) and is_name(each.agent)]


def agent_named(messages: Ledger, word: str) -> str | None:
    """The joined agent that has this bare name, if there is one. Raises `Ambiguous`."""
    candidates = [each.writer for each in joined(messages) if each.agent.lower() == word.lower()]
    if len(candidates) > 1:
        raise Ambiguous(word.lower(), candidates)
    return candidates[0] if candidates else None


def find_agent(messages: Ledger, name: str, machines: Iterable[str]) -> AgentEvent:
    """By its full or its bare name. The error may suggest one of the `machines` too."""
    profiles = {each.writer: each for each in joined(messages)}
    if found := profiles.get(agent_named(messages, name) or name):
        return found
    hint = suggestion(name, [*profiles, *machines]) or "`twinrail peers` shows who has"
    raise NotFound(f"nobody called {one_line(name, 80)} has joined; {hint}")


# Rooms


def memberships(messages: Ledger, inbox: str = "") -> list[Member]:
    """The last MEMBER event for each channel, of one inbox or of all, also if that was to leave."""
    prefix = f"{topics.MEMBER}{inbox} " if inbox else topics.MEMBER
    return [each for each in messages.currents(prefix) if isinstance(each, Member)]


def channels_of(messages: Ledger, inbox: str) -> list[str]:
    return [each.to for each in memberships(messages, inbox) if each.present]


def members(messages: Ledger, channel: str) -> list[str]:
    return [each.writer for each in memberships(messages) if each.present and each.to == channel]


def channel_topics(messages: Ledger) -> dict[str, str]:
    """For each channel that has ever had one."""
    names = [listing.removeprefix(topics.TOPIC) for listing in messages.listings(topics.TOPIC)]
    return {name: topic.text for name in names if (topic := current_topic(messages, name))}


def known_room(messages: Ledger, room: str) -> str:
    """`room`, if it is everyone or a channel that has ever been used. A slip must not look like success."""
    if room == ALL:
        return room
    names = {listing.rpartition(" ")[2] for listing in messages.listings(topics.MEMBER)}
    if room not in names:
        names.update(channel_topics(messages))
    if room not in names:
        raise NotFound(f"there is no channel {room}; {suggestion(room, names) or 'joining it makes it'}")
    return room


def stops(messages: Ledger) -> list[StopEvent]:
    """Those in force, oldest first."""
    return [each for each in messages.stops() if isinstance(each, StopEvent)]


# Claims


def claims_clash(messages: Ledger, now_s: float) -> bool:
    """Whether `lost_claims` has anything to write."""
    return bool(claims.settle(messages, claims.live(messages, now_s))[1])


def lost_claims(tx: Transaction) -> list[Draft]:
    """A LOST for each live claim that an earlier one overlaps."""
    return claims.settle(tx.messages, claims.live(tx.messages, tx.fleet.now_s))[1]


def is_unfounded(messages: Ledger, event: Event) -> bool:
    """Whether it tells of a lost claim, and nothing here bears that out. The winning claim may yet arrive."""
    return isinstance(event, Lost) and not claims.is_lost(messages, event.topic)
