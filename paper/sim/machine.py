"""One simulated machine: a disk, a clock, its rails, and the real `Node` that runs on them."""

from __future__ import annotations

import gzip
import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress

from sim.chat import RoomRail
from sim.disk import Disk
from twinrail import Decision, Node, Settings, Task
from twinrail.node.tasks.views import task_view
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.topics import TASK

LEDGERS = ("decisions", "messages")
BUS = os.path.abspath(os.sep + "bus")
_STATE = os.path.abspath(os.sep + "state")


class Machine:
    def __init__(self, name: str, true_time: Callable[[], float], chat: RoomRail | None, alerts: RoomRail | None):
        self.name, self.chat, self.alerts = name, chat, alerts
        self.disk = Disk()
        self.skew_s = 0.0
        self.side = 0
        """Files pass only between machines on one side of a partition."""
        self.life = 0
        """How often it has lost its local state."""
        self.crashes = 0
        self.decisions: list[Decision] = []
        self.tasks: list[Task] = []
        """With `decisions`, what it showed when it was last checked."""
        self.checked: dict[str, object] = {}
        """For each ledger, its local logs as they were then."""
        self._true_time, self._ids = true_time, 0
        self._settings = Settings(name, BUS, _STATE, work_dir=os.sep, ssh_keygen=name)
        self._node: Node | None = None
        self.local = self._settings.local_folder
        self._logs = {
            ledger: [os.path.join(self.local, f"{ledger}.{log}.jsonl") for log in ("journal", "recovered", "heard")]
            for ledger in LEDGERS
        }

    @property
    def node(self) -> Node:
        """The process that is running, or a new one."""
        if self._node is None:
            self._node = Node(
                self._settings,
                clock=self.now_s,
                new_id=self._new_id,
                files=self.disk,
                rails=[self.chat] if self.chat else [],
                alert_rails=[self.alerts] if self.alerts else [],
                on_warning=lambda _: None,
            )
        return self._node

    @property
    def has_folder(self) -> bool:
        return self.disk.unreachable != BUS

    def now_s(self) -> float:
        return self._true_time() + self.skew_s

    def end_process(self) -> None:
        self._node = None

    def act_as(self, agent: str) -> None:
        """Each agent is a process of its own."""
        if agent != self._settings.agent:
            self._settings = self._settings.replace(agent=agent)
            self.end_process()

    def shown_tasks(self) -> list[Task]:
        """`Node.tasks` would also start those whose wait is over, and so do for the fleet what it has to do itself."""
        context = self.node._context
        context.refresh()
        tasks = (task_view(fold_task(events)) for _, events in context.messages.select(TASK, only_open=False))
        return sorted(tasks, key=lambda task: (task.ts, task.id))

    def logs(self, ledger: str) -> list[bytes]:
        """The journal, the recovered log and the heard log."""
        return [self.disk.data.get(path, b"") for path in self._logs[ledger]]

    def held(self) -> set[bytes]:
        """The whole lines in its local state."""
        return {line for ledger in LEDGERS for log in self.logs(ledger) for line in log.split(b"\n")[:-1]}

    def synced(self) -> set[bytes]:
        """The whole lines that no power cut can take from its local state or its copy of the folder."""
        logs = [path for ledger in LEDGERS for path in self._logs[ledger]]
        files = [self.disk.synced(path) for path in (*logs, *self.shards())]
        for path in (each for each in self.disk.under(BUS) if each.endswith(".gz")):
            with suppress(EOFError, zlib.error, gzip.BadGzipFile):  # Only a part of it has arrived.
                files.append(gzip.decompress(self.disk.synced(path)))
        return {line for data in files for line in data.split(b"\n")[:-1]}

    def shards(self) -> list[str]:
        """Everybody's, as they lie in this machine's copy of the folder."""
        return [path for path in self.disk.under(BUS) if path.endswith(".jsonl")]

    def _new_id(self) -> str:
        self._ids += 1
        return hashlib.sha256(f"{self.name} {self._ids}".encode()).hexdigest()[:32]
