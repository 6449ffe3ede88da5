"""The floor: while somebody holds it, the other agents in that room keep quiet.

Each change names the next term, and counts only if its guard passes against a change of the term before.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.event_types import FloorEvent, Hand, Notice, Renew
from twinrail.protocol.events import Draft, Event, logical_order, positive
from twinrail.protocol.record import Record
from twinrail.protocol.rooms.participants import JUST_AFTER_S, Age, by_member, history
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.rooms.participants import Listings

MAX_LEASE_S = 600.0
HAND_UP_S = 3600.0
TRACED_TERMS = 16
"""How far back a change is traced. The limit keeps the cost of a fold apart from the length of the ledger."""
_RENEW_AT = 0.75


class Lease(Record):
    grant: FloorEvent
    left_s: float


class FloorState(Record):
    room: str
    last: FloorEvent | None
    """The change in force."""
    lease: Lease | None
    """None while the floor is free."""
    hands: Sequence[str]
    """Who waits for it, longest first."""

    @property
    def holder(self) -> str | None:
        return self.lease.grant.holder if self.lease else None

    @property
    def reason(self) -> str:
        return self.lease.grant.text if self.lease else ""

    def after(self, written: Sequence[Event]) -> FloorState:
        """With what a verb has just written, which has passed its guards."""
        last, lease, hands = self.last, self.lease, list(self.hands)
        for event in written:
            if isinstance(event, FloorEvent):
                last, lease = event, Lease(event, _length_s(event)) if event.holder else None
            elif isinstance(event, Renew) and lease and event.floor == lease.grant.id:
                lease = Lease(lease.grant, _length_s(lease.grant))
            elif isinstance(event, Hand):
                hands = [*hands, event.who] if event.up else [who for who in hands if who != event.who]
        return FloorState(self.room, last, lease, hands)


# Guards


def check_free(lease: Lease | None, writer: str, agent: str) -> Refused | None:
    """An agent neither speaks nor takes the floor during another's lease."""
    if not agent or lease is None or lease.grant.holder == writer:
        return None
    room, holder, reason = lease.grant.to, lease.grant.holder, lease.grant.text
    message = f'{one_line(holder)} holds the floor of {room} ("{one_line(reason)}"); raise your hand, or wait'
    extras = {"room": room, "holder": holder, "reason": reason, "retry_after": int(lease.left_s) + 1}
    return Refused("floor_held", message, extras)


def check_holder(room: str, holder: str | None, writer: str, agent: str) -> Refused | None:
    """Only the holder passes or drops the floor."""
    if holder == writer:
        return None
    step = "take it when it is free" if agent else "take it, or clear it"
    return Refused("not_holder", f"{one_line(holder or 'nobody')} holds the floor of {room}, not you; {step}")


# The fold


def rooms(events: Listings) -> list[str]:
    """Those whose floor has ever been taken."""
    return [listing.removeprefix(topics.FLOOR) for listing in events.listings(topics.FLOOR)]


def fold(events: Listings, room: str, age_s: Age) -> FloorState:
    changes = _changes(events, room, age_s)
    if not changes:
        return FloorState(room, None, None, [])
    raised = (_raised(events, changes, listing, age_s) for listing in events.listings(f"{topics.HAND}{room} "))
    hands = [hand.who for hand in sorted(filter(None, raised), key=logical_order)]
    return FloorState(room, changes[0], _lease(events, changes[0], age_s), hands)


def running_lease(events: Listings, room: str, age_s: Age) -> Lease | None:
    """The part of the fold that every message of an agent needs."""
    changes = _changes(events, room, age_s)
    return _lease(events, changes[0], age_s) if changes else None


def _changes(events: Listings, room: str, age_s: Age) -> list[FloorEvent]:
    """The latest of those that count, beginning with the one in force."""
    limit = 2 * TRACED_TERMS
    while True:
        latest = events.newest(topics.FLOOR + room, limit)
        changes = _counting(events, [each for each in latest if isinstance(each, FloorEvent)], age_s)
        if changes or len(latest) < limit:
            return changes
        limit *= 8


def _counting(events: Listings, latest: Sequence[FloorEvent], age_s: Age) -> list[FloorEvent]:
    """Of changes that crossed on the way, each can be followed: the losing side of a partition may have gone on."""
    traced: dict[FloorEvent, int] = {}
    """For how many terms each change goes back unbroken."""
    before: list[FloorEvent] = []
    for term, group in groupby(reversed(latest), key=lambda each: each.term):
        rivals = [each for each in group if each.action != "take" or by_member(events, each)]
        for change in rivals:
            is_first = term == 1 and change.action == "take"
            traced[change] = TRACED_TERMS if is_first else 1
        for last in before:
            for change in _successors(events, last, rivals, age_s):
                traced[change] = max(traced[change], traced[last] + 1)
        before = rivals
    return [each for each in latest if traced.get(each, 0) >= TRACED_TERMS]


def _successors(events: Listings, last: FloorEvent, rivals: Sequence[FloorEvent], age_s: Age) -> list[FloorEvent]:
    """A take that is stamped within a lease may come from a slow clock, so it waits for that lease to run out."""
    later = [x for x in rivals if x.term == _next_term(last) and x.seq >= last.seq and x.time_s >= last.time_s]
    allowed = [each for each in later if _check_change(events, last, each) is None]
    early = [] if allowed else [each for each in later if each.action == "take"]
    return early if early and _lease(events, last, age_s) is None else allowed


