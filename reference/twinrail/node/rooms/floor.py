"""The floor: while somebody holds it, the other agents in that room keep quiet."""

from __future__ import annotations

from twinrail.node import targets
from twinrail.node.callers import refuse_agents
from twinrail.node.decisions import clean
from twinrail.node.results.rooms import Floor
from twinrail.node.rooms import channels, gate, people, pulse
from twinrail.node.rooms.acting import act, draft, me
from twinrail.node.site import Site
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.events import Draft, Event, format_time, logical_order, positive
from twinrail.protocol.guards import enforce
from twinrail.protocol.names import ALL, address, is_group, room_name
from twinrail.protocol.rooms.pace import Held
from twinrail.protocol.text import one_line
from twinrail.rails.outbox import Outbox

_HAND_UP_S = 3600.0


def take(site: Site, reason: str, given: str) -> Floor:
    room, reason = room_name(given), one_line(clean(site, reason, "the reason"), 300)
    people.join_if_needed(site)

    def steps(_: Outbox) -> list[Draft]:
        _enter(site, room)
        if site.agent:
            enforce(check_free(site, ALL) or check_free(site, room))
        held = _held(site, room)
        if held and (held[0].text("holder"), held[0].text("text")) == (me(site), reason):
            return _renewals(site)
        gate.spend(site)
        return [_change(site, room, "take", me(site), reason), *_lower(site, room, me(site))]

    act(site, steps)
    return view(site, room)


def pass_on(site: Site, to: str | None, given: str) -> Floor:
    room = room_name(given)

    def steps(_: Outbox) -> list[Draft]:
        reason = _mine(site, room).text("text")
        gate.unless_stopped(site, room)
        heir = _heir(site, room, to)
        if heir == me(site):
            return []
        gate.spend(site)
        told = _notice(site, [heir], f"{me(site)} has passed you the floor of {room}; drop it when you are done")
        return [_change(site, room, "pass", heir, reason), *_lower(site, room, heir), *told]

    act(site, steps)
    return view(site, room)


def drop(site: Site, given: str) -> Floor:
    room = room_name(given)

    def steps(_: Outbox) -> list[Draft]:
        if _held(site, channels.known(site, room)) is None:
            return []
        _mine(site, room)
        return _free(site, room, "drop")

    act(site, steps)
    return view(site, room)


def clear(site: Site, given: str) -> Floor:
    refuse_agents(site)
    room = room_name(given)

    def steps(_: Outbox) -> list[Draft]:
        held = _held(site, channels.known(site, room))
        if held is None:
            return []
        return _free(site, room, "clear") + _notice(
            site, [held[0].text("holder")], f"the human cleared the floor of {room}"
        )

    act(site, steps)
    return view(site, room)


def raise_hand(site: Site, given: str) -> Floor:
    room = room_name(given)
    people.join_if_needed(site)

    def steps(_: Outbox) -> list[Draft]:
        _enter(site, room)
        now = view(site, room)
        if now.holder in (None, me(site)) or me(site) in now.hands:
            return []
        gate.spend(site)
        told = _notice(site, [now.holder or ""], f"{me(site)} asks for the floor of {room}")
        return [draft(site, "HAND", to=room, who=me(site), up=True), *told]

    act(site, steps)
    return view(site, room)


def view(site: Site, room: str) -> Floor:
    held = _held(site, room)
    if held is None:
        return Floor(room, None, "", None, [])
    grant, left_s = held
    expires = format_time(site.clock() + left_s)
    return Floor(room, grant.text("holder"), grant.text("text"), expires, _hands(site, room))


def held_floors(site: Site) -> list[Floor]:
    return [floor for room in _rooms(site) if (floor := view(site, room)).holder]


def check_free(site: Site, room: str) -> Held | None:
    held = _held(site, room)
    if held is None or held[0].text("holder") == me(site):
        return None
    holder, reason = held[0].text("holder"), held[0].text("text")
    message = f'{one_line(holder)} holds the floor of {room} ("{one_line(reason)}"); raise your hand, or wait'
    return Held(
        "floor_held", message, {"room": room, "holder": holder, "reason": reason, "retry_after": int(held[1]) + 1}
    )


