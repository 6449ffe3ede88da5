"""Who is there, who is in which channel, and who has claimed what: read-only questions to the message ledger."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.sightings import TRAVEL_S
from twinrail.ledger.ledger import Ledger
from twinrail.node.transaction import Transaction
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.event_types import AgentEvent, ClaimEvent, Lost, Member, StopEvent
from twinrail.protocol.events import Damage, Draft, Event, parse_time
from twinrail.protocol.mail.letters import NOT_JOINED, Joining
from twinrail.protocol.names import ALL, inbox, is_name
from twinrail.protocol.projects import overlap
from twinrail.protocol.rooms import claims
from twinrail.protocol.rooms.participants import current_topic
from twinrail.protocol.text import one_line, suggestion
from twinrail.system.local_state import CacheFile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BEFORE_JOINING_S = 86400.0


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


def joining(messages: Ledger, agent: str, fleet: FleetView) -> Joining:
    """An agent gets what was said to everybody from a day before it first joined. Call it under the state lock.

    What the joining saw is kept locally. Should that be lost, its `seq` still tells what was written in sight of it.
    """
    first = messages.oldest(topics.AGENT + inbox(messages.machine, agent)) if agent else None
    if not isinstance(first, AgentEvent):
        return NOT_JOINED
    file = CacheFile(fleet.state, "joinings", _parse_joinings)
    known = file.read()
    kept = known[agent] if agent in known and known[agent].seq == first.seq else None
    # One that lies in the future was dated by a fast clock, which has been set right since.
    if kept and kept.since_s + _BEFORE_JOINING_S <= fleet.now_s + TRAVEL_S:
        return kept
    try:
        since_s = min(parse_time(first.since), fleet.now_s) - _BEFORE_JOINING_S
    except Damage:
        return NOT_JOINED
    seen = kept.seen if kept else {machine: head.n for machine, head in messages.heads.items()}
    known[agent] = Joining(first.seq, seen, since_s, fleet.sightings.on_slow_clocks(since_s))
    file.write(known)
    return known[agent]


def _parse_joinings(stored: dict[str, Any]) -> dict[str, Joining]:
    return {
        agent: Joining(
            int(each["seq"]),
            {machine: int(n) for machine, n in each["seen"].items()},
            float(each["since_s"]),
            {machine: float(time_s) for machine, time_s in each["slow_since_s"].items()},
        )
        for agent, each in stored.items()
    }


def joined(messages: Ledger) -> list[AgentEvent]:
    profiles = [each for each in messages.currents(topics.AGENT) if isinstance(each, AgentEvent)]
    is_out = _out_of(messages)
    return [x for x in profiles if x.present and is_name(x.actor) and is_name(x.agent) and not is_out(x.actor)]


def _out_of(messages: Ledger) -> Callable[[str], bool]:
    """Tells whether a machine has left the fleet, and its agents with it."""
    trust = messages.trust()
    return lambda machine: bool(trust and machine != messages.machine and trust.keyring.is_out(machine))


def absent_from(messages: Ledger, fleet: FleetView, project: str) -> set[str]:
    """The machines on which no agent gets this project's broadcasts: outdated ones, and those that work in others."""
    profiles = joined(messages)
    present = {each.actor for each in profiles if overlap(each.works_in, project)}
    return {*fleet.outdated, *(each.actor for each in profiles if each.actor not in present)}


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
    is_out = _out_of(messages)
    return [x.writer for x in memberships(messages) if x.present and x.to == channel and not is_out(x.actor)]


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


def lost_claims(tx: Transaction) -> list[Draft]:
    """A LOST for each live claim that an earlier one overlaps."""
    return settled_claims(tx.messages, tx.fleet)[1]


def settled_claims(messages: Ledger, fleet: FleetView) -> tuple[list[ClaimEvent], list[Draft]]:
    """The claims that hold, and a LOST for each that does not."""
    running = claims.running(messages, fleet.now_s, fleet.sightings.dated_s)
    return claims.settle(messages, of_members(running, fleet))


def of_members(some: Iterable[ClaimEvent], fleet: FleetView) -> list[ClaimEvent]:
    """A machine that has left cannot release its claims, so they end with it."""
    return [each for each in some if not (fleet.keyring and fleet.keyring.is_out(each.actor))]


def is_unfounded(messages: Ledger, event: Event) -> bool:
    """Whether it tells of a lost claim, and nothing here bears that out. The winning claim may yet arrive."""
    return isinstance(event, Lost) and not claims.is_lost(messages, event.topic)
