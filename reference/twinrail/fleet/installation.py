"""Telling this installation from another that uses the same name. Each puts its own date of birth in its presence."""

from __future__ import annotations

from twinrail.protocol.errors import StorageError
from twinrail.protocol.events import format_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.fleet.fleet import Fleet

_NOTE = "installation"


def own_mark(fleet: Fleet) -> str:
    """Called before each new presence, which is the last chance to notice a twin's."""
    state = fleet.state
    note = state.load(_NOTE)
    if "born_s" in note and not _twin_wrote(fleet, note):
        return format_time(note["born_s"])
    try:
        with state.lock:
            note = state.load(_NOTE)
            note.update({"twin_s": fleet.now_s} if _twin_wrote(fleet, note) else {})
            note.setdefault("born_s", fleet.now_s)
            state.save(_NOTE, note)
    except StorageError:
        return ""
    return format_time(note["born_s"])


def has_twin(fleet: Fleet) -> bool:
    """Whether another installation has lately given a sign of life in this machine's name."""
    note = fleet.state.load(_NOTE)
    return _twin_wrote(fleet, note) or 0 <= fleet.now_s - note.get("twin_s", float("-inf")) < fleet.down_s


def _twin_wrote(fleet: Fleet, note: dict[str, Any]) -> bool:
    """A sign from before this installation is that of the one which it replaced."""
    sign, born_s = fleet.presence.get(fleet.me), note.get("born_s")
    if not (sign and sign.installed and born_s):
        return False
    return sign.installed != format_time(born_s) and sign.seen_s > born_s
