"""An input, kept as the recipe that makes it, so that a megabyte of it still prints on one line."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

NUMBER = b"@N@"
"""In a repeated part, it stands for the number of the repeat."""


@dataclass(frozen=True)
class Case:
    parts: tuple[bytes, ...]
    """The second, the fourth and so on are repeated."""
    repeats: int = 1

    @property
    def data(self) -> bytes:
        return b"".join(self._repeated(part) if at % 2 else part for at, part in enumerate(self.parts))

    @property
    def grows(self) -> bool:
        return any(self.parts[1::2])

    def grown_to(self, size_bytes: int) -> Case:
        room_bytes = size_bytes - sum(map(len, self.parts[::2]))
        return Case(self.parts, max(room_bytes // max(sum(map(len, self.parts[1::2])), 1), 1))

    def shrunk(self, still_fails: Callable[[Case], bool], tries: int) -> Case:
        case, cuts = self, self._smaller(0)
        for _ in range(tries):
            level, smaller = next(cuts, (0, None))
            if smaller is None:
                break
            if still_fails(smaller):
                case, cuts = smaller, smaller._smaller(max(level - 1, 0))
        return case

    def __str__(self) -> str:
        shown = [f"{x!r} * {self.repeats}" if at % 2 else repr(x) for at, x in enumerate(self.parts) if x]
        return " + ".join(shown) or repr(b"")

    def _repeated(self, part: bytes) -> bytes:
        if NUMBER not in part:
            return part * self.repeats
        return b"".join(part.replace(NUMBER, b"%d" % number) for number in range(self.repeats))

    def _smaller(self, first_level: int) -> Iterator[tuple[int, Case]]:
        """Without a line; then without a half of a part, a quarter, and so on down to a byte."""
        for level in range(first_level, max(map(len, self.parts)).bit_length() + 2):
            for at, part in enumerate(self.parts):
                size = max(len(part) >> max(level - 1, 0), 1)
                pieces = [part[x : x + size] for x in range(0, len(part), size)] if level else part.splitlines(True)
                for gone in reversed(range(len(pieces))):
                    rest = b"".join(pieces[:gone] + pieces[gone + 1 :])
                    yield level, Case((*self.parts[:at], rest, *self.parts[at + 1 :]), self.repeats)
            if self.repeats > 1:
                yield level, Case(self.parts, self.repeats // 2)


def bomb(*parts: str | bytes) -> Case:
    return Case(tuple(part.encode() if isinstance(part, str) else part for part in parts))
