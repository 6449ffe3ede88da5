"""Durable appends from the library, against a raw append and fsync.

The sends go one by one, and then as a batch, whose fsyncs are counted. The raw append writes the same line.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from unittest import mock

from bench.rows import Row, require
from bench.timing import elapsed_s, medians
from bench.workbench import Bench
from twinrail import Node, Settings

TEXT = "the build is green on main; the two slow tests are marked"


def measure(bench: Bench) -> Iterator[Row]:
    folder, count = bench.folder(), bench.size(200, quick=10)
    hub, laptop = (Node(Settings(name, folder / "bus", folder / "state")) for name in ("HUB", "LAPTOP"))
    with hub, laptop, (folder / "raw.jsonl").open("ab", buffering=0) as file:
        hub.init()
        laptop.init()
        sent = [hub.send("LAPTOP", TEXT) for _ in range(2)]
        line = (folder / "bus" / "_messages" / "log-HUB.jsonl").read_bytes().splitlines(keepends=True)[-1]

        def raw() -> None:
            for _ in range(count):
                file.write(line)
                os.fsync(file.fileno())

        def singly() -> None:
            sent.extend(hub.send("LAPTOP", TEXT) for _ in range(count))

        def batch() -> None:
            sent.extend(hub.send_many([("LAPTOP", TEXT)] * count))

        trials = {"raw": lambda: elapsed_s(raw), "singly": lambda: elapsed_s(singly), "batch": lambda: elapsed_s(batch)}
        rate = {name: count / time_s for name, time_s in medians(bench.rounds, trials).items()}
        with mock.patch("os.fsync", wraps=os.fsync) as fsync:
            singly()
            require(fsync.call_count >= count, f"{count} sends made {fsync.call_count} fsyncs, so are not durable")
            fsync.reset_mock()
            batch()
        require(fsync.called, "a batch made no fsync, so is not durable")
        require([each.id for each in laptop.read()] == [each.id for each in sent], "not all that was sent arrived")
    figures = {"send_per_s": rate["singly"], "raw_per_s": rate["raw"]}
    yield Row(
        "rate of send / of raw append and fsync", rate["singly"] / rate["raw"], "x", at_least=1 / 3, figures=figures
    )
    yield Row(f"fsyncs for a batch of {count}", fsync.call_count, "", at_most=1, figures={"sent_per_s": rate["batch"]})
