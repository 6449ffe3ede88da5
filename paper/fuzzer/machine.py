"""A real node in an empty folder, with no rail, and with a clock and ids that are the same in every run."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from twinrail import Node, Settings, TwinrailError

START_S = 1_790_000_000.0
BUS = Path("fleet", "bus")


def lay_out(files: Mapping[str, bytes]) -> None:
    """A bus folder that holds these files and no others, and no local state."""
    shutil.rmtree(BUS.parent, ignore_errors=True)
    BUS.mkdir(parents=True)
    for name, data in files.items():
        (BUS / name).parent.mkdir(exist_ok=True)
        (BUS / name).write_bytes(data)


def settings(machine: str, agent: str = "") -> Settings:
    return Settings(machine, BUS, BUS.parent / "state", agent)


@contextmanager
def node(machine: str, agent: str = "", *, after_s: float = 0) -> Iterator[Node]:
    ticks = itertools.count()
    with Node(
        settings(machine, agent),
        clock=lambda: START_S + after_s + next(ticks) / 1000,
        new_id=lambda: sha256(f"{machine} {agent} {next(ticks)}".encode()).hexdigest()[:32],
        rails=[],
        alert_rails=[],
        on_warning=lambda _: None,
    ) as opened:
        yield opened


def attempt(verb: Callable[..., object], *arguments: object, **options: object) -> None:
    """For a verb that may well be refused, so that those after it still run."""
    with suppress(TwinrailError):
        verb(*arguments, **options)
