"""What the synthetic ledger is made of: short exchanges, recorded from real nodes, with their ids and hashes left open.

Recording them keeps the ledger in step with whatever the product writes today.
"""

from __future__ import annotations

import json
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from itertools import count
from pathlib import Path

from twinrail import Node, Settings

MACHINES = ("HUB", "LAPTOP", "GPU")
ME = MACHINES[0]
_SERIAL = "1234567"
_REFERENCE = re.compile(r'(?<=")(?:[0-9a-f]{64}|[0-9a-f]{32}|[0-9a-f]{12})(?=")')


@dataclass(frozen=True)
class Step:
    """One event. `template` takes ts, seq, n, prev, serial, the story's ids, and the hashes of its earlier steps."""

    ledger: str
    actor: str
    template: str
    new_ids: Sequence[str]
    hash_name: str


def agreed(first: Node, second: Node, third: Node) -> None:
    subject = f"move the nightly reindex of catalogue {_SERIAL} to 03:30"
    topic = first.propose(subject, details={"job": f"reindex-{_SERIAL}", "cron": "30 3 * * *"}).id
    second.accept(topic, "nothing else runs here at that hour")
    _finish(topic, first, second)


def countered(first: Node, second: Node, third: Node) -> None:
    topic = first.propose(f"raise the worker count of queue {_SERIAL} from 4 to 16").id
    second.counter(topic, "8 workers, since 16 would not fit in memory")
    third.accept(topic)
    _finish(topic, first, third)


def _finish(topic: str, owner: Node, other: Node) -> None:
    owner.commit(topic)
    owner.verify(topic, f"conf/{_SERIAL}.toml holds the new value on line 12")
    other.verify(topic, f"logs/{_SERIAL}.log shows a run with it that took 214 s")


def message(first: Node, second: Node, third: Node) -> None:
    first.send(second.name, f"build {_SERIAL} is green on main; the two slow tests are marked, and the notes updated")
    second.read()


def broadcast(first: Node, second: Node, third: Node) -> None:
    first.send("ALL", f"snapshot {_SERIAL} of the data set is ready under data/snapshots")
    second.read()
    third.read()


def task(first: Node, second: Node, third: Node) -> None:
    topic = first.task(second.name, f"evaluate checkpoint {_SERIAL}", criteria="accuracy on the held-out set").id
    second.read()
    second.ack(topic)
    second.result(topic, "accuracy 0.914 on 5,000 examples", evidence=f"runs/{_SERIAL}/metrics.json")
    first.read()


def plan(first: Node, second: Node, third: Node) -> None:
    topic = first.task(second.name, f"train checkpoint {_SERIAL}", queue=True).id
    first.task(third.name, f"evaluate checkpoint {_SERIAL}", after=[topic], review="any")


Story = Callable[[Node, Node, Node], None]


@cache
def recorded(story: Story, cast: tuple[str, ...]) -> list[Step]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        bus, times = Path(folder, "bus"), count(time.time(), 0.01)
        nodes = [Node(Settings(name, bus, Path(folder, "state")), clock=lambda: next(times)) for name in cast]
        for node in nodes:
            stack.enter_context(node).init()
        story(*nodes)
        lines = [(path.parent.name, line) for path in bus.glob("_*/log-*") for line in path.read_bytes().splitlines()]
    names: dict[str, str] = {}
    return [_step(ledger, line, names) for ledger, line in sorted(lines, key=lambda row: json.loads(row[1])["ts"])]


def _step(ledger: str, line: bytes, names: dict[str, str]) -> Step:
    new_ids = []

    def placeholder(found: re.Match[str]) -> str:
        if found[0] not in names:
            new_ids.append(f"id{len(names)}")
            names[found[0]] = f"%({new_ids[-1]})s"
        return names[found[0]]

    fields = {**json.loads(line.replace(b"%", b"%%")), "ts": "%(ts)s", "seq": "%(seq)d", "n": "%(n)d"}
    text = json.dumps({**fields, "prev": "%(prev)s"}, separators=(",", ":"))
    text = re.sub(r'"(%\(\w+\)d)"', r"\1", _REFERENCE.sub(placeholder, text)).replace(_SERIAL, "%(serial)s")
    digest, hash_name = sha256(line).hexdigest(), f"hash{len(names)}"
    names.update({digest: f"%({hash_name})s", digest[:12]: f"%({hash_name}).12s"})
    return Step(ledger, fields["actor"], text, new_ids, hash_name)
