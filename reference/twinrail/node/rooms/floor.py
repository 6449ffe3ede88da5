"""The floor: while somebody holds it, the other agents in that room keep quiet."""

from __future__ import annotations

from twinrail.fleet.fleet import Fleet
from twinrail.ledger.ledger import Ledger
from twinrail.node import heartbeat as pulse
from twinrail.node.context import Context
from twinrail.node.mail import targets
from twinrail.node.rooms import agents as people
from twinrail.node.rooms import channels
from twinrail.node.rooms import pace as gate
from twinrail.node.rooms.acting import act, draft, looked, me
from twinrail.node.rooms.views import Floor
from twinrail.node.transaction import Transaction
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, Refused, enforce
from twinrail.protocol.events import Draft, Event, format_time, legacy_draft, logical_order, positive
from twinrail.protocol.names import ALL, address, inbox, is_group, room_name
from twinrail.protocol.rooms.pace import Held
from twinrail.protocol.text import one_line

_HAND_UP_S = 3600.0


def take(context: Context, reason: str, given: str) -> Floor:
    room, reason = room_name(given), one_line(context.clean(reason, "the reason"), 300)
    people.join_if_needed(context)

    def steps(_: Transaction) -> list[Draft]:
        _enter(context, room)
        if context.agent:
            enforce(check_free(context, ALL) or check_free(context, room))
        held = _held(context, room)
        if held and (held[0].legacy_text("holder"), held[0].text) == (me(context), reason):
            return renewals(context.messages, context.fleet(), context.machine, context.agent)
        gate.spend(context)
        return [_change(context, room, "take", me(context), reason), *_lower(context, room, me(context))]

    act(context, steps)
    return view(context, room)


def pass_on(context: Context, to: str | None, given: str) -> Floor:
    room = room_name(given)

    def steps(_: Transaction) -> list[Draft]:
        reason = _mine(context, room).text
        gate.unless_stopped(context, room)
        heir = _heir(context, room, to)
        if heir == me(context):
            return []
        gate.spend(context)
        told = _notice(context, [heir], f"{me(context)} has passed you the floor of {room}; drop it when you are done")
        return [_change(context, room, "pass", heir, reason), *_lower(context, room, heir), *told]

    act(context, steps)
    return view(context, room)


def drop(context: Context, given: str) -> Floor:
    room = room_name(given)

    def steps(_: Transaction) -> list[Draft]:
        if _held(context, channels.known(context, room)) is None:
            return []
        _mine(context, room)
        return _free(context, room, "drop")

    act(context, steps)
    return view(context, room)


def clear(context: Context, given: str) -> Floor:
    context.refuse_agents()
    room = room_name(given)

    def steps(_: Transaction) -> list[Draft]:
        held = _held(context, channels.known(context, room))
        if held is None:
            return []
        return _free(context, room, "clear") + _notice(
            context, [held[0].legacy_text("holder")], f"the human cleared the floor of {room}"
        )

    act(context, steps)
    return view(context, room)


def raise_hand(context: Context, given: str) -> Floor:
    room = room_name(given)
    people.join_if_needed(context)

    def steps(_: Transaction) -> list[Draft]:
        _enter(context, room)
        now = view(context, room)
        if now.holder in (None, me(context)) or me(context) in now.hands:
            return []
        gate.spend(context)
        told = _notice(context, [now.holder or ""], f"{me(context)} asks for the floor of {room}")
        return [draft(context, "HAND", to=room, who=me(context), up=True), *told]

    act(context, steps)
    return view(context, room)


def view(context: Context, room: str) -> Floor:
    held = _held(context, room)
    if held is None:
        return Floor(room, None, "", None, [])
    grant, left_s = held
    expires = format_time(context.clock() + left_s)
    return Floor(room, grant.legacy_text("holder"), grant.text, expires, _hands(context, room))


def held_floors(context: Context) -> list[Floor]:
    return [floor for room in _rooms(context) if (floor := view(context, room)).holder]


def check_free(context: Context, room: str) -> Held | None:
    held = _held(context, room)
    if held is None or held[0].legacy_text("holder") == me(context):
        return None
    holder, reason = held[0].legacy_text("holder"), held[0].text
    message = f'{one_line(holder)} holds the floor of {room} ("{one_line(reason)}"); raise your hand, or wait'
    return Held(
        "floor_held", message, {"room": room, "holder": holder, "reason": reason, "retry_after": int(held[1]) + 1}
    )


