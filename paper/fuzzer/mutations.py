"""From valid inputs to hostile ones."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from fuzzer.case import NUMBER, Case

_SCRAPS = [
    *(bytes([byte]) for byte in b"{}[]()<>\"'`\\/,:;=.-_*#@%&|~$!? \t\r\n\0\x1b\x7f\xff0a"),
    *(char.encode() for char in "\xe9\xb2\xdf\u0130\u0663\u0301\u200b\u202e\u2028\ufeff\ufdfa\U0001f600"),
    *(b"\r\n", b"\xff\xfe", b"\xed\xa0\x80", b"\\ud800", b"\\u0000", b"null", b"NaN", b"1e999", b"-1", b"9" * 5000),
]
_DEEP = "<<deep>>"
_VALUES: list[object] = [
    *[_DEEP] * 4,
    *(None, True, False, 0, 1, 2, -1, 0.5, 1e308, -1e308, 2**53, 2**63, -(2**63) - 1, 10**400),
    *("", " ", "\0", "\n", "\ud800", "\xb2", "\u0130", "~", "#", "@", "/", ".", "../x", "-1", "x" * 5000),
    *("ALL", "HUMAN", "HUB", "HUB/", "0001-01-01T00:00:00Z", "8900-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59"),
    *([], [None], [[]], [{}], [""], [1], ["\ud800"], {}, {"": None}, {"\ud800": "\ud800"}, {"name": []}),
]
_NESTS = [(b"[", b"]"), (b'{"a":', b"}"), (b"(", b")"), (b"$(", b")"), (b"[", b""), (b"> ", b""), (b"<a>", b"</a>")]
_TOKEN = re.compile(rb"\w+|\W")
_GROWING = 0.08


class Mutator:
    def __init__(self, dice: Random, seeds: Sequence[bytes], words: Sequence[str]) -> None:
        self._dice, self._seeds, self._words = dice, seeds, words
        self._scraps = [*_SCRAPS, *(word.encode() for word in words)]
        found = [owner[key] for seed in seeds for part in _documents(seed) for owner, key in _places(_loaded(part))]
        self._known = [json.dumps(each) for each in found]

    def case(self) -> Case:
        dice = self._dice
        data = dice.choice(self._seeds)
        if dice.random() < _GROWING:
            return self._growing(data)
        change = self._retyped if self._known and dice.random() < 0.7 else self._damaged
        for _ in range(dice.choice((1, 1, 2, 3, 6))):
            data = change(data)
        # The worst depths are those that the JSON reader just manages, and the next recursive step does not.
        depth = dice.choice((31, 101, dice.randint(200, 1000), dice.randint(960, 1000), dice.randint(1000, 10_000)))
        return Case((data.replace(b'"%s"' % _DEEP.encode(), b"[" * depth + b"]" * depth),))

    def _damaged(self, data: bytes) -> bytes:
        dice = self._dice
        at = dice.randint(0, len(data))
        end = at + dice.choice((0, 0, 1, 1, 2, 8, 40, len(data)))
        new = dice.choice((b"", bytes([dice.randrange(256)]), self._stretch(), *dice.choices(self._scraps, k=4)))
        return data[:at] + new + data[end:]

    def _retyped(self, data: bytes) -> bytes:
        """It stays JSON, and one value becomes another, or goes, or gets a neighbour."""
        dice, documents = self._dice, _documents(data)
        at = dice.randrange(len(documents))
        value = _loaded(documents[at])
        places = list(_places(value))
        if not places:
            return self._damaged(data)
        owner, key = dice.choice(places)
        roll = dice.random()
        new = json.loads(dice.choice(self._known) if dice.random() < 0.3 else json.dumps(dice.choice(_VALUES)))
        if roll < 0.1:
            del owner[key]
        elif roll < 0.3 and self._words and isinstance(owner, dict):
            owner[dice.choice(self._words)] = new
        else:
            owner[key] = dice.choice(self._words) if roll > 0.95 and self._words else new
        documents[at] = json.dumps(value, separators=(",", ":")).encode()
        return b"\n".join(documents)

    def _growing(self, data: bytes) -> Case:
        """A stretch that repeats in place, a scrap that does, or a nest."""
        dice, roll = self._dice, self._dice.random()
        edges = [found.start() for found in _TOKEN.finditer(data)] + [len(data)]
        first = dice.randrange(len(edges))
        at, end = edges[first], edges[min(first + dice.choice((1, 1, 2, 3, 5, 8)), len(edges) - 1)]
        head, tail = data[:at], dice.choice((data[at:], data[at:], b"", b"\0"))
        if roll < 0.15:
            opener, closer = dice.choice(_NESTS)
            return Case((head, opener, data[at:end], closer, data[end:]))
        if roll < 0.6 and end > at:
            return Case((head, data[at:end] + dice.choice((b"", b"", b" ", NUMBER)), tail))
        return Case((head, b"".join(dice.choices(self._scraps, k=dice.choice((1, 1, 2, 3)))), tail))

    def _stretch(self) -> bytes:
        seed = self._dice.choice(self._seeds)
        at = self._dice.randint(0, len(seed))
        return seed[at : at + self._dice.choice((4, 16, 64, 400))]


def _documents(data: bytes) -> list[bytes]:
    return [data] if _loaded(data) is not None else data.split(b"\n")


def _loaded(data: bytes) -> object:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
