"""Something wrong that a person should know of."""

from __future__ import annotations

from twinrail.protocol.record import Record


class Problem(Record):
    kind: str
    """A stable word for programs, such as `damage`, `gap` or `fork`."""
    what: str
    fix: str
