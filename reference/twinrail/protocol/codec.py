"""An event and its line: reading one, and writing one."""

from __future__ import annotations

import json
from collections.abc import Mapping

from twinrail.protocol.errors import BadInput
from twinrail.protocol.event_types import class_of
from twinrail.protocol.events import (
    FORMAT_VERSION,
    MAX_COUNTER,
    MAX_DEPTH,
    MAX_ID_CHARS,
    MAX_LINE_BYTES,
    Damage,
    Draft,
    Event,
    format_time,
    is_id,
    parse_time,
    too_deep,
)
from twinrail.quick import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NO_ENVELOPE = "it is JSON, but lacks an event's event_id, type, actor or ts"
_NO_NAME = "its event_id or actor is not a printable name"
_ACTORS: dict[str, str] = {}
"""Names that have passed the check, each with its one spelling."""


class NewerFormat(Damage):
    """A line was written by a later version of twinrail."""


def parse_event(line: bytes) -> Event:
    """An instance of the class for its type. Raises `Damage`. `line` has no line ending.

    It is one function because a first read runs it a million times.
    """
    try:
        text = line.decode()
        fields, end = _scan(text, 0)
    except UnicodeDecodeError:
        raise Damage("it is not UTF-8") from None
    except (StopIteration, ValueError, RecursionError):
        raise Damage("it is not JSON") from None
    if end != len(text):
        raise Damage("it is not JSON")
    if type(fields) is not dict:
        raise Damage("it is JSON, but not an event")
    version = fields.get("v")
    seq: Any = fields.get("seq")
    if version == 1 or version == FORMAT_VERSION:
        n: Any = fields.get("n")
        prev = fields.get("prev")
        if not (type(seq) is int and type(n) is int and 0 < n <= MAX_COUNTER and 0 < seq <= MAX_COUNTER):
            raise Damage("its seq or n is not a positive whole number")
        if type(prev) is not str or not prev.isascii():
            raise Damage("its prev is not a hash")
    elif version is None:
        n, prev = 0, ""
        if type(seq) is not int or not 0 <= seq <= MAX_COUNTER:
            seq = 0
    elif type(version) is int and version > FORMAT_VERSION:
        raise NewerFormat(f"it has format version {version}, and this twinrail reads {FORMAT_VERSION}")
    else:
        raise Damage("its format version is not a number")
    try:
        event_id, kind, actor, ts = fields["event_id"], fields["type"], fields["actor"], fields["ts"]
    except KeyError:
        raise Damage(_NO_ENVELOPE) from None
    if not (type(event_id) is str and type(kind) is str and type(actor) is str and type(ts) is str and kind):
        raise Damage(_NO_ENVELOPE)
    if not (0 < len(event_id) <= MAX_ID_CHARS and event_id.isprintable()):
        raise Damage(_NO_NAME)
    event = _new(class_of(kind))
    event.actor = _ACTORS.get(actor) or _actor(actor)
    # A short line cannot nest deeply enough to trouble the parser, so only its details need measuring.
    if "details" in fields or end > 1000:
        _check_depth(text, fields)
    event.line, event.hash, event.fields = line, sha256(line).hexdigest(), fields
    event.id, event.type, event.time_s = event_id, kind, parse_time(ts)
    event.seq, event.n, event.prev = seq, n, prev
    event.classic = version is None
    return event


def seal(draft: Draft, *, event_id: str, actor: str, now_s: float, seq: int, n: int, prev: str) -> Event:
    """The event for a draft. Empty fields are left out."""
    for earlier in draft.follows:
        seq = max(seq, earlier.seq + 1)
        now_s = max(now_s, earlier.time_s + 0.001)
    fields = {
        "event_id": event_id,
        "type": draft.type,
        "actor": actor,
        "ts": format_time(now_s),
        "v": draft.version(),
        "seq": min(seq, MAX_COUNTER),
        "n": n,
        "prev": prev,
    }
    for name, value in draft.fields.items():
        if value or (value is not None and name == "details") or (value == 0 and value is not False):
            fields[name] = value
    line = as_line(fields)
    if len(line) > MAX_LINE_BYTES:
        raise BadInput("the event would be over 1 MiB once escaped; send a path or a link instead")
    return parse_event(line)


def as_line(fields: Mapping[str, object]) -> bytes:
    text = _encode(fields)
    if not text.isascii():
        # Readers that split on Unicode line breaks would cut the line at these.
        text = text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
    return text.encode("utf-8", "replace")


def _actor(name: str) -> str:
    if not is_id(name):
        raise Damage(_NO_NAME)
    if len(_ACTORS) > 10_000:
        _ACTORS.clear()
    return _ACTORS.setdefault(name, name.upper())


def _check_depth(text: str, fields: dict[str, Any]) -> None:
    if text.count("{") + text.count("[") > MAX_DEPTH and too_deep(fields, MAX_DEPTH + 1):
        raise Damage(f"it nests more than {MAX_DEPTH} deep")


def _finite(text: str) -> float:
    number = float(text)
    if number - number != 0:
        raise ValueError(f"{text} is not a JSON number")
    return number


STRICT_JSON = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_new = object.__new__
_scan = STRICT_JSON.scan_once  # type: ignore[attr-defined]
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode
