"""What an agent's host waits for on a large ledger: a message between two MCP servers, a hook with no mail, idling.

One server says while the other waits in `listen`. Hooks, the guard's among them, run by the shell line that `setup`
writes, and once more as a call to the running server. Ten agents then idle: their CPU time is summed, and a message's
delay is timed.
"""

from __future__ import annotations

import json
import os
import random
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from bench.history import History
from bench.install import FLOOR, Install
from bench.machine import Machine
from bench.rows import Row, require
from bench.timing import elapsed_s, medians
from bench.workbench import Bench
from twinrail import Node, Settings

SETTLE_S = 0.2
_SHELL = ("powershell", "-NoProfile", "-Command") if os.name == "nt" else ("/bin/sh", "-c")


def measure(bench: Bench) -> Iterator[Row]:
    # The agents' own events would otherwise stand in the ledger that the other areas measure.
    machine = Machine(bench.install, History(bench.folder() / "bus", bench.large), bench.folder())
    machine.settle_in()
    settings = machine.node().settings
    for name in ("speaker", "listener"):
        _join(settings.replace(agent=name))
    with _server(bench.install, machine, "speaker") as speaker, _server(bench.install, machine, "listener") as listener:
        delays_ms = [1000 * _delay_s(speaker, listener, number) for number in range(bench.rounds + 1)][1:]
    name = "from an MCP say to a local peer's waiting listen"
    yield Row(name, median(delays_ms), "ms", at_most=100, figures={"slowest_ms": max(delays_ms)})

    yield from _hooks(bench, machine)
    yield from _idling(bench, machine)


def _join(settings: Settings) -> None:
    """With nothing left to be shown: the history's open decisions are duties, which come a page at a time."""
    with Node(settings) as agent:
        agent.join()
        while agent.read(pending=True):
            pass


def _hooks(bench: Bench, machine: Machine) -> Iterator[Row]:
    install, project = bench.install, bench.folder()
    env = {**install.env, **machine.env, "TWINRAIL_AGENT": "listener"}
    words = ("setup", "codex", "--guard", "--project", str(project))
    install.run(*install.twinrail, *words, env=env, stderr=subprocess.DEVNULL)
    written = json.loads((project / ".codex/hooks.json").read_text())["hooks"]
    numbers = count()

    def run_s(words: Sequence[str], given: bytes = b"") -> float:
        """From this process, which stands for the host. A stopwatch in between would be a new host each time."""
        began = time.perf_counter()
        done = subprocess.run(words, env=env, cwd=project, input=given, capture_output=True)
        took_s = time.perf_counter() - began
        require(not (done.returncode or done.stdout or done.stderr), f"the hook printed {done.stdout + done.stderr!r}")
        return took_s

    def hook_s(event: str, **more: object) -> float:
        given = {"hook_event_name": event, "session_id": "c1", "cwd": str(project), **more}
        return run_s([*_SHELL, written[event][0]["hooks"][0]["command"]], json.dumps(given).encode())

    def guard_s() -> float:
        """Never the same command twice."""
        command = f"git status --short && pytest -q tests/test_{next(numbers)}.py 2>&1 | tail -20"
        return hook_s("PreToolUse", tool_name="Bash", tool_input={"command": command})

    def fresh_guard_s() -> float:
        """As after any change to the ledger, and once a minute."""
        shutil.rmtree(Path(env["TWINRAIL_STATE_DIR"], "quiet"), ignore_errors=True)
        return guard_s()

    def row(name: str, trials: dict[str, Callable[[], float]], at_most: float) -> Row:
        time_s = medians(bench.rounds, {"floor": partial(run_s, [install.python, "-c", FLOOR]), **trials})
        figures = {f"{trial}_ms": 1000 * value for trial, value in time_s.items()}
        ratio = max(time_s[trial] for trial in trials) / time_s["floor"]
        return Row(f"{name} on {bench.large:,} events / floor", ratio, "x", at_most=at_most, figures=figures)

    # They take turns as in a session, so each one also changes the agent between busy and idle.
    turn = {"prompt": partial(hook_s, "UserPromptSubmit"), "stop": partial(hook_s, "Stop")}
    yield row("hook with no mail", dict(turn), 2.5)
    yield row("hook after a tool, nothing new,", {"hook": partial(hook_s, "PostToolUse")}, 1.0)
    with _server(install, machine, "listener") as server:

        def ask() -> None:
            _call(server, "hook", hook_event_name="PostToolUse")
            require(_reply(server) == "", "the server's hook gave a notice")

        yield row("the same from the MCP server,", {"call": partial(elapsed_s, ask)}, 0.1)
    yield row("guard, harmless, nothing new,", {"guard": guard_s}, 1.5)
    yield row("guard, harmless, after a change,", {"guard": fresh_guard_s}, 1.5)


