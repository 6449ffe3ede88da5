"""No runaway talk: stopping agents, and what an agent must pass before it speaks."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.node.context import Context
from twinrail.node.mail.views import Stop, stop_view
from twinrail.node.rooms import directory
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import TwinrailError, enforce
from twinrail.protocol.event_types import StopEvent
from twinrail.protocol.events import MESSAGES
from twinrail.protocol.names import ALL, room_name
from twinrail.protocol.rooms import floor, pace
from twinrail.protocol.rooms.participants import check_member
from twinrail.system.local_state import CacheFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def stop(context: Context, reason: str, given: str) -> Stop:
    """It reads no setting of the fleet, so a slip in one cannot keep the human from stopping."""
    room, reason = room_name(given), context.clean(reason, "the reason", required=False)
    with context.write(MESSAGES) as tx:
        directory.known_room(tx.messages, room)
        if earlier := pace.stop_to_repeat(directory.stops(tx.messages), tx.agent, tx.inbox, room, reason):
            return stop_view(earlier)
        (event,) = tx.add(StopEvent(agent=tx.agent, to=room, text=reason))
    return stop_view(event)


def resume(context: Context, given: str | None) -> list[Stop]:
    context.refuse_agents()
    room = None if given is None else room_name(given)
    with context.write(MESSAGES) as tx:
        lifted = [each for each in directory.stops(tx.messages) if room in (None, each.to)]
        tx.add(*pace.resume(lifted, directory.known_room(tx.messages, room or ALL)))
    return [stop_view(each) for each in lifted]


def stops(context: Context) -> list[Stop]:
    context.refresh(MESSAGES)
    return [stop_view(each) for each in directory.stops(context.messages)]


def next_turn(tx: Transaction, targets: Sequence[str]) -> int | None:
    """The `turn` of this agent's messages to `targets`, or a refusal. None for the human or a script."""
    if not tx.agent:
        return None
    channels, age_s = directory.channels_of(tx.messages, tx.inbox), tx.fleet.sightings.event_age_s
    for target in dict.fromkeys(targets):
        tx.check_stop(target)
        enforce(check_member(target, tx.agent, channels))
        for room in (ALL, target) if target.startswith("#") else (ALL,):
            enforce(floor.check_free(floor.running_lease(tx.messages, room, age_s), tx.inbox, tx.agent))
    capabilities = [f"@{name}" for name in tx.fleet.members[tx.machine].capabilities]
    since_s = tx.fleet.sightings.earliest_stamp_s(pace.TALK_ENDS_AFTER_S)
    addresses = [tx.inbox, tx.machine, ALL, *channels, *capabilities]
    last = pace.answered(tx.messages, tx.inbox, addresses, since_s, age_s, tx.within)
    turn, cap = pace.turn_of(last) + 1, tx.fleet.policy.turn_cap
    refusal = pace.check_turns(turn, cap)
    if refusal and last and not tx.messages.events_of(pace.capped_marker(last)):
        tx.add(pace.capped_notice(tx.new_id(), tx.inbox, last, cap))
    enforce(refusal)
    return turn


class Rate:
    """How much an agent has said lately. The count is local, since an agent lives on one machine.

    It goes around the transaction, as in `with Rate(state) as rate, context.write(MESSAGES) as tx:`. So it is spent
    under the state lock, where two processes cannot both take the last of it, and given back if the write fails.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._spent: list[tuple[str, float]] = []

    def spend(self, tx: Transaction, count: int = 1) -> None:
        """Refuses an agent that is too fast. The human and scripts are not counted."""
        if not tx.agent:
            return
        file, now_s = self._file(tx.agent), tx.fleet.now_s
        recent_s = sorted(time_s for time_s in file.read()["at"] if 0 <= now_s - time_s < pace.RATE_WINDOW_S)
        enforce(pace.check_rate(recent_s, count, tx.fleet.policy.rate_per_min, now_s))
        file.write({"at": recent_s + [now_s] * count}, in_place=True)
        self._spent += [(tx.agent, now_s)] * count

    def __enter__(self) -> Rate:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._spent and isinstance(error, (TwinrailError, OSError)):
            with self._state.lock:
                for agent, time_s in self._spent:
                    self._give_back(self._file(agent), time_s)

    def _give_back(self, file: CacheFile[dict[str, list[float]]], time_s: float) -> None:
        said = file.read()
        if time_s in said["at"]:
            said["at"].remove(time_s)
            file.write(said, in_place=True)

    def _file(self, agent: str) -> CacheFile[dict[str, list[float]]]:
        return CacheFile(self._state, f"rate.{agent}", _parse_times)


def _parse_times(stored: dict[str, Any]) -> dict[str, list[float]]:
    return {"at": [expect(time_s, float) for time_s in stored.get("at", ())]}
