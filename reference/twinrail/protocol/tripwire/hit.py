"""What the tripwire reports."""

from __future__ import annotations

from twinrail.protocol.record import Record


class Hit(Record):
    """Dangerous wording and its risk track: financial, destructive, secrets, outbound, configuration or fleet."""

    track: str
    wording: str
