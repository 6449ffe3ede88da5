"""The story's chat, which can be counted and can go down."""

from __future__ import annotations

from twinrail import RailDown
from twinrail.testing import Room, RoomRail


class Chat(Room):
    down = False

    def count(self, *words: str) -> int:
        """How many of the lines that people see hold all of these words."""
        return sum(all(word in line for word in words) for line in self.lines)


class ChatRail(RoomRail):
    room: Chat

    def _reach(self) -> Room:
        if self.room.down:
            raise RailDown("connection refused")
        return self.room
