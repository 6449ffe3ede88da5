"""Taking, passing and freeing the floor, and raising a hand for it."""

from __future__ import annotations

from twinrail.fleet.fleet import FleetView
from twinrail.ledger.ledger import Ledger
from twinrail.node.context import Context
from twinrail.node.heartbeat import quiet_after_s
from twinrail.node.rooms import agents, directory
from twinrail.node.rooms.pace import Rate
from twinrail.node.rooms.views import Floor
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import BadInput, enforce
from twinrail.protocol.events import MESSAGES, Draft, format_time
from twinrail.protocol.names import ALL, address, is_group, room_name
from twinrail.protocol.rooms import floor
from twinrail.protocol.rooms.floor import FloorState
from twinrail.protocol.rooms.participants import check_member
from twinrail.protocol.text import one_line

_REASON_CHARS = 300


def take(context: Context, reason: str, given: str) -> Floor:
    room, reason = room_name(given), one_line(context.clean(reason, "the reason"), _REASON_CHARS)
    context.vacate_seats()
    agents.join_if_needed(context)
    with Rate(context.state) as rate, context.write(MESSAGES, fresh=True) as tx:
        state = _enter(tx, room)
        enforce(floor.check_free(_state(tx.messages, tx.fleet, ALL).lease, tx.inbox, tx.agent))
        enforce(floor.check_free(state.lease, tx.inbox, tx.agent))
        if (state.holder, state.reason) == (tx.inbox, reason):
            tx.add(*floor.renewals(tx.messages, tx.agent, tx.inbox, tx.fleet.sightings.event_age_s))
        else:
            rate.spend(tx)
            tx.add(*floor.take(state, tx.agent, tx.inbox, reason, quiet_after_s(tx.fleet)))
    return _view(state.after(tx.events), tx.fleet)


def pass_on(context: Context, to: str | None, given: str) -> Floor:
    room = room_name(given)
    with Rate(context.state) as rate, context.write(MESSAGES) as tx:
        state = _state(tx.messages, tx.fleet, room)
        enforce(floor.check_holder(room, state.holder, tx.inbox, tx.agent))
        tx.check_stop(room)
        heir = floor.next_in_line(state) if to is None else _named_heir(tx, room, address(to))
        if heir != tx.inbox:
            rate.spend(tx)
            tx.add(*floor.pass_on(state, tx.agent, heir, quiet_after_s(tx.fleet)))
    return _view(state.after(tx.events), tx.fleet)


def drop(context: Context, given: str) -> Floor:
    room = room_name(given)
    with context.write(MESSAGES) as tx:
        state = _state(tx.messages, tx.fleet, directory.known_room(tx.messages, room))
        if state.holder:
            enforce(floor.check_holder(room, state.holder, tx.inbox, tx.agent))
            tx.add(*floor.drop(state, tx.agent))
    return _view(state.after(tx.events), tx.fleet)


def clear(context: Context, given: str) -> Floor:
    context.refuse_agents()
    room = room_name(given)
    with context.write(MESSAGES) as tx:
        state = _state(tx.messages, tx.fleet, directory.known_room(tx.messages, room))
        tx.add(*floor.clear(state))
    return _view(state.after(tx.events), tx.fleet)


def raise_hand(context: Context, given: str) -> Floor:
    room = room_name(given)
    context.vacate_seats()
    agents.join_if_needed(context)
    with Rate(context.state) as rate, context.write(MESSAGES, fresh=True) as tx:
        state = _enter(tx, room)
        if drafts := floor.raise_hand(state, tx.agent, tx.inbox):
            rate.spend(tx)
            tx.add(*drafts)
    return _view(state.after(tx.events), tx.fleet)


def status(context: Context, given: str) -> Floor:
    context.vacate_seats()
    context.refresh(MESSAGES)
    room, fleet = directory.known_room(context.messages, room_name(given)), context.fleet()
    return _view(_state(context.messages, fleet, room), fleet)


def held(context: Context) -> list[Floor]:
    context.vacate_seats()
    context.refresh(MESSAGES)
    fleet = context.fleet()
    states = [_state(context.messages, fleet, room) for room in floor.rooms(context.messages)]
    return [_view(state, fleet) for state in states if state.holder]


def give_up(tx: Transaction, room: str) -> list[Draft]:
    """What an agent that leaves a room owes it."""
    return floor.give_up(_state(tx.messages, tx.fleet, room), tx.agent, tx.inbox)


def _enter(tx: Transaction, room: str) -> FloorState:
    tx.check_stop(directory.known_room(tx.messages, room))
    enforce(check_member(room, tx.agent, directory.channels_of(tx.messages, tx.inbox)))
    return _state(tx.messages, tx.fleet, room)


def _named_heir(tx: Transaction, room: str, name: str) -> str:
    if not (is_group(name) or name in tx.fleet.members):
        name = directory.agent_named(tx.messages, name) or name
    if is_group(name) or "/" not in name:
        raise BadInput("the floor goes to one agent; name it as `twinrail peers` does")
    if room != ALL and name not in directory.members(tx.messages, room):
        raise BadInput(f"{name} is not in {room}; pass the floor to a member")
    return directory.find_agent(tx.messages, name, tx.fleet.members).writer


def _state(messages: Ledger, fleet: FleetView, room: str) -> FloorState:
    return floor.fold(messages, room, fleet.sightings.event_age_s)


def _view(state: FloorState, fleet: FleetView) -> Floor:
    if state.lease is None:
        return Floor(state.room, None, "", None, [])
    return Floor(state.room, state.holder, state.reason, format_time(fleet.now_s + state.lease.left_s), state.hands)
