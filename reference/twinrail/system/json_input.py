"""Typed values out of another program's JSON. Whatever is missing or of another type reads as empty."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def parse_reply(data: str | bytes) -> object:
    """The JSON value, or None if `data` is not JSON."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def at(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *path: str) -> str:
    """JSON can spell half a surrogate pair, which no file or terminal takes, so that becomes `?`."""
    found = at(value, *path)
    return found.encode("utf-8", "replace").decode() if isinstance(found, str) else ""


def number_at(value: object, *path: str) -> float:
    found = at(value, *path)
    return found if isinstance(found, (int, float)) and abs(found) < 2**64 else 0


def int_at(value: object, *path: str) -> int:
    return int(number_at(value, *path))


def list_at(value: object, *path: str) -> list[Any]:
    found = at(value, *path)
    return found if isinstance(found, list) else []
