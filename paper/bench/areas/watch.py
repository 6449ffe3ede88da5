"""`watch` on a large ledger: what it costs while nothing happens, and how soon it shows a message.

The idle CPU time leaves out that of its start. The message is written at a random moment.
"""

from __future__ import annotations

import random
import subprocess
import time
from collections.abc import Iterator
from statistics import median

from bench.install import Install
from bench.machine import Machine
from bench.rows import Row, require
from bench.timing import medians
from bench.workbench import Bench

SETTLE_S = 0.5


def measure(bench: Bench) -> Iterator[Row]:
    machine, idle_s = bench.machine(bench.large), bench.size(12, quick=1)
    machine.time_s("read")

    def cpu_s(timeout_s: int) -> float:
        run = machine.run("watch", "--timeout", str(timeout_s))
        require(run.output.strip() == "no new mail" and run.time_s >= timeout_s, f"it printed {run.output[:300]!r}")
        return run.cpu_s

    used_s = medians(bench.size(3, quick=1), {"start": lambda: cpu_s(0), "idle": lambda: cpu_s(idle_s)}, warm_up=False)
    if used_s["idle"]:
        figures = {"cpu_ms": 1000 * used_s["idle"], "start_cpu_ms": 1000 * used_s["start"], "idle_s": idle_s}
        share = max(0, used_s["idle"] - used_s["start"]) / idle_s
        yield Row("idle watch, share of a core", 100 * share, "%", at_most=1, figures=figures)
    delays_ms = [1000 * _delay_s(bench.install, machine) for _ in range(bench.rounds)]
    name = "from a new event to watch's output"
    yield Row(name, median(delays_ms), "ms", at_most=100, figures={"slowest_ms": max(delays_ms)})


def _delay_s(install: Install, machine: Machine) -> float:
    command, env = [*install.twinrail, "watch", "--timeout", "30"], {**install.env, **machine.env}
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as watch:
        assert watch.stdout
        # The message has to come at any point of the polling cycle, and after start-up.
        time.sleep(SETTLE_S * (1 + random.random()))
        message = machine.history.add_message()
        began = time.perf_counter()
        line = watch.stdout.readline()
        delay_s = time.perf_counter() - began
        watch.stdout.read()
    require(line.startswith(f"message #{message[:8]}") and not watch.returncode, f"it printed {line!r}")
    return delay_s
