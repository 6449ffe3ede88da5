"""What an agent holds, and what it gives up when its host has ended."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.node.context import Context
from twinrail.node.rooms import directory
from twinrail.protocol.events import MESSAGES
from twinrail.protocol.names import inbox
from twinrail.protocol.record import Record
from twinrail.protocol.rooms import claims, floor
from twinrail.protocol.tasks.fold import fold_task


class Holdings(Record):
    """By id. The floors are by room."""

    tasks: Sequence[str]
    reviews: Sequence[str]
    claims: Sequence[str]
    floors: Sequence[str]


def held(context: Context) -> Holdings:
    """A task or a review is an agent's own once it has ACKed it. Before that it is a duty."""
    context.refresh(MESSAGES)
    messages, fleet, me = context.messages, context.fleet(), context.inbox
    states = [fold_task(events) for _, events in messages.awaiting()]
    legs = {x.id: x.leg for x in states if x.open and x.leg and x.leg.ack and x.leg.ack.writer == me}
    leases = {room: floor.running_lease(messages, room, fleet.sightings.event_age_s) for room in floor.rooms(messages)}
    return Holdings(
        [id for id, leg in legs.items() if not leg.of],
        [id for id, leg in legs.items() if leg.of],
        [each.id for each in claims.releasable(directory.settled_claims(messages, fleet)[0], me)],
        [room for room, lease in leases.items() if lease and lease.grant.holder == me],
    )


def let_go(context: Context, agents: Sequence[str]) -> None:
    """They look quiet, and lose the floor. Their tasks and claims stay, for a conversation that resumes."""
    for agent in agents:
        with context.write(MESSAGES, upkeep=True) as tx:
            for room in floor.rooms(tx.messages):
                state = floor.fold(tx.messages, room, tx.fleet.sightings.event_age_s)
                tx.add(*floor.give_up(state, agent, inbox(tx.machine, agent)))
            tx.add(*context.heartbeat.stop(agent))
