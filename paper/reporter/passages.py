"""The passages of the pages that hold figures. Each is named in its page by a pair of comments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from reporter.results import PARTS, Results
from reporter.wording import duration, number, table, with_unit

BATCH_TARGET_S = 30
PLANTED_TARGET_S = 45
_OWN_SIDE = {
    **dict.fromkeys(("time_ms", "pending_ms", "prompt_ms", "hook_ms", "call_ms", "guard_ms", "git_ms"), "ms"),
    **dict.fromkeys(("time_s", "signed_s"), "s"),
    **dict.fromkeys(("send_per_s", "end_to_end_per_s"), "a second"),
}
"""Of the figures behind a ratio, those that are twinrail's own, with their units."""


def hosts(results: Results) -> str:
    parts: dict[tuple[str, ...], list[str]] = {}
    for name in PARTS:
        part = results[name]
        where = part["date"][:10], part["hardware"], part["system"], f"{part['python']}, SQLite {part['sqlite']}"
        parts.setdefault(where, []).append(name)
    rows = [(", ".join(names), *where) for where, names in parts.items()]
    return table(("Parts", "Date", "Hardware", "System", "Python"), rows)


def summary(results: Results) -> str:
    simulation, explored, fuzzed = results["simulation"], results["exhaustive"], results["fuzzing"]
    guards, targets = results["planted"]["guards"], [row for _, row in speed_rows(results) if row["ok"] is not None]
    caught = sum(each["seed"] is not None for each in guards)
    kind = "long runs" if simulation.get("deep") else "runs"
    rows = [
        ("`simulate.py`", f"{simulation['runs']:,} {kind} under faults", _violations(simulation["violations"])),
        ("`simulate.py --planted`", f"{len(guards)} guards switched off", f"{caught} caught"),
        ("`explore.py`", f"{explored['states']:,} states of one decision", f"{len(explored['failures'])} violations"),
        (
            "`fuzz.py`",
            f"{fuzzed['cases']:,} inputs to {len(fuzzed['targets'])} parsers",
            f"{len(fuzzed['failures'])} failures",
        ),
        ("`benchmark.py`", f"{len(targets)} targets", f"{sum(row['ok'] for row in targets)} hold"),
    ]
    return table(("In `paper/`", "Tried", "Found"), rows)


def headline(results: Results) -> str:
    (scale, *_), (decision, *_) = (results["speed"]["areas"][name]["rows"] for name in ("scale", "syncthing"))
    big, small = (number(scale["figures"][name]) for name in ("time_ms", "small_ms"))
    return (
        f"`pending` takes {big} ms on a million events, and {small} ms on a thousand. A whole decision across two\n"
        f"Syncthing instances takes {decision['value']:.1f} s."
    )


def simulation(results: Results) -> str:
    run, batch = results["simulation"], results["batch"]
    counts = run["counts"]

    def group(word: str) -> dict[str, int]:
        return {name.removeprefix(word): count for name, count in counts.items() if name.startswith(word)}

    def listed(found: dict[str, int]) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in sorted(found.items(), key=lambda x: (-x[1], x[0])))

    steps, crashes = group("step "), group("crash at ")
    seeds = ", ".join(str(each["seed"]) for each in run["violations"][:20])
    rows = [
        ("Runs, by number of machines", "; ".join(f"{size}: {count:,}" for size, count in group("fleet of ").items())),
        ("Steps", f"{sum(steps.values()):,}, besides healing"),
        ("Verbs", f"{counts['verbs']:,}, of which {counts['refusals']:,} were refused; {counts['events']:,} events"),
        ("Crashes within a verb", f"{sum(crashes.values()):,}, at writes to {len(crashes)} different files"),
        ("Decisions at the end", listed(group("decision "))),
        ("Tasks at the end", listed(group("task "))),
    ]
    if run.get("deep"):
        rows[:0] = [("Runs", f"{run['runs']:,}, of which {counts['harsh runs']:,} were harsh")]
        rows[2:2] = [("Runs with", listed(group("with ")))]
    return (
        f"Seeds {run['first_seed']:,} to {run['first_seed'] + run['runs'] - 1:,}: "
        f"**{_violations(run['violations'])}**{f' (seeds {seeds})' if seeds else ''}, in {duration(run['seconds'])} "
        f"on {run['jobs']} cores; digest `{run['digest']}`.\n"
        f"The default {batch['runs']} runs take {_against(batch['seconds'], BATCH_TARGET_S)}; "
        f"digest `{batch['digest']}`.\n\n" + table(("What happened", "How often"), rows)
    )


