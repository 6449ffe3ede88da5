"""A measured value with its target."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field


class Broken(Exception):
    """Something gave a wrong answer, so its speed means nothing."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Broken(otherwise)


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    figures: Mapping[str, float] = field(default_factory=dict)
    """What the value was worked out from. Each name ends in its unit."""

    @property
    def ok(self) -> bool | None:
        """None for a row that is there for scale and has no target."""
        if self.at_most is not None:
            return self.value <= self.at_most
        return None if self.at_least is None else self.value >= self.at_least

    def to_json(self) -> dict[str, object]:
        return {**asdict(self), "ok": self.ok}

    def __str__(self) -> str:
        limits = (("<=", self.at_most), (">=", self.at_least))
        target = " ".join(f"{sign} {limit:.3g}" for sign, limit in limits if limit is not None)
        verdict = {True: "ok", False: "MISS", None: ""}[self.ok]
        figures = ", ".join(f"{name} {_number(value)}" for name, value in self.figures.items())
        return f"  {self.name:<60}{_number(self.value):>8} {self.unit:<4} {target:<9}{verdict:<5}{figures}".rstrip()


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
