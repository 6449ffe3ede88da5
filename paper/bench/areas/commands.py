"""Everyday commands on a large ledger, against `python -c "import json, sqlite3"`.

A read may take 2.5 times that floor, and a write 3 times. Staying under 2 and 2.5 would take a loader of our own, and
imports inside functions throughout. The margin pays for plain imports, one `Context` and typed events.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench.rows import Row
from bench.timing import medians
from bench.workbench import Bench

TARGETS = {"pending": 2.5, "status": 2.5, "read": 2.5, "tick": 2.5, "propose": 3.0, "send": 3.0}


def measure(bench: Bench) -> Iterator[Row]:
    machine = bench.machine(bench.large)
    trials = {command: partial(machine.time_s, command) for command in TARGETS}
    time_s = medians(bench.rounds, {"floor": bench.install.floor_s, **trials})
    for command, target in TARGETS.items():
        figures = {"time_ms": 1000 * time_s[command], "floor_ms": 1000 * time_s["floor"]}
        ratio = time_s[command] / time_s["floor"]
        yield Row(f"{command} on {bench.large:,} events / floor", ratio, "x", at_most=target, figures=figures)
