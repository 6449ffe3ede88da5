"""Finds wording that needs a human's approval, whatever tier its author gave it."""

from __future__ import annotations

from twinrail.protocol.tripwire.hit import Hit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = ["Hit", "scan"]

_WORDS = {
    "financial": "pay buy sell wire refund",
    "destructive": "delete erase wipe destroy drop shred purge",
    "secrets": "password credentials",
    "outbound": "publish deploy",
    "configuration": "firewall dns",
}


def scan(text: str, extra_terms: Sequence[str] = ()) -> list[Hit]:
    """The first dangerous wording on each track. An empty list means that none was found."""
    padded = f" {' '.join(text.casefold().split())} "
    hits = []
    for track, terms in [*((track, words.split()) for track, words in _WORDS.items()), ("fleet", list(extra_terms))]:
        hits += [Hit(track, term) for term in terms if f" {term.casefold()} " in padded][:1]
    return hits
