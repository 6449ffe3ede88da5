"""What the areas share within one run."""

from __future__ import annotations

import importlib
import tempfile
from functools import cached_property
from pathlib import Path
from types import ModuleType

from bench.history import History
from bench.install import Install
from bench.machine import Machine


class Bench:
    def __init__(self, scratch: Path, quick: bool) -> None:
        self._scratch, self.quick = scratch, quick
        self.rounds = self.size(21, quick=1)
        self.small, self.large, self.huge = (100, 1000, 3000) if quick else (1000, 100_000, 1_000_000)
        self._histories: dict[int, History] = {}
        self._machines: dict[int, Machine] = {}

    def size(self, full: int, *, quick: int) -> int:
        return quick if self.quick else full

    def folder(self) -> Path:
        """A new, empty folder that is removed when the run ends."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    @cached_property
    def install(self) -> Install:
        return Install(self.folder())

    def history(self, events: int) -> History:
        if events not in self._histories:
            self._histories[events] = History(self.folder() / "bus", events)
        return self._histories[events]

    def machine(self, events: int) -> Machine:
        """A machine that has caught up with a ledger of this size."""
        if events not in self._machines:
            machine = Machine(self.install, self.history(events), self.folder())
            machine.settle_in()
            self._machines[events] = machine
        return self._machines[events]

    @staticmethod
    def support(name: str) -> ModuleType:
        """A module of tests/support, such as a server's launcher. Those are not typed."""
        return importlib.import_module(f"support.{name}")
