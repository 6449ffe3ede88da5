"""macOS keeps an evicted file's name and size. A process that may not download it gets EDEADLK."""

import errno

import pytest

from support.fleet import Disk
from support.keys import signed


class Evicting(Disk):
    def __init__(self, ending):
        self._ending = ending

    def _fail_at(self, path):
        if path.endswith(self._ending):
            raise OSError(errno.EDEADLK, "Resource deadlock avoided", path)

    def read_spans(self, path, spans):
        self._fail_at(path)
        return super().read_spans(path, spans)

    def append(self, path, data, **options):
        self._fail_at(path)
        return super().append(path, data, **options)

    def names(self, folder):
        self._fail_at(folder)
        return super().names(folder)


@pytest.mark.parametrize("ending", ["log-LAPTOP.jsonl", "log-HUB.jsonl", "consensus.json", "HUB/bus", "signers"])
def test_the_advice_is_to_keep_the_folder_downloaded(fleet, ending):
    signed(fleet, "HUB", "LAPTOP")
    fleet.machines["LAPTOP"].send("HUB", "hello")
    fleet.configure(leader="HUB", grace_min=1)
    fleet.sync()
    hub = fleet.node("HUB", files=Evicting(ending))
    hub.send("LAPTOP", "hello", force=True)
    found = [each for each in hub.doctor().problems if "evicted" in each.what or "deadlock" in each.what]
    assert found and all("downloaded" in each.fix and "permissions" not in each.fix for each in found)
