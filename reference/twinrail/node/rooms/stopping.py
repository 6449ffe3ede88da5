"""The brake: stopping agents, and letting them go on."""

from __future__ import annotations

from twinrail.node.callers import refuse_agents
from twinrail.node.decisions import clean
from twinrail.node.results.mail import Stop, stop_view
from twinrail.node.rooms import channels
from twinrail.node.rooms.acting import act, draft, me
from twinrail.node.site import Site
from twinrail.protocol.events import Draft, Event
from twinrail.protocol.mail import author
from twinrail.protocol.names import ALL, room_name
from twinrail.rails.outbox import Outbox


def stop(site: Site, reason: str, given: str) -> Stop:
    """It reads no setting of the fleet, so a slip in one cannot keep the human from stopping."""
    room, reason = room_name(given), clean(site, reason, "the reason", required=False)
    earlier: list[Event] = []

    def steps(_: Outbox) -> list[Draft]:
        channels.known(site, room)
        same = [each for each in site.messages.stops() if each.text("to") == room and author(each) == me(site)]
        earlier.extend(each for each in same if site.agent or each.text("text") == reason)
        return [] if earlier else [draft(site, "STOP", to=room, text=reason)]

    return stop_view((act(site, steps) or earlier)[0])


def resume(site: Site, given: str | None) -> list[Stop]:
    refuse_agents(site)
    room = None if given is None else room_name(given)
    lifted: list[Event] = []

    def steps(_: Outbox) -> list[Draft]:
        reset = draft(site, "RESET", to=channels.known(site, room or ALL))
        lifted.extend(each for each in site.messages.stops() if room in (None, each.text("to")))
        return [*(draft(site, "RESUME", each, topic=each.id, to=each.text("to")) for each in lifted), reset]

    act(site, steps)
    return [stop_view(each) for each in lifted]
