"""One time limit, shared by all the steps of a push or pull."""

from __future__ import annotations

import time


class Deadline:
    def __init__(self, timeout_s: float) -> None:
        self._end_s = time.monotonic() + timeout_s

    def left_s(self) -> float:
        """The time that remains. Raises `TimeoutError`, an `OSError`, when none does."""
        left_s = self._end_s - time.monotonic()
        if left_s <= 0:
            raise TimeoutError("timed out")
        return left_s
