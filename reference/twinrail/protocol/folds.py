"""The state of a topic that the index lists as a decision or a task, and that therefore has its first event."""

from __future__ import annotations

from twinrail.protocol import decision_fold
from twinrail.protocol import task as task_fold

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.protocol.decision import DecisionState
    from twinrail.protocol.events import Event


def decision(events: Sequence[Event]) -> DecisionState:
    state = decision_fold.fold(events)
    assert state is not None, "a decision has a PROPOSE"
    return state


def task(events: Sequence[Event]) -> task_fold.TaskState:
    state = task_fold.fold(events)
    assert state is not None, "a task has a TASK"
    return state
