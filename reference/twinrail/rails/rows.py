"""Parcels as lines of bytes, which every rail's format holds."""

from __future__ import annotations

from twinrail.rails.rail import Parcel

LEDGERS = (b"decisions", b"messages", b"presence")
MAX_LINE_BYTES = 1 << 20


def row(parcel: Parcel) -> bytes:
    return b"%s %s\n" % (parcel.ledger.encode(), parcel.line)


def read_rows(rows: bytes) -> list[Parcel]:
    """The parcels in `rows`. A ledger that this version does not know is skipped."""
    parcels = []
    for entry in rows.split(b"\n")[:-1]:
        ledger, _, line = entry.partition(b" ")
        if ledger in LEDGERS and 0 < len(line) <= MAX_LINE_BYTES:
            parcels.append(Parcel(ledger.decode(), line))
    return parcels
