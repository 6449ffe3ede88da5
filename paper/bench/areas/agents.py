"""What an agent's host waits for on a large ledger: a message between two MCP servers, and a hook with no mail."""

from __future__ import annotations

import json
import random
import subprocess
import time
from collections.abc import Iterator
from statistics import median

from bench.history import History
from bench.install import PROGRAMS, Install
from bench.machine import Machine
from bench.rows import Row, require
from bench.timing import medians
from bench.workbench import Bench
from twinrail import Node

SETTLE_S = 0.2


def measure(bench: Bench) -> Iterator[Row]:
    # The agents' own events would otherwise stand in the ledger that the other areas measure.
    machine = Machine(bench.install, History(bench.folder() / "bus", bench.large), bench.folder())
    machine.settle_in()
    settings = machine.node().settings
    for name in ("speaker", "listener"):
        with Node(settings.replace(agent=name)) as agent:
            agent.join()
            agent.read()
    with _server(bench.install, machine, "speaker") as speaker, _server(bench.install, machine, "listener") as listener:
        delays_ms = [1000 * _delay_s(speaker, listener, number) for number in range(bench.rounds + 1)][1:]
    name = "from an MCP say to a local peer's waiting listen"
    yield Row(name, median(delays_ms), "ms", at_most=100, figures={"slowest_ms": max(delays_ms)})

    report = bench.folder() / "stopwatch.txt"

    def hook_s(event: str) -> float:
        stopwatch = [bench.install.python, "-S", str(PROGRAMS / "stopwatch.py"), str(report), "60"]
        done = subprocess.run(
            [*stopwatch, *bench.install.twinrail, "hook"],
            env={**bench.install.env, **machine.env, "TWINRAIL_AGENT": "listener"},
            cwd=report.parent,
            input=json.dumps({"hook_event_name": event}).encode(),
            capture_output=True,
        )
        require(not (done.returncode or done.stdout or done.stderr), f"the hook printed {done.stdout + done.stderr!r}")
        return float(report.read_text().split()[0])

    # They take turns as in a session, so each one also changes the agent between busy and idle.
    hooks = {"prompt": lambda: hook_s("UserPromptSubmit"), "stop": lambda: hook_s("Stop")}
    time_s = medians(bench.rounds, {"floor": bench.install.floor_s, **hooks})
    figures = {f"{name}_ms": 1000 * value for name, value in time_s.items()}
    ratio = max(time_s["prompt"], time_s["stop"]) / time_s["floor"]
    yield Row(f"hook with no mail on {bench.large:,} events / floor", ratio, "x", at_most=2.5, figures=figures)


def _server(install: Install, machine: Machine, agent: str) -> subprocess.Popen[str]:
    env = {**install.env, **machine.env, "TWINRAIL_AGENT": agent}
    return subprocess.Popen([*install.twinrail, "mcp"], env=env, stdin=-1, stdout=-1, text=True)


def _delay_s(speaker: subprocess.Popen[str], listener: subprocess.Popen[str], number: int) -> float:
    _call(listener, "listen", timeout=30)
    # The message has to come at any point of the polling cycle.
    time.sleep(SETTLE_S * (1 + random.random()))
    began = time.perf_counter()
    _call(speaker, "say", to="listener", text=f"build {number} is green")
    heard = _reply(listener)
    delay_s = time.perf_counter() - began
    said = _reply(speaker)
    require(said.startswith("sent #") and heard.endswith(f"| build {number} is green"), f"{said!r}, then {heard!r}")
    return delay_s


def _call(server: subprocess.Popen[str], tool: str, **arguments: object) -> None:
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    print(json.dumps(request), file=server.stdin, flush=True)


def _reply(server: subprocess.Popen[str]) -> str:
    assert server.stdout
    return str(json.loads(server.stdout.readline())["result"]["content"][0]["text"])
