"""A whole decision across two real Syncthing instances on loopback: with a scan after each write, and without.

The decision is a propose, an accept, a commit with a proof, and the second proof.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from itertools import count
from statistics import median

from bench.rows import Row, require
from bench.workbench import Bench
from twinrail import Node, Settings

HOP_LIMIT_S = 90
# Syncthing sends index updates at most four times a second, so each decision starts from rest.
REST_S = 0.5
_numbers = count(1)


def measure(bench: Bench) -> Iterator[Row]:
    with bench.support("syncthing").mesh("HUB", "LAPTOP") as instances:
        hub, laptop = (Node(Settings(each.name, each.bus, bench.folder())) for each in instances)
        with hub, laptop:
            for node, instance in zip((hub, laptop), instances):
                node.init()
                node.use_syncthing(home=str(instance.home))
            scanned_s = [_decision_s(hub, laptop) for _ in range(bench.size(11, quick=1) + 1)][1:]
            yield Row("a decision, with scans", median(scanned_s), "s", figures={"slowest_s": max(scanned_s)})
            if bench.quick:
                return
            for node in (hub, laptop):
                node.forget_syncthing()
            watched_s = median(_decision_s(hub, laptop) for _ in range(3))
    figures = {"watcher_s": watched_s, "scans_s": median(scanned_s)}
    yield Row(
        "a decision, watcher alone / with scans", watched_s / median(scanned_s), "x", at_least=20, figures=figures
    )


def _decision_s(hub: Node, laptop: Node) -> float:
    """Four hops: propose, accept, commit with the first proof, and the second proof."""
    time.sleep(REST_S)
    number, began = next(_numbers), time.perf_counter()
    topic = hub.propose(f"keep the build cache for {number} days").id
    _until(lambda: any(each.id == topic for each in laptop.pending()))
    laptop.accept(topic)
    _until(lambda: hub.status(topic).status == "agreed")
    hub.commit(topic)
    hub.verify(topic, f"cache.conf on HUB now reads days={number}")
    _until(lambda: laptop.status(topic).status == "committed")
    laptop.verify(topic, f"a build on LAPTOP reported a retention of {number} days")
    _until(lambda: all(each.id != topic for each in hub.decisions()))
    return time.perf_counter() - began


def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + HOP_LIMIT_S
    while not condition():
        require(time.monotonic() < deadline, f"an event did not arrive in {HOP_LIMIT_S} s")
        time.sleep(0.005)
