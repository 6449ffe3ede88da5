"""What is said, and when, while something stays wrong. The notices of one outage are its whole state."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from twinrail.protocol.events import Event

DOWN = "down"
NUDGE = "nudge"
REMIND = "remind"
BACK = "back"

MAX_NUDGES = 3
NUDGE_EVERY_S = 30 * 60.0
REMIND_EVERY_S = 3 * 3600.0


def is_open(notices: Sequence[Event]) -> bool:
    return bool(notices) and all(notice.legacy_text("step") != BACK for notice in notices)


def next_step(notices: Sequence[Event], age_s: Callable[[Event], float], *, nudges: bool) -> tuple[str, int] | None:
    """The notice that is due and its number, given those of the open outage so far.

    Two machines that say the same thing at once give it one number, so it counts once.
    """
    if not notices:
        return DOWN, 0

    def number(step: str) -> int:
        return 1 + max((each.whole("number") or 0 for each in notices if each.legacy_text("step") == step), default=0)

    def quiet_s(*steps: str) -> float:
        return min((age_s(each) for each in notices if each.legacy_text("step") in steps), default=float("inf"))

    if quiet_s(DOWN, REMIND) >= REMIND_EVERY_S:
        return REMIND, number(REMIND)
    if nudges and number(NUDGE) <= MAX_NUDGES and quiet_s(DOWN, NUDGE) >= NUDGE_EVERY_S:
        return NUDGE, number(NUDGE)
    return None
