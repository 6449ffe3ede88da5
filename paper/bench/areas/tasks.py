"""`tick` with many open tasks, none of them overdue."""

from __future__ import annotations

from collections.abc import Iterator

from bench.history import History
from bench.machine import Machine
from bench.rows import Row, require
from bench.timing import medians
from bench.workbench import Bench


def measure(bench: Bench) -> Iterator[Row]:
    count = bench.size(1000, quick=20)
    machine = Machine(bench.install, History(bench.folder() / "bus", bench.large, count), bench.folder())
    machine.settle_in()
    with machine.node() as node:
        require(len(node.tasks()) == count, f"the ledger does not hold {count} open tasks")
    time_s = medians(bench.rounds, {"floor": bench.install.floor_s, "tick": lambda: machine.time_s("tick")})
    name = f"tick, {count:,} open tasks among {bench.large:,} events / floor"
    figures = {"time_ms": 1000 * time_s["tick"], "floor_ms": 1000 * time_s["floor"]}
    yield Row(name, time_s["tick"] / time_s["floor"], "x", at_most=4, figures=figures)