def renew(site: Site) -> None:
    if _renewals(site):
        act(site, lambda _: _renewals(site), look=False)


def leaving(site: Site, only: str | None = None) -> list[Draft]:
    """What frees the floors that this agent holds, and lowers its hands."""
    drafts = []
    for room in [only] if only else _rooms(site):
        drafts += _free(site, room, "drop") if view(site, room).holder == me(site) else _lower(site, room, me(site))
    return drafts


def _rooms(site: Site) -> list[str]:
    return [shelf.removeprefix(topics.FLOOR) for shelf in site.messages.shelves(topics.FLOOR)]


def _held(site: Site, room: str) -> tuple[Event, float] | None:
    """The event that gave the floor to its holder, and the time that is left of the lease."""
    grant = site.messages.current(topics.FLOOR + room)
    if grant is None or not grant.text("holder").isprintable() or not grant.text("holder"):
        return None
    last = site.messages.current(f"{topics.RENEWED}{grant.id} {grant.text('holder')}") or grant
    left_s = _lease_s(grant) - site.fleet().sightings.age_s(last.hash[:16], last.time_s)
    return (grant, left_s) if left_s > 0 else None


def _lease_s(grant: Event) -> float:
    return min(60 * positive(grant.fields.get("lease_min"), pulse.QUIET_AFTER_S), pulse.QUIET_AFTER_S)


def _renewals(site: Site) -> list[Draft]:
    floors = filter(None, (_held(site, room) for room in _rooms(site)))
    return [
        draft(site, "RENEW", grant, floor=grant.id)
        for grant, left_s in floors
        if grant.text("holder") == me(site) and left_s < 0.75 * _lease_s(grant)
    ]


def _enter(site: Site, room: str) -> None:
    gate.unless_stopped(site, channels.known(site, room))
    if site.agent and room != ALL and me(site) not in channels.members(site, room):
        raise gate.not_member(room)


def _mine(site: Site, room: str) -> Event:
    held = _held(site, room)
    if held is None or held[0].text("holder") != me(site):
        holder = one_line(held[0].text("holder")) if held else "nobody"
        step = "take it when it is free" if site.agent else "take it, or clear it"
        raise Refused("not_holder", f"{holder} holds the floor of {room}, not you; {step}")
    return held[0]


def _heir(site: Site, room: str, to: str | None) -> str:
    if to is None:
        hands = _hands(site, room)
        if not hands:
            raise BadInput("no hand is raised; name who gets the floor, or drop it")
        return hands[0]
    name = targets.complete(site, address(to))
    if is_group(name) or "/" not in name:
        raise BadInput("the floor goes to one agent; name it as `twinrail peers` does")
    if room != ALL and name not in channels.members(site, room):
        raise BadInput(f"{name} is not in {room}; pass the floor to a member")
    return people.ping(site, name).name


def _change(site: Site, room: str, action: str, holder: str = "", reason: str = "") -> Draft:
    last = site.messages.current(topics.FLOOR + room)
    term = (last.whole("term") or 0) + 1 if last else 1
    lease_min = pulse.quiet_after_s(site.fleet()) / 60 if holder else None
    return draft(
        site, "FLOOR", last, to=room, action=action, term=term, holder=holder, text=reason, lease_min=lease_min
    )


def _free(site: Site, room: str, action: str) -> list[Draft]:
    hands = _hands(site, room)
    lowered = [draft(site, "HAND", to=room, who=name) for name in hands]
    return [_change(site, room, action), *lowered, *_notice(site, hands, f"the floor of {room} is free")]


def _hands(site: Site, room: str) -> list[str]:
    hands = sorted(site.messages.currents(f"{topics.HAND}{room} "), key=logical_order)
    return [each.text("who") for each in hands if each.flag("up") and site.clock() - each.time_s < _HAND_UP_S]


def _lower(site: Site, room: str, name: str) -> list[Draft]:
    return [draft(site, "HAND", to=room, who=name)] if name in _hands(site, room) else []


def _notice(site: Site, to: list[str], text: str) -> list[Draft]:
    return [draft(site, "NOTICE", to=to, text=text)] if to else []
