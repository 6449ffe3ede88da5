"""Comparing things on a machine whose speed drifts."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from statistics import median


def medians(rounds: int, trials: Mapping[str, Callable[[], float]], *, warm_up: bool = True) -> dict[str, float]:
    """Each trial's median. Trials take turns, so that a slow spell hits a command and its floor alike.

    A single round only checks the answers, so it gets no warm-up.
    """
    if warm_up and rounds > 1:
        for trial in trials.values():
            trial()
    table = [{name: trial() for name, trial in trials.items()} for _ in range(rounds)]
    return {name: median(row[name] for row in table) for name in trials}


def elapsed_s(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
