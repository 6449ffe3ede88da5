"""Which messages may be pruned, and the tombstones that a PRUNE event holds in their place.

A tombstone lies inside the PRUNE, so it is signed with it, and it speaks only for that writer's own chain.

It is written `n:hash:prev`, and stands in the chain for the message, so a real gap still shows. A reader that gets the
shortened shard before the PRUNE, and never had the messages, reports a gap until that arrives.
"""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.protocol.event_types import Msg, Prune
from twinrail.protocol.events import HASH_CHARS, Draft, Event
from twinrail.protocol.record import Record

TOMBSTONES_PER_EVENT = 200
_ENVELOPE = ("event_id", "type", "actor", "ts", "v", "seq", "n", "prev", "sig")
# Any other field makes it more than chat: a handoff, board mail, or something that a later version knows.
_PLAIN = frozenset((*_ENVELOPE, "to", "text", "agent", "recipients", "turn", "human", "project"))


class Tombstone(Record):
    """A pruned message's place in its writer's chain. Of the two hashes it has the starts."""

    n: int
    hash: str
    prev: str


def is_plain_message(event: Event) -> bool:
    return isinstance(event, Msg) and not event.classic and _PLAIN.issuperset(event.fields)


def tombstone(message: Event) -> Tombstone:
    return Tombstone(message.n, message.hash[:HASH_CHARS], message.prev[:HASH_CHARS])


def drafts(stones: Sequence[Tombstone]) -> list[Draft]:
    texts = [f"{each.n}:{each.hash}:{each.prev}" for each in stones]
    starts = range(0, len(texts), TOMBSTONES_PER_EVENT)
    return [Prune(tombstones=texts[start : start + TOMBSTONES_PER_EVENT]) for start in starts]


def tombstones_in(event: Event) -> list[Tombstone]:
    """Those that are well formed and lie before the event in its chain."""
    found = []
    for text in event.tombstones[:TOMBSTONES_PER_EVENT] if isinstance(event, Prune) else ():
        parts = text.split(":") if text.isascii() and len(text) < 100 else []
        if len(parts) == 3 and parts[0].isdigit() and 0 < int(parts[0]) < event.n and len(parts[1]) == HASH_CHARS:
            found.append(Tombstone(int(parts[0]), parts[1], parts[2]))
    return found
