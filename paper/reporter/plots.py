"""The plots, by file name."""

from __future__ import annotations

import re
from collections.abc import Callable

from reporter import svg
from reporter.passages import speed_rows
from reporter.results import Results
from reporter.wording import with_unit


def scale(results: Results) -> str:
    rows = results["speed"]["areas"]["baseline"]["rows"]
    sizes = [int(re.sub(r"\D", "", row["name"])) for row in rows]
    series = {
        name: [(size, row["figures"][figure]) for size, row in zip(sizes, rows)]
        for name, figure in (("twinrail pending", "pending_ms"), ("parsing everything", "baseline_ms"))
    }
    return svg.log_lines("One command's time, by the size of the ledger", "events", "ms", series)


def targets(results: Results) -> str:
    rows = []
    for _, row in speed_rows(results):
        if row["unit"] == "x" and row["ok"] is not None:
            used = row["at_least"] / row["value"] if row["at_most"] is None else row["value"] / row["at_most"]
            rows.append((row["name"], used, with_unit(row["value"], "x"), svg.BLUE if row["ok"] else svg.ORANGE))
    return svg.bars("How much of its allowance each ratio uses. Past the line is a miss", rows, limit=1)


def planted(results: Results) -> str:
    guards = sorted(results["planted"]["guards"], key=lambda each: (-each["runs"], each["name"]))
    rows = [(x["name"], x["runs"], str(x["runs"]), svg.ORANGE if x["seed"] is None else svg.BLUE) for x in guards]
    return svg.bars("Runs until the simulator notices that a guard is off", rows)


PLOTS: dict[str, Callable[[Results], str]] = {f"{each.__name__}.svg": each for each in (scale, targets, planted)}
