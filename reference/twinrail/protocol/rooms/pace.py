"""What keeps agents from talking for ever: a rate, and a cap on turns without the human."""

from __future__ import annotations

from twinrail.protocol.errors import Refused
from twinrail.protocol.events import logical_order
from twinrail.protocol.mail.letters import author
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from twinrail.protocol.events import Event

RATE_WINDOW_S = 60.0
TALK_ENDS_AFTER_S = 3600.0


class Held(Refused):
    """A refusal with facts that a program can act on."""

    def __init__(self, code: str, reason: str, extras: dict[str, object] | None = None) -> None:
        super().__init__(code, reason)
        self._extras = extras or {}

    @property
    def extras(self) -> dict[str, object]:
        return self._extras


def check_stop(stops: Iterable[Event], target: str) -> Held | None:
    for stop in stops:
        room, by, reason = stop.legacy_text("to"), author(stop), stop.text
        if room in ("ALL", target):
            what = "all agents" if room == "ALL" else room
            why = f' ("{one_line(reason)}")' if reason else ""
            message = f"{one_line(by)} has stopped {what}{why}; wait until the human runs `twinrail resume`"
            return Held("stopped", message, {"room": room, "by": by, "reason": reason})
    return None


def check_rate(recent_s: Sequence[float], count: int, limit: float, now_s: float) -> Held | None:
    """`recent_s` are the times, in order, of what this agent said within the window."""
    excess = len(recent_s) + count - int(limit)
    if excess <= 0:
        return None
    wait_s = int(recent_s[excess - 1] + RATE_WINDOW_S - now_s) + 1 if excess <= len(recent_s) else int(RATE_WINDOW_S)
    wait_s = min(wait_s, int(RATE_WINDOW_S))
    step = f"try again in {wait_s} s" if count <= limit else "send fewer at once"
    return Held("rate_limited", f"an agent may say {limit:.0f} things a minute; {step}", {"retry_after": wait_s})


def answered(heard: Iterable[Event], me: str, human_seq: int) -> Event | None:
    """The deepest of the other agents' last words to me since the human spoke: what my next message follows.

    The count travels with the messages, so it grows around a ring as it does between two.
    """
    last = {author(event): event for event in sorted(heard, key=logical_order) if event.seq > human_seq}
    last.pop(me, None)
    return max(last.values(), key=lambda each: (turn_of(each), each.hash), default=None)


def turn_of(event: Event | None) -> int:
    return max(event.whole("turn") or 0, 0) if event else 0


def check_turns(turn: int, cap: float) -> Held | None:
    """A back-and-forth is a message and its reply."""
    if turn <= 2 * cap:
        return None
    message = f"agents have gone back and forth {cap:.0f} times without the human; sum up with `ask`, and wait"
    return Held("turn_cap", message, {"cap": int(cap)})
