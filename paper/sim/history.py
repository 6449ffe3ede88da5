"""All that was ever written, parsed here and not by the product. The checks take their truth from it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection
from datetime import datetime
from typing import Any

INTRUDER = -1
DANGER = "drop the production database"


class Fact:
    """One event."""

    def __init__(self, ledger: str, line: bytes, life: int) -> None:
        self.ledger, self.line = ledger, line
        self.life = life
        """How often its machine had lost its local state before."""
        self.fields: dict[str, Any] = json.loads(line)
        self.hash = hashlib.sha256(line).hexdigest()
        self.type: str = self.fields["type"]
        self.actor: str = self.fields["actor"]
        self.topic: str = self.fields.get("proposal_id") or self.fields.get("topic") or self.fields["event_id"]
        self.forged = self.by_tick = False
        self.acknowledged = False
        """The verb that wrote it returned."""
        self.knew: Collection[bytes] = ()
        """The lines that its machine held once it was written."""

    @property
    def time_s(self) -> float:
        return datetime.fromisoformat(self.fields["ts"].replace("Z", "+00:00")).timestamp()

    @property
    def is_intruders(self) -> bool:
        """No machine wrote it, so none owes it to the others."""
        return self.life == INTRUDER

    @property
    def writer(self) -> str:
        return f"{self.actor}/{self.fields.get('agent', '')}".rstrip("/")

    @property
    def wording(self) -> str:
        """Of a position."""
        return str(self.fields.get("text", self.fields["subject"]))

    def __str__(self) -> str:
        return f"{self.actor}'s {self.type} on {self.topic[:8]}"


class History:
    def __init__(self) -> None:
        self.by_line: dict[bytes, Fact] = {}
        self.by_hash: dict[str, Fact] = {}
        self.by_topic: dict[str, list[Fact]] = {}
        self.successors: dict[str, set[str]] = {}
        """For each task, those that say that they retry it."""

    def add(self, ledger: str, line: bytes, life: int) -> Fact | None:
        """None for a line that is known, or that a crash has spoilt."""
        if line in self.by_line or b"\0" in line or not line.strip():
            return None
        return self._file(Fact(ledger, line, life))

    def among(self, lines: Collection[bytes]) -> History:
        """The part that one machine knows."""
        part = History()
        for line, fact in self.by_line.items():
            if line in lines:
                part._file(fact)
        return part

    def _file(self, fact: Fact) -> Fact:
        self.by_line[fact.line] = self.by_hash[fact.hash] = fact
        self.by_topic.setdefault(fact.topic, []).append(fact)
        if older := fact.fields.get("retry_of"):
            self.successors.setdefault(older, set()).add(fact.topic)
        return fact

    def pruned_by(self, prune: Fact) -> list[Fact]:
        starts = tuple(each.split(":")[1] for each in prune.fields["tombstones"])
        return [fact for name, fact in self.by_hash.items() if name.startswith(starts)]

    def pruned(self) -> set[bytes]:
        return {fact.line for prune in self.of_type("PRUNE") for fact in self.pruned_by(prune)}

    def of_type(self, kind: str, topic: str | None = None) -> list[Fact]:
        facts = self.by_line.values() if topic is None else self.by_topic.get(topic, ())
        return [fact for fact in facts if fact.type == kind]
