"""The benchmark's command line."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from unittest import SkipTest

import figures_file
from bench import areas, host
from bench.rows import Broken
from bench.workbench import Bench
from twinrail import TwinrailError

ABOUT = """Measure twinrail against its speed targets. Each ratio is of medians, taken in turns with its floor.
Exits 1 if anything gives a wrong answer; a missed target is only marked MISS."""
AREAS = [module.name for module in pkgutil.iter_modules(areas.__path__)]


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=ABOUT)
    parser.add_argument("--quick", action="store_true", help="small sizes: checks the benchmark, not the targets")
    parser.add_argument("--only", action="append", choices=AREAS, metavar="NAME", help=f"one of: {', '.join(AREAS)}")
    figures_file.add_option(parser)
    options = parser.parse_args(argv)
    where = host.describe()
    print("; ".join(where.values()))
    results = measure_all(options.only or AREAS, quick=options.quick)
    figures_file.write(options.json, {**where, "quick": options.quick, "areas": results})
    return int(any(result["status"] == "broken" for result in results.values()))


def measure_all(names: Sequence[str] = AREAS, *, quick: bool = False) -> dict[str, dict[str, object]]:
    signal.signal(signal.SIGTERM, _unwind)
    with tempfile.TemporaryDirectory(prefix="twinrail-bench-") as scratch:
        bench = Bench(Path(scratch), quick)
        return {name: _measure(name, bench) for name in dict.fromkeys(names)}


def _measure(name: str, bench: Bench) -> dict[str, object]:
    area = importlib.import_module(f"{areas.__name__}.{name}")
    print(f"\n{name}: {area.__doc__}", flush=True)
    rows, status, reason = [], "measured", ""
    try:
        for row in area.measure(bench):
            print(row, flush=True)
            rows.append(row.to_json())
    except SkipTest as error:
        status, reason = "skipped", str(error)
    except (Broken, TwinrailError) as error:
        status, reason = "broken", str(error)
    if reason:
        print(f"  {status}: {reason}", flush=True)
    return {"status": status, "reason": reason, "rows": rows}


def _unwind(number: int, _: object) -> None:
    """Being ended must not leave a server or gigabytes of ledger behind. `timeout` sends its signal twice."""
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)
