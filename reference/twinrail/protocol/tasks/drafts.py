"""What each task verb writes, and how `tick` chases. An empty list means that there is nothing to write."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from twinrail.protocol.errors import Refused, enforce
from twinrail.protocol.event_types import (
    Ack,
    Cancel,
    Decline,
    Held,
    Move,
    Notice,
    Remind,
    ResultEvent,
    ReviewEvent,
    TaskEvent,
)
from twinrail.protocol.events import Draft
from twinrail.protocol.names import machine_of
from twinrail.protocol.proofs import Check
from twinrail.protocol.record import Record, plain
from twinrail.protocol.tasks import guards
from twinrail.protocol.tasks.state import Leg, TaskState, describe_move
from twinrail.protocol.text import minutes, one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SKEW_S = 60.0
_RENEW_AT_MOST_EVERY_S = 0.25


class Outcome(Record):
    """What the holder reports. A worker's function returns one to give evidence of its own, or to fail."""

    text: str
    evidence: str
    failed: bool = False
    details: object = None


class ReviewOutcome(Record):
    """What the reviewer reports."""

    text: str
    failed: bool
    check: Check | None = None


def _about(state: TaskState, leg: Leg, epoch: int | None) -> dict[str, Any]:
    """The fields of every step."""
    of = leg.of.hash if leg.of else ""
    return {"topic": state.id, "epoch": epoch, "round": leg.round or None, "of": of, "follows": state.events}


def _current(state: TaskState, refusal: Refused | None) -> Leg:
    """Each guard on a step refuses a task that has no leg."""
    enforce(refusal)
    assert state.leg is not None
    return state.leg


# The holder's steps, and the reviewer's


def may_renew(state: TaskState, now_s: float) -> bool:
    """A repeated `ack` writes nothing until a tenth of the lease has passed, as far as the stamps can tell."""
    last = state.leg.ack if state.leg else None
    return last is not None and (last.behind or abs(now_s - last.time_s) > state.lease_s / 10)


def must_ack(state: TaskState, now_s: float, acked_s: float | None) -> bool:
    """A worker renews after a third of the lease.

    It goes by `acked_s`, its own clock at its last ACK, since an ACK is stamped no earlier than its task.
    """
    if state.leg is None or state.leg.ack is None:
        return bool(state.leg and state.leg.holder)
    since_s = now_s - (state.leg.ack.time_s if acked_s is None else acked_s)
    return not 0 <= since_s < max(state.lease_s / 3, _RENEW_AT_MOST_EVERY_S)


def ack(
    state: TaskState, machine: str, agent: str, *, renew: bool, now_s: float | None = None, progress: str = ""
) -> list[Draft]:
    """An ACK means "received". Repeated with `renew`, or with new `progress`, it restarts the lease."""
    if state.result and state.result.actor == machine:
        return []
    leg = _current(state, guards.check_turn(state, machine, agent))
    last = leg.ack
    if leg.holder is None or (last and not renew and progress in ("", last.text)):
        return []
    # With a slow clock every renewal would look old at once, so the ACK says that its stamp is not to be gone by.
    behind = now_s is not None and now_s < leg.starts[leg.epoch].time_s - _SKEW_S
    if last:
        agent, behind, progress = agent or last.agent, behind or last.behind, progress or last.text
    about = _about(state, leg, leg.epoch)
    return [
        Ack(**about, to=one_line(state.sender), agent=agent, renewal=last is not None, behind=behind, text=progress)
    ]


def result(
    state: TaskState, machine: str, agent: str, outcome: Outcome, board: Collection[str], code: object = None
) -> list[Draft]:
    """A holder whose turn is over may still report, marked late. `board` are the machines that read there."""
    work = state.work if state.work and not state.cancel else _current(state, guards.check_under_way(state))
    epoch = work.epoch_held_by(machine)
    if epoch is None:
        enforce(guards.check_not_in_review(state))
    enforce(guards.check_holder(work, epoch, machine) or guards.check_evidence(outcome.evidence))
    earlier = [each for each in (*work.results, *state.late) if each.actor == machine]
    earlier = [each for each in earlier if (each.round or 0) == work.round]
    if any(Outcome(each.text, each.evidence, each.failed, each.details) == outcome for each in earlier):
        return []
    late = epoch != work.epoch
    if not late:
        enforce(guards.check_not_in_review(state) or guards.check_turn(state, machine, agent))
    report = ResultEvent(
        **_about(state, work, epoch),
        to=one_line(state.sender),
        agent=agent,
        text=outcome.text,
        evidence=outcome.evidence,
        failed=outcome.failed,
        late=late,
        board=[state.task.origin] if state.task.origin in board else [],
        details=outcome.details,
        code=plain(code),
    )
    return [report] if late else [*ack(state, machine, agent, renew=False), report]


def held(state: TaskState, agent: str) -> list[Draft]:
    """The holder has read the task by now, so this makes a new letter of it for when the human has answered."""
    leg = state.leg
    return [Held(**_about(state, leg, leg.epoch), agent=agent)] if leg and leg.epoch not in leg.holds else []


def decline(state: TaskState, machine: str, agent: str, reason: str) -> list[Draft]:
    if state.leg and state.leg.has_declined(machine):
        return []
    leg = _current(state, guards.check_turn(state, machine, agent))
    if leg.holder is None:
        return []
    return [Decline(**_about(state, leg, leg.epoch), to=_next_candidate(leg), agent=agent, text=reason)]


def under_review(state: TaskState, machine: str, seen: str | None = None) -> ResultEvent:
    """The result that this machine may judge. `seen` is the hash of the one that it looked at, if it says."""
    found = _current(state, guards.check_in_review(state)).of
    assert found is not None
    enforce(guards.check_reviewer(state, found, machine))
    if seen is not None and not (len(seen) >= 4 and found.hash.startswith(seen.lower())):
        raise guards.result_changed(found)
    return found