def planted(results: Results) -> str:
    part = results["planted"]
    runs = [each["runs"] for each in part["guards"] if each["seed"] is not None]
    names = ", ".join(each["name"] + " (**not caught**)" * (each["seed"] is None) for each in part["guards"])
    return (
        f"**{len(runs)} of {len(part['guards'])} caught**, each within {max(runs, default=0)} runs, "
        f"in {_against(part['seconds'], PLANTED_TARGET_S)}.\nSwitched off: {names}."
    )


def exhaustive(results: Results) -> str:
    part = results["exhaustive"]
    depths = _span([each["depth"] for each in part["setups"]])
    return (
        f"**{len(part['failures'])} violations** in {part['states']:,} histories and {part['views']:,} subsets, from "
        f"{len(part['setups'])} set-ups at depths {depths}, in {duration(part['seconds'])}."
    )


def fuzzing(results: Results) -> str:
    part = results["fuzzing"]
    skipped = [f"`{name}` was skipped ({row['skipped']})." for name, row in part["targets"].items() if row["skipped"]]
    verdict = (
        f"Seed {part['seed']}: **{len(part['failures'])} failures** in {part['cases']:,} inputs to "
        f"{len(part['targets'])} parsers, in {duration(part['seconds'])}."
    )
    return " ".join([verdict, *skipped])


def missed(results: Results) -> str:
    misses = [f"{x['name']} ({with_unit(x['value'], x['unit'])})" for _, x in speed_rows(results) if x["ok"] is False]
    areas = results["speed"]["areas"].items()
    misses += [
        f"`{name}` was {area['status']} ({area['reason']})" for name, area in areas if area["status"] != "measured"
    ]
    return f"**Missed:** {'; '.join(misses)}." if misses else "Every target holds in this run."


def speed(results: Results) -> str:
    rows, last = [], ""
    for area, row in speed_rows(results):
        limits = (("≤", row["at_most"]), ("≥", row["at_least"]))
        target = " ".join(f"{sign} {with_unit(limit, row['unit'])}" for sign, limit in limits if limit is not None)
        own = [with_unit(row["figures"][name], unit) for name, unit in _OWN_SIDE.items() if name in row["figures"]]
        found = with_unit(row["value"], row["unit"]) + (f" ({own[0]})" if own and row["unit"] == "x" else "")
        method = f"[{area}](../paper/bench/areas/{area}.py)" * (area != last)
        rows.append((method, row["name"], found, target + " **missed**" * (row["ok"] is False)))
        last = area
    return table(("Area", "Measure", "Found", "Target"), rows)


def speed_rows(results: Results) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((name, row) for name, area in results["speed"]["areas"].items() for row in area["rows"])


def _against(seconds: float, target_s: float) -> str:
    return f"{duration(seconds)} (target: under {target_s} s{', **missed**' * (seconds >= target_s)})"


def _span(values: list[int]) -> str:
    return str(values[0]) if min(values) == max(values) else f"{min(values)} to {max(values)}"


PASSAGES: dict[str, Callable[[Results], str]] = {
    each.__name__: each for each in (hosts, summary, headline, simulation, planted, exhaustive, fuzzing, missed, speed)
}


def _violations(found: list[object]) -> str:
    return f"{len(found)} violation{'s' * (len(found) != 1)}"
