"""The measured machine: its commands, run on a synthetic ledger with a few new events, and their answers checked."""

from __future__ import annotations

import re
from pathlib import Path

from bench.history import History
from bench.install import Install, Run
from bench.rows import require
from bench.stories import MACHINES, ME
from twinrail import Node, Settings


def environment(bus: Path, state: Path) -> dict[str, str]:
    return {"MACHINE_KEY": ME, "MACHINE_BUS_DIR": str(bus), "TWINRAIL_STATE_DIR": str(state)}


class Machine:
    def __init__(self, install: Install, history: History, state: Path) -> None:
        self._install, self.history, self._state = install, history, state
        self.env = environment(history.bus, state)
        self.peak_mb: dict[str, float] = {}
        """The most that each command has taken."""

    def node(self) -> Node:
        return Node(Settings(ME, self.history.bus, self._state))

    def run(self, *arguments: str) -> Run:
        return self._install.run(*self._install.twinrail, *arguments, env=self.env)

    def settle_in(self) -> None:
        """Do the first read and the first write, and check that the product finds the ledger as it was meant."""
        self.time_s("pending")
        self.time_s("send")
        with self.node() as node:
            problems = node.problems()
            require(not problems, f"the synthetic ledger has problems: {problems[:3]}")
            require(len(node.decisions()) == 1, "the synthetic ledger has unfinished decisions")
            node.read()
        self.peak_mb.clear()

    def time_s(self, command: str) -> float:
        news = self.history.add_news()
        arguments, expected = {
            "pending": ([], rf"AWAIT-MY-RESPONSE #{news.decision[:8]} (?!.*AWAIT)"),
            "status": ([news.decision[:12]], rf"\[PROPOSED\] #{news.decision[:8]}"),
            "read": ([], rf".*message #{news.message[:8]}"),
            "tick": (["--json"], r'\{\s*"actions": \[\],\s*"arbiter": "\w'),
            "propose": (["keep the build cache for 14 days"], r".*PROPOSED\]? #\w{8} tier=1"),
            "send": ([MACHINES[1], "the build is green again"], r"sent #\w{8} \(folder ok"),
        }[command]
        run = self.run(command, *arguments)
        require(re.match(expected, run.output, re.DOTALL), f"`{command}` printed {run.output[:300]!r}")
        self.peak_mb[command] = max(run.peak_mb, self.peak_mb.get(command, 0))
        return run.time_s
