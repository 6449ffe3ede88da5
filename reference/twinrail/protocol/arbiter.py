"""Which machine acts when several could. It is a choice by evidence, not an election: two at once must be harmless."""

from __future__ import annotations

from collections.abc import Mapping, Sequence


def arbiter(order: Sequence[str], me: str, silent_s: Mapping[str, float], down_s: float, waited_s: float) -> str | None:
    """The first machine that is not known to be stale. One that was never seen is given `down_s` to show up.

    `silent_s` is how long each machine has given no sign on any rail, `waited_s` how long the work has waited.
    """
    for machine in order:
        if machine == me or silent_s.get(machine, waited_s) < down_s:
            return machine
    return None


def speaks_for_all(order: Sequence[str], me: str, since_tick_s: Mapping[str, float], down_s: float) -> bool:
    """Whether this machine's tick is the one that calls the human: no machine before it in the order is ticking.

    Cron fires on every machine in the same second, sooner than any event can travel, so it cannot be all of them.
    """
    return place_in_line(order, me, since_tick_s, down_s) == 0


def place_in_line(order: Sequence[str], me: str, since_tick_s: Mapping[str, float], down_s: float) -> int:
    """How many machines before this one in the order are ticking."""
    before = order[: order.index(me)] if me in order else order
    return sum(since_tick_s.get(machine, down_s) < down_s for machine in before)
