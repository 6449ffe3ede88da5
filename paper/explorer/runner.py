"""The exhaustive check's command line, and its figures."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Sequence
from typing import Any

import figures_file
from explorer import oracle
from explorer.search import CounterExample, Search
from explorer.setups import MACHINES, SETUPS, Setup

DEPTH = 3
ABOUT = """Run the product's decision verbs, guards and fold through every history of three machines and one proposal,
and every subset of it that a machine could hold. Exits 1, with a shortest counter-example, if a promise breaks."""
_COUNTS = ("states", "views", "transitions")


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=ABOUT)
    deeper = f"events after the proposal (default {DEPTH}); each one more takes some 25 times as long"
    parser.add_argument("--depth", type=int, default=DEPTH, metavar="N", help=deeper)
    figures_file.add_option(parser)
    options = parser.parse_args(argv)
    if options.depth < 1:
        parser.error("the depth is 1 or more")
    results = explore(options.depth, say=lambda line: print(line, flush=True))
    figures_file.write(options.json, results)
    return int(bool(results["failures"]))


def explore(depth: int = DEPTH, setups: Sequence[Setup] = SETUPS, say: Callable[[str], object] = len) -> dict[str, Any]:
    """States are histories, views are their distinct subsets, and a transition is a write or a delivery."""
    start_s, rows, failures = time.monotonic(), [], []
    say(f"{'':56}{'events':>6}{'states':>12}{'views':>12}{'transitions':>12}")
    for setup in setups:
        search, failure = Search(setup, max(depth - setup.shallower, 1)), None
        try:
            search.run()
        except CounterExample as example:
            failure = _failure(search, example)
        rows.append(_row(search))
        say(f"{setup.name:56}{rows[-1]['events']:6}" + "".join(f"{rows[-1][name]:12,}" for name in _COUNTS))
        if failure:
            failures.append(failure)
            say("\n    ".join([f"  BROKEN: {failure['promise']}: {failure['how']}", *failure["trace"]]))
    totals = {name: sum(row[name] for row in rows) for name in _COUNTS}
    seconds = round(time.monotonic() - start_s, 1)
    counts = ", ".join(f"{count:,} {name}" for name, count in totals.items())
    say(f"{counts} in {seconds:.0f} s; a promise broke in {len(failures)} of {len(rows)} set-ups")
    about = {"depth": depth, "machines": len(MACHINES), "promises": list(oracle.PROMISES)}
    return {**about, **totals, "seconds": seconds, "setups": rows, "failures": failures}


def _row(search: Search) -> dict[str, Any]:
    setup, views = search.setup, search.views
    return {
        "family": setup.family,
        "tier": setup.tier,
        "owner": setup.owner or "any",
        "quorum": setup.quorum,
        "depth": search.depth,
        "events": len(search.opening) + search.depth,
        "states": search.states,
        "views": views.judged,
        "transitions": search.writes + views.deliveries,
        "reached": sorted({"done" if done else status for status, done, *_ in views.outcomes}),
    }


def _failure(search: Search, example: CounterExample) -> dict[str, Any]:
    history, events = example.history, search.stock.events
    labels = {events[number].hash: f"#{at}" for at, number in enumerate(history, 1)}
    trace = []
    for event in (events[number] for number in history):
        said = []
        for name in ("position", "basis", "commit", "stands", "over"):
            named = event.fields.get(name, [])
            if hashes := named.split() if isinstance(named, str) else named:
                said.append(f"{name} {' '.join(labels[each] for each in hashes)}")
        said += [f"{x} {event.fields[x]!r}" for x in ("risk_tier", "turn", "cause", "proof") if x in event.fields]
        said += [name for name in ("human", "override", "forged", "classic", "backdated") if event.fields.get(name)]
        trace.append(f"{labels[event.hash]} {event.actor} writes {event.type}: {', '.join(said)}")
    trace.append(f"seen by a machine that holds {' '.join(labels[events[x].hash] for x in example.broken.view)}")
    return {"setup": search.setup.name, "promise": example.broken.promise, "how": example.broken.how, "trace": trace}
