"""Telling a story, and checking what it claims."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from twinrail import Refused

WIDTH = 118


class Failed(Exception):
    """A claim of the story is not true."""


class Skip(Exception):
    """The story cannot run here. The message says why."""


def show(text: str) -> None:
    """In ASCII, which every console takes."""
    text = text.replace("«", '"').replace("»", '"')
    print(text.encode("ascii", "backslashreplace").decode(), flush=True)


class Narrator:
    def __init__(self, root: Path) -> None:
        self.root = root
        """A folder that is removed when the story ends."""
        self.checks: list[str] = []
        """The claims that held."""

    def line(self, label: str, text: str) -> None:
        lead, text = f"  {label:<9}", text.replace(f"{self.root}{os.sep}", "")
        show(textwrap.fill(text, WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead)))

    def say(self, text: str) -> None:
        show(textwrap.fill(text, WIDTH))

    def check(self, claim: str, found: object, expected: object = True) -> None:
        if found != expected:
            raise Failed(f"{claim}: expected {expected!r}, found {found!r}")
        self.checks.append(claim)
        self.line("checked", claim)

    @contextmanager
    def refused(self, guard: str) -> Iterator[None]:
        """Checks that the block is stopped by this guard."""
        try:
            yield
        except Refused as refusal:
            if refusal.code != guard:
                raise Failed(f"expected the guard {guard}, but met {refusal.code}: {refusal}") from None
            self.checks.append(f"refused: {guard}")
            self.line("refused", str(refusal))
        else:
            raise Failed(f"the guard {guard} let it through")
