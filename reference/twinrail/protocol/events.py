"""An event and its line: reading one, and writing one."""

from __future__ import annotations

import json

from twinrail.protocol import digest
from twinrail.protocol.errors import BadInput
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from datetime import datetime, timedelta
    from typing import Any
else:
    try:
        # Before Python 3.12, `datetime` builds its classes in Python only to replace them with these.
        from _datetime import datetime, timedelta
    except ImportError:
        from datetime import datetime, timedelta

FORMAT_VERSION = 1
DECISIONS = "decisions"
MESSAGES = "messages"
LEDGERS = (DECISIONS, MESSAGES)
KEYS_TOPIC = "~keys"
"""Key events go in the message ledger, since classic readers take all of the other for decisions."""

MAX_TEXT_BYTES = 256 * 1024
MAX_LINE_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_ID_CHARS = 200
MAX_COUNTER = 2**53
LATEST_S = 2.2e11  # About the year 8900: late enough to be wrong, early enough for every date library.
_NO_ENVELOPE = "it is JSON, but lacks an event's event_id, type, actor or ts"
_NO_NAME = "its event_id or actor is not a printable name"
_ACTORS: dict[str, str] = {}
"""Names that have passed the check, each with its one spelling."""


class Damage(ValueError):
    """A line is not an event. The message says why."""


class NewerFormat(Damage):
    """A line was written by a later version of twinrail."""


class Event:
    """One parsed line. The envelope has been checked; the other fields are read through the typed getters."""

    __slots__ = ("actor", "classic", "fields", "hash", "id", "line", "n", "prev", "seq", "time_s", "type")

    def __init__(self, line: bytes) -> None:
        """Raises `Damage`. `line` has no line ending."""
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
        if version == FORMAT_VERSION:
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
        # As `is_id`, spelled out, since a first read runs this for every event.
        if not (0 < len(event_id) <= MAX_ID_CHARS and event_id.isprintable()):
            raise Damage(_NO_NAME)
        self.actor: str = _ACTORS.get(actor) or _actor(actor)
        # A short line cannot nest deeply enough to trouble the parser, so only its details need measuring.
        if "details" in fields or end > 1000:
            _check_depth(text, fields)
        self.line = line
        self.hash = digest.sha256(line).hexdigest()
        self.fields: dict[str, Any] = fields
        self.id: str = event_id
        self.type: str = kind
        self.time_s = parse_time(ts)
        self.classic = version is None
        self.seq: int = seq
        self.n: int = n
        self.prev: str = prev

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value if type(value) is str else ""

    def texts(self, name: str) -> list[str]:
        return strings(self.fields.get(name))

    def flag(self, name: str) -> bool:
        return self.fields.get(name) is True

    def whole(self, name: str) -> int | None:
        value = self.fields.get(name)
        return value if type(value) is int else None

    def __repr__(self) -> str:
        return f"<{self.type} by {self.actor} {self.hash[:8]}>"


def _actor(name: str) -> str:
    if not is_id(name):
        raise Damage(_NO_NAME)
    if len(_ACTORS) > 10_000:
        _ACTORS.clear()
    return _ACTORS.setdefault(name, name.upper())


def _check_depth(text: str, fields: dict[str, Any]) -> None:
    if text.count("{") + text.count("[") > MAX_DEPTH and too_deep(fields, MAX_DEPTH + 1):
        raise Damage(f"it nests more than {MAX_DEPTH} deep")


class Draft(Record):
    """What a verb wants to say. The ledger adds the envelope."""

    type: str
    fields: dict[str, Any]
    after: Sequence[Event] = ()
    """The events that it answers: it is ordered and stamped later than all of them."""


def seal(draft: Draft, *, event_id: str, actor: str, now_s: float, seq: int, n: int, prev: str) -> Event:
    """The event for a draft. Empty fields are left out."""
    for earlier in draft.after:
        seq = max(seq, earlier.seq + 1)
        now_s = max(now_s, earlier.time_s + 0.001)
    fields = {
        "event_id": event_id,
        "type": draft.type,
        "actor": actor,
        "ts": format_time(now_s),
        "v": FORMAT_VERSION,
        "seq": min(seq, MAX_COUNTER),
        "n": n,
        "prev": prev,
    }
    for name, value in draft.fields.items():
        if value or (value is not None and value is not False and (name == "details" or value == 0)):
            fields[name] = value
    line = as_line(fields)
    if len(line) > MAX_LINE_BYTES:
        raise BadInput("the event would be over 1 MiB once escaped; send a path or a link instead")
    return Event(line)


def as_line(fields: Mapping[str, object]) -> bytes:
    text = _encode(fields)
    if not text.isascii():
        # Readers that split on Unicode line breaks would cut the line at these.
        text = text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
    return text.encode("utf-8", "replace")


def logical_order(event: Event) -> tuple[float, str, str, str]:
    return event.seq, event.actor, event.id, event.hash


def stamp_order(event: Event) -> tuple[float, str, str, str]:
    return event.time_s, event.actor, event.id, event.hash


def is_id(text: str) -> bool:
    return 0 < len(text) <= MAX_ID_CHARS and text.isprintable()


def strings(value: object) -> list[str]:
    return [item for item in value if type(item) is str] if type(value) is list else []


def positive(value: object, default: float) -> float:
    """`value` if it is a usable number of minutes."""
    return value if (type(value) is int or type(value) is float) and 0 <= value < 1e9 else default


def too_deep(value: object, levels: int) -> bool:
    if not isinstance(value, (dict, list, tuple)):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(too_deep(item, levels - 1) for item in items if type(item) is not str)


def format_time(time_s: float) -> str:
    since = timedelta(0, time_s if 0 <= time_s <= LATEST_S else min(max(time_s, 0), LATEST_S))
    return (_EPOCH + since).isoformat("T", "microseconds") + "Z"


def parse_time(ts: str) -> float:
    """Seconds since the epoch. A stamp with no zone is UTC. Raises `Damage`."""
    try:
        if len(ts) in (27, 20) and ts[-1] == "Z":
            time_s = _from_iso(ts if _READS_Z else ts[:-1] + "+00:00").timestamp()
        else:
            time_s = _parse_other_time(ts)
    except (ValueError, OverflowError):
        raise Damage("its ts is not a time") from None
    if not 0 <= time_s <= LATEST_S:
        raise Damage("its ts is out of range")
    return time_s


def _parse_other_time(ts: str) -> float:
    """Brings a stamp into the one form that every supported Python parses alike."""
    rest = ts[19:]
    zone = rest.lstrip(".0123456789")
    fraction = rest[1 : len(rest) - len(zone)]
    if zone in ("", "Z", "z"):
        zone = "+00:00"
    elif len(zone) == 5:
        zone = f"{zone[:3]}:{zone[3:]}"
    if len(zone) != 6:
        raise ValueError(ts)
    return datetime.fromisoformat(f"{ts[:19]}.{fraction[:6]:0<6}{zone}").timestamp()


def _finite(text: str) -> float:
    number = float(text)
    if number - number != 0:
        raise ValueError(f"{text} is not a JSON number")
    return number


_from_iso = datetime.fromisoformat
try:
    _READS_Z = bool(_from_iso("2000-01-01T00:00:00Z"))
except ValueError:  # Before Python 3.11
    _READS_Z = False
_EPOCH = datetime(1970, 1, 1)
STRICT_JSON = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_scan = STRICT_JSON.scan_once  # type: ignore[attr-defined]
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode
