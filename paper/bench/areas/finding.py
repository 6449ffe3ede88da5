"""`search` and `brief` on a huge ledger, and a page of a long backlog of mail.

The first search has its index deleted. The later ones are for an absent word, and for two Chinese characters.
"""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.history import History
from bench.install import PROGRAMS
from bench.machine import Machine
from bench.rows import Row, require
from bench.stories import MACHINES, ME
from bench.timing import medians
from bench.workbench import Bench
from twinrail import Node

_PAGE = 20
_IN_VAIN = {"a word": "zebra", "two characters": "价格"}


def measure(bench: Bench) -> Iterator[Row]:
    yield from _searches(bench)
    yield from _backlogs(bench)


def _searches(bench: Bench) -> Iterator[Row]:
    machine, size = bench.machine(bench.huge), f"{bench.huge:,} events"
    with machine.node() as node:
        # Another area may have searched already.
        for path in Path(node.settings.local_folder).glob("*.search.sqlite"):
            path.unlink()
    command = *bench.install.twinrail, "search", "reindex", "--json"
    first = bench.install.run(*command, env=machine.env, stderr=subprocess.DEVNULL)
    require(len(json.loads(first.output)) == 50, f"the first search printed {first.output[:300]!r}")
    yield Row(f"first search on {size}", first.time_s, "s", figures={"cpu_s": first.cpu_s, "peak_mb": first.peak_mb})

    def time_s(expected: str, *arguments: str) -> float:
        news = machine.history.add_news()
        run = machine.run(*arguments)
        require(expected.format(news.decision[:8]) in run.output, f"`{arguments[0]}` printed {run.output[:300]!r}")
        return run.time_s

    trials = {f"search in vain for {x}": partial(time_s, "nothing holds", "search", _IN_VAIN[x]) for x in _IN_VAIN}
    trials["brief"] = partial(time_s, "#{} [proposed, waits for", "brief")
    times_s = medians(bench.rounds, {"floor": bench.install.floor_s, **trials})
    for name in trials:
        figures = {"time_ms": 1000 * times_s[name], "floor_ms": 1000 * times_s["floor"]}
        yield Row(f"{name} on {size} / floor", times_s[name] / times_s["floor"], "x", at_most=3, figures=figures)


def _backlogs(bench: Bench) -> Iterator[Row]:
    few, many = 200, bench.size(20_000, quick=400)
    inboxes = {count: _Inbox(bench, count) for count in (few, many)}
    commands = {"peek": _Inbox.peek_s, f"read --limit {_PAGE}": _Inbox.read_s, "hook": _Inbox.hook_s}
    trials = {f"{name} {count}": partial(commands[name], inboxes[count]) for name in commands for count in inboxes}
    times_s = medians(bench.rounds, trials)
    for name in commands:
        few_s, many_s = times_s[f"{name} {few}"], times_s[f"{name} {many}"]
        figures = {"time_ms": 1000 * many_s, "few_ms": 1000 * few_s}
        yield Row(f"{name} with {many:,} unread / with {few}", many_s / few_s, "x", at_most=1.25, figures=figures)


class _Inbox:
    """An agent's, kept at one length: what is read is sent again."""

    def __init__(self, bench: Bench, unread: int) -> None:
        self._install, self._folder = bench.install, bench.folder()
        self._machine = Machine(bench.install, History(self._folder / "bus", 0), bench.folder())
        self._machine.env["TWINRAIL_AGENT"] = "reader"
        self._machine.run("join")
        self._send(unread)

    def peek_s(self) -> float:
        run = self._machine.run("peek")
        require(f" unread from {MACHINES[1]}" in run.output, f"`peek` printed {run.output[:300]!r}")
        return run.time_s

    def read_s(self) -> float:
        command = *self._install.twinrail, "read", "--limit", str(_PAGE)
        run = self._install.run(*command, env=self._machine.env, stderr=subprocess.DEVNULL)
        require(run.output.count("| build") == _PAGE, f"`read` printed {run.output[:300]!r}")
        self._send(_PAGE)
        return run.time_s

    def hook_s(self) -> float:
        report = self._folder / "stopwatch.txt"
        stopwatch = [self._install.python, "-S", str(PROGRAMS / "stopwatch.py"), str(report), "60"]
        done = subprocess.run(
            [*stopwatch, *self._install.twinrail, "hook"],
            env={**self._install.env, **self._machine.env},
            cwd=self._folder,
            input=json.dumps({"hook_event_name": "UserPromptSubmit"}),
            capture_output=True,
            text=True,
        )
        require(not done.returncode and "are waiting" in done.stdout, f"the hook printed {done.stdout + done.stderr!r}")
        return float(report.read_text().split()[0])

    def _send(self, count: int) -> None:
        with Node(self._machine.node().settings.replace(machine=MACHINES[1])) as sender:
            sender.send_many([(f"{ME}/reader", f"build {number} is green") for number in range(count)])
