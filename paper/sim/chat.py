"""A group chat in memory, and a machine's rail to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from twinrail import Haul, Parcel, Rail, RailDown

WORKS, DEAD, SLOW, UNSURE = "works", "is dead", "is slow", "loses its replies"


class Room:
    def __init__(self) -> None:
        self.posts: list[Sequence[Parcel]] = []
        self.delayed: list[Sequence[Parcel]] = []
        """Accepted, but not shown yet, so that later posts overtake them."""

    def release(self) -> None:
        self.posts += reversed(self.delayed)
        self.delayed.clear()


class RoomRail(Rail):
    waits = False

    def __init__(self, room: Room, name: str, *, two_way: bool) -> None:
        self.room, self.name, self.two_way = room, name, two_way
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

    def pull(self, memo: dict[str, Any], timeout_s: float) -> Haul:
        if self.condition == DEAD:
            raise RailDown("no answer")
        posts, memo["at"] = self.room.posts[memo.get("at", 0) :], len(self.room.posts)
        return Haul([parcel for post in posts for parcel in post])
