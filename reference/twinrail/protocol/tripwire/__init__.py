"""Finds wording that needs a human's approval, whatever tier its author gave it."""

from __future__ import annotations

from twinrail.protocol.tripwire.hit import Hit
from twinrail.protocol.tripwire.prose import prose_hits
from twinrail.protocol.tripwire.shell import shell_hits
from twinrail.protocol.tripwire.spelling import readings
from twinrail.protocol.tripwire.sql import sql_hits
from twinrail.protocol.tripwire.terms import term_hits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = ["Hit", "scan"]


def scan(text: str, extra_terms: Sequence[str] = ()) -> list[Hit]:
    """One piece of dangerous wording for each track that `text` touches. An empty list means that none was found."""
    first: dict[str, Hit] = {}
    for plain in readings(text):
        sources = [shell_hits(plain), sql_hits(plain), prose_hits(plain)]
        if extra_terms:
            sources.append(term_hits(plain, extra_terms))
        for hits in sources:
            for hit in hits:
                first.setdefault(hit.track, hit)
    return list(first.values())
