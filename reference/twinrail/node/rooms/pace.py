"""What an agent must pass before it speaks: a stop, the floor, the turn cap and the rate. Others never come here."""

from __future__ import annotations

from twinrail.node.rooms.acting import me, memberships
from twinrail.protocol import topics
from twinrail.protocol.errors import enforce
from twinrail.protocol.events import legacy_draft
from twinrail.protocol.mail.letters import author
from twinrail.protocol.names import ALL
from twinrail.protocol.rooms import pace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.context import Context
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.events import Event

_RECENT_MESSAGES = 50


def speak(context: Context, tx: Transaction, targets: Sequence[str]) -> int:
    """Call this under the state lock, before adding one message for each target. Returns their turn."""
    fleet, channels = context.fleet(), [event.legacy_text("to") for event in memberships(context, me(context))]
    for target in dict.fromkeys(targets):
        unless_stopped(context, target)
        if target[0] == "#" and target not in channels:
            raise not_member(target)
        for room in (ALL, target) if target[0] == "#" else (ALL,):
            last = context.messages.current(topics.FLOOR + room)
            if last and last.legacy_text("holder") not in ("", me(context)):
                from twinrail.node.rooms import floor

                enforce(floor.check_free(context, room))
    turn = _turn(context, fleet, tx, channels)
    spend(context, len(targets), fleet)
    return turn


def unless_stopped(context: Context, target: str = ALL) -> None:
    if context.agent:
        enforce(pace.check_stop(context.messages.stops(), target))


def not_member(channel: str) -> pace.Held:
    return pace.Held("not_member", f"you are not in {channel}; join it first", {"room": channel})


def spend(context: Context, count: int = 1, fleet: Fleet | None = None) -> None:
    """Count against the rate. The count is local, since an agent lives on one machine."""
    if not context.agent:
        return
    fleet, note = fleet or context.fleet(), f"rate.{context.agent}"
    now_s, kept = fleet.now_s, context.state.load(note).get("at")
    times = [x for x in kept if isinstance(x, (int, float))] if isinstance(kept, list) else []
    recent = sorted(x for x in times if 0 <= now_s - x < pace.RATE_WINDOW_S)
    enforce(pace.check_rate(recent, count, fleet.policy.rate_per_min, now_s))
    context.state.jot(note, {"at": recent + [now_s] * count})


def _turn(context: Context, fleet: Fleet, tx: Transaction, channels: Sequence[str]) -> int:
    ledger, since_s = context.messages, fleet.now_s - pace.TALK_ENDS_AFTER_S
    mine = [
        me(context),
        context.machine,
        ALL,
        *channels,
        *(f"@{name}" for name in fleet.members[context.machine].capabilities),
    ]
    heard = [x for to in mine for x in ledger.newest(topics.AGENT_TO + to, _RECENT_MESSAGES, above=since_s)]
    spoke = [x.seq for to in mine for x in ledger.newest(topics.HUMAN_TO + to, 1)] if heard else []
    last = pace.answered(heard, me(context), max(spoke, default=0))
    turn = pace.turn_of(last) + 1
    refusal = pace.check_turns(turn, fleet.policy.turn_cap)
    if refusal and last:
        _tell_human(context, tx, last, fleet.policy.turn_cap)
        raise refusal
    return turn


def _tell_human(context: Context, tx: Transaction, last: Event, cap: float) -> None:
    """Once for each message that could not be answered."""
    marker = f"~capped:{last.hash[:16]}"
    if not context.messages.load([marker]):
        text = (
            f"{me(context)} and {author(last)} have gone back and forth {cap:.0f} times without you, and now wait. "
            "`twinrail send --human TARGET TEXT` or `twinrail resume` lets them go on"
        )
        fields = {"topic": context.new_id(), "topics": [marker], "human": True, "text": text}
        tx.add(legacy_draft("NOTICE", fields))