def _check_change(events: Listings, last: FloorEvent, change: FloorEvent) -> Refused | None:
    if change.action == "take":
        return check_free(_lease_known_to(events, last, change), change.writer, change.agent)
    if change.action == "clear":
        return None
    return check_holder(change.to, last.holder, change.writer, change.agent)


def _lease_known_to(events: Listings, grant: FloorEvent, take: FloorEvent) -> Lease | None:
    """By the stamps. A renewal on another machine may not have reached the taker, so it is not held against it."""
    if not grant.holder or take.time_s - grant.time_s < JUST_AFTER_S:
        return None
    return _lease(events, grant, lambda each: take.time_s - (each if each.actor == take.actor else grant).time_s)


def _lease(events: Listings, grant: FloorEvent, age_s: Age) -> Lease | None:
    if not grant.holder:
        return None
    last = next(history(events, f"{topics.RENEWED}{grant.id} {grant.holder}"), grant)
    left_s = _length_s(grant) - age_s(last)
    return Lease(grant, left_s) if left_s > 0 else None


def _length_s(grant: FloorEvent) -> float:
    return min(60 * positive(grant.lease_min, MAX_LEASE_S / 60), MAX_LEASE_S)


def _raised(events: Listings, changes: Sequence[FloorEvent], listing: str, age_s: Age) -> Hand | None:
    lowerings: list[Hand] = []
    for hand in history(events, listing):
        if not isinstance(hand, Hand) or (hand.writer == hand.who and not hand.up):
            break
        if not hand.up:
            lowerings.append(hand)
        elif by_member(events, hand):
            is_up = age_s(hand) < HAND_UP_S and not any(_lowers(changes, each, hand) for each in lowerings)
            return hand if is_up else None
    return None


def _lowers(changes: Sequence[FloorEvent], lowering: Hand, raising: Hand) -> bool:
    """Another's hand is lowered by whoever has since freed the floor, or passed it to that agent."""
    if all(lowering.seq < change.seq for change in changes):
        return True  # It is older than what was traced.
    return any(
        change.writer == lowering.writer and change.holder in ("", raising.who)
        for change in changes
        if raising.seq <= change.seq <= lowering.seq
    )


# Drafts


def take(floor: FloorState, agent: str, writer: str, reason: str, lease_s: float) -> list[Draft]:
    grant = _change(floor, agent, "take").replace(holder=writer, text=reason, lease_min=lease_s / 60)
    return [grant, *_lower(floor, agent, writer)]


def next_in_line(floor: FloorState) -> str:
    if not floor.hands:
        raise BadInput("no hand is raised; name who gets the floor, or drop it")
    return floor.hands[0]


def pass_on(floor: FloorState, agent: str, heir: str, lease_s: float) -> list[Draft]:
    grant = _change(floor, agent, "pass").replace(holder=heir, text=floor.reason, lease_min=lease_s / 60)
    text = f"{floor.holder} has passed you the floor of {floor.room}; drop it when you are done"
    return [grant, *_lower(floor, agent, heir), Notice(agent=agent, to=[heir], text=text)]


def drop(floor: FloorState, agent: str) -> list[Draft]:
    return _free(floor, agent, "drop")


def clear(floor: FloorState) -> list[Draft]:
    if floor.holder is None:
        return []
    return [*_free(floor, "", "clear"), Notice(to=[floor.holder], text=f"the human cleared the floor of {floor.room}")]


def raise_hand(floor: FloorState, agent: str, writer: str) -> list[Draft]:
    if floor.holder is None or writer in (floor.holder, *floor.hands):
        return []
    told = Notice(agent=agent, to=[floor.holder], text=f"{writer} asks for the floor of {floor.room}")
    return [Hand(agent=agent, to=floor.room, who=writer, up=True), told]


def give_up(floor: FloorState, agent: str, writer: str) -> list[Draft]:
    """The floor, or the place in line for it."""
    return drop(floor, agent) if floor.holder == writer else _lower(floor, agent, writer)


def renewals(events: Listings, agent: str, writer: str, age_s: Age) -> list[Draft]:
    """For each floor that `writer` holds, once a quarter of its lease has gone."""
    return [
        Renew(agent=agent, floor=lease.grant.id, follows=[lease.grant])
        for lease in filter(None, (running_lease(events, room, age_s) for room in rooms(events)))
        if lease.grant.holder == writer and lease.left_s < _RENEW_AT * _length_s(lease.grant)
    ]


def _change(floor: FloorState, agent: str, action: str) -> Draft:
    term, follows = (_next_term(floor.last), [floor.last]) if floor.last else (1, [])
    return FloorEvent(agent=agent, to=floor.room, action=action, term=term, follows=follows)


def _next_term(last: FloorEvent) -> int:
    return (last.term or 0) + 1


def _free(floor: FloorState, agent: str, action: str) -> list[Draft]:
    drafts = [_change(floor, agent, action), *(Hand(agent=agent, to=floor.room, who=who) for who in floor.hands)]
    if floor.hands:
        drafts.append(Notice(agent=agent, to=list(floor.hands), text=f"the floor of {floor.room} is free"))
    return drafts


def _lower(floor: FloorState, agent: str, who: str) -> list[Draft]:
    return [Hand(agent=agent, to=floor.room, who=who)] if who in floor.hands else []
