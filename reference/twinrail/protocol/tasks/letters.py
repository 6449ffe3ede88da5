"""What a task puts into inboxes: whoever has the next step hears of it, and the sender of how it ended."""

from __future__ import annotations

from collections.abc import Iterator

from twinrail.protocol.event_types import Move, ResultEvent
from twinrail.protocol.events import Event
from twinrail.protocol.mail.letters import Letter
from twinrail.protocol.names import inbox, machine_of
from twinrail.protocol.tasks.state import BLOCKED, DONE, FAILED, IN_REVIEW, UNAVAILABLE, Leg, TaskState, describe_move
from twinrail.protocol.text import one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import MessageKind


def task_letters(state: TaskState) -> list[Letter]:
    offers = list(_offers(state, state.leg)) if state.leg else []
    for letter in offers:
        letter.offer = state
    return [*offers, *(_moves(state, state.leg) if state.leg else ()), *_results(state), *_setbacks(state)]


def offer_mark(leg: Leg, epoch: int) -> str:
    return f"{'held' if epoch in leg.holds else 'task'}-{epoch}{leg.name}"


def _letter(state: TaskState, mark: str, kind: MessageKind, event: Event, to: str, text: str) -> Letter:
    letter = Letter(state.id, mark, kind, event, (to,), text)
    letter.project = state.task.project
    return letter


def _offers(state: TaskState, leg: Leg) -> Iterator[Letter]:
    for name in () if leg.ack else state.on_duty:
        mark, failure = offer_mark(leg, leg.epoch), state.failed_review
        if leg.of:
            criteria = f"\ncriteria: {state.task.criteria}" if state.task.criteria else ""
            what = f"task: {state.text}{criteria}\nresult {leg.of.hash[:8]}: {_report(leg.of)}"
            text = f"review this result, then verify or reject it\n{what}"
            yield _letter(state, mark, "review", leg.of, name, text)
        elif failure:
            text = f"{state.text}\n\nits last result failed {failure.actor}'s review: {failure.text}"
            yield _letter(state, mark, "task" if leg.epoch else "returned", failure, name, text)
        else:
            approved = "\n\nthe human has approved this task; ACK it again" if leg.epoch in leg.holds else ""
            yield _letter(state, mark, "task", state.task, name, state.text + approved)
        if reminder := leg.reminders.get(leg.epoch):
            text = f"this {'review' if leg.of else 'task'} still awaits your ACK: {one_line(state.text)}"
            yield _letter(state, f"remind-{leg.epoch}{leg.name}", "notice", reminder, name, text)


def _moves(state: TaskState, leg: Leg) -> Iterator[Letter]:
    """A review that nobody else has taken goes on."""
    for earlier, move in enumerate(leg.starts[1:] if not state.cancel and (leg.holder or not leg.of) else ()):
        if isinstance(move, Move) and earlier in leg.acks and not (leg.result and earlier == leg.epoch):
            text = f"stop, this task has moved on ({describe_move(move)}): {one_line(state.text)}"
            yield _letter(state, f"moved-{earlier}{leg.name}", "notice", move, leg.candidates[earlier], text)


def _results(state: TaskState) -> Iterator[Letter]:
    """A result that is to be reviewed is news only once it has passed."""
    verdict = state.leg.verdict if state.leg and state.status == DONE else None
    for result in (*(state.work.results if state.work else ()), *state.late):
        late = result in state.late
        if state.task.review and not (late or result.failed or (verdict and result is state.result)):
            continue
        text = f"{'late, ' if late or state.cancel else ''}{FAILED if result.failed else DONE}: {_report(result)}"
        if verdict and result is state.result:
            text += f"\nreviewed by {verdict.actor}: {verdict.text}"
        yield _letter(state, result.hash[:12], "result", result, state.sender, text)
        held = state.work.holds.get(result.epoch or 0) if state.work else None
        if held and short(state.own_question_id(held.actor)) in result.evidence:
            text = f"leave it undone, since {result.text}\ntask: {one_line(state.text)}"
            yield _letter(state, "refused", "notice", result, held.writer, text)


def _setbacks(state: TaskState) -> Iterator[Letter]:
    what, leg, sender = one_line(state.text), state.leg, state.sender
    if cancel := state.cancel:
        told = {_taker(state, each) for each in (leg, state.work) if each}
        for name in sorted({*told, sender} - {cancel.writer}):
            text = f"{'stop, ' if name in told else ''}this task was cancelled ({one_line(cancel.text)}): {what}"
            yield _letter(state, "cancelled", "notice", cancel, name, text)
    elif denial := state.denial:
        yield _letter(state, "denied", "result", denial, sender, f"{FAILED}: {denial.text}\ntask: {what}")
    elif state.status == BLOCKED:
        for cause, block in {each.cause: each for each in reversed(state.blocks)}.items():
            text = f"this task is blocked by {block.text}: {what}"
            yield _letter(state, f"blocked-{cause[:12]}", "notice", block, sender, text)
    elif leg and state.status == UNAVAILABLE:
        yield _letter(state, "unavailable", "notice", leg.starts[-1], sender, f"nobody took this task: {what}")
    elif leg and state.status == IN_REVIEW and leg.holder is None:
        text = f"no reviewer has taken this task's result: {what}"
        yield _letter(state, f"unreviewed{leg.name}", "notice", leg.starts[-1], sender, text)
    elif leg is None and (failure := state.failed_review):
        text = f"this task has failed review {state.round}, so the human is asked: {what}\nreview: {failure.text}"
        yield _letter(state, f"capped-{state.round}", "notice", failure, sender, text)


def _taker(state: TaskState, leg: Leg) -> str:
    """Who had the task when it was cancelled. The moves that came with the CANCEL are for older machines."""
    ended = [k for k, each in enumerate(leg.starts[1:]) if state.cancel and each.seq > state.cancel.seq]
    epoch = min([*ended, len(leg.starts) - 1])
    name = leg.candidate(epoch) or state.sender
    return inbox(machine_of(name), ack.agent) if (ack := leg.acks.get(epoch)) and ack.agent else name


def _report(result: ResultEvent) -> str:
    return f"{result.text}\nevidence: {result.evidence}"
