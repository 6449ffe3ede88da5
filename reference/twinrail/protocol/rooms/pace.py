"""What keeps agents from talking for ever: a stop, a rate, and a cap on turns without the human."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from twinrail.protocol import topics
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Notice, Reset, Resume, Speech, StopEvent
from twinrail.protocol.events import Draft, Event, logical_order
from twinrail.protocol.names import ALL
from twinrail.protocol.projects import concerns
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.rooms.participants import Age, Listings

RATE_WINDOW_S = 60.0
TALK_ENDS_AFTER_S = 3600.0
_RECENT_MESSAGES = 50


# Stops


def check_stop(stops: Iterable[Event], target: str) -> Refused | None:
    for stop in stops:
        if isinstance(stop, StopEvent) and stop.to in (ALL, target):
            room, by, reason = stop.to, stop.writer, stop.text
            what = "all agents" if room == ALL else room
            why = f' ("{one_line(reason)}")' if reason else ""
            message = f"{one_line(by)} has stopped {what}{why}; wait until the human runs `twinrail resume`"
            return Refused("stopped", message, {"room": room, "by": by, "reason": reason})
    return None


def lifted_by(events: Sequence[Event]) -> Resume | None:
    """A RESUME lifts the stops that it names, so one made elsewhere at the same time still holds."""
    resumes = [event for event in events if isinstance(event, Resume) and event.may_be_human]
    return min(resumes, key=lambda each: each.hash, default=None)


def stop_to_repeat(stops: Iterable[StopEvent], agent: str, writer: str, room: str, reason: str) -> StopEvent | None:
    """An agent has one stop of a room at most. The human has one for each reason."""
    return next((x for x in stops if (x.to, x.writer) == (room, writer) and (agent or x.text == reason)), None)


def resume(stops: Sequence[StopEvent], room: str) -> list[Draft]:
    """The human is taking part, so turns count from nothing again."""
    return [*(Resume(topic=stop.id, to=stop.to, follows=[stop]) for stop in stops), Reset(to=room)]


# The rate


def check_rate(recent_s: Sequence[float], count: int, limit: float, now_s: float) -> Refused | None:
    """`recent_s` are the times, in order, of what this agent said within the window."""
    excess = len(recent_s) + count - int(limit)
    if excess <= 0:
        return None
    wait_s = int(recent_s[excess - 1] + RATE_WINDOW_S - now_s) + 1 if excess <= len(recent_s) else int(RATE_WINDOW_S)
    wait_s = min(wait_s, int(RATE_WINDOW_S))
    step = f"try again in {wait_s} s" if count <= limit else "send fewer at once"
    return Refused("rate_limited", f"an agent may say {limit:.0f} things a minute; {step}", {"retry_after": wait_s})


# The turn cap


def answered(
    events: Listings, writer: str, addresses: Sequence[str], since_s: float, age_s: Age, within: str
) -> Event | None:
    """The deepest of the other agents' last words to `addresses` since the human spoke: what `writer` follows.

    The count travels with the messages, so it grows around a ring as it does between two.
    `since_s` is the earliest stamp that a recent message can bear.
    """
    heard = [x for to in addresses for x in events.newest(topics.AGENT_TO + to, _RECENT_MESSAGES, above=since_s)]
    heard = [each for each in heard if age_s(each) < TALK_ENDS_AFTER_S and concerns(within, each)]
    if not heard:
        return None
    human_seq = max((x.seq for to in addresses for x in events.newest(topics.HUMAN_TO + to, 1)), default=0)
    last = {event.writer: event for event in sorted(heard, key=logical_order) if event.seq > human_seq}
    last.pop(writer, None)
    return max(last.values(), key=lambda each: (turn_of(each), each.hash), default=None)


def turn_of(event: Event | None) -> int:
    return max(event.turn or 0, 0) if isinstance(event, Speech) else 0


def check_turns(turn: int, cap: float) -> Refused | None:
    """A back-and-forth is a message and its reply."""
    if turn <= 2 * cap:
        return None
    message = f"agents have gone back and forth {cap:.0f} times without the human; sum up with `ask`, and wait"
    return Refused("turn_cap", message, {"cap": int(cap)})


def capped_marker(unanswered: Event) -> str:
    """The topic that shows that the human has been told, once for each message that could not be answered."""
    return f"~capped:{unanswered.hash[:16]}"


def capped_notice(topic: str, writer: str, unanswered: Event, cap: float) -> Draft:
    text = (
        f"{writer} and {unanswered.writer} have gone back and forth {cap:.0f} times without you, and now wait. "
        "`twinrail send --human TARGET TEXT` or `twinrail resume` lets them go on"
    )
    return Notice(topic=topic, topics=[capped_marker(unanswered)], human=True, text=text)
