"""From send to read through Synapse on loopback with the folder dead, against a raw post and fetch."""

from __future__ import annotations

import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any
from urllib.parse import quote

from bench.rows import Row, require
from bench.timing import medians
from bench.workbench import Bench
from twinrail import Node, Settings


def measure(bench: Bench) -> Iterator[Row]:
    bus, shown_s = bench.folder(), []
    hub, laptop = (Node(Settings(name, bus, bench.folder()), on_warning=lambda _: None) for name in ("HUB", "LAPTOP"))

    def send_and_read_s() -> float:
        text, began = f"build {uuid.uuid4().hex[:8]} is green", time.perf_counter()
        sent = hub.send("LAPTOP", text)
        mail = laptop.read(show=lambda _: shown_s.append(time.perf_counter() - began))
        took_s = time.perf_counter() - began
        require(sent.rails == {"folder": "down", "matrix": "ok"}, f"the rails were {sent.rails}")
        require([each.text for each in mail if each.kind == "message"] == [text], f"the reader got {mail}")
        return took_s

    with bench.support("synapse").synapse() as server, hub, laptop:
        room = server.room()
        for node in (hub, laptop):
            node.init()
            node.add_rail(room.url(node.name))
        shutil.rmtree(bus)
        time_s = medians(bench.rounds, {"raw": _raw_trial(server), "time": send_and_read_s})
    # `read` returns once it has also posted its receipt; the reader has the mail sooner.
    time_s["shown"] = median(shown_s[-bench.rounds :])
    figures = {f"{name}_ms": 1000 * time_s[name] for name in ("time", "raw", "shown")}
    yield Row("send and read / raw post and fetch", time_s["time"] / time_s["raw"], "x", at_most=3, figures=figures)


def _raw_trial(server: Any) -> Callable[[], float]:
    """The same two accounts, in a room of their own."""
    room = server.room()
    for name in ("HUB", "LAPTOP"):
        room.say("hello", name)
    path = f"/rooms/{quote(room.id, safe='')}"
    token = server.call("LAPTOP", "GET", f"{path}/messages?dir=b&limit=1")["start"]

    def post_and_fetch_s() -> float:
        nonlocal token
        text, began = f"build {uuid.uuid4().hex[:8]} is green", time.perf_counter()
        server.call("HUB", "PUT", f"{path}/send/m.room.message/{uuid.uuid4().hex}", {"msgtype": "m.text", "body": text})
        page = server.call("LAPTOP", "GET", f"{path}/messages?dir=f&from={quote(token)}")
        took_s, token = time.perf_counter() - began, page["end"]
        require([event["content"]["body"] for event in page["chunk"]] == [text], "the raw fetch missed its post")
        return took_s

    return post_and_fetch_s
