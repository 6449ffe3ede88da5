"""A machine with no local state reads a huge ledger, against a bare `json.loads` pass."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator

from bench.machine import environment
from bench.rows import Row, require
from bench.terminal import Terminal
from bench.timing import medians
from bench.workbench import Bench

_ENOUGH_TO_SHOW_PROGRESS = 40_000


def measure(bench: Bench) -> Iterator[Row]:
    events = max(bench.huge, _ENOUGH_TO_SHOW_PROGRESS)
    install, history = bench.install, bench.history(events)
    peaks_mb, progress_steps = [], []

    def bare_s() -> float:
        run = install.program("bare_pass", str(history.bus))
        require(int(run.output) >= events, f"the ledger holds only {run.output.strip()} events")
        return run.time_s

    def first_read_s() -> float:
        news, state = history.add_news(), bench.folder()
        with Terminal() as terminal:
            run = install.run(*install.twinrail, "pending", env=environment(history.bus, state), stderr=terminal.fd)
        require(re.findall(r"AWAIT\S+ #(\w+)", run.output) == [news.decision[:8]], f"it printed {run.output[:300]!r}")
        require("warning" not in terminal.text, f"it said {terminal.text[-300:]!r}")
        shutil.rmtree(state)
        peaks_mb.append(run.peak_mb)
        progress_steps.append(len(set(re.findall(r"(\d+)%", terminal.text))))
        return run.time_s

    time_s = medians(bench.size(3, quick=1), {"bare_s": bare_s, "time_s": first_read_s}, warm_up=False)
    name = f"first read of {events:,} events"
    figures = {**time_s, "ledger_mb": sum(path.stat().st_size for path in history.bus.glob("_*/log-*")) / 1e6}
    yield Row(f"{name} / bare pass", time_s["time_s"] / time_s["bare_s"], "x", at_most=6, figures=figures)
    if max(peaks_mb):
        yield Row(f"{name}, peak memory", max(peaks_mb), "MB", at_most=150)
    if Terminal.AVAILABLE:
        yield Row(f"{name}, progress steps on a terminal", min(progress_steps), "", at_least=2)
