"""Channels, which are groups that an inbox opts into, and leaving: one channel, or everything."""

from __future__ import annotations

from twinrail.ledger.ledger import Ledger
from twinrail.node.context import Context
from twinrail.node.heartbeat import QUIET
from twinrail.node.mail.reading import Inbox
from twinrail.node.rooms import agents, directory
from twinrail.node.rooms.floor import give_up
from twinrail.node.rooms.pace import Rate
from twinrail.node.rooms.views import Agent, Channel
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import enforce
from twinrail.protocol.event_types import AgentEvent, ChannelTopic, Member
from twinrail.protocol.events import MESSAGES
from twinrail.protocol.names import channel_name
from twinrail.protocol.rooms import claims, floor, participants
from twinrail.protocol.text import one_line

_TOPIC_CHARS = 300


def join(context: Context, given: str) -> Channel:
    name = channel_name(given)
    agents.join_if_needed(context)
    with context.write(MESSAGES, fresh=True) as tx:
        channel = _view(tx.messages, name)
        if tx.inbox in channel.members:
            return channel
        seen = {machine: head.n for machine, head in tx.messages.heads.items()}
        tx.add(Member(agent=tx.agent, to=name, unread=_unread_in(tx, name), present=True, seen=seen))
    return channel.replace(members=sorted([*channel.members, tx.inbox]))


def leave(context: Context, given: str) -> Channel:
    name = channel_name(given)
    with context.write(MESSAGES) as tx:
        channel = _view(tx.messages, directory.known_room(tx.messages, name))
        if tx.inbox in channel.members:
            tx.add(*give_up(tx, name), Member(agent=tx.agent, to=name, unread=_unread_in(tx, name)))
    return channel.replace(members=[each for each in channel.members if each != tx.inbox])


def leave_all(context: Context) -> Agent:
    enforce(participants.check_agent(context.agent))
    with context.write(MESSAGES) as tx:
        for room in floor.rooms(tx.messages):
            tx.add(*give_up(tx, room))
        own = claims.releasable(claims.live(tx.messages, tx.fleet.now_s), tx.inbox)
        tx.add(*claims.release(own, tx.agent))
        for name in directory.channels_of(tx.messages, tx.inbox):
            tx.add(Member(agent=tx.agent, to=name, unread=_unread_in(tx, name)))
        if profile := directory.if_joined(tx.messages, tx.inbox):
            tx.add(AgentEvent(agent=tx.agent, since=profile.since))
    return Agent(tx.inbox, False, QUIET, channels=[])


def set_topic(context: Context, given: str, text: str) -> Channel:
    name, topic = channel_name(given), one_line(context.clean(text, "the topic", required=False), _TOPIC_CHARS)
    with Rate(context.state) as rate, context.write(MESSAGES) as tx:
        enforce(participants.check_member(name, tx.agent, directory.channels_of(tx.messages, tx.inbox)))
        channel = _view(tx.messages, name)
        if channel.topic != topic:
            tx.check_stop(name)
            rate.spend(tx)
            tx.add(ChannelTopic(agent=tx.agent, to=name, text=topic))
    return channel.replace(topic=topic)


def listed(context: Context) -> list[Channel]:
    """Those with a member or a topic."""
    context.refresh(MESSAGES)
    topics = directory.channel_topics(context.messages)
    inside: dict[str, list[str]] = {name: [] for name, topic in topics.items() if topic}
    for each in directory.memberships(context.messages):
        if each.present:
            inside.setdefault(each.to, []).append(each.writer)
    return [Channel(name, topics.get(name, ""), inside[name]) for name in sorted(inside)]


def _unread_in(tx: Transaction, name: str) -> list[str]:
    return Inbox(tx.messages, tx.agent, tx.fleet, tx.within).unread_in(name)


def _view(messages: Ledger, name: str) -> Channel:
    topic = participants.current_topic(messages, name)
    return Channel(name, topic.text if topic else "", directory.members(messages, name))
