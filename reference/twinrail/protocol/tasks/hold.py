"""What a worker may run: only a trusted machine's task, and a dangerous one only on the human's word.

The human is asked by a tier-2 decision that holds the task's exact wording.
"""

from __future__ import annotations

from collections.abc import Collection
from enum import Enum, auto

from twinrail.protocol.decisions.state import CONFLICT, ESCALATED, DecisionState
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import ALL, machine_name
from twinrail.protocol.tasks.drafts import Outcome
from twinrail.protocol.tasks.state import TaskState
from twinrail.protocol.text import one_line, short
from twinrail.quick import sha256

WITHDRAWN = "withdrawn: the task has moved on"
_MAX_QUOTED_BYTES = 200_000  # More would not fit into the question's own event.


class Hold(Enum):
    NONE = auto()
    """The task may run."""
    ASK = auto()
    WAIT = auto()
    APPROVED = auto()
    """It may run once the approval is committed."""
    DENIED = auto()


def trusted_names(trust: Collection[str]) -> list[str]:
    if isinstance(trust, str) or not trust:
        raise BadInput("name the machines whose tasks may run here, with --trust MACHINE")
    return sorted({ALL if name.upper() == ALL else machine_name(name) for name in trust})


def trusts(names: Collection[str], state: TaskState) -> bool:
    """A task from the board is from nobody in particular, so not even ALL covers it."""
    return not state.task.from_board and (ALL in names or state.task.actor in names)


def judge(state: TaskState, machine: str, question: DecisionState | None, *, dangerous: bool) -> Hold:
    """Only an approval of this machine's own question, as it was put, releases the task."""
    if question is None:
        return Hold.ASK if dangerous else Hold.NONE
    if question.status in (ESCALATED, CONFLICT):
        return Hold.WAIT
    own = question.root.author == machine and question.task_id == state.id and question.position is question.root
    return Hold.APPROVED if own and question.position.approved else Hold.DENIED


def denial(state: TaskState, machine: str) -> Outcome:
    return Outcome("the human did not approve this task", f"decision {short(question_id(state, machine))}", failed=True)


def wording(state: TaskState) -> dict[str, str]:
    """All that the worker's command is told."""
    parts = {"text": state.task.text, "criteria": state.task.criteria, "scope": state.task.scope}
    return {name: text for name, text in parts.items() if text}


def question_id(state: TaskState, machine: str) -> str:
    return sha256(f"{state.task.hash} {machine}".encode()).hexdigest()[:32]


def question_subject(state: TaskState, machine: str) -> str:
    return f"Run task #{short(state.id)} from {state.task.actor} on {machine}: {one_line(state.task.text, 300)}"


def question_details(state: TaskState) -> dict[str, str]:
    return wording(state) if len(state.task.line) < _MAX_QUOTED_BYTES else {"task": state.id}
