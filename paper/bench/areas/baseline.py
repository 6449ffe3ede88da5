"""`pending` beside a reader that parses everything on every run."""

from __future__ import annotations

from collections.abc import Iterator

from bench.rows import Row, require
from bench.stories import ME
from bench.timing import medians
from bench.workbench import Bench


def measure(bench: Bench) -> Iterator[Row]:
    for events in (bench.small, bench.large, bench.huge):
        yield _compare(bench, events)


def _compare(bench: Bench, events: int) -> Row:
    machine, peaks_mb = bench.machine(events), []

    def baseline_s() -> float:
        news = machine.history.add_news()
        run = bench.install.program("parse_everything", str(machine.history.bus), ME)
        require(run.output.split() == ["AWAIT-MY-RESPONSE", f"#{news.decision[:8]}"], f"it found {run.output[:300]!r}")
        peaks_mb.append(run.peak_mb)
        return run.time_s

    trials = {"baseline": baseline_s, "pending": lambda: machine.time_s("pending")}
    time_s = medians(bench.size(3, quick=1), trials, warm_up=False)
    figures = {f"{name}_ms": 1000 * value for name, value in time_s.items()}
    figures.update(baseline_mb=max(peaks_mb), pending_mb=machine.peak_mb["pending"])
    ratio = time_s["baseline"] / time_s["pending"]
    return Row(f"parsing everything / pending, on {events:,} events", ratio, "x", figures=figures)
