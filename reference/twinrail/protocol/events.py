"""What every event has: an envelope, typed fields, an order and a time. `event_types` lists the types."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import ALL, inbox
from twinrail.protocol.record import dataclass_transform
from twinrail.protocol.text import HEADLINE_CHARS, one_line
from twinrail.protocol.topics import Filing
from twinrail.quick import datetime, sha256, timedelta

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar

    from typing_extensions import Self

    Dating = Callable[["Event"], float]
    """An event's stamp, or when this machine first saw it if the stamp was then yet to come."""


FORMAT_VERSION = 2
"""The highest that is read. An event bears the lowest that gives its meaning, so that older machines read most."""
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
FOLLOW_UP_TO = MAX_COUNTER // 2
"""A counter beyond this is not followed, so that one absurd event cannot use up everybody's numbers."""
HASH_CHARS = 32
"""How much of its hash names an event in the index, a tombstone or a key statement."""
CANNOT_CHECK = "cannot-check"
"""The one objection to a signature that says nothing of the event: this reader has no means to check it."""
NOT_RETIRED = "not-retired"
"""The objection to word of a retirement that no key statement bears out. That may still be on its way."""
LATEST_S = 2.2e11  # About the year 8900: late enough to be wrong, early enough for every date library.
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_JUST_BEFORE_S = 1e-6


class Damage(ValueError):
    """A line is not an event. The message says why."""


TYPES: dict[str, type[Event]] = {}
"""Each class of `event_types`, by the name that its events store."""

# For each annotation that a field may have: how its stored value is read. One of another type reads as empty.
_READERS: dict[str, Callable[[str], Callable[[Envelope], object]]] = {
    "str": lambda key: lambda event: value if type(value := event.fields.get(key)) is str else "",
    "bool": lambda key: lambda event: event.fields.get(key) is True,
    "int | None": lambda key: lambda event: value if type(value := event.fields.get(key)) is int else None,
    "Sequence[str]": lambda key: lambda event: strings(event.fields.get(key)),
    "Mapping[str, Any]": lambda key: lambda event: value if type(value := event.fields.get(key)) is dict else {},
    "object": lambda key: lambda event: event.fields.get(key),
}


@dataclass_transform(kw_only_default=True, eq_default=False)
class Envelope:
    """Calling a type, as in `Accept(text="fine")`, makes a draft, which has only `type`, `fields` and `follows`.

    The rest comes with `codec.seal`, or with `codec.parse_event` for a line that was read.
    """

    __slots__ = ("actor", "classic", "fields", "follows", "hash", "id", "line", "n", "prev", "seq", "time_s", "type")

    TYPE: ClassVar[str] = ""
    STORED_AS: ClassVar[dict[str, str]] = {}
    """The keys of fields whose stored names the envelope has taken."""

    type: str
    fields: dict[str, Any]
    """As stored, and in the order in which they are written."""
    line: bytes
    hash: str
    id: str
    actor: str
    time_s: float
    seq: int
    n: int
    prev: str
    classic: bool

    def __init_subclass__(cls, type: str = "") -> None:
        for name, annotation in vars(cls).get("__annotations__", {}).items():
            if name == "follows":
                delattr(cls, name)  # Its default is for the type checker, and would hide the slot.
            elif name.islower():
                setattr(cls, name, property(_READERS[annotation](cls.STORED_AS.get(name, name))))
        if type and issubclass(cls, Event):
            cls.TYPE, TYPES[type] = type, cls

    def __init__(self, *, follows: Sequence[Event] = (), **fields: object) -> None:
        self.type, self.follows = self.TYPE, follows
        self.fields = {self.STORED_AS.get(name, name): value for name, value in fields.items()}

    def replace(self, **changes: Any) -> Self:
        """A copy of a draft, with fields changed or added."""
        return type(self)(**{"follows": self.follows, **self.fields, **changes})

    def __repr__(self) -> str:
        return f"<{self.type} by {self.actor} {self.hash[:8]}>" if hasattr(self, "hash") else f"<draft {self.type}>"


