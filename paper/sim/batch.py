"""Many runs, side by side on the machine's cores."""

from __future__ import annotations

import gc
import hashlib
import multiprocessing
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from sim import plan, planted, run

T = TypeVar("T")
R = TypeVar("R")
_SEEDS_PER_JOB = 10


def simulate(
    first_seed: int, runs: int, jobs: int, harsh: bool, progress: Callable[[int, Sequence[int]], None]
) -> dict[str, Any]:
    """`progress` gets the runs done and the seeds that have failed. Only `seconds` depends on `jobs`."""
    began, end = time.perf_counter(), first_seed + runs
    counts: Counter[str] = Counter()
    violations: list[dict[str, Any]] = []
    digest, done = hashlib.sha256(), 0
    parts = [range(start, min(start + _SEEDS_PER_JOB, end)) for start in range(first_seed, end, _SEEDS_PER_JOB)]
    for results in _spread(partial(_some_runs, harsh), parts, jobs):
        for seed, promise, tally, own_digest in results:
            counts.update(tally)
            digest.update(own_digest.encode())
            violations += [{"seed": seed, "promise": promise}] * bool(promise)
        done += len(results)
        progress(done, [each["seed"] for each in violations])
    return {
        "first_seed": first_seed,
        "runs": runs,
        "harsh": harsh,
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


def _some_runs(harsh: bool, seeds: range) -> list[tuple[int, str, Counter[str], str]]:
    results = ((seed, run.execute(plan.make(seed, harsh=harsh))) for seed in seeds)
    return [
        (seed, each.violation.promise if each.violation else "", each.counts, each.digest) for seed, each in results
    ]


def _spread(work: Callable[[T], R], parts: Sequence[T], jobs: int) -> Iterator[R]:
    """The results come in the order of `parts`."""
    if jobs == 1 or len(parts) == 1:
        yield from map(work, parts)
        return
    with multiprocessing.Pool(min(jobs, len(parts)), _prepare) as pool:
        yield from pool.imap(work, parts)


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000)
