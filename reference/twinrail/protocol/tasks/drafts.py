"""What each task verb writes, and how `tick` chases. An empty list means that there is nothing to write."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from twinrail.protocol.errors import enforce
from twinrail.protocol.event_types import Ack, Decline, Move, Notice, Remind, ResultEvent
from twinrail.protocol.events import Draft
from twinrail.protocol.names import machine_of
from twinrail.protocol.record import Record
from twinrail.protocol.tasks.state import TaskState, check_evidence, check_holder, check_turn, describe_move
from twinrail.protocol.text import minutes, one_line, short

_SKEW_S = 60.0
_RENEW_AT_MOST_EVERY_S = 0.25


class Outcome(Record):
    """What the holder reports."""

    text: str
    evidence: str
    failed: bool


def candidates(
    names: Sequence[str], sender: str, board: Collection[str], is_live: Callable[[str], bool], load: Mapping[str, int]
) -> list[str]:
    """One of `names` for each machine, the likeliest to answer first. `load` counts each machine's open tasks."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(machine_of(name), name)
    order = sorted(first, key=lambda each: (each in board, not is_live(each), load.get(each, 0), each == sender))
    return [first[machine] for machine in order]


def may_renew(state: TaskState, now_s: float) -> bool:
    """A repeated `ack` writes nothing until a tenth of the lease has passed, as far as the stamps can tell."""
    return state.ack is not None and (state.ack.behind or abs(now_s - state.ack.time_s) > state.lease_s / 10)


def must_ack(state: TaskState, now_s: float, acked_s: float | None) -> bool:
    """A worker renews after a third of the lease.

    It goes by `acked_s`, its own clock at its last ACK, since an ACK is stamped no earlier than its task.
    """
    if state.ack is None:
        return True
    since_s = now_s - (state.ack.time_s if acked_s is None else acked_s)
    return not 0 <= since_s < max(state.lease_s / 3, _RENEW_AT_MOST_EVERY_S)


def ack(state: TaskState, machine: str, agent: str, *, renew: bool, now_s: float | None = None) -> list[Draft]:
    """An ACK means "received". Repeated with `renew`, it restarts the lease."""
    if state.result and state.result.actor == machine:
        return []
    enforce(check_turn(state, machine, agent))
    last = state.ack
    if last and not renew:
        return []
    # With a slow clock every renewal would look old at once, so the ACK says that its stamp is not to be gone by.
    behind = now_s is not None and now_s < state.starts[state.epoch].time_s - _SKEW_S
    if last:
        agent, behind = agent or last.agent, behind or last.behind
    return [
        Ack(
            topic=state.id,
            epoch=state.epoch,
            to=one_line(state.sender),
            agent=agent,
            renewal=last is not None,
            behind=behind,
            follows=state.events,
        )
    ]


def result(state: TaskState, machine: str, agent: str, outcome: Outcome, board: Collection[str]) -> list[Draft]:
    """A holder whose turn is over may still report, marked late. `board` are the machines that read there."""
    epoch = state.epoch_held_by(machine)
    enforce(check_holder(state, epoch, machine) or check_evidence(outcome.evidence))
    earlier = [each for each in (*state.results, *state.late) if each.actor == machine]
    if any(Outcome(each.text, each.evidence, each.failed) == outcome for each in earlier):
        return []
    late = epoch != state.epoch
    if not late:
        enforce(check_turn(state, machine, agent))
    report = ResultEvent(
        topic=state.id,
        epoch=epoch,
        to=one_line(state.sender),
        agent=agent,
        text=outcome.text,
        evidence=outcome.evidence,
        failed=outcome.failed,
        late=late,
        board=[state.task.origin] if state.task.origin in board else [],
        follows=state.events,
    )
    return [report] if late else [*ack(state, machine, agent, renew=False), report]


def decline(state: TaskState, machine: str, agent: str, reason: str) -> list[Draft]:
    if any(isinstance(each, Decline) and each.actor == machine for each in state.starts):
        return []
    enforce(check_turn(state, machine, agent))
    to = _successor(state)
    return [Decline(topic=state.id, epoch=state.epoch, to=to, agent=agent, text=reason, follows=state.events)]


def chase(state: TaskState, silent_s: float) -> Draft:
    """One reminder, then the next candidate. Whoever writes it, it says the same."""
    epoch, holder, what = state.epoch, state.holder or "", one_line(state.task.text, 120)
    if not state.ack and epoch not in state.reminders:
        return Remind(topic=state.id, epoch=epoch, to=one_line(holder), text=what, follows=state.events)
    why = f"{holder} went silent for {minutes(silent_s)}" if state.ack else f"no ACK from {holder}"
    return Move(topic=state.id, epoch=epoch, to=_successor(state), text=why, subject=what, follows=state.events)


def give_up(state: TaskState) -> list[Draft]:
    """The one line to the human about a task that nobody took."""
    if not state.owes_notice:
        return []
    why = "; ".join(map(describe_move, state.starts[1:])) or "it has no candidate"
    text = f'task #{short(state.id)} "{one_line(state.task.text, 120)}" from {state.sender} is unavailable: {why}'
    return [Notice(topic=state.id, human=True, text=text, follows=state.events)]


def _successor(state: TaskState) -> str:
    return one_line(state.candidate(state.epoch + 1) or "")
