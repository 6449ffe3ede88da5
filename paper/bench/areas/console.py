"""The console on a huge ledger: its first screen, how soon the page shows news, and the server's memory.

The first screen is the server's answer, against that on a small ledger. The search is a second one, for an absent word.
The page is in Chromium.
"""

from __future__ import annotations

import random
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from bench.machine import Machine
from bench.rows import Row, require
from bench.timing import elapsed_s, medians
from bench.workbench import Bench

_FIRST_SEARCH_S = 1800
"""The longest that a request may take. The first search builds the index, in minutes on a busy machine."""

# Resolves, with the time, in the frame after the transcript has got a new last entry.
_WATCH = """() => {
  const last = () => [...document.querySelectorAll('.said time')].at(-1).dateTime, before = last();
  window.shown = new Promise((resolve, reject) => {
    setTimeout(reject, 30000);
    new MutationObserver(() => last() !== before && requestAnimationFrame(() => resolve(Date.now())))
      .observe(document.body, { childList: true, subtree: true });
  });
}"""


def measure(bench: Bench) -> Iterator[Row]:
    small, huge = bench.machine(bench.small), bench.machine(bench.huge)
    with _console(bench, small) as (few, _), _console(bench, huge) as (many, pid):
        trials = {"small": partial(_state_s, small, few), "huge": partial(_state_s, huge, many)}
        time_s = medians(bench.rounds, trials)
        figures = {"time_ms": 1000 * time_s["huge"], "small_ms": 1000 * time_s["small"]}
        name = f"first screen on {bench.huge:,} events / on {bench.small:,}"
        yield Row(name, time_s["huge"] / time_s["small"], "x", at_most=1.5, figures=figures)
        _look_through(many, "transcript")
        search_s = elapsed_s(lambda: _look_through(many, "transcript"))
        yield Row("searching in vain, with the index built", search_s, "s")
        for kind in ("decision", "task"):
            _look_through(many, "list", kind=kind)
        delays_ms = _delays_ms(bench, huge, many.url)
        figures = {"slowest_ms": max(delays_ms)}
        yield Row("from a new event to the page", median(delays_ms), "ms", at_most=500, figures=figures)
        status = Path(f"/proc/{pid}/status")
        if status.exists() and (peak := re.search(r"VmHWM:\s*(\d+)", status.read_text())):
            yield Row("console server, peak memory", int(peak[1]) * 1024 / 1e6, "MB", at_most=80)


@contextmanager
def _console(bench: Bench, machine: Machine) -> Iterator[tuple[Any, int]]:
    command, env = [*bench.install.twinrail, "console", "--port", "0"], {**bench.install.env, **machine.env}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = server.stdout.readline().strip() if server.stdout else ""
            require(url.startswith("http://"), f"`console` printed {url!r}")
            yield bench.support("browser").Client(url, _FIRST_SEARCH_S), server.pid
        finally:
            server.kill()


def _state_s(machine: Machine, client: Any) -> float:
    message, began = machine.history.add_message(), time.perf_counter()
    state = client.get("state")
    took_s = time.perf_counter() - began
    require(message in [each["id"] for each in state["latest"]], "the first screen lacks the newest message")
    require(not state["faults"], f"the first screen has faults: {state['faults']}")
    return took_s


def _look_through(client: Any, route: str, **query: str) -> None:
    before = ""
    while before is not None:
        page = client.get(route, q="zebra", before=before, **query)
        require(not page["entries"] and page["older"] != before, "a search found what is not there, or stood still")
        before = page["older"]


def _delays_ms(bench: Bench, machine: Machine, url: str) -> list[float]:
    delays_ms = []
    with bench.support("browser").chromium() as browser:
        page = browser.new_page()
        page.goto(f"{url}#/talk")
        page.wait_for_selector(".said")
        for _ in range(bench.rounds):
            # The message has to come at any point of the polling cycle.
            time.sleep(0.3 * (1 + random.random()))
            page.evaluate(_WATCH)
            began_ms = 1000 * time.time()
            machine.history.add_message()
            delays_ms.append(page.evaluate("window.shown") - began_ms)
    return delays_ms