class Event(Envelope):
    """An event of any type, also of one that this version does not know. These fields count on all of them."""

    LEDGER: ClassVar[str] = MESSAGES
    # A type for which one of these depends on its fields overrides the method of that name.
    HEADLINE: ClassVar[str] = ""
    NEEDS_HUMAN: ClassVar[bool] = False
    HALTS: ClassVar[bool] = False

    follows: Sequence[Event] = ()
    """Of a draft, and not stored: the events that it answers. It is ordered and stamped later than all of them."""
    text: str = ""
    agent: str = ""
    """Its writer on its machine. Empty for the human or a script."""
    topic: str = ""
    """The id of the event that began what it belongs to."""
    topics: object = None
    """More such ids, as a list or as the keys of an object."""
    board: Sequence[str] = ()
    """The machines that get it on the board instead."""
    origin: str = ""
    """It was copied from the board, from a file that bears this name."""
    entry: str = ""
    """Which entry of that file."""
    project: str = ""
    """The project that it belongs to, if any."""
    proposal_id: str = ""
    risk_tier: object = None
    risks: Sequence[str] = ()

    # Not stored: why the keys keep it from counting, and whether that is only for want of a check.
    withheld = ""
    unchecked = False

    def withhold(self, kind: str, reason: str) -> None:
        self.withheld, self.unchecked = reason, kind in (CANNOT_CHECK, NOT_RETIRED)

    @property
    def ts(self) -> str:
        return str(self.fields["ts"])

    @property
    def writer(self) -> str:
        """The inbox that wrote it."""
        return inbox(self.actor, self.agent.lower())

    @property
    def from_board(self) -> bool:
        return "origin" in self.fields

    @property
    def may_be_human(self) -> bool:
        """It was not written by an agent, and not copied from the board."""
        return not (self.fields.get("agent") or self.fields.get("origin"))

    @property
    def decision_id(self) -> str:
        """In the decision ledger. One that could not be typed or printed goes by its hash."""
        name = self.proposal_id or self.id
        return name if is_id(name) else sha256(name.encode(errors="backslashreplace")).hexdigest()[:32]

    @property
    def tier(self) -> int:
        """The tier that it records, else 0. One that cannot be read is taken as the highest."""
        tier = self.fields.get("risk_tier")
        if type(tier) is str:
            tier = tier.strip()
        return 0 if tier in (None, 0, "0") else 1 if tier in (1, "1") else 2

    def version(self) -> int:
        """Of the format. 2 if a reader of version 1 would take it for something else."""
        return 2 if self.project else 1

    def fixed_id(self) -> str:
        """The id that a draft must get, where two machines that write it mean one thing. Mostly none."""
        return ""

    def addressee(self) -> str:
        return ALL

    def headline(self) -> str:
        """What people read of it in a chat. Empty for bookkeeping."""
        return self.HEADLINE.format(type=self.type, text=one_line(self.text, HEADLINE_CHARS)).rstrip()

    def needs_human(self) -> bool:
        """Whether it goes to the alert channels."""
        return self.NEEDS_HUMAN

    def halts(self) -> bool:
        """Whether a stop, of all or of its addressee, keeps an agent from writing it."""
        return self.HALTS

    def filing(self) -> Filing | None:
        """Where the index lists the topic that it begins, if that does not depend on later events."""
        return None


class Timer:
    """A wait: the event from which it is counted, and how long it may last."""

    __slots__ = ("limit_s", "since")

    def __init__(self, since: Event, limit_s: float) -> None:
        self.since, self.limit_s = since, limit_s


Draft = Event
"""An event that has yet to be sealed."""


def logical_order(event: Event) -> tuple[int, float, str, int, str, str]:
    """By the Lamport clock. Once that is used up, the stamp tells what came later, and then the writer's counter."""
    if event.seq < FOLLOW_UP_TO:
        return event.seq, 0.0, event.actor, 0, event.id, event.hash
    return FOLLOW_UP_TO, event.time_s, event.actor, event.n, event.id, event.hash


def stamp_order(event: Event) -> tuple[float, str, str, str]:
    return event.time_s, event.actor, event.id, event.hash


def founder(topic: str, events: Sequence[Event]) -> Event | None:
    """The event that a topic is named after. A marker, `~purpose:ID`, puts an event in a second listing."""
    name = topic.partition(":")[2] if topic[0] == "~" else topic
    if len(events) == 1:
        return events[0] if events[0].id == name else None
    return min((event for event in events if event.id == name), key=lambda each: each.hash, default=None)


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


def parse_since(since: str, now_s: float) -> float:
    """The moment after which things are wanted, from an age, a date or a time. Raises `BadInput`."""
    if not isinstance(since, str):
        raise BadInput(f"`since` is a text such as 2h, 3d or 2026-07-11, not {type(since).__name__}")
    since = since.strip()
    count = since[:-1]
    if count.isascii() and count.isdigit() and len(count) < 6 and since[-1].lower() in _UNITS_S:
        return now_s - int(count) * _UNITS_S[since[-1].lower()]
    try:
        time = f"{since}T00:00:00" if len(since) == 10 else f"{since}:00" if len(since) == 16 else since
        return parse_time(time) - _JUST_BEFORE_S
    except Damage:
        raise BadInput(
            f"'{one_line(since, 40)}' is no time; write 2h, 3d, 2026-07-11 or 2026-07-11T03:30:00Z"
        ) from None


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


_from_iso = datetime.fromisoformat
try:
    _READS_Z = bool(_from_iso("2000-01-01T00:00:00Z"))
except ValueError:  # Before Python 3.11
    _READS_Z = False
_EPOCH = datetime(1970, 1, 1)
