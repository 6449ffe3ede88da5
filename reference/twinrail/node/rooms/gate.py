"""What an agent must pass before it speaks: a stop, the floor, the turn cap and the rate. Others never come here."""

from __future__ import annotations

from twinrail.node.rooms.acting import me, memberships
from twinrail.protocol import topics
from twinrail.protocol.events import MESSAGES, Draft
from twinrail.protocol.guards import enforce
from twinrail.protocol.mail import author
from twinrail.protocol.names import ALL
from twinrail.protocol.rooms import pace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.site import Site
    from twinrail.protocol.events import Event
    from twinrail.rails.outbox import Outbox

_RECENT_MESSAGES = 50


def speak(site: Site, outbox: Outbox, targets: Sequence[str]) -> int:
    """Call this under the state lock, before adding one message for each target. Returns their turn."""
    fleet, channels = site.fleet(), [event.text("to") for event in memberships(site, me(site))]
    for target in dict.fromkeys(targets):
        unless_stopped(site, target)
        if target[0] == "#" and target not in channels:
            raise not_member(target)
        for room in (ALL, target) if target[0] == "#" else (ALL,):
            last = site.messages.current(topics.FLOOR + room)
            if last and last.text("holder") not in ("", me(site)):
                from twinrail.node.rooms import floor

                enforce(floor.check_free(site, room))
    turn = _turn(site, fleet, outbox, channels)
    spend(site, len(targets), fleet)
    return turn


def unless_stopped(site: Site, target: str = ALL) -> None:
    if site.agent:
        enforce(pace.check_stop(site.messages.stops(), target))


def not_member(channel: str) -> pace.Held:
    return pace.Held("not_member", f"you are not in {channel}; join it first", {"room": channel})


def spend(site: Site, count: int = 1, fleet: Fleet | None = None) -> None:
    """Count against the rate. The count is local, since an agent lives on one machine."""
    if not site.agent:
        return
    fleet, note = fleet or site.fleet(), f"rate.{site.agent}"
    now_s, kept = fleet.now_s, site.state.load(note).get("at")
    times = [x for x in kept if isinstance(x, (int, float))] if isinstance(kept, list) else []
    recent = sorted(x for x in times if 0 <= now_s - x < pace.RATE_WINDOW_S)
    enforce(pace.check_rate(recent, count, fleet.policy.rate_per_min, now_s))
    site.state.jot(note, {"at": recent + [now_s] * count})


def _turn(site: Site, fleet: Fleet, outbox: Outbox, channels: Sequence[str]) -> int:
    ledger, since_s = site.messages, fleet.now_s - pace.TALK_ENDS_AFTER_S
    mine = [me(site), site.me, ALL, *channels, *(f"@{name}" for name in fleet.members[site.me].capabilities)]
    heard = [x for to in mine for x in ledger.newest(topics.AGENT_TO + to, _RECENT_MESSAGES, above=since_s)]
    spoke = [x.seq for to in mine for x in ledger.newest(topics.HUMAN_TO + to, 1)] if heard else []
    last = pace.answered(heard, me(site), max(spoke, default=0))
    turn = pace.turn_of(last) + 1
    refusal = pace.check_turns(turn, fleet.policy.turn_cap)
    if refusal and last:
        _tell_human(site, outbox, last, fleet.policy.turn_cap)
        raise refusal
    return turn


def _tell_human(site: Site, outbox: Outbox, last: Event, cap: float) -> None:
    """Once for each message that could not be answered."""
    marker = f"~capped:{last.hash[:16]}"
    if not site.messages.load([marker]):
        text = (
            f"{me(site)} and {author(last)} have gone back and forth {cap:.0f} times without you, and now wait. "
            "`twinrail send --human TARGET TEXT` or `twinrail resume` lets them go on"
        )
        fields = {"topic": site.new_id(), "topics": [marker], "human": True, "text": text}
        outbox.add(MESSAGES, Draft("NOTICE", fields))
