"""What each task verb writes, and how `tick` chases. An empty list means that there is nothing to write."""

from __future__ import annotations

from twinrail.protocol.errors import Refused, enforce
from twinrail.protocol.events import Draft, legacy_draft
from twinrail.protocol.names import inbox
from twinrail.protocol.tasks import state as t
from twinrail.protocol.text import minutes, one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.events import Event
    from twinrail.protocol.tasks.state import TaskState

_SKEW_S = 60.0


def _step(state: TaskState, kind: str, epoch: int | None, to: str | None, **fields: object) -> Draft:
    to = to and one_line(to)
    return legacy_draft(kind, {"topic": state.id, "epoch": epoch, "to": to, **fields}, state.events)


def sender(state: TaskState) -> str:
    """For a task that was found on the board, the name that its file bears."""
    return state.task.origin or inbox(state.task.actor, state.task.agent)


def check_turn(state: TaskState, machine: str, agent: str) -> Refused | None:
    """The task is open and this agent's. Among the agents of one machine, the first to ACK is the accountable one."""
    epoch = state.epoch_held_by(machine)
    if epoch is None:
        return t.check_holder(state, epoch, machine)
    if state.results:
        return Refused("finished", f"the task is already {state.status}; there is nothing left to do")
    if epoch != state.epoch:
        return Refused("moved", f"the task has moved on to {state.holder or 'nobody'}; stop working on it")
    named = state.candidates[epoch].partition("/")[2]
    taker = named or (state.acks[epoch].agent if epoch in state.acks else "")
    if agent and taker and agent != taker:
        return Refused("not-holder", f"{inbox(machine, taker)} holds this task; leave it to that agent")
    return None


def ack(state: TaskState, machine: str, agent: str, *, renew: bool, now_s: float | None = None) -> list[Draft]:
    """An ACK means "received". Repeated with `renew`, it restarts the lease."""
    if state.result and state.result.actor == machine:
        return []
    enforce(check_turn(state, machine, agent))
    again = state.epoch in state.acks
    if again and not renew:
        return []
    agent = agent or (state.acks[state.epoch].agent if again else "")
    # With a slow clock every renewal would look old at once, so the ACK says that its stamp is not to be gone by.
    behind = now_s is not None and now_s < state.starts[state.epoch].time_s - _SKEW_S
    behind = behind or (again and state.acks[state.epoch].flag("behind"))
    return [_step(state, "ACK", state.epoch, sender(state), agent=agent, renewal=again, behind=behind)]


def result(state: TaskState, machine: str, agent: str, text: str, evidence: str, failed: bool) -> list[Draft]:
    epoch = state.epoch_held_by(machine)
    enforce(t.check_holder(state, epoch, machine) or t.check_evidence(evidence))
    for earlier in (*state.results, *state.late):
        said = (earlier.actor, earlier.text, earlier.legacy_text("evidence"), earlier.flag("failed"))
        if said == (machine, text, evidence, failed):
            return []
    refusal = check_turn(state, machine, agent)
    late = refusal is not None and (refusal.code == "moved" or (refusal.code == "finished" and epoch != state.epoch))
    if not late:
        enforce(refusal)
    done = _step(
        state, "RESULT", epoch, sender(state), agent=agent, text=text, evidence=evidence, failed=failed, late=late
    )
    return [done] if late else [*ack(state, machine, agent, renew=False), done]


def decline(state: TaskState, machine: str, agent: str, reason: str) -> list[Draft]:
    if any(each.type == "DECLINE" and each.actor == machine for each in state.starts):
        return []
    enforce(check_turn(state, machine, agent))
    return [_step(state, "DECLINE", state.epoch, _successor(state), agent=agent, text=reason)]


def timer(state: TaskState) -> tuple[Event, float] | None:
    """The event from which the holder's silence is counted, and how long it may last."""
    if not state.open:
        return None
    epoch = state.epoch
    if epoch in state.acks:
        return state.acks[epoch], state.lease_s
    return state.reminders.get(epoch, state.starts[epoch]), state.ack_s


def chase(state: TaskState, silent_s: float) -> Draft:
    """One reminder, then the next candidate. Whoever writes it, it says the same."""
    epoch, what = state.epoch, one_line(state.task.text, 120)
    if epoch not in state.acks and epoch not in state.reminders:
        return _step(state, "REMIND", epoch, state.holder, text=what)
    why = (
        f"{state.holder} went silent for {minutes(silent_s)}" if epoch in state.acks else f"no ACK from {state.holder}"
    )
    return _step(state, "MOVE", epoch, _successor(state), text=why, subject=what)


def give_up(state: TaskState) -> list[Draft]:
    """The one line to the human about a task that nobody took."""
    if state.status != t.UNAVAILABLE or any(each.type == "NOTICE" for each in state.events):
        return []
    text = (
        f'task #{short(state.id)} "{one_line(state.task.text, 120)}" from {sender(state)} is unavailable: '
        f"{'; '.join(describe_move(each) for each in state.starts[1:]) or 'it has no candidate'}"
    )
    return [legacy_draft("NOTICE", {"topic": state.id, "human": True, "text": text}, state.events)]


def describe_move(event: Event) -> str:
    reason = one_line(event.text, 120)
    return f"{event.actor} declined ({reason})" if event.type == "DECLINE" else reason


def _successor(state: TaskState) -> str | None:
    return state.candidates[state.epoch + 1] if state.epoch + 1 < len(state.candidates) else None
