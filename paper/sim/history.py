"""All that was ever written, parsed here and not by the product. The checks take their truth from it."""

from __future__ import annotations

import hashlib
import json
from typing import Any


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

    def __str__(self) -> str:
        return f"{self.actor}'s {self.type} on {self.topic[:8]}"


class History:
    def __init__(self) -> None:
        self.by_line: dict[bytes, Fact] = {}
        self.by_hash: dict[str, Fact] = {}
        self.by_topic: dict[str, list[Fact]] = {}

    def add(self, ledger: str, line: bytes, life: int) -> Fact | None:
        """None for a line that is known, or that a crash has spoilt."""
        if line in self.by_line or b"\0" in line or not line:
            return None
        fact = Fact(ledger, line, life)
        self.by_line[line] = self.by_hash[fact.hash] = fact
        self.by_topic.setdefault(fact.topic, []).append(fact)
        return fact

    def of_type(self, kind: str, topic: str | None = None) -> list[Fact]:
        facts = self.by_line.values() if topic is None else self.by_topic.get(topic, ())
        return [fact for fact in facts if fact.type == kind]