def review(
    state: TaskState, machine: str, agent: str, verdict: ReviewOutcome, seen: str | None, code: object = None
) -> list[Draft]:
    last = state.reviews[-1].verdict if state.reviews else None
    if last and (last.actor, last.text, last.failed) == (machine, verdict.text, verdict.failed):
        return []
    found, check = under_review(state, machine, seen), verdict.check
    if seen is None:
        enforce(guards.check_read(state, found, machine, agent))
    enforce(guards.check_verdict(state.task, found, verdict.text, check and check.exit_code, verdict.failed))
    return [
        ReviewEvent(
            **_about(state, state.reviews[-1], None),
            to=one_line(found.writer if verdict.failed else state.sender),
            agent=agent,
            text=verdict.text,
            failed=verdict.failed,
            check=plain(check),
            code=plain(code),
        )
    ]


# The sender's steps


def candidates(
    names: Sequence[str],
    machine: str,
    agent: str,
    board: Collection[str],
    is_live: Callable[[str], bool],
    load: Mapping[str, int],
) -> list[str]:
    """One of `names` for each machine, the likeliest to answer first. `load` counts each machine's open tasks.

    An agent's own machine comes last, since the task would land in that agent's inbox.
    """
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(machine_of(name), name)

    def rank(each: str) -> tuple[object, ...]:
        return each == machine and bool(agent), each in board, not is_live(each), each == machine, load.get(each, 0)

    return [first[each] for each in sorted(first, key=rank)]


def able(names: Sequence[str], task: TaskEvent, outdated: Collection[str], board: Collection[str]) -> list[str]:
    """Those who could hold it as it is meant. The board gets a task when it starts, but no more than its words."""
    unable = {*(outdated if task.version() > 1 else ()), *(board if task.review or task.details is not None else ())}
    kept = [name for name in names if machine_of(name) not in unable]
    if not kept:
        machines = list(dict.fromkeys(map(machine_of, names)))
        who = one_line(", ".join(machines))
        needs = (
            "has to wait for the human" if task.tier >= 2 else "uses a review, an order, a queue, details or a project"
        )
        raise Refused(
            "outdated", f"this task {needs}, which {who} cannot honour; upgrade twinrail there", {"machines": machines}
        )
    return kept


def reviewable(names: Sequence[str], reviewers: Sequence[str], review: str) -> list[str]:
    """Those of the candidates whose work another machine could review."""
    kept = [name for name in names if set(map(machine_of, reviewers)) - {machine_of(name)}]
    if not kept:
        problem = f"no machine but the holder's could do the review ({one_line(review)})"
        raise Refused("no-reviewer", f"{problem}; name another one, or upgrade or add one")
    return kept


def as_before(before: Sequence[str], names: Sequence[str]) -> list[str]:
    """A retry keeps the order of its task, so that two machines which retry at once choose the same holder."""
    places = {machine_of(name): place for place, name in reversed(list(enumerate(before)))}
    return sorted(names, key=lambda name: places.get(machine_of(name), len(before)))


def cancel(state: TaskState, machine: str, agent: str, reason: str, *, for_outdated: bool) -> list[Draft]:
    """A machine that does not know CANCEL is told that the task has run out of candidates, which stops it too."""
    enforce(guards.check_sender(state, machine, agent))
    if state.cancel:
        return []
    enforce(guards.check_cancel(state))
    to, leg = one_line(next(iter(state.on_duty), state.sender)), state.leg
    found: list[Draft] = [Cancel(topic=state.id, to=to, agent=agent, text=reason, follows=state.events)]
    if for_outdated and leg and state.task.version() == 1:
        what, why = one_line(state.text, 120), f"cancelled: {reason}"
        epochs = range(leg.epoch, len(leg.candidates))
        found += [Move(**_about(state, leg, epoch), text=why, subject=what) for epoch in epochs]
        found.append(Notice(topic=state.id, follows=state.events))
    return found


# Chasing


def chase(state: TaskState, leg: Leg, silent_s: float, is_live: Callable[[str], bool]) -> list[Draft]:
    """One reminder, then the next candidate. Whoever writes it, it says the same."""
    about, holder, what = _about(state, leg, leg.epoch), leg.holder or "", one_line(state.text, 120)
    if not leg.ack and leg.epoch not in leg.reminders:
        return [Remind(**about, to=one_line(holder), text=what)]
    if state.task.queue and not any(is_live(machine_of(name)) for name in leg.candidates[leg.epoch + 1 :]):
        return []
    why = f"{holder} went silent for {minutes(silent_s)}" if leg.ack else f"no ACK from {holder}"
    return [move(state, leg, why)]


def move(state: TaskState, leg: Leg, why: str) -> Draft:
    return Move(**_about(state, leg, leg.epoch), to=_next_candidate(leg), text=why, subject=one_line(state.text, 120))


def give_up(state: TaskState) -> list[Draft]:
    """The one line to the human about a task, or a review, that nobody took."""
    leg = state.leg
    if not (leg and state.owes_notice):
        return []
    why = "; ".join(map(describe_move, leg.starts[1:])) or "it has no candidate"
    trouble = "has found no reviewer" if leg.of else "is unavailable"
    text = f'task #{short(state.id)} "{one_line(state.text, 120)}" from {state.sender} {trouble}: {why}'
    return [Notice(topic=state.id, human=True, text=text, step=leg.name, follows=state.events)]


def _next_candidate(leg: Leg) -> str:
    return one_line(leg.candidate(leg.epoch + 1) or "")
