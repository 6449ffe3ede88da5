"""From a seed to a fleet and a list of steps. Each step has dice of its own, so any of them can be left out."""

from __future__ import annotations

from typing import Literal, NamedTuple

from sim.dice import Dice

Depth = Literal["short", "harsh", "deep"]
NAMES = ("HUB", "LAPTOP", "ANCHOR", "DESK", "GPU1", "NAS", "PI")
_LENGTHS = {20: 29, 40: 10, 120: 1}
_DEEP_LENGTH = 120
_PLANNING_LENGTH = 40
_KEYS_LENGTH = 50
_SIZES = {3: 28, 4: 6, 5: 3, 6: 1.5, 7: 1.5}

# How often each kind of step comes. A run takes some of each table, so that rare mixtures get their turn.
WORK: dict[str, dict[str, float]] = {
    "decisions": {"propose": 1.5, "decide": 12, "human": 2},
    "tasks": {"task": 1.5, "work": 4},
    "mail": {"send": 2, "read": 3},
    "claims": {"claim": 3, "release": 0.5},
    "plans": {"plan": 3.5, "advance": 22, "listen": 2},
    "commands": {"attempt": 18, "rule": 9},
    "keys": {"found": 0, "machine key": 3, "human key": 1.2, "admit": 1.2, "expel": 1.2},
    "forgers": {"impersonate": 5, "usurp": 2, "play human": 2.5},
    "archives": {"send": 6, "read": 9, "archive": 5},
    "second thoughts": {"propose": 0.7, "decide": 12, "withdraw": 1.5, "supersede": 1},
}
_SIMPLE = ("decisions", "tasks", "mail", "claims")
FAULTS: dict[str, float] = {
    "partition": 2,
    "stale copy": 3,
    "half-synced file": 3,
    "conflict copy": 1,
    "corrupt line": 2,
    "torn line": 1,
    "rollback": 2,
    "power cut": 1,
    "lost index": 0.5,
    "lost state": 1,
    "dead folder": 1,
    "bad chat": 2,
    "bad alert channel": 2,
    "clock skew": 1.5,
}
_ALWAYS = {"sync": 14, "deliver": 4, "wait": 4, "tick": 4, "restart": 1}


class Step(NamedTuple):
    kind: str
    machine: str
    seed: int
    crash: bool = False
    """If the step runs a verb, its process ends at one of the writes."""


class Setup(NamedTuple):
    machines: tuple[str, ...]
    rogue: str
    """The machine that also writes what the guards forbid, or nothing."""
    roster: tuple[str, ...]
    """Those in `machines.json`, who are the voters. With none, each machine runs `init`."""
    on_chat: tuple[str, ...]
    with_alerts: tuple[str, ...]
    workers: tuple[str, ...]
    diligent: bool
    """After healing, the agents do what is pending. Otherwise only the ticks run."""
    round_cap: int = 3
    keys: bool = False
    archives: bool = False
    harsh: bool = False


class Plan(NamedTuple):
    seed: int
    setup: Setup
    steps: list[Step]


def make(seed: int, depth: Depth = "short") -> Plan:
    """A `harsh` plan is long, and has most kinds of fault at twice the rate. Half of the `deep` ones are harsh.

    Tasks that depend on each other need many steps, so every fourth seed is given over to them.
    Every sixteenth is for held commands, every fourth has keys, and every fourth archives; more of the harsh ones do.
    """
    # Harsh and calm seeds alternate, and swap places every sixteen, so that both meet every kind of run.
    dice, harsh = Dice(seed), depth == "harsh" or (depth == "deep" and (seed + seed // 16) % 2 == 1)
    machines = NAMES[: dice.weighted(_SIZES)]
    rogue = dice.pick(machines) if dice.chance(0.4) else ""
    voters = tuple(name for name in machines if name != rogue or dice.chance(0.7))
    setup = Setup(
        machines=machines,
        rogue=rogue,
        roster=voters if dice.chance(0.85) else (),
        on_chat=tuple(dice.some(machines, 0.85)) if dice.chance(0.4) else (),
        with_alerts=machines if dice.chance(0.5) else tuple(dice.some(machines, 0.4) or [dice.pick(machines)]),
        workers=tuple(dice.shuffled(voters)[: dice.pick([1, 1, 2, 2, 2, 3])]),
        diligent=dice.chance(0.25),
        harsh=harsh,
    )
    areas = ["decisions"] * dice.chance(0.7) + dice.some(["tasks", "mail", "claims"], 0.33) or [dice.pick(_SIMPLE)]
    length = 0 if depth == "short" else _DEEP_LENGTH
    if planning := seed % 4 == 2 or (harsh and dice.chance(0.4)):
        areas = ["second thoughts"] * dice.chance(0.5) + ["plans"] + areas * harsh
        setup, length = setup._replace(round_cap=dice.pick([1, 2, 3])), length or _PLANNING_LENGTH
    if seed % 16 == 7:
        areas, length = ["commands", *areas * harsh], length or _PLANNING_LENGTH
    elif seed % 4 == 1 or (harsh and seed % 4 == 3):
        areas = ["keys", "forgers", *dict.fromkeys(["decisions", *areas])]
        setup = setup._replace(keys=True, with_alerts=machines)
        length = length or _KEYS_LENGTH
    if seed % 8 in (4, 5) or (harsh and seed % 8 in (2, 3)):
        areas, setup = [*areas, "archives"], setup._replace(archives=True)
        length = length or _PLANNING_LENGTH
    weights = {kind: weight for area in areas for kind, weight in WORK[area].items()}
    weights.update(_ALWAYS)
    weights.update((kind, FAULTS[kind] * (1 + harsh)) for kind in dice.some(list(FAULTS), 0.7 if harsh else 0.3))
    weights.update({"lost state": 0} if setup.keys else {})
    weights.update({"forge": 6} if rogue else {})
    weights.update({"forge": 3, "meddle": 6} if rogue and planning else {})
    crashes = dice.pick([0.15, 0.3] if harsh else [0, 0, 0.1, 0.3])
    kinds = [next(iter(WORK[area])) for area in areas]
    kinds += [dice.weighted(weights) for _ in range((length or dice.weighted(_LENGTHS)) - len(kinds))]
    steps = [
        Step(
            kind, rogue if kind in ("forge", "meddle") else dice.pick(machines), dice.below(2**32), dice.chance(crashes)
        )
        for kind in kinds
    ]
    return Plan(seed, setup, steps)
