"""The same commands on a small ledger and on a huge one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench.rows import Row
from bench.timing import medians
from bench.workbench import Bench

COMMANDS = ("pending", "status", "read", "tick")


def measure(bench: Bench) -> Iterator[Row]:
    small, huge = bench.machine(bench.small), bench.machine(bench.huge)
    machines = {"small": small, "huge": huge}
    trials = {f"{command} {size}": partial(machines[size].time_s, command) for command in COMMANDS for size in machines}
    time_s = medians(bench.rounds, trials)
    for command in COMMANDS:
        small_s, huge_s = time_s[f"{command} small"], time_s[f"{command} huge"]
        name, figures = f"{command} on {bench.huge:,} events", {"time_ms": 1000 * huge_s, "small_ms": 1000 * small_s}
        yield Row(f"{name} / on {bench.small:,}", huge_s / small_s, "x", at_most=1.25, figures=figures)
        if huge.peak_mb[command]:
            yield Row(f"{name}, peak memory", huge.peak_mb[command], "MB", at_most=40)