def _idling(bench: Bench, machine: Machine) -> Iterator[Row]:
    """Half are in `listen`. The others are in `hook --wait`, with mail that they were told of and have left unread."""
    if not os.path.exists("/proc/self/schedstat"):
        return
    names, idle_s = [f"idler{number}" for number in range(bench.size(10, quick=2))], bench.size(20, quick=1)
    listening, waiting = names[::2], names[1::2]
    with machine.node() as sender, ExitStack() as stack:
        for name in names:
            _join(sender.settings.replace(agent=name))
        for name in waiting:
            sender.send(name, "for later")
            require(_waiter(bench.install, machine, name).communicate()[1], "the hook did not wake its agent")
        servers = [stack.enter_context(_server(bench.install, machine, name)) for name in listening]
        waiters = [stack.enter_context(_waiter(bench.install, machine, name)) for name in waiting]
        for process in (*servers, *waiters):
            stack.callback(process.kill)
        for server in servers:
            _call(server, "listen", timeout=50)
        time.sleep(bench.size(10, quick=0))
        before_s = _cpu_s(servers), _cpu_s(waiters)
        time.sleep(idle_s)
        used_s = _cpu_s(servers) - before_s[0], _cpu_s(waiters) - before_s[1]
        figures = {"listen_cpu_ms": 1000 * used_s[0], "wait_cpu_ms": 1000 * used_s[1], "idle_s": idle_s}
        yield Row("ten idle agents, share of a core", 100 * sum(used_s) / idle_s, "%", at_most=2, figures=figures)

        # Its target is the usual 100 ms, and the longest pause of an idle agent.
        delays_ms = []
        for name, process in [*zip(listening[:3], servers), *zip(waiting, waiters)]:  # A `listen` ends after 50 s.
            time.sleep(bench.size(4, quick=0) + SETTLE_S * random.random())
            sender.send(name, "wake up")
            began = time.perf_counter()
            heard = _reply(process) if process in servers else process.stderr and process.stderr.readline()
            delays_ms.append(1000 * (time.perf_counter() - began))
            require(heard and ("wake up" in heard or "2 messages" in heard), f"{name} heard {heard!r}")
        name = "from a message to a long idle agent's waking"
        yield Row(name, median(delays_ms), "ms", at_most=400, figures={"slowest_ms": max(delays_ms)})


def _waiter(install: Install, machine: Machine, agent: str) -> subprocess.Popen[str]:
    env = {**install.env, **machine.env, "TWINRAIL_AGENT": agent}
    given, to_hook = os.pipe()
    with open(to_hook, "w") as pipe:
        pipe.write('{"hook_event_name": "Stop"}')
    with open(given) as source:
        command = [*install.twinrail, "hook", "--wait", "--timeout", "120"]
        return subprocess.Popen(command, env=env, stdin=source, stderr=-1, text=True)


def _cpu_s(processes: Sequence[subprocess.Popen[str]]) -> float:
    """Of their running threads, as Linux counts it."""
    require(all(process.poll() is None for process in processes), "an idle agent has ended")
    counts = (path for process in processes for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in counts) / 1e9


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
