"""Who is there: joining, how each agent is, what it holds, and what it gives up when its host has ended."""

from __future__ import annotations

import os
from collections.abc import Sequence

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.workplace import branch_of
from twinrail.node import heartbeat
from twinrail.node.context import Context
from twinrail.node.heartbeat import BUSY, IDLE, QUIET, Beats
from twinrail.node.rooms import directory
from twinrail.node.rooms.views import Agent
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import BadInput, enforce
from twinrail.protocol.event_types import AgentEvent
from twinrail.protocol.events import MESSAGES, format_time
from twinrail.protocol.names import address, inbox, is_group
from twinrail.protocol.record import Record
from twinrail.protocol.rooms import claims, floor, participants
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import AgentState

_LINE_CHARS = 200


def join(context: Context, project: str | os.PathLike[str], status: str | None) -> Agent:
    enforce(participants.check_agent(context.agent))
    path = os.path.abspath(project)
    folder, branch = _line(context, os.path.basename(path)), _line(context, branch_of(context.files, path))
    status = None if status is None else _line(context, status)
    with context.write(MESSAGES) as tx:
        last = directory.profile(tx.messages, tx.inbox)
        if status is None:
            status = last.status if last else ""
        joined = _publish(tx, last, folder, branch, status)
    with context.writer.after_storing(), context.state.lock:
        directory.joining(context.messages, context.agent, context.fleet())
    return joined


def join_if_needed(context: Context) -> None:
    """It also refreshes the messages."""
    context.refresh(MESSAGES)
    if context.agent and not directory.if_joined(context.messages, context.inbox):
        join(context, context.settings.work_dir, None)


def set_status(context: Context, text: str) -> Agent:
    enforce(participants.check_agent(context.agent))
    status = _line(context, text)
    with context.write(MESSAGES) as tx:
        last = participants.require_joined(directory.profile(tx.messages, tx.inbox), tx.inbox)
        return _publish(tx, last, last.folder, last.branch, status)


def set_activity(context: Context, activity: str) -> None:
    if activity not in (BUSY, IDLE):
        raise BadInput("an agent is busy or idle")
    context.writer.beat(activity)


def whoami(context: Context) -> Agent:
    context.refresh(MESSAGES)
    if profile := directory.if_joined(context.messages, context.inbox):
        me = describe(context, [profile])[0]
    else:
        me = Agent(context.inbox, False, QUIET, channels=directory.channels_of(context.messages, context.inbox))
    return me.replace(project=context.project.name)


def listed(context: Context) -> list[Agent]:
    context.refresh(MESSAGES)
    return describe(context, directory.joined(context.messages))


def ping(context: Context, given: str) -> Agent:
    name = address(given)
    if is_group(name):
        raise BadInput(f"{name} is a group; name one agent or machine, or see `twinrail peers`")
    context.refresh()
    fleet = context.fleet()
    if name not in fleet.members:
        return describe(context, [directory.find_agent(context.messages, name, fleet.members)])[0]
    silent_s = fleet.silent_s.get(name)
    seen = None if silent_s is None else format_time(fleet.now_s - silent_s)
    return Agent(name, True, "live" if fleet.is_live(name) else QUIET, last_seen=seen)


def describe(context: Context, profiles: Sequence[AgentEvent]) -> list[Agent]:
    """How these joined agents are, by what has been read."""
    context.vacate_seats()
    fleet, machines = context.fleet(), {each.actor for each in profiles}
    beats = {name: heartbeat.of_machine(context.state, context.folder, context.machine, name) for name in machines}
    return [_view(x, directory.channels_of(context.messages, x.writer), beats[x.actor], fleet) for x in profiles]


def _view(profile: AgentEvent, channels: Sequence[str], beats: Beats, fleet: FleetView) -> Agent:
    activity, seen_s = profile.state, profile.time_s
    beat = beats.by_agent.get(profile.agent)
    if beat and beat.seen_s >= seen_s:
        activity, seen_s = beat.activity, beat.seen_s
    silent_s = fleet.age_s("agent", profile.writer, seen_s)
    is_quiet = activity == QUIET or silent_s >= heartbeat.quiet_after_s(fleet)
    state: AgentState = QUIET if is_quiet else IDLE if activity == IDLE else BUSY
    folder, branch, status = (one_line(line, _LINE_CHARS) for line in (profile.folder, profile.branch, profile.status))
    seen, project = format_time(fleet.now_s - silent_s), one_line(profile.works_in, _LINE_CHARS)
    return Agent(profile.writer, True, state, folder, branch, status, channels, seen, project)


def _publish(tx: Transaction, last: AgentEvent | None, folder: str, branch: str, status: str) -> Agent:
    now = format_time(tx.fleet.now_s)
    channels = directory.channels_of(tx.messages, tx.inbox)
    tx.add(*participants.join(last, tx.agent, folder, branch, status, tx.project.name, now))
    return Agent(tx.inbox, True, BUSY, folder, branch, status, channels, now, tx.project.name)


def _line(context: Context, text: str) -> str:
    return one_line(context.clean(text, "the status", required=False), _LINE_CHARS)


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
