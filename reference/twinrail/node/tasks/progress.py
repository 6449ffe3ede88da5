"""A worker's own record of its tasks, from which it goes on after a restart."""

from __future__ import annotations

from typing import Any

from twinrail.protocol.tasks.drafts import Outcome
from twinrail.protocol.tasks.state import TaskState
from twinrail.system.local_state import DurableFile, State, expect

HELD = "held"
STARTED = "started"


class Progress:
    """For each round of one worker's tasks: that it is held or started, or how it ended.

    It is written before each step, so a restart reports finished work instead of doing it again.
    """

    def __init__(self, state: State, agent: str) -> None:
        self.lock = state.named_lock(f"work.{agent}")
        """The worker holds it for as long as it runs."""
        self.tasks: dict[str, str | Outcome] = {}
        self._file = DurableFile(state, f"work.{agent}", _parse_progress, "expect its open tasks to run again")

    def load(self) -> None:
        self.tasks = {id: Outcome(*each) if isinstance(each, list) else each for id, each in self._file.read().items()}

    def set(self, id: str, stage: str | Outcome | None) -> None:
        """Should the file fail, this process still knows."""
        self.tasks = {name: each for name, each in {**self.tasks, id: stage}.items() if each is not None}
        self._file.write({name: _stored(each) for name, each in self.tasks.items()})


def key_of(state: TaskState) -> str:
    """A first round goes by the task's id alone."""
    return f"{state.id}\n{state.leg.name if state.leg else 'none'}".rstrip("\n")


def _stored(stage: str | Outcome) -> str | list[Any]:
    if not isinstance(stage, Outcome):
        return stage
    return [stage.text, stage.evidence, stage.failed, *([] if stage.details is None else [stage.details])]


def _parse_progress(stored: dict[str, Any]) -> dict[str, str | list[Any]]:
    for stage in stored.values():
        if stage not in (HELD, STARTED) and (
            len(expect(stage, list)) > 4 or list(map(type, stage[:3])) != [str, str, bool]
        ):
            raise ValueError(stage)
    return stored
