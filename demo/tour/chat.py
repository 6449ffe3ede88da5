"""A chat room in memory, and the rail that joins a machine to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from twinrail import Haul, Parcel, Rail, RailDown


class Room:
    def __init__(self, on_line: Callable[[str], None]) -> None:
        self.parcels: list[Parcel] = []
        self.down = False
        self._on_line = on_line

    def post(self, parcels: Sequence[Parcel]) -> None:
        self.parcels += parcels
        for parcel in parcels:
            if parcel.headline:
                self._on_line(parcel.headline)

    def count(self, *words: str) -> int:
        """How many of the lines that people see hold all of these words."""
        return sum(all(word in each.headline for word in words) for each in self.parcels if each.headline)


class RoomRail(Rail):
    waits = False

    def __init__(self, room: Room, name: str, two_way: bool) -> None:
        self._room, self.name, self.two_way = room, name, two_way

    def push(self, parcels: Sequence[Parcel], memo: dict[str, Any], timeout_s: float) -> int:
        self._reachable().post(parcels)
        return len(parcels)

    def pull(self, memo: dict[str, Any], timeout_s: float) -> Haul:
        parcels = self._reachable().parcels
        start, memo["read"] = memo.get("read", 0), len(parcels)
        return Haul(parcels[start:])

    def _reachable(self) -> Room:
        if self._room.down:
            raise RailDown("connection refused")
        return self._room
