"""`pending` on a ledger in the classic format."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bench.classic_history import ClassicHistory
from bench.install import Run
from bench.machine import environment
from bench.rows import Row, require
from bench.timing import medians
from bench.workbench import Bench


def measure(bench: Bench) -> Iterator[Row]:
    install, history = bench.install, ClassicHistory(bench.folder() / "bus", bench.large)
    env = environment(history.bus, bench.folder())

    def pending() -> Run:
        decision = history.add_news()
        run = install.run(*install.twinrail, "pending", env=env)
        require(re.findall(r"AWAIT\S+ #(\w+)", run.output) == [decision[:8]], f"it printed {run.output[:300]!r}")
        return run

    first = pending()
    time_s = medians(bench.rounds, {"floor": install.floor_s, "time": lambda: pending().time_s})
    figures = {"time_ms": 1000 * time_s["time"], "floor_ms": 1000 * time_s["floor"], "first_read_s": first.time_s}
    name = f"pending on {bench.large:,} classic events / floor"
    yield Row(name, time_s["time"] / time_s["floor"], "x", at_most=2.5, figures=figures)
