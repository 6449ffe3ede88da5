"""The fuzzer's command line, and its figures."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from tempfile import TemporaryDirectory
from typing import Any

import figures_file
from fuzzer.campaign import Campaign
from fuzzer.target import Target
from fuzzer.targets import all_targets
from fuzzer.worker import Worker

CASES = 500
WATCHDOG_S = 30.0
ABOUT = """Feed each parser mutations of valid inputs, and size and nesting bombs. Exits 1, with a shrunk input, if one
raises an error that is not documented, gives no answer, or takes more memory than its stated multiple of the input."""


def main(argv: Sequence[str]) -> int:
    targets = {each.name: each for each in all_targets()}
    parser = argparse.ArgumentParser(description=ABOUT)
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    each = f"mutations for each target (default {CASES}); slow targets take a share of that"
    parser.add_argument("--cases", type=int, default=CASES, metavar="N", help=each)
    parser.add_argument("--only", action="append", choices=targets, metavar="TARGET", help=", ".join(targets))
    figures_file.add_option(parser)
    options = parser.parse_args(argv)
    if options.cases < 1:
        parser.error("the number of cases is 1 or more")
    chosen = [targets[name] for name in dict.fromkeys(options.only or targets)]
    results = fuzz(options.seed, options.cases, chosen, say=lambda line: print(line, flush=True))
    figures_file.write(options.json, results)
    return int(bool(results["failures"]))


def fuzz(
    seed: int = 0,
    cases: int = CASES,
    targets: Sequence[Target] | None = None,
    *,
    bomb_scale: float = 1.0,
    watchdog_s: float = WATCHDOG_S,
    say: Callable[[str], object] = len,
) -> dict[str, Any]:
    """It spawns processes, so a script that calls it needs the usual guard on `__name__`."""
    start_s, rows, failures = time.monotonic(), {}, []
    say(f"{'':16}{'cases':>8}{'bombs':>8}{'refused':>8}{'seconds':>8}  memory over the floor, per byte of input")
    with TemporaryDirectory(prefix="twinrail-fuzz-") as scratch, closing(Worker(scratch, watchdog_s)) as worker:
        for target in all_targets() if targets is None else targets:
            campaign = Campaign(target, seed, worker)
            row = rows[target.name] = campaign.run(cases, bomb_scale)
            failures += campaign.failures
            counts = "".join(f"{row[name]:8,}" for name in ("cases", "bombs", "refused", "seconds"))
            memory = f"{row['worst_memory_factor']:g} of {target.memory_factor}"
            say(f"{target.name:16}" + (f"skipped: {row['skipped']}" if row["skipped"] else f"{counts}  {memory}"))
            for each in campaign.failures:
                say(f"  FAILED {target.name}, --seed {seed}: {each['kind']}: {each['what']}\n    {each['input']}")
    total, seconds = sum(row["cases"] for row in rows.values()), round(time.monotonic() - start_s, 1)
    say(f"{total:,} cases for {len(rows)} targets in {seconds:.0f} s; {len(failures)} failures")
    about = {"seed": seed, "cases_asked": cases, "watchdog_s": watchdog_s}
    return {**about, "cases": total, "seconds": seconds, "targets": rows, "failures": failures}
