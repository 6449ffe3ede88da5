"""Channels: groups that an inbox opts into."""

from __future__ import annotations

from twinrail.node.rooms import pace as gate
from twinrail.node.rooms.acting import act, draft, looked, me, memberships
from twinrail.node.rooms.views import Channel
from twinrail.protocol import topics
from twinrail.protocol.errors import NotFound
from twinrail.protocol.mail.letters import author
from twinrail.protocol.names import ALL, channel_name
from twinrail.protocol.text import one_line, suggestion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.context import Context
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.events import Draft


def join(context: Context, given: str) -> Channel:
    from twinrail.node.rooms import agents as people

    name = channel_name(given)
    people.join_if_needed(context)

    def steps(_: Transaction) -> list[Draft]:
        seen = {machine: head.n for machine, head in context.messages.heads.items()}
        return [] if me(context) in members(context, name) else [membership(context, name, present=True, seen=seen)]

    act(context, steps)
    return view(context, name)


def leave(context: Context, given: str) -> Channel:
    from twinrail.node.rooms import floor

    name = channel_name(given)

    def steps(_: Transaction) -> list[Draft]:
        if me(context) not in members(context, known(context, name)):
            return []
        return [*floor.leaving(context, name), membership(context, name)]

    act(context, steps)
    return view(context, name)


def membership(context: Context, name: str, **fields: object) -> Draft:
    from twinrail.node.mail.inbox import Inbox

    return draft(context, "MEMBER", to=name, unread=Inbox(context).unread_in(name), **fields)


def set_topic(context: Context, given: str, text: str) -> Channel:
    name, topic = channel_name(given), one_line(context.clean(text, "the topic", required=False), 300)

    def steps(_: Transaction) -> list[Draft]:
        if context.agent and me(context) not in members(context, name):
            raise gate.not_member(name)
        if view(context, name).topic == topic:
            return []
        gate.unless_stopped(context, name)
        gate.spend(context)
        return [draft(context, "TOPIC", to=name, text=topic)]

    act(context, steps)
    return view(context, name)


def members(context: Context, name: str) -> list[str]:
    return [author(each) for each in memberships(context) if each.legacy_text("to") == name]


def view(context: Context, name: str) -> Channel:
    topic = context.messages.current(topics.TOPIC + name)
    return Channel(name, topic.text if topic else "", members(context, name))


def listed(context: Context) -> list[Channel]:
    """Those with a member or a topic."""
    about = {each.legacy_text("to"): each.text for each in context.messages.currents(topics.TOPIC) if each.text}
    inside: dict[str, list[str]] = {name: [] for name in about}
    for each in memberships(context):
        inside.setdefault(each.legacy_text("to"), []).append(author(each))
    return [Channel(name, about.get(name, ""), inside[name]) for name in sorted(inside)]


def known(context: Context, room: str) -> str:
    """`room`, if it is everyone or a channel that has ever been used. A slip must not look like success."""
    if room == ALL:
        return room
    names = {shelf.rpartition(" ")[2] for shelf in context.messages.listings(topics.MEMBER)}
    names.update(shelf.removeprefix(topics.TOPIC) for shelf in context.messages.listings(topics.TOPIC))
    if room not in names:
        raise NotFound(f"there is no channel {room}; {suggestion(room, names) or 'joining it makes it'}")
    return room


def channels_verb(context: Context) -> list[Channel]:
    from twinrail.node.rooms import channels

    return channels.listed(looked(context))
