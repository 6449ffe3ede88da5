"""The tasks and decisions that `after` joins. The index finds what comes next, so only the plan itself is read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from twinrail.ledger.ledger import Ledger
from twinrail.node.browse.views import Plan
from twinrail.node.context import Context
from twinrail.node.decisions.views import decision_view
from twinrail.node.tasks.describing import Describer
from twinrail.node.tasks.plans import Folds
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.event_types import successor_id
from twinrail.protocol.tasks.state import TaskState
from twinrail.protocol.topics import DECISION, TASK, after_marker

MAX_STEPS = 200


def plan(context: Context, id: str) -> Plan:
    context.refresh(rails=False)
    context.advance_plans()
    folds, fleet = Folds(context.ledgers), context.fleet()
    graph, describer = _Graph(context.messages, folds), Describer(context.ledgers, fleet, folds)
    start = graph.step(context.ledgers.find(id, DECISION, TASK).id)
    near = list(islice(graph.around(start), MAX_STEPS + 1)) if start else []
    steps = {each.id: each for each in sorted(near[:MAX_STEPS], key=graph.place)}
    needs = {name: [each.id for each in graph.needs(step) if each.id in steps] for name, step in steps.items()}
    views = [
        describer.describe(step).replace(after=needs[step.id])
        if isinstance(step, TaskState)
        else decision_view(context.decisions, fleet, step)
        for step in (steps[name] for name in _in_order(needs))
    ]
    return Plan(start.id if start else id, views, cut=len(near) > MAX_STEPS)


class _Graph:
    """A task and its retries are one step, for which the latest try stands."""

    def __init__(self, messages: Ledger, folds: Folds) -> None:
        self._messages, self._folds = messages, folds

    def step(self, id: str) -> TaskState | DecisionState | None:
        """None for what has not arrived."""
        task = self._folds.task(id)
        while task and task.retried and (successor := self._folds.task(successor_id(task.id))):
            task = successor
        return task or self._folds.decision(id)

    def needs(self, step: TaskState | DecisionState) -> list[TaskState | DecisionState]:
        return self._steps(step.task.after if isinstance(step, TaskState) else ())

    def around(self, start: TaskState | DecisionState) -> Iterator[TaskState | DecisionState]:
        """What is joined to it, the nearest first. It looks no further once it has more than `MAX_STEPS`."""
        queue, seen = [start], {start.id}
        for step in queue:
            yield step
            if len(queue) <= MAX_STEPS:
                joined = {each.id: each for each in (*self.needs(step), *self._followers(step))}
                queue += [each for name, each in joined.items() if name not in seen]
                seen.update(joined)

    def place(self, step: TaskState | DecisionState) -> tuple[float, int, str]:
        """A retry keeps the place of the first try."""
        first = self._tries(step)[-1]
        event = first.task if isinstance(first, TaskState) else first.root.event
        return event.time_s, event.seq, first.id

    def _tries(self, step: TaskState | DecisionState) -> list[TaskState | DecisionState]:
        tries = [step]
        while isinstance(step, TaskState) and step.id == successor_id(step.task.retry_of):
            if (earlier := self._folds.task(step.task.retry_of)) is None:
                break
            tries.append(step := earlier)
        return tries

    def _followers(self, step: TaskState | DecisionState) -> list[TaskState | DecisionState]:
        prefixes = [after_marker(each.id, "") for each in self._tries(step)]
        return self._steps(
            [row.topic.removeprefix(x) for x in prefixes for row in self._messages.starting_with(x, MAX_STEPS)]
        )

    def _steps(self, ids: Sequence[str]) -> list[TaskState | DecisionState]:
        return list({step.id: step for step in map(self.step, ids) if step}.values())


def _in_order(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """Each step follows all that it needs, and a branch stays in one piece. A circle is cut where it closes."""
    order: list[str] = []
    entered: set[str] = set()

    def add(name: str) -> None:
        if name not in entered:
            entered.add(name)
            for need in (each for each in needs if each in needs[name]):
                add(need)
            order.append(name)

    needed = {each for some in needs.values() for each in some}
    for name in sorted(needs, key=needed.__contains__):
        add(name)
    return order
