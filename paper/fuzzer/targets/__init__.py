"""The parsers, by area. Each module lists its own in `TARGETS`."""

from __future__ import annotations

import importlib

from fuzzer.target import Target

_AREAS = (
    "events",
    "chat",
    "nats",
    "board",
    "settings",
    "mcp",
    "hosts",
    "markdown",
    "keys",
    "wording",
    "shell",
    "typed",
)


def all_targets() -> list[Target]:
    return [each for area in _AREAS for each in importlib.import_module(f"{__name__}.{area}").TARGETS]
