"""The results file: reading it, and measuring one of its parts anew."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import figures_file

Results = dict[str, Any]
"""For each part, its figures, and the date, hardware, system and Python of its run."""

SIMULATION_MIN = 30.0
_MAX_RUNS = 100_000
RECORDED_DEPTH = 4


class Unusable(Exception):
    """The message names the cause and the next step."""


def load(path: Path) -> Results:
    try:
        results = json.loads(path.read_bytes())
    except OSError as error:
        raise Unusable(f"cannot read {path} ({error.strerror}); name the results with --results") from None
    except ValueError as error:
        raise Unusable(f"{path} is not JSON ({error}); restore it, or delete it and measure every part") from None
    if not isinstance(results, dict):
        raise Unusable(f"{path} is not a results file; restore it, or delete it and measure every part")
    return results


def measure(path: Path, part: str, minutes: float) -> None:
    """The file is read after the run, so that parts can be measured side by side."""
    from bench import host

    where = host.describe()
    figures = PARTS[part](minutes)
    results = {**(load(path) if path.exists() else {}), part: {**where, **figures}}
    figures_file.write(path, {name: results[name] for name in PARTS if name in results})


def _simulation(minutes: float) -> dict[str, Any]:
    from sim.runner import simulate

    return simulate(0, _MAX_RUNS, os.cpu_count() or 1, "deep", 60 * minutes)


def _batch(_: float) -> dict[str, Any]:
    from sim.runner import simulate

    return simulate(0, 200, os.cpu_count() or 1)


def _planted(_: float) -> dict[str, Any]:
    from sim.runner import plant_each

    return plant_each(os.cpu_count() or 1)


def _exhaustive(_: float) -> dict[str, Any]:
    from explorer.runner import explore

    return explore(RECORDED_DEPTH, say=print)


def _fuzzing(_: float) -> dict[str, Any]:
    from fuzzer.runner import fuzz

    return fuzz(say=print)


def _speed(_: float) -> dict[str, Any]:
    from bench.runner import measure_all

    return {"areas": measure_all()}


PARTS: dict[str, Callable[[float], dict[str, Any]]] = {
    "simulation": _simulation,
    "batch": _batch,
    "planted": _planted,
    "exhaustive": _exhaustive,
    "fuzzing": _fuzzing,
    "speed": _speed,
}
