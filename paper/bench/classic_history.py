"""A synthetic ledger in the classic format: one file for each writer, no version, chain or position."""

from __future__ import annotations

import json
import random
import time
from itertools import cycle, permutations
from pathlib import Path

from bench.history import EVENT_EVERY_S
from bench.stories import MACHINES, ME


class ClassicHistory:
    """Finished decisions, up to now. `ME` is one of the writers."""

    def __init__(self, bus: Path, events: int) -> None:
        self.bus = bus
        self._random = random.Random(events)
        self._time_s = time.time() - (events + 100) * EVENT_EVERY_S
        self._unfinished: list[dict[str, object]] = []
        (bus / "_decisions").mkdir(parents=True)
        casts = cycle(permutations(MACHINES, 2))
        self._write([event for _ in range(events // 5) for event in self._decision(*next(casts))], EVENT_EVERY_S)

    def add_news(self) -> str:
        """Finish the open decision and propose another, whose id is returned."""
        proposal, *rest = self._decision(*(name for name in MACHINES if name != ME))
        self._write([*self._unfinished, proposal], 1)
        self._unfinished = rest
        return str(proposal["proposal_id"])

    def _decision(self, first: str, second: str) -> list[dict[str, object]]:
        topic, serial = self._new_id(), self._random.randrange(10**7)
        about = {"proposal_id": topic, "subject": f"move the nightly reindex of catalogue {serial} to 03:30"}
        return [
            {**about, "type": "PROPOSE", "actor": first, "risk_tier": 1, "details": {"cron": "30 3 * * *"}},
            {**about, "type": "ACCEPT", "actor": second, "text": "nothing else runs here at that hour"},
            {**about, "type": "COMMIT", "actor": first},
            {**about, "type": "VERIFY", "actor": first, "proof": f"conf/{serial}.toml holds the new value on line 12"},
            {**about, "type": "VERIFY", "actor": second, "proof": f"logs/{serial}.log shows a run that took 214 s"},
        ]

    def _write(self, events: list[dict[str, object]], step_s: float) -> None:
        lines: dict[object, list[str]] = {}
        for event in events:
            self._time_s += step_s
            ts = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self._time_s))
            lines.setdefault(event["actor"], []).append(json.dumps({"event_id": self._new_id(), **event, "ts": ts}))
        for actor, some in lines.items():
            with (self.bus / "_decisions" / f"log-{actor}.jsonl").open("ab") as shard:
                shard.write("\n".join([*some, ""]).encode())

    def _new_id(self) -> str:
        return f"{self._random.getrandbits(128):032x}"
