"""The report's command line."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from reporter import results as stored
from reporter.passages import PASSAGES
from reporter.plots import PLOTS
from reporter.results import PARTS, Results, Unusable

ROOT = Path(__file__).resolve().parents[2]
PAGES = ("README.md", "docs/EVALS.md", "paper/README.md")
ABOUT = "Build the tables and plots of the README, docs/EVALS.md and the paper from the results file."
_PASSAGE = re.compile(r"<!-- figures: (\w+) -->\n.*?<!-- end -->", re.S)


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=ABOUT)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="write nothing; exit 1 if a page or plot differs")
    anew = f"first run this part, and store its figures: {', '.join(PARTS)}"
    mode.add_argument("--measure", action="append", default=[], choices=PARTS, metavar="PART", help=anew)
    budget = f"how long --measure simulation runs; default {stored.SIMULATION_MIN:.0f}"
    parser.add_argument("--minutes", type=float, default=stored.SIMULATION_MIN, metavar="N", help=budget)
    parser.add_argument("--results", type=Path, default=ROOT / "paper" / "results.json", metavar="FILE")
    options = parser.parse_args(argv)
    if not options.minutes > 0:
        parser.error("--minutes is more than 0")
    try:
        if options.measure and (options.results.exists() or not options.results.parent.is_dir()):
            stored.load(options.results)
        for part in options.measure:
            stored.measure(options.results, part, options.minutes)
        wanted = _build(stored.load(options.results))
    except Unusable as error:
        print(f"report: {error}", file=sys.stderr)
        return 2
    stale = [path for path, text in wanted.items() if not path.exists() or _read(path) != text]
    for path in stale:
        if not options.check:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(wanted[path].encode())
        print(f"{'differs from the results' if options.check else 'wrote'}: {path.relative_to(ROOT).as_posix()}")
    if options.check and stale:
        print("run `python paper/report.py` to build them again")
        return 1
    print(f"{len(wanted)} files agree with {options.results.name}")
    return 0


def _build(results: Results) -> dict[Path, str]:
    if absent := [part for part in PARTS if part not in results]:
        raise Unusable(f"the results lack {', '.join(absent)}; run again with --measure {absent[0]}")

    def passage(match: re.Match[str]) -> str:
        if match[1] not in PASSAGES:
            raise Unusable(f"a page asks for the figures '{match[1]}'; there are {', '.join(PASSAGES)}")
        return f"<!-- figures: {match[1]} -->\n{PASSAGES[match[1]](results)}\n\n<!-- end -->"

    try:
        pages = {ROOT / name: _PASSAGE.sub(passage, _read(ROOT / name)) for name in PAGES}
        return {**pages, **{ROOT / "paper" / "plots" / name: plot(results) for name, plot in PLOTS.items()}}
    except (LookupError, TypeError, ValueError) as error:
        raise Unusable(f"the results are incomplete ({error!r}); measure that part again with --measure") from None


def _read(path: Path) -> str:
    """A checkout with CRLF reads like any other."""
    return path.read_text("utf-8-sig")
