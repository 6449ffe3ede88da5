"""The sync tool. Each file has one writer, and any of its versions, or the start of one, can reach any machine."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from sim.machine import BUS, Machine


class Sync:
    def __init__(self, shared: Iterable[str]) -> None:
        """`shared` are the people's files, which every machine has from the start."""
        self.writers: dict[str, str] = dict.fromkeys(shared, "")
        self.versions: dict[str, list[bytes]] = {}
        self._files: dict[str, dict[str, bytes | None]] = {}
        """Each writer's files as they are now. None for one that it has removed."""

    def scan(self, machine: Machine) -> list[str]:
        """Notice what a machine has changed. Returns the files that belong to another."""
        own, data = self._files.setdefault(machine.name, {}), machine.disk.data
        for path in machine.disk.written:
            # A conflict copy is the file of the machine whose name it bears, wherever the sync tool made it.
            if re.search(rf"(log-{machine.name}|kept by {machine.name}\))\.sync-conflict-\d+\.jsonl$", path):
                self._files[self.writers[path]].pop(path, None)
                self.writers[path] = machine.name
        for path in own.keys() - data.keys():
            own[path] = None
        for path in machine.disk.under(BUS):
            if self.writers.setdefault(path, machine.name) == machine.name and own.get(path) != data[path]:
                own[path] = data[path]
                self.versions.setdefault(path, []).append(data[path])
        return [path for path in machine.disk.written if self.writers.get(path, machine.name) != machine.name]

    def files_of(self, machine: Machine) -> list[str]:
        return [path for path, data in self._files.get(machine.name, {}).items() if data is not None]

    def copy(self, source: Machine, target: Machine) -> bool:
        """Bring the target's copies of the source's files up to date. Returns whether any changed."""
        if not can_sync(source, target):
            return False
        changed = False
        for path, data in self._files.get(source.name, {}).items():
            if target.disk.data.get(path) != data:
                changed = True
                if data is None:
                    target.disk.delete(path)
                else:
                    target.disk.put(path, data)
        return changed

    def everything(self, machines: Iterable[Machine]) -> bool:
        machines = list(machines)
        return sum(self.copy(source, target) for source in machines for target in machines) > 0


def can_sync(source: Machine, target: Machine) -> bool:
    return source is not target and source.side == target.side and source.has_folder and target.has_folder


def shown(path: str) -> str:
    return os.path.relpath(path, BUS).replace(os.sep, "/")
