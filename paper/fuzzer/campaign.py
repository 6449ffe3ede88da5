"""Fuzzing one target: its seeds, its bombs, and then mutations."""

from __future__ import annotations

import time
from random import Random
from typing import Any

from fuzzer.case import Case
from fuzzer.mutations import Mutator
from fuzzer.target import KIB, MIB, Target, Unavailable
from fuzzer.worker import CRASH, HANG, REFUSED, Outcome, Worker

_PROBES_BYTES = (3 * KIB, 24 * KIB)
_PROOFS_BYTES = (255 * KIB, MIB - KIB)
"""Just within the limits on a text and on a line."""
_STEEP = 20
"""From one probe to the next, linear work grows 8 times and quadratic work 64 times."""
_SHRINK_TRIES = {CRASH: 1500, HANG: 3}


class Campaign:
    def __init__(self, target: Target, seed: int, worker: Worker) -> None:
        self._target, self._seed = target, seed
        self._worker = worker
        self._outcomes: list[Outcome] = []
        self._grown = 0
        self._faults: set[tuple[str, str]] = set()
        self.failures: list[dict[str, Any]] = []

    def run(self, cases: int, bomb_scale: float) -> dict[str, Any]:
        target, start_s, skipped = self._target, time.monotonic(), ""
        try:
            seeds = self._worker.turn_to(target)
            for case in (Case((seed,)) for seed in seeds):
                if self._try(case).kind == REFUSED:
                    self._report(case, Outcome("bad seed", "", "it is refused"))
            for case in target.bombs:
                self._grown += 1
                self._try(case.grown_to(int(target.bomb_bytes * bomb_scale)))
            mutator = Mutator(Random(f"{target.name} {self._seed}"), seeds, target.words)
            for _ in range(max(round(cases * target.share), 1)):
                # More hangs would each cost the watchdog's whole wait.
                if (HANG, "") in self._faults:
                    break
                case = mutator.case()
                (self._try_growing if case.grows else self._try)(case)
        except Unavailable as error:
            skipped = str(error)
        return {**self._figures(), "seconds": round(time.monotonic() - start_s, 1), "skipped": skipped}

    def _try(self, case: Case) -> Outcome:
        outcome = self._worker.run(case)
        self._outcomes.append(outcome)
        self._judge(case, outcome)
        return outcome

    def _try_growing(self, case: Case) -> None:
        """Timing only picks what is worth running at full size. There, the watchdog decides."""
        self._grown += 1
        small = self._worker.run(case.grown_to(_PROBES_BYTES[0]))
        if self._judge(case.grown_to(_PROBES_BYTES[0]), small):
            return
        larger = self._try(case.grown_to(_PROBES_BYTES[1]))
        if not larger.failed and larger.cpu_s > max(_STEEP * small.cpu_s, 0.02):
            # Work that is slow but linear must stay well within the watchdog's time.
            most_bytes = int(_PROBES_BYTES[0] * self._worker.watchdog_s / 4 / max(small.cpu_s, 1e-4))
            for full in map(case.grown_to, sorted({min(size, most_bytes) for size in _PROOFS_BYTES})):
                if self._judge(full, self._worker.run(full, weigh=False)):
                    break

    def _judge(self, case: Case, outcome: Outcome) -> bool:
        fault = outcome.kind, outcome.where
        if outcome.failed and fault not in self._faults:
            self._faults.add(fault)
            tries = _SHRINK_TRIES.get(outcome.kind, 40)
            self._report(case.shrunk(lambda smaller: self._worker.run(smaller)[:2] == fault, tries), outcome)
        return outcome.failed

    def _report(self, case: Case, outcome: Outcome) -> None:
        what = ": ".join(filter(None, (outcome.where, outcome.detail)))
        self.failures.append(
            {"target": self._target.name, "seed": self._seed, "kind": outcome.kind, "what": what, "input": str(case)}
        )

    def _figures(self) -> dict[str, Any]:
        target, outcomes = self._target, self._outcomes
        factors = [(x.peak_bytes - target.memory_floor_bytes) / max(x.size_bytes, 1) for x in outcomes]
        return {
            "cases": len(outcomes),
            "bombs": self._grown,
            "refused": sum(each.kind == REFUSED for each in outcomes),
            "largest_bytes": max((each.size_bytes for each in outcomes), default=0),
            "memory_floor_bytes": target.memory_floor_bytes,
            "memory_factor": target.memory_factor,
            "worst_memory_factor": round(max([0, *factors]), 1),
            "failures": len(self.failures),
        }