def leaving(context: Context, only: str | None = None) -> list[Draft]:
    """What frees the floors that this agent holds, and lowers its hands."""
    drafts = []
    for room in [only] if only else _rooms(context):
        drafts += (
            _free(context, room, "drop")
            if view(context, room).holder == me(context)
            else _lower(context, room, me(context))
        )
    return drafts


def _rooms(context: Context) -> list[str]:
    return [shelf.removeprefix(topics.FLOOR) for shelf in context.messages.listings(topics.FLOOR)]


def _held(context: Context, room: str) -> tuple[Event, float] | None:
    return _lease(context.messages, context.fleet(), room)


def _lease(messages: Ledger, fleet: Fleet, room: str) -> tuple[Event, float] | None:
    """The event that gave the floor to its holder, and the time that is left of the lease."""
    grant = messages.current(topics.FLOOR + room)
    if grant is None or not grant.legacy_text("holder").isprintable() or not grant.legacy_text("holder"):
        return None
    last = messages.current(f"{topics.RENEWED}{grant.id} {grant.legacy_text('holder')}") or grant
    left_s = _lease_s(grant) - fleet.sightings.age_s(last.hash[:16], last.time_s)
    return (grant, left_s) if left_s > 0 else None


def _lease_s(grant: Event) -> float:
    return min(60 * positive(grant.fields.get("lease_min"), pulse.QUIET_AFTER_S), pulse.QUIET_AFTER_S)


def renewals(messages: Ledger, fleet: Fleet, machine: str, agent: str) -> list[Draft]:
    rooms = [shelf.removeprefix(topics.FLOOR) for shelf in messages.listings(topics.FLOOR)]
    return [
        legacy_draft("RENEW", {"agent": agent, "floor": grant.id}, [grant])
        for grant, left_s in filter(None, (_lease(messages, fleet, room) for room in rooms))
        if grant.legacy_text("holder") == inbox(machine, agent) and left_s < 0.75 * _lease_s(grant)
    ]


def _enter(context: Context, room: str) -> None:
    gate.unless_stopped(context, channels.known(context, room))
    if context.agent and room != ALL and me(context) not in channels.members(context, room):
        raise gate.not_member(room)


def _mine(context: Context, room: str) -> Event:
    held = _held(context, room)
    if held is None or held[0].legacy_text("holder") != me(context):
        holder = one_line(held[0].legacy_text("holder")) if held else "nobody"
        step = "take it when it is free" if context.agent else "take it, or clear it"
        raise Refused("not_holder", f"{holder} holds the floor of {room}, not you; {step}")
    return held[0]


def _heir(context: Context, room: str, to: str | None) -> str:
    if to is None:
        hands = _hands(context, room)
        if not hands:
            raise BadInput("no hand is raised; name who gets the floor, or drop it")
        return hands[0]
    name = targets.complete(context, address(to))
    if is_group(name) or "/" not in name:
        raise BadInput("the floor goes to one agent; name it as `twinrail peers` does")
    if room != ALL and name not in channels.members(context, room):
        raise BadInput(f"{name} is not in {room}; pass the floor to a member")
    return people.ping(context, name).name


def _change(context: Context, room: str, action: str, holder: str = "", reason: str = "") -> Draft:
    last = context.messages.current(topics.FLOOR + room)
    term = (last.whole("term") or 0) + 1 if last else 1
    lease_min = pulse.quiet_after_s(context.fleet()) / 60 if holder else None
    return draft(
        context, "FLOOR", last, to=room, action=action, term=term, holder=holder, text=reason, lease_min=lease_min
    )


def _free(context: Context, room: str, action: str) -> list[Draft]:
    hands = _hands(context, room)
    lowered = [draft(context, "HAND", to=room, who=name) for name in hands]
    return [_change(context, room, action), *lowered, *_notice(context, hands, f"the floor of {room} is free")]


def _hands(context: Context, room: str) -> list[str]:
    hands = sorted(context.messages.currents(f"{topics.HAND}{room} "), key=logical_order)
    return [each.legacy_text("who") for each in hands if each.flag("up") and context.clock() - each.time_s < _HAND_UP_S]


def _lower(context: Context, room: str, name: str) -> list[Draft]:
    return [draft(context, "HAND", to=room, who=name)] if name in _hands(context, room) else []


def _notice(context: Context, to: list[str], text: str) -> list[Draft]:
    return [draft(context, "NOTICE", to=to, text=text)] if to else []


def floor_verb(context: Context, room: str) -> Floor:
    from twinrail.node.rooms import channels, floor

    return floor.view(looked(context), channels.known(context, room_name(room)))


def floors(context: Context) -> list[Floor]:
    from twinrail.node.rooms import floor

    return floor.held_floors(looked(context))
