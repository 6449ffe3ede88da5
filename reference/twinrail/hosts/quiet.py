"""What a hook process does before anything else is loaded: it ends, if the same call was silent and nothing is new.

The record of that call is its `Look`. Whatever is wrong with a record, the hook takes the full way.
"""

from __future__ import annotations

import io
import json
import os
import sys

from twinrail import __version__
from twinrail.system.looks import Look
from twinrail.system.user_folders import state_dir_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

MAX_INPUT_BYTES = 64 * 1024 * 1024  # It holds the user's whole prompt, or a tool's whole result.
_MAX_RECORD_BYTES = 1024 * 1024
_TELLING = """hook_event_name session_id sessionId conversation_id agent_id cwd workspace_roots source status
    stop_hook_active loop_count prompt"""
_PRIME = 2**255 - 19


def gist(data: bytes) -> dict[str, object] | None:
    """All of a hook's JSON that its answer may rest on: a few values, and which other fields there are."""
    try:
        given = json.loads(data)
    except (ValueError, RecursionError):
        return None
    telling = _TELLING.split()
    return {key: value if key in telling else None for key, value in given.items()} if type(given) is dict else None


def record_path(words: Sequence[str], data: bytes) -> str:
    """Named for the whole call. The name is a checksum, since variables hold secrets; `hashlib` is slow to load."""
    call = ascii([__version__, __file__, list(words), gist(data), _folder(), sorted(os.environ.items())])
    return os.path.join(state_dir_in(os.environ), "quiet", f"{int.from_bytes(call.encode(), 'big') % _PRIME:x}")


def _folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # The agent has deleted it.
        return ""


def has_nothing_new(words: Sequence[str]) -> bool:
    """Standard input can be read again afterwards."""
    if list(words[1:2]) not in ([], ["--host"]) or len(words) > 3 or sys.stdin is None or sys.stdin.isatty():
        return False
    try:
        data = sys.stdin.buffer.read(MAX_INPUT_BYTES)
        sys.stdin = io.TextIOWrapper(io.BytesIO(data))
    except (OSError, ValueError):
        return False
    return recall(record_path(words, data)) is not None


def recall(record: str) -> list[Any] | None:
    """The findings in a record. None unless its look holds."""
    look = Look(0.0, 0.0)
    try:
        with open(record, "rb") as file:
            look.since_s, look.until_s, look.stamps, look.names, *found = json.loads(file.read(_MAX_RECORD_BYTES))
        return found if look.holds() else None
    except (OSError, ValueError, TypeError, AttributeError, RecursionError):
        return None


def as_record(look: Look, found: Sequence[object]) -> bytes:
    return json.dumps([look.since_s, look.until_s, look.stamps, look.names, *found]).encode()
