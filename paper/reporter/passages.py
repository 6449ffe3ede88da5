"""The passages of the pages that hold figures. Each is named in its page by a pair of comments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from reporter.results import PARTS, Results
from reporter.wording import duration, number, table, with_unit

BATCH_TARGET_S = 30
PLANTED_TARGET_S = 45
_WORK = ("propose", "decide", "human", "task", "work", "send", "read", "claim", "release", "tick")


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
    rows = [
        ("`simulate.py`", f"{simulation['runs']:,} runs under faults", f"{len(simulation['violations'])} violations"),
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
        ("Surroundings", listed({name: count for name, count in steps.items() if name not in _WORK})),
        ("Decisions at the end", listed(group("decision "))),
        ("Tasks at the end", listed(group("task "))),
        ("Escalations", listed(group("escalation "))),
    ]
    return (
        f"Seeds {run['first_seed']:,} to {run['first_seed'] + run['runs'] - 1:,}: "
        f"**{len(run['violations'])} violations**{f' (seeds {seeds})' if seeds else ''}, in {duration(run['seconds'])} "
        f"on {run['jobs']} cores; digest `{run['digest']}`.\n"
        f"The default {batch['runs']} runs take {_against(batch['seconds'], BATCH_TARGET_S)}; "
        f"digest `{batch['digest']}`.\n\n" + table(("What happened", "How often"), rows)
    )


def planted(results: Results) -> str:
    part = results["planted"]
    rows = [
        (each["name"], each["promise"] or "**not caught**", each["runs"], "" if each["seed"] is None else each["seed"])
        for each in part["guards"]
    ]
    head = ("Switched off", "The check that fails", "Runs needed", "Seed")
    return f"{table(head, rows)}\n\nAll of it takes {_against(part['seconds'], PLANTED_TARGET_S)}."


def exhaustive(results: Results) -> str:
    part, families = results["exhaustive"], dict[str, list[dict[str, Any]]]()
    for setup in part["setups"]:
        families.setdefault(setup["family"], []).append(setup)
    counts = ("states", "views", "transitions")
    rows = [
        (name, len(setups), _span([each["depth"] for each in setups]), _span([each["events"] for each in setups]))
        + tuple(sum(each[count] for each in setups) for count in counts)
        for name, setups in families.items()
    ]
    rows.append(("**all**", len(part["setups"]), "", "", *(part[count] for count in counts)))
    head = ("Family", "Set-ups", "Depth", "Events in all", "States", "Views", "Transitions")
    return f"{table(head, rows)}\n\n**{len(part['failures'])} violations**, in {duration(part['seconds'])}."


def fuzzing(results: Results) -> str:
    part = results["fuzzing"]
    rows = [
        (f"`{name}`", f"skipped: {row['skipped']}", "", "", "")
        if row["skipped"]
        else (
            f"`{name}`",
            row["cases"],
            row["bombs"],
            f"{number(row['largest_bytes'] / 1024)} KiB",
            f"{number(row['worst_memory_factor'])}× of {row['memory_factor']}×",
        )
        for name, row in part["targets"].items()
    ]
    head = ("Target", "Cases", "Grown into bombs", "Largest input", "Memory, of that allowed")
    verdict = f"Seed {part['seed']}: **{len(part['failures'])} failures**, in {duration(part['seconds'])}."
    return f"{table(head, rows)}\n\n{verdict}"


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
        behind = ", ".join(f"{name} {number(value)}" for name, value in row["figures"].items())
        found, verdict = with_unit(row["value"], row["unit"]), " **missed**" * (row["ok"] is False)
        rows.append((f"`{area}`" * (area != last), row["name"], found, target + verdict, behind))
        last = area
    return table(("Area", "Measure", "Found", "Target", "Behind it"), rows)


def speed_rows(results: Results) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((name, row) for name, area in results["speed"]["areas"].items() for row in area["rows"])


def _against(seconds: float, target_s: float) -> str:
    return f"{duration(seconds)} (target: under {target_s} s{', **missed**' * (seconds >= target_s)})"


def _span(values: list[int]) -> str:
    return str(values[0]) if min(values) == max(values) else f"{min(values)} to {max(values)}"


PASSAGES: dict[str, Callable[[Results], str]] = {
    each.__name__: each for each in (hosts, summary, headline, simulation, planted, exhaustive, fuzzing, missed, speed)
}
