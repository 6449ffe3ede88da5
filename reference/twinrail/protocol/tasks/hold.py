"""What may run: a dangerous task only on the human's word, and in a worker only a trusted machine's.

The human is asked by a tier-2 decision that holds the task's exact wording. Nobody commits it: the task is its use.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from enum import Enum, auto

from twinrail.protocol.decisions.state import CONFLICT, ESCALATED, DecisionState, has_expired
from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.event_types import Propose
from twinrail.protocol.names import ALL, machine_name
from twinrail.protocol.tasks.drafts import Outcome
from twinrail.protocol.tasks.guards import check_turn
from twinrail.protocol.tasks.state import TaskState
from twinrail.protocol.text import one_line, short

NEEDS_HUMAN = "needs-human"
WITHDRAWN = "withdrawn: the task has moved on"
_MAX_QUOTED_BYTES = 200_000  # More would not fit into the question's own event.


class Hold(Enum):
    NONE = auto()
    """The task may run."""
    WAIT = auto()
    EXPIRED = auto()
    """The human has to be asked again."""
    DENIED = auto()


def trusted_names(trust: Collection[str]) -> list[str]:
    if isinstance(trust, str) or not trust:
        raise BadInput("name the machines whose tasks may run here, with --trust MACHINE")
    return sorted({ALL if name.upper() == ALL else machine_name(name) for name in trust})


def trusts(names: Collection[str], state: TaskState) -> bool:
    """A task from the board is from nobody in particular, so not even ALL covers it."""
    return not state.task.from_board and (ALL in names or state.task.actor in names)


def judge(state: TaskState, asker: str, question: DecisionState | None, at_s: float) -> Hold:
    """Only an approval of the asker's own question, as it was put, releases the task."""
    if question is None or question.status in (ESCALATED, CONFLICT):
        return Hold.WAIT
    root, answer = question.root, question.position.human
    as_put = root.author == asker and question.task_id == state.id and question.position is root
    if not (as_put and answer and root.approved) or question.withdrawal:
        return Hold.DENIED
    return Hold.EXPIRED if has_expired(answer, at_s) and not question.commits else Hold.NONE


def check_released(held: Hold, question_id: str) -> Refused | None:
    if held is Hold.NONE:
        return None
    return Refused(NEEDS_HUMAN, f"the task is held for the human, who has to approve #{short(question_id)} first")


def denial(question: DecisionState) -> Outcome:
    answer = question.withdrawal or question.position.human
    said = f": {one_line(answer.text, 500)}" if answer and answer.text else ""
    return Outcome(f"the human did not approve this task{said}", f"decision {short(question.id)}", failed=True)


def refusal_after(ending: Outcome) -> Refused:
    """For whoever was about to take a task that will never run."""
    return Refused("denied", f"{ending.text}; leave it undone")


def is_asked(state: TaskState, question_id: str, machine: str) -> bool:
    """Whether the answer to a question of this machine still matters."""
    if question_id == state.own_question_id(machine):
        return not check_turn(state, machine, "")
    return question_id in state.waits_for


def wording(state: TaskState) -> dict[str, object]:
    """All that the holder is told to do."""
    task = state.task
    parts = {"text": state.text, "criteria": task.criteria, "scope": task.scope, "details": task.details}
    return {name: part for name, part in parts.items() if part}


def unapproved_wording(state: TaskState, carried: DecisionState | None) -> list[object]:
    """What the holder looks for risks in. `carried` is the committed decision that gave the task its text."""
    is_approved = carried and carried.position.approved
    return [part for name, part in wording(state).items() if not (is_approved and name == "text")]


def needs_the_human(state: TaskState, carried: DecisionState | None) -> bool:
    """Even with no risk in its wording. Any machine can write the START that gives a text, so that needs a commit."""
    if carried is None:
        return bool(state.task.carries) or state.tier >= 2
    return not carried.position.approved and max(state.tier, carried.tier) >= 2


def before_starting(state: TaskState) -> Propose:
    """The sender's question, or past the cap on rounds the reviewer's."""
    what = f"task #{short(state.id)} from {state.task.actor}"
    if review := state.failed_review:
        subject = f"Send {what} back once more, after {state.round} failed reviews: {one_line(state.text, 200)}"
        return _question(state, state.question_id, subject, {"last review": one_line(review.text, 1000)}, ())
    subject = f"Run {what} on {one_line(state.task.to)}: {one_line(state.text, 300)}"
    return _question(state, state.question_id, subject, _quoted(state), state.task.risks)


def before_running(state: TaskState, machine: str, risks: Sequence[str]) -> Propose:
    """The holder's question."""
    subject = f"Run task #{short(state.id)} from {state.task.actor} on {machine}: {one_line(state.text, 300)}"
    return _question(state, state.own_question_id(machine), subject, _quoted(state), risks)


def _question(state: TaskState, id: str, subject: str, details: object, risks: Sequence[str]) -> Propose:
    """Its writer fills in the rules."""
    question = Propose(proposal_id=id, subject=subject, details=details, risk_tier=2, risks=risks, rules=None)
    return question.replace(task=state.id, project=state.task.project)


def _quoted(state: TaskState) -> object:
    return wording(state) if len(state.task.line) < _MAX_QUOTED_BYTES else {"task": state.id}
