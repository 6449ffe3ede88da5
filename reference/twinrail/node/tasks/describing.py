"""What a task's own events do not tell: why it is not moving, and what the steps before it came to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.installation import Voices
from twinrail.ledger.ledgers import Ledgers
from twinrail.node.context import Context
from twinrail.node.tasks import may_run
from twinrail.node.tasks.plans import Folds
from twinrail.node.tasks.views import Input, Task, final_result, task_view
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import machine_of
from twinrail.protocol.rooms.pace import check_stop
from twinrail.protocol.tasks import plans
from twinrail.protocol.tasks.state import BLOCKED, IN_REVIEW, SENT, TaskState
from twinrail.protocol.text import minutes, one_line, short

HELD = "held for the human"
_MAX_NAMED = 3
_INPUT_CHARS = 4000


class Describer:
    def __init__(self, ledgers: Ledgers, fleet: FleetView, folds: Folds | None = None) -> None:
        self._messages, self._fleet, self._folds = ledgers.messages, fleet, folds or Folds(ledgers)
        self._voices = Voices(fleet)

    def describe(self, state: TaskState) -> Task:
        why = "; ".join(self._reasons(state)) if state.open or state.status == BLOCKED else ""
        inputs = self.inputs(state) if state.start else ()
        reviewed = [
            event for each in state.reviews[-1:] if each.of and each.verdict for event in (each.of, each.verdict)
        ]
        view, alone = task_view(state), self._voices.of_one_installation(reviewed)
        return view.replace(why=why, inputs=inputs, one_installation=alone) if why or inputs or alone else view

    def inputs(self, state: TaskState) -> list[Input]:
        return [
            Input(name, need.text, final_result(need))
            if isinstance(need, TaskState)
            else Input(name, need.position.text, None, need.position.details)
            for name, need in self._folds.known.needs_of(state).items()
            if need
        ]

    def _reasons(self, state: TaskState) -> Iterator[str]:
        known = self._folds.known
        if state.status == BLOCKED and (blocks := plans.standing_blocks(state, known)):
            yield from dict.fromkeys(f"blocked by {each.text}" for each in blocks[:_MAX_NAMED])
            return
        if question := self._open_question(state):
            yield f"{HELD}, who is asked in #{short(question)}"
        for name in plans.unmet(state, known)[:_MAX_NAMED]:
            yield f"waiting for {plans.describe(name, known.needs_of(state)[name])}"
        if state.status == SENT and check_stop(self._messages.stops(), state.task.to):
            yield "a stop is in force"
        if state.leg and state.leg.holder:
            yield from self._absence(machine_of(state.leg.holder), "reviewer" if state.leg.of else "holder")
        elif state.status == IN_REVIEW:
            yield "no reviewer has taken it"

    def _open_question(self, state: TaskState) -> str:
        """The sender's question counts before it has arrived, a holder's only once it is there."""
        if state.leg is None:
            name = state.question_id
            question = self._folds.decision(name) if name else None
            return name if question is None or question.open else ""
        name = state.own_question_id(machine_of(state.holder or ""))
        return name if (question := self._folds.decision(name)) and question.open else ""

    def _absence(self, machine: str, role: str) -> Iterator[str]:
        try:
            if not self._fleet.is_live(machine):
                silent_s = self._fleet.silent_s.get(machine)
                since = "has not been seen" if silent_s is None else f"has been silent for {minutes(silent_s)}"
                yield f"its {role} {one_line(machine)} is asleep or away: it {since}"
        except BadInput as error:
            self._fleet.warn(str(error))


def describe(context: Context, state: TaskState) -> Task:
    return Describer(context.ledgers, context.fleet()).describe(state)


def briefing(context: Context, id: str) -> str | None:
    """What goes with the letter that offers a task. None while the task is not to be shown."""
    folds = Folds(context.ledgers)
    state = folds.task(id)
    if state is None or not may_run.may_show(context, state):
        return None
    inputs = Describer(context.ledgers, context.fleet(), folds).inputs(state) if state.status == SENT else ()
    return f"\n\n{as_text(inputs)}" if inputs else ""


def as_text(inputs: Sequence[Input]) -> str:
    return "\n\n".join(map(_as_text, inputs))


def _as_text(given: Input) -> str:
    head = f'it comes after #{short(given.id)} "{one_line(given.text, 200)}"'
    if given.result is None:
        return f"{head}, which is committed"
    cut = f"\n[cut; the status of #{short(given.id)} has it all]" if len(given.result.text) > _INPUT_CHARS else ""
    return (
        f"{head}, whose result is: {given.result.text[:_INPUT_CHARS]}{cut}\nevidence: {one_line(given.result.evidence)}"
    )
