"""Many nodes with no folder, on one NATS server that is killed and restarted halfway. They take turns on one core.

The raw publish waits for JetStream's confirmation on an open connection.
"""

from __future__ import annotations

import random
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import Any

from bench.areas.appends import TEXT
from bench.rows import Row, require
from bench.timing import elapsed_s, medians
from bench.workbench import Bench
from twinrail import Node, Settings

READ_EVERY_ROUNDS = 20
DRAIN_S = 120
END_TO_END = 1 / 8
"""Three times what the first release reached. Each node takes in every message, so it is far below a send's rate."""


class Traffic:
    """Sends to random peers, and keeps count of what each node was shown."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.sent: set[tuple[str, str]] = set()
        self.shown: Counter[tuple[str, str]] = Counter()
        self.queued = 0
        self._random = random.Random(len(nodes))

    def send(self, node: Node, to: Node) -> None:
        text = f"build {len(self.sent):07d} is green on main; the two slow tests are marked"
        self.queued += not node.send(to.name, text).delivered
        self.sent.add((to.name, text))

    def read(self, node: Node) -> None:
        self.shown.update((node.name, each.text) for each in node.read() if each.kind == "message")

    def all_send(self) -> None:
        for node in self.nodes:
            self.send(node, self._random.choice([each for each in self.nodes if each is not node]))

    def all_read(self) -> None:
        for node in self.nodes:
            self.read(node)

    def drain(self) -> None:
        deadline = time.monotonic() + DRAIN_S
        self.all_read()
        while self.lost() and time.monotonic() < deadline:
            for node in self.nodes:
                node.tick()
            self.all_read()

    def lost(self) -> int:
        return len(self.sent - self.shown.keys())

    def repeated(self) -> int:
        """Showings beyond the one that was due, to whichever node."""
        return sum(count - (key in self.sent) for key, count in self.shown.items())

    def one_message_s(self) -> float:
        sender, reader = self.nodes[:2]
        took_s = elapsed_s(partial(self.send, sender, reader)) + elapsed_s(partial(self.read, reader))
        require(not self.lost(), "a message was not there when it was read")
        return took_s


def measure(bench: Bench) -> Iterator[Row]:
    count, rounds = bench.size(50, quick=4), bench.size(200, quick=10)
    with bench.support("nats_server").nats_server() as server, ExitStack() as stack:
        server.ask("$JS.API.STREAM.CREATE.raw", {"name": "raw", "subjects": ["raw"], "storage": "file"})
        settings = [Settings(f"NODE{number}", "none", bench.folder()) for number in range(count)]
        nodes = [stack.enter_context(Node(each, on_warning=_ignore)) for each in settings]
        for node in nodes:
            node.init()
            node.add_rail(server.url())
            node.tick()
        for node in nodes:
            require(len(node.peers()) == count, f"{node.name} does not know the whole fleet")
        traffic = Traffic(nodes)
        bus = bench.folder() / "bus"
        pair = [stack.enter_context(Node(Settings(name, bus, bench.folder()), on_warning=_ignore)) for name in "AB"]
        for node in pair:
            node.init()
        send_s, raw_s, folder_s, total_s = _run(traffic, server, rounds, partial(_send_s, pair, count))
        messages = len(traffic.sent)
        require(traffic.queued, "no message was sent while the server was down")
        name, figures = f"{count} nodes, {messages:,} messages, a restart", {"sent_while_down": traffic.queued}
        yield Row(f"{name}: lost", traffic.lost(), "", at_most=0, figures=figures)
        yield Row(f"{name}: shown twice", traffic.repeated(), "", at_most=0)
        require(not (traffic.lost() or traffic.repeated()), "messages were lost or shown twice")
        rates = {"send_per_s": 1 / send_s, "raw_per_s": 1 / raw_s}
        yield Row("rate of send / of raw publish", raw_s / send_s, "x", figures=rates)
        rates = {"send_per_s": 1 / send_s, "folder_per_s": 1 / folder_s}
        yield Row("rate of send / of send to the folder", folder_s / send_s, "x", at_least=0.5, figures=rates)
        rates, ratio = {"end_to_end_per_s": messages / total_s}, folder_s * messages / total_s
        yield Row("rate from end to end / of send to the folder", ratio, "x", at_least=END_TO_END, figures=rates)
        time_s = medians(bench.rounds, {"raw": lambda: _raw_publish_s(server.port, 10), "time": traffic.one_message_s})
    times = {"time_ms": 1000 * time_s["time"], "raw_ms": 1000 * time_s["raw"]}
    yield Row("send and read / raw publish", time_s["time"] / time_s["raw"], "x", figures=times)


def _ignore(warning: str) -> None:
    """That the server is down, or the bus folder new."""


def _send_s(pair: Sequence[Node], count: int) -> float:
    """The mean time of a send from one to the other."""
    return elapsed_s(lambda: [pair[0].send(pair[1].name, TEXT) for _ in range(count)]) / count


def _run(traffic: Traffic, server: Any, rounds: int, to_folder_s: Callable[[], float]) -> tuple[float, ...]:
    """The median seconds of a send, a raw publish and a send to the folder, and those until all has been read."""
    count, send_s, raw_s, folder_s, began = len(traffic.nodes), [], [], [], time.perf_counter()
    for number in range(1, rounds + 1):
        if number == rounds // 2:
            server.stop(kill=True)
            traffic.all_send()
            traffic.all_read()
            server.start()
            continue
        send_s.append(elapsed_s(traffic.all_send) / count)
        raw_s.append(_raw_publish_s(server.port, count))
        folder_s.append(to_folder_s())
        if number % READ_EVERY_ROUNDS == 0:
            traffic.all_read()
    traffic.drain()
    total_s = time.perf_counter() - began - count * sum(raw_s + folder_s)
    traffic.all_read()
    return median(send_s), median(raw_s), median(folder_s), total_s


def _raw_publish_s(port: int, count: int) -> float:
    """The mean time from publishing an event's worth of bytes to JetStream's confirmation, on an open connection."""
    with socket.create_connection(("127.0.0.1", port), 10) as link, link.makefile("rb") as replies:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.sendall(b'CONNECT {"verbose":false}\r\nSUB confirmed 1\r\nPING\r\n')
        require(b"PONG\r\n" in replies, "the server did not greet the raw publisher")
        began = time.perf_counter()
        for _ in range(count):
            link.sendall(b"PUB raw confirmed 300\r\n%s\r\n" % (b"x" * 300))
            require(any(b'"seq"' in line for line in replies), "a raw publish was not confirmed")
        return (time.perf_counter() - began) / count
