"""Many runs, side by side on the machine's cores."""

from __future__ import annotations

import gc
import hashlib
import multiprocessing
import signal
import time
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from sim import plan, planted, run
from sim.plan import Depth

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int, Sequence[int]], None]


def simulate(
    first_seed: int, runs: int, jobs: int, depth: Depth, progress: Progress, budget_s: float | None = None
) -> dict[str, Any]:
    """`progress` gets the runs done and the seeds that have failed.

    With `budget_s` it stops once that time is up. The seeds that it reports are always
    unbroken, so the same `runs` gives the same digest on any number of `jobs`.
    """
    began, end = time.perf_counter(), first_seed + runs
    counts: Counter[str] = Counter()
    violations: list[dict[str, Any]] = []
    digest, done = hashlib.sha256(), 0
    with closing(_spread(partial(_one_run, depth), range(first_seed, end), jobs)) as results:
        for seed, (promise, tally, own_digest) in enumerate(results, first_seed):
            counts.update(tally)
            digest.update(own_digest.encode())
            violations += [{"seed": seed, "promise": promise}] * bool(promise)
            done += 1
            progress(done, [each["seed"] for each in violations])
            if budget_s is not None and time.perf_counter() - began >= budget_s:
                break
    return {
        "first_seed": first_seed,
        "runs": done,
        "harsh": depth == "harsh",
        "deep": depth == "deep",
        "jobs": jobs,
        "seconds": time.perf_counter() - began,
        "violations": violations,
        "digest": digest.hexdigest()[:16],
        "counts": dict(sorted(counts.items())),
    }


def plant_each(jobs: int, on_result: Callable[[planted.Catch], None]) -> dict[str, Any]:
    began, catches = time.perf_counter(), []
    for catch in _spread(planted.hunt, [plant.name for plant in planted.PLANTS], jobs):
        on_result(catch)
        catches.append(catch._asdict())
    return {"jobs": jobs, "seconds": time.perf_counter() - began, "guards": catches}


def _one_run(depth: Depth, seed: int) -> tuple[str, Counter[str], str]:
    result = run.execute(plan.make(seed, depth))
    return result.violation.promise if result.violation else "", result.counts, result.digest


def _spread(work: Callable[[T], R], parts: Sequence[T], jobs: int) -> Generator[R, None, None]:
    """The results come in the order of `parts`."""
    if jobs == 1 or len(parts) == 1:
        _collect_less_often()
        yield from map(work, parts)
        return
    with multiprocessing.Pool(min(jobs, len(parts)), _prepare) as pool:
        yield from pool.imap(work, parts)


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _collect_less_often()


def _collect_less_often() -> None:
    gc.set_threshold(50_000)
