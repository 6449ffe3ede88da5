"""How often a rail is asked for news: once in each turn for the whole machine, however many processes wait.

Whoever has the turn puts what came into the ledgers, where the others see it at once.
"""

from __future__ import annotations

import time
from collections.abc import Callable

from twinrail.protocol.record import Record
from twinrail.rails.rail import Rail
from twinrail.system.local_state import CacheFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Reads and posts draw on one allowance, which other machines may share. When it runs out, the reads give way.
_THRIFT_S = 600.0
_THRIFT_FACTOR = 4
_PRESS_EVERY_S = 0.5
"""How often a rail is asked whether a button was pressed, which costs no request."""


class _Turn(Record):
    """Its times are the system's, like the waits that they pace."""

    taken_s: float
    throttled_s: float
    """When a turn last found the rail throttled."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> _Turn:
        return cls(expect(stored.get("taken_s", 0), float), expect(stored.get("throttled_s", 0), float))


class Turns:
    def __init__(self, rail: Rail, state: State, is_throttled: Callable[[], bool]) -> None:
        self._rail, self._lock, self._is_throttled = rail, state.lock, is_throttled
        self._file = CacheFile(state, f"rail.{rail.name}.turn", _Turn.parse)
        self._last = _Turn(0.0, 0.0)
        """It paces this process where the file cannot be written."""
        self.awaits_reply = False
        """This process waits for the human's answer, or records their replies while a question is open."""

    def take(self, within_s: float) -> bool:
        """Whether the caller is to read the rail now. One that ends `within_s` does not wait for a longer turn."""
        with self._lock.if_possible():
            stored = self._file.read()
            self._last = stored if self._last.taken_s <= stored.taken_s <= time.time() else self._last
            if self.left_s(within_s):
                return False
            now_s = time.time()
            self._last = _Turn(now_s, now_s if self._is_throttled() else self._last.throttled_s)
            self._file.write(self._last, in_place=True)
            return True

    def left_s(self, within_s: float) -> float:
        """Until it may be the next turn. A clock that was set back must not stretch that."""
        now_s, every_s = time.time(), self._rail.poll_every_s
        if 0 <= now_s - self._last.throttled_s < _THRIFT_S:
            every_s *= _THRIFT_FACTOR
        elif self.awaits_reply and self._rail.reply_every_s:
            every_s = self._rail.reply_every_s
        elif self.awaits_reply and self._rail.was_pressed():
            return 0.0
        passed_s = now_s - self._last.taken_s
        left_s = max(0.0, min(every_s, within_s) - passed_s) if passed_s >= 0 else 0.0
        return min(left_s, _PRESS_EVERY_S) if self.awaits_reply and self._rail.has_buttons else left_s
