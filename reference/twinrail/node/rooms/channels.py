"""Channels: groups that an inbox opts into."""

from __future__ import annotations

from twinrail.fleet.json_file import suggestion
from twinrail.node.decisions import clean
from twinrail.node.results.rooms import Channel
from twinrail.node.rooms import gate
from twinrail.node.rooms.acting import act, draft, me, memberships
from twinrail.protocol import topics
from twinrail.protocol.errors import NotFound
from twinrail.protocol.mail import author
from twinrail.protocol.names import ALL, channel_name
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.site import Site
    from twinrail.protocol.events import Draft
    from twinrail.rails.outbox import Outbox


def join(site: Site, given: str) -> Channel:
    from twinrail.node.rooms import people

    name = channel_name(given)
    people.join_if_needed(site)

    def steps(_: Outbox) -> list[Draft]:
        seen = {machine: head.n for machine, head in site.messages.heads.items()}
        return [] if me(site) in members(site, name) else [membership(site, name, present=True, seen=seen)]

    act(site, steps)
    return view(site, name)


def leave(site: Site, given: str) -> Channel:
    from twinrail.node.rooms import floor

    name = channel_name(given)

    def steps(_: Outbox) -> list[Draft]:
        if me(site) not in members(site, known(site, name)):
            return []
        return [*floor.leaving(site, name), membership(site, name)]

    act(site, steps)
    return view(site, name)


def membership(site: Site, name: str, **fields: object) -> Draft:
    from twinrail.node.inbox import Inbox

    return draft(site, "MEMBER", to=name, unread=Inbox(site).unread_in(name), **fields)


def set_topic(site: Site, given: str, text: str) -> Channel:
    name, topic = channel_name(given), one_line(clean(site, text, "the topic", required=False), 300)

    def steps(_: Outbox) -> list[Draft]:
        if site.agent and me(site) not in members(site, name):
            raise gate.not_member(name)
        if view(site, name).topic == topic:
            return []
        gate.unless_stopped(site, name)
        gate.spend(site)
        return [draft(site, "TOPIC", to=name, text=topic)]

    act(site, steps)
    return view(site, name)


def members(site: Site, name: str) -> list[str]:
    return [author(each) for each in memberships(site) if each.text("to") == name]


def view(site: Site, name: str) -> Channel:
    topic = site.messages.current(topics.TOPIC + name)
    return Channel(name, topic.text("text") if topic else "", members(site, name))


def listed(site: Site) -> list[Channel]:
    """Those with a member or a topic."""
    about = {each.text("to"): each.text("text") for each in site.messages.currents(topics.TOPIC) if each.text("text")}
    inside: dict[str, list[str]] = {name: [] for name in about}
    for each in memberships(site):
        inside.setdefault(each.text("to"), []).append(author(each))
    return [Channel(name, about.get(name, ""), inside[name]) for name in sorted(inside)]


def known(site: Site, room: str) -> str:
    """`room`, if it is everyone or a channel that has ever been used. A slip must not look like success."""
    if room == ALL:
        return room
    names = {shelf.rpartition(" ")[2] for shelf in site.messages.shelves(topics.MEMBER)}
    names.update(shelf.removeprefix(topics.TOPIC) for shelf in site.messages.shelves(topics.TOPIC))
    if room not in names:
        raise NotFound(f"there is no channel {room}; {suggestion(room, names) or 'joining it makes it'}")
    return room
