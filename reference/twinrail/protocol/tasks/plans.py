"""Tasks that wait for other tasks, for decisions or for the human: when they start, and when they are blocked.

A fold sees one topic, so what a machine finds in the others becomes a START, a BLOCK or a FOLLOW. Any machine writes
them, and repeats change nothing. A holder does not go by a START alone, but looks again with `unmet` and `hold_of`.
"""

from __future__ import annotations

from collections.abc import Callable

from twinrail.protocol.decisions import drafts as decision_drafts
from twinrail.protocol.decisions.state import CANCELLED, COMMITTED, REJECTED, DecisionState
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Block, Follow, ReviewEvent, Start, by_own_clock_s
from twinrail.protocol.events import Draft, format_time
from twinrail.protocol.record import Record
from twinrail.protocol.tasks import hold
from twinrail.protocol.tasks.drafts import Outcome
from twinrail.protocol.tasks.hold import Hold
from twinrail.protocol.tasks.state import BLOCKED, DONE, ENDED_BADLY, WAITING, TaskState
from twinrail.protocol.text import one_line, short

MAX_NEEDS = 50


class Known(Record):
    """What this machine holds. Each gives None for what has not arrived."""

    task: Callable[[str], TaskState | None]
    decision: Callable[[str], DecisionState | None]
    superseded_by: Callable[[str], str | None]

    def needs_of(self, state: TaskState) -> dict[str, TaskState | DecisionState | None]:
        return {name: (self.decision if name in state.task.decisions else self.task)(name) for name in state.needs}


def next_steps(state: TaskState, known: Known, now_s: float) -> list[Draft]:
    """What moves a task that is waiting or blocked, if anything does. Ask again once it is written."""
    if not state.waits_for:
        return []
    return _follows(state, known) or _blocks(state, known) or _start(state, known, now_s)


def unmet(state: TaskState, known: Known) -> list[str]:
    """A task has to be done, and a decision committed. Anybody can write a retry, so it must not drop a review."""
    needs = known.needs_of(state)

    def is_met(first: str, name: str) -> bool:
        need, original = needs[name], None if first == name else known.task(first)
        if isinstance(need, TaskState) and first != name and (not original or original.task.review != need.task.review):
            return False
        return need is not None and need.status in (DONE, COMMITTED)

    return [name for first, name in zip(state.task.after, state.needs) if not is_met(first, name)]


def check_ready(state: TaskState, known: Known) -> Refused | None:
    """The holder's own look at what a START claims."""
    if missing := unmet(state, known):
        need = describe(missing[0], known.needs_of(state)[missing[0]])
        return Refused(WAITING, f"the task waits for {need}; take it when that is done")
    if not may_go_again(state, known):
        return Refused(hold.NEEDS_HUMAN, f"another round needs the human's approval of #{short(state.question_id)}")
    return None


def undone(state: TaskState, known: Known) -> Outcome | None:
    """The end of a task that started on a step which has ended badly after all. Nothing else would ever move it."""
    for name, need in known.needs_of(state).items():
        if isinstance(need, TaskState) and need.status in ENDED_BADLY and _seemed_done(need):
            return Outcome(f"it was not run, since it needs {describe(name, need)}", f"task {short(name)}", failed=True)
    return None


def is_early(state: TaskState, known: Known) -> bool:
    """It has started, but a step before it is open here, as when a failed review has crossed one that passed."""
    return any(isinstance(need, TaskState) and need.open for need in known.needs_of(state).values())


def standing_blocks(state: TaskState, known: Known) -> list[Block]:
    """A BLOCK lasts until the START, although the result of a task that seemed unavailable may have come since."""
    return [each for each in state.blocks if not ((cause := known.task(each.cause)) and cause.status == DONE)]


