"""The simulator's command line."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any

import figures_file
from sim import batch, plan, planted, run
from sim.plan import Depth

ABOUT = """Drive real nodes through faults, in memory, and check the promises after every step and after healing.
One seed always gives the same run. Exits 1 on a violation, and prints its seed and a shrunk trace."""
_TRACES_SHOWN = 3


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=ABOUT)
    parser.add_argument("--first-seed", type=int, default=0, metavar="N", help="default 0")
    parser.add_argument("--runs", type=int, default=200, metavar="N", help="default 200")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, metavar="N", help="default: one for each core")
    depths = parser.add_mutually_exclusive_group()
    for depth, what in (("harsh", "long runs, dense with faults"), ("deep", "long runs, half of them harsh")):
        depths.add_argument(f"--{depth}", dest="depth", action="store_const", const=depth, default="short", help=what)
    parser.add_argument("--planted", action="store_true", help="switch off one guard after another; all must be caught")
    parser.add_argument("--trace", action="store_true", help="print every step of the first seed, and nothing else")
    figures_file.add_option(parser)
    options = parser.parse_args(argv)
    if options.first_seed < 0 or options.runs < 1 or options.jobs < 1:
        parser.error("--first-seed is 0 or more, and --runs and --jobs are 1 or more")
    if options.trace:
        return _show(plan.make(options.first_seed, options.depth))
    if options.planted:
        figures = plant_each(options.jobs)
        failed = any(each["seed"] is None for each in figures["guards"])
    else:
        figures = simulate(options.first_seed, options.runs, options.jobs, options.depth)
        failed = bool(figures["violations"])
    figures_file.write(options.json, figures)
    return int(failed)


def simulate(
    first_seed: int, runs: int, jobs: int, depth: Depth = "short", budget_s: float | None = None
) -> dict[str, Any]:
    def progress(done: int, failed: Sequence[int]) -> None:
        if done % 500 == 0 and done < runs:
            print(f"{done:,} runs; failed: {', '.join(map(str, failed[:20])) or 'none'}", file=sys.stderr, flush=True)

    figures = batch.simulate(first_seed, runs, jobs, depth, progress, budget_s)
    for number, violation in enumerate(figures["violations"]):
        seed, promise = violation["seed"], violation["promise"]
        print(f"seed {seed} breaks: {promise}")
        if number < _TRACES_SHOWN:
            _show(run.shrink(plan.make(seed, depth), promise))
            option = f" --{depth}" * (depth != "short")
            print(f"  The whole run: python paper/simulate.py --first-seed {seed} --trace{option}")
    counts = figures["counts"]
    steps, crashes = (sum(n for name, n in counts.items() if name.startswith(word)) for word in ("step ", "crash "))
    print(
        f"{figures['runs']:,} runs from seed {first_seed} in {figures['seconds']:.1f} s: "
        f"{len(figures['violations'])} violations. {steps:,} steps, {counts['events']:,} events, {crashes:,} crashes; "
        f"digest {figures['digest']}"
    )
    return figures


def plant_each(jobs: int) -> dict[str, Any]:
    def show(catch: planted.Catch) -> None:
        how = f"caught in run {catch.runs} (seed {catch.seed}): {catch.promise}"
        print(f"{catch.name:18} {f'NOT CAUGHT in {catch.runs} runs' if catch.seed is None else how}", flush=True)

    figures = batch.plant_each(jobs, show)
    caught = sum(each["seed"] is not None for each in figures["guards"])
    print(f"{caught} of {len(figures['guards'])} planted faults caught in {figures['seconds']:.1f} s")
    return figures


def _show(chosen: plan.Plan) -> int:
    result = run.execute(chosen)
    print(run.story(chosen, result))
    print(f"  => {result.violation.evidence if result.violation else 'no violation'}")
    return int(result.violation is not None)
