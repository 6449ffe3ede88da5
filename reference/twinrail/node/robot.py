"""The classic robot's scan for tasks."""

from __future__ import annotations

from twinrail.node.overview import OverviewVerbs
from twinrail.node.results.tasks import Task
from twinrail.node.tasks import TaskVerbs
from twinrail.protocol.errors import Refused
from twinrail.protocol.text import short


class RobotVerbs(OverviewVerbs, TaskVerbs):
    """No part of `Node`, since only `machine_bus.py` needs it."""

    def scan(self) -> list[Task]:
        """A robot that scans has received its tasks, and is still at work on those that it sees again."""
        names = [row.id for row in self.pending() if row.action in ("ack", "result")]
        return self._site.bus.together(lambda: self._ack_each(names), self._site.beacon)

    def _ack_each(self, names: list[str]) -> list[Task]:
        found = []
        for name in names:
            try:
                found.append(self.ack(name))
            except Refused as refusal:
                self._site.warn(f"task #{short(name)} is left out: {refusal}")
        return found
