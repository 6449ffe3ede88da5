"""The brake: stopping agents, and letting them go on."""

from __future__ import annotations

from twinrail.node.context import Context
from twinrail.node.mail.views import Stop, stop_view
from twinrail.node.rooms import channels
from twinrail.node.rooms.acting import act, draft, looked, me
from twinrail.node.transaction import Transaction
from twinrail.protocol.events import Draft, Event
from twinrail.protocol.mail.letters import author
from twinrail.protocol.names import ALL, room_name


def stop(context: Context, reason: str, given: str) -> Stop:
    """It reads no setting of the fleet, so a slip in one cannot keep the human from stopping."""
    room, reason = room_name(given), context.clean(reason, "the reason", required=False)
    earlier: list[Event] = []

    def steps(_: Transaction) -> list[Draft]:
        channels.known(context, room)
        same = [
            each for each in context.messages.stops() if each.legacy_text("to") == room and author(each) == me(context)
        ]
        earlier.extend(each for each in same if context.agent or each.text == reason)
        return [] if earlier else [draft(context, "STOP", to=room, text=reason)]

    return stop_view((act(context, steps) or earlier)[0])


def resume(context: Context, given: str | None) -> list[Stop]:
    context.refuse_agents()
    room = None if given is None else room_name(given)
    lifted: list[Event] = []

    def steps(_: Transaction) -> list[Draft]:
        reset = draft(context, "RESET", to=channels.known(context, room or ALL))
        lifted.extend(each for each in context.messages.stops() if room in (None, each.legacy_text("to")))
        return [*(draft(context, "RESUME", each, topic=each.id, to=each.legacy_text("to")) for each in lifted), reset]

    act(context, steps)
    return [stop_view(each) for each in lifted]


def stops(context: Context) -> list[Stop]:
    return [stop_view(each) for each in looked(context).messages.stops()]