def hold_of(state: TaskState, known: Known) -> Hold:
    """Whether the human had released a dangerous task when it started."""
    if not (state.first_question_id and state.start):
        return Hold.NONE
    return hold.judge(state, state.task.actor, known.decision(state.first_question_id), by_own_clock_s(state.start))


def may_go_again(state: TaskState, known: Known) -> bool:
    """Past the cap, whether the human had released this round when it started."""
    review, start = state.failed_review, state.leg and state.leg.starts[0]
    if not (review and isinstance(start, Start)):
        return True
    return hold.judge(state, review.actor, known.decision(state.question_id), by_own_clock_s(start)) is Hold.NONE


def carried(state: TaskState, known: Known) -> DecisionState | None:
    """The committed decision whose position is the task's text, if that is so."""
    decision = _source(state, known)
    if decision and decision.binding:
        return None  # The approval of a held command is for one run on one machine.
    return decision if decision and decision.status == COMMITTED and decision.position.text == state.text else None


def describe(name: str, need: TaskState | DecisionState | None) -> str:
    if need is None:
        return f"#{short(name)}, which has not arrived here"
    text = need.text if isinstance(need, TaskState) else need.position.text
    return f'#{short(name)} "{one_line(text, 60)}", which is {need.status}'


def _seemed_done(need: TaskState) -> bool:
    """Until a cancel crossed its result, or a failed review one that passed."""
    passed = any(isinstance(each, ReviewEvent) and not each.failed for each in need.events)
    return passed or bool(need.result and not need.result.failed)


def _superseded(state: TaskState, known: Known) -> dict[str, str]:
    """As a cause for a BLOCK: the position that it would carry out no longer stands."""
    source = None if state.round else _source(state, known)
    if source and (newer := known.superseded_by(source.id)):
        return {source.id: f"{describe(source.id, source)}, but superseded by #{short(newer)}"}
    return {}


def _source(state: TaskState, known: Known) -> DecisionState | None:
    return known.decision(state.task.decisions[0]) if state.task.carries and state.task.decisions else None


def _follows(state: TaskState, known: Known) -> list[Draft]:
    others = {*state.task.decisions, state.question_id}
    tasks = (known.task(name) for name in dict.fromkeys(state.waits_for) if name not in others)
    return [Follow(topic=state.id, cause=each.id, follows=state.events) for each in tasks if each and each.retried]


def _blocks(state: TaskState, known: Known) -> list[Draft]:
    """A task that is blocked passes its own causes on, so that one retry frees the whole chain."""
    causes = _superseded(state, known)
    needs = {} if state.round else known.needs_of(state)
    for name, need in needs.items():
        if isinstance(need, TaskState) and need.status == BLOCKED:
            causes.update((each.cause, each.text) for each in need.blocks)
        elif need and need.status in (*ENDED_BADLY, REJECTED, CANCELLED):
            causes[name] = describe(name, need)
    said = {*state.followed, *(each.cause for each in state.blocks)}
    return [
        Block(topic=state.id, cause=cause, text=text, follows=state.events)
        for cause, text in causes.items()
        if cause not in said
    ]


def _start(state: TaskState, known: Known, now_s: float) -> list[Draft]:
    question = known.decision(state.question_id) if state.question_id else None
    asker = (state.failed_review or state.task).actor
    held = hold.judge(state, asker, question, now_s) if state.question_id else Hold.NONE
    if question and held is Hold.DENIED:
        text, round = hold.denial(question).text, state.round or None
        return [Block(topic=state.id, round=round, cause=question.id, denied=True, text=text, follows=state.events)]
    if held is Hold.WAIT or (not state.round and unmet(state, known)) or _superseded(state, known):
        return []
    if question and held is Hold.EXPIRED:
        return [decision_drafts.ask_again(question)]
    decision = _source(state, known)
    text = decision.position.text if decision and decision.position.text != state.text else ""
    clock = format_time(now_s) if question else ""
    return [Start(topic=state.id, round=state.round or None, clock=clock, text=text, follows=state.events)]
