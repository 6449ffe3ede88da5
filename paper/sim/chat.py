"""The group chat in memory, with the ways in which a machine's rail to it can fail."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from twinrail import Parcel, RailDown, testing

WORKS, DEAD, SLOW, UNSURE = "works", "is dead", "is slow", "loses its replies"


class Room(testing.Room):
    def __init__(self) -> None:
        super().__init__()
        self.delayed: list[Sequence[Parcel]] = []
        """Accepted, but not shown yet, so that later posts overtake them."""

    def release(self) -> None:
        self.posts += reversed(self.delayed)
        self.delayed.clear()


class RoomRail(testing.RoomRail):
    room: Room

    def __init__(self, room: Room, name: str, *, two_way: bool) -> None:
        super().__init__(room, name, two_way)
        self.condition = WORKS
        self.unsure_posts = 0
        """How many posts arrived although the machine was told otherwise."""

    def push(self, parcels: Sequence[Parcel], memo: dict[str, Any], timeout_s: float) -> int:
        if self.condition != DEAD:
            (self.room.delayed if self.condition == SLOW else self.room.posts).append(list(parcels))
        if self.condition in (DEAD, UNSURE):
            self.unsure_posts += self.condition == UNSURE
            raise RailDown("no answer")
        return len(parcels)

    def _reach(self) -> Room:
        if self.condition == DEAD:
            raise RailDown("no answer")
        return self.room
