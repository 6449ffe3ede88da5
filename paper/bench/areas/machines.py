"""The same reads in a small fleet and in a large one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench.history import History
from bench.machine import Machine
from bench.rows import Row, require
from bench.stories import MACHINES
from bench.timing import medians
from bench.workbench import Bench

COMMANDS = ("pending", "read")
FEW = 5


def measure(bench: Bench) -> Iterator[Row]:
    many = bench.size(200, quick=8)
    machines = {count: _one_of(bench, count) for count in (FEW, many)}
    trials = {f"{name} {count}": partial(machines[count].time_s, name) for name in COMMANDS for count in machines}
    time_s = medians(bench.rounds, trials)
    for name in COMMANDS:
        few_s, many_s = time_s[f"{name} {FEW}"], time_s[f"{name} {many}"]
        figures = {"time_ms": 1000 * many_s, "few_ms": 1000 * few_s}
        yield Row(f"{name} with {many} machines / with {FEW}", many_s / few_s, "x", at_most=1.5, figures=figures)


def _one_of(bench: Bench, count: int) -> Machine:
    history = History(bench.folder() / "bus", bench.size(5000, quick=100), extras=count - len(MACHINES))
    machine = Machine(bench.install, history, bench.folder())
    machine.settle_in()
    with machine.node() as node:
        require(len(node.peers()) == count, f"{node.name} does not know the whole fleet")
    return machine
