"""`tick` with many tasks that are open or waiting, and a chain of steps between two workers.

The steps are empty. Two worker processes take them in turn over one folder, while the sender does nothing.
"""

from __future__ import annotations

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack

from bench.history import History
from bench.machine import Machine, environment
from bench.rows import Row, require
from bench.stories import MACHINES, ME
from bench.timing import medians
from bench.workbench import Bench
from twinrail import Node, Settings

TIMEOUT_S = 300


def measure(bench: Bench) -> Iterator[Row]:
    count = bench.size(1000, quick=20)
    yield _tick(bench, History(bench.folder() / "bus", bench.large, open_tasks=count), count, "acked", "open")
    yield _tick(bench, History(bench.folder() / "bus", bench.large, waiting_tasks=count), count, "waiting", "waiting")
    yield _chain(bench, bench.size(20, quick=4))


def _tick(bench: Bench, history: History, count: int, status: str, what: str) -> Row:
    machine = Machine(bench.install, history, bench.folder())
    machine.settle_in()
    time_s = medians(bench.rounds, {"floor": bench.install.floor_s, "tick": lambda: machine.time_s("tick")})
    with machine.node() as node:
        found = sum(each.status == status for each in node.tasks())
        require(found == count, f"the ledger holds {found} {what} tasks, and not {count}")
    name = f"tick, {count:,} {what} tasks among {bench.large:,} events / floor"
    figures = {"time_ms": 1000 * time_s["tick"], "floor_ms": 1000 * time_s["floor"]}
    return Row(name, time_s["tick"] / time_s["floor"], "x", at_most=4, figures=figures)


def _chain(bench: Bench, steps: int) -> Row:
    """The steps go to the two workers in turn. They wait for one that the sender holds, whose end starts the clock."""
    bus, state, install, workers = bench.folder() / "bus", bench.folder(), bench.install, MACHINES[1:]
    with ExitStack() as stack:
        sender, *others = (stack.enter_context(Node(Settings(name, bus, state))) for name in MACHINES)
        for node in (sender, *others):
            node.init()
        ids = [sender.task(ME, "give the signal").id]
        for step in range(steps):
            ids.append(sender.task(workers[step % 2], f"step {step}", after=ids[-1:]).id)
        for name in workers:
            command = [*install.twinrail, "work", "--exec", f'"{install.python}" -S -c pass', "--trust", ME]
            env = {**install.env, **environment(bus, state), "MACHINE_KEY": name}
            worker = stack.enter_context(subprocess.Popen(command, env=env, cwd=state, stdout=subprocess.DEVNULL))
            stack.callback(worker.terminate)
        deadline = time.monotonic() + TIMEOUT_S
        while sum(len(peer.agents) for peer in sender.peers()) < len(workers):
            require(time.monotonic() < deadline, "the workers did not start")
            time.sleep(0.1)
        began = time.perf_counter()
        sender.result(ids[0], "go", evidence="2 workers are waiting")
        # The sender only reads the last worker's shard, since by looking at the plan it would help to move it.
        shard, last = bus / "_messages" / f"log-{workers[(steps - 1) % 2]}.jsonl", ids[-1].encode()
        while not any(b'"RESULT"' in line and last in line for line in shard.read_bytes().splitlines()):
            require(time.monotonic() < deadline, "the chain did not end")
            time.sleep(0.02)
        time_s = time.perf_counter() - began
        require(all(each.done for each in sender.tasks(all=True)), "a step is not done")
    name = f"a chain of {steps} steps between two workers, each step"
    return Row(name, time_s / steps, "s", at_most=0.5, figures={"time_s": time_s})
