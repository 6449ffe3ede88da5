"""What the fuzzer has to know of a parser."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fuzzer.case import Case

KIB, MIB = 1 << 10, 1 << 20


class Unavailable(Exception):
    """A program that the target needs is not installed."""


@dataclass(frozen=True)
class Target:
    """`parse` and `seeds` run in another process, in a scratch folder, so they are functions of a module."""

    name: str
    parse: Callable[[bytes], object]
    seeds: Callable[[], Sequence[str | bytes]]
    """Valid inputs. One that is refused fails the run, since its mutations would reach nothing."""
    errors: tuple[type[Exception], ...] = ()
    """The documented ways to refuse an input. Any other exception is a crash."""
    words: Sequence[str] = ()
    """What the grammar gives a meaning, beyond what is in the seeds."""
    bombs: Sequence[Case] = ()
    bomb_bytes: int = 256 * KIB
    share: float = 1.0
    """Of `--cases`. A slow target takes fewer."""
    memory_floor_bytes: int = MIB
    memory_factor: int = 100
    """The peak may be the floor plus this many times the input."""


def text_of(data: bytes) -> str:
    """As Python gets it from a command line: bytes that are not UTF-8 become halves of surrogate pairs."""
    return data.decode(errors="surrogateescape")


def require(holds: object, what: str) -> None:
    if not holds:
        raise AssertionError(what)
