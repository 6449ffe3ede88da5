"""The synthetic ledger: a bus folder as three machines would have filled it."""

from __future__ import annotations

import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import permutations
from pathlib import Path

from bench import stories
from bench.stories import MACHINES, ME, Step, recorded
from twinrail import Node, Settings
from twinrail.ledger.logs.shards import SEGMENT_BYTES, shard_name
from twinrail.protocol.events import format_time

EVENT_EVERY_S = 5.0
MIX = (stories.agreed, stories.agreed, stories.countered, *[stories.message] * 3, stories.broadcast, stories.task)
_PEERS = MACHINES[1:]


def _ignore(warning: str) -> None:
    """That the bus folder is new."""


@dataclass(frozen=True)
class News:
    """What the measured machine should now see."""

    decision: str
    """The id of the one proposal that awaits its answer."""
    message: str
    """The id of a message that it has not read."""


class Shard:
    """One writer's chain in one ledger."""

    def __init__(self, folder: Path, actor: str) -> None:
        self._folder, self._actor = folder, actor
        self.n, self.prev = 0, ""
        self._segment, self._size_bytes = 1, 0
        self._unwritten: list[bytes] = []

    def add(self, line: bytes) -> None:
        if self._size_bytes >= SEGMENT_BYTES:
            self.flush()
            self._segment, self._size_bytes = self._segment + 1, 0
        self.n, self.prev = self.n + 1, sha256(line).hexdigest()
        self._size_bytes += len(line) + 1
        self._unwritten.append(line + b"\n")

    def flush(self) -> None:
        if self._unwritten:
            with (self._folder / shard_name(self._actor, self._segment)).open("ab") as file:
                file.writelines(self._unwritten)
            self._unwritten.clear()


class History:
    """Finished decisions, read mail and finished tasks, up to now, and then `open_tasks` that are not yet overdue.

    Each of the `waiting_tasks` comes after a queued task of its own.
    The `extras` are further machines, each of which has agreed on a decision and sent a message.
    `ME` is one of the writers. Its chains are the product's to continue, so news comes from the other two.
    """

    def __init__(self, bus: Path, events: int, open_tasks: int = 0, waiting_tasks: int = 0, extras: int = 0) -> None:
        self.bus, self.events = bus, 0
        self._random = random.Random(events)
        self._seq: Counter[str] = Counter()
        others = [f"EXTRA{number}" for number in range(extras)]
        names = [*MACHINES, *others]
        self._shards = {
            (ledger, actor): Shard(bus / ledger, actor) for ledger in ("_decisions", "_messages") for actor in names
        }
        self._unfinished: Iterator[str] = iter(())
        for name in names:
            with tempfile.TemporaryDirectory() as state, Node(Settings(name, bus, state), on_warning=_ignore) as node:
                node.init()
        mix = [recorded(story, cast) for story in MIX for cast in permutations(MACHINES)]
        self._time_s = time.time() - (events + 10) * EVENT_EVERY_S
        for name in others:
            for story in (stories.agreed, stories.message):
                self._tell(recorded(story, (name, *_PEERS)))
        while self.events < events - 3 * open_tasks - 2 * waiting_tasks:
            self._tell(self._random.choice(mix))
        self._time_s = time.time()
        for _ in range(open_tasks):
            self._tell(recorded(stories.task, (ME, *self._random.sample(_PEERS, 2)))[:3])
        for _ in range(waiting_tasks):
            self._tell(recorded(stories.plan, (ME, *self._random.sample(_PEERS, 2))))
        self._flush()

    def add_news(self) -> News:
        """Six events: the open decision is finished, another is proposed, and a message comes."""
        self._time_s = max(self._time_s, time.time())
        list(self._unfinished)
        self._unfinished = self._telling(recorded(stories.agreed, (*_PEERS, ME)))
        decision = next(self._unfinished)
        return News(decision, self.add_message())

    def add_message(self) -> str:
        message = next(self._telling(recorded(stories.message, (_PEERS[0], ME, _PEERS[1]))))
        self._flush()
        return message

    def _tell(self, steps: Sequence[Step]) -> None:
        list(self._telling(steps))

    def _telling(self, steps: Sequence[Step]) -> Iterator[str]:
        """Adds one event at a time, and yields the story's id after each."""
        values: dict[str, object] = {"serial": f"{self.events:07d}"}
        for step in steps:
            shard = self._shards[step.ledger, step.actor]
            self.events += 1
            self._seq[step.ledger] += 1
            self._time_s += EVENT_EVERY_S if self._time_s + EVENT_EVERY_S < time.time() else 0.0001
            values.update({name: f"{self._random.getrandbits(128):032x}" for name in step.new_ids})
            values.update(ts=format_time(self._time_s), seq=self._seq[step.ledger], n=shard.n + 1, prev=shard.prev)
            shard.add((step.template % values).encode())
            values[step.hash_name] = shard.prev
            # A proposal's own id follows its event's.
            yield str(values[steps[0].new_ids[-1]])

    def _flush(self) -> None:
        for shard in self._shards.values():
            shard.flush()
