"""What every rail other than the folder looks like to the bus."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ssl import SSLContext
    from typing import Any

    from typing_extensions import TypeAlias

    from twinrail.system.local_state import State

Memo: TypeAlias = "dict[str, Any]"

# The names of the rails that BUS_RAIL2_CMD and HUMAN_ALERT_CMD give.
CHAT = "chat"
ALERT = "alert"
SHORTEST_CALL_S = 0.3
"""With less time than this, a push or a pull is hardly worth a try."""

PRESENCE = "presence"
_ROW_LEDGERS = (b"decisions", b"messages", b"presence")
MAX_LINE_BYTES = 1 << 20


class Button(Record):
    label: str
    text: str
    """What a press posts."""


class Parcel(Record):
    """One event on its way. `line` travels unchanged, since its hash is its identity."""

    ledger: str
    """`decisions`, `messages`, or `presence` for a machine's presence, which is not kept in a ledger."""
    line: bytes
    """One JSON object in UTF-8, at most 1 MiB, with no line ending."""
    headline: str = ""
    """What people read: who, to whom, what, and the id. Empty for bookkeeping such as read receipts."""
    buttons: tuple[Button, ...] = ()
    """The answers to a question, for a rail that `has_buttons`."""


class Talk(Record):
    """Something that an account wrote in the room, other than a twinrail post."""

    id: str
    account: str
    """The sender's id as the service vouches for it, never a display name."""
    text: str
    time_s: float
    """When the service received it, in seconds since the epoch."""


class Haul(Record, frozen=False):
    """One page read off a rail."""

    parcels: Sequence[Parcel] = ()
    talk: Sequence[Talk] = ()
    more: bool = False
    """Another page is waiting."""


class RailDown(Exception):
    """The rail did not take or give anything. The message names the cause and holds no token."""


class Throttled(RailDown):
    """The service asked for a pause. The rail is behind, and counts as down only if that goes on for minutes."""

    def __init__(self, reason: str, retry_after_s: float) -> None:
        super().__init__(reason)
        self.retry_after_s = retry_after_s


class Rail:
    """A way to reach the other machines, or the human.

    A rail keeps no state of its own between calls. What it must remember (how far it has read, the parts of a
    split event) goes in `memo`, a JSON object that starts empty and that the bus stores after each call that
    returns. Pushing and pulling have a memo each. Both calls raise `RailDown`, and nothing else, on failure.
    """

    name = CHAT
    two_way = False
    """It carries whole events and can read them back. A one-way rail posts headlines alone."""
    for_people = True
    """People read it, so bookkeeping waits for company instead of being posted at once."""
    waits = True
    """Its calls can block, so the bus runs them in a thread, beside those of the other rails."""
    keeps_time = False
    """Its calls end by their timeout even if a name lookup hangs, so one such rail can do without that thread."""

    reply_every_s: float | None = None
    """How often it is read while the human's reply is awaited, if its allowance has room for more than the usual."""
    has_buttons = False
    """The human answers by pressing one, since the service does not say who wrote a reply."""

    @property
    def poll_every_s(self) -> float:
        """How often a machine reads it while any process waits. ntfy grants one request in five seconds."""
        return 6.0 if self.for_people else 1.0

    def push(self, parcels: Sequence[Parcel], memo: Memo, timeout_s: float) -> int:
        """Make one post, with as many of the leading parcels as fit, and return how many are now delivered.

        That is 0 while the first parcel needs another post, as a long one does; the next call starts with it again.
        """
        raise NotImplementedError

    def pull(self, memo: Memo, timeout_s: float) -> Haul:
        """Read one page of what came after the last call. Repeats and this machine's own events are harmless."""
        return Haul()

    def was_pressed(self) -> bool:
        """Whether a press has come since the last pull. It is a hint for a waiting process, and never blocks."""
        return False

    def why_deaf(self, timeout_s: float) -> str:
        """Why what people write here would never be read, and the fix; or nothing. A test post has just been made."""
        return ""

    def close(self) -> None:
        """Drop any connection that was kept open."""


class Home(Record):
    """The machine that a full rail serves."""

    machine: str
    state: State
    warn: Callable[[str], None]
    announce: Callable[[str], None]
    """Warns, and tells the whole fleet."""


class FullRail(Rail):
    """One that can stand in for the folder altogether: it is given the journal from its start, and carries files.

    It may keep a copy in the local state. The bus attaches it before any other call. Each call raises `RailDown`.
    """

    two_way = True
    for_people = False

    def attach(self, home: Home) -> None:
        raise NotImplementedError

    def needs_time(self) -> bool:
        """Whether something was too much for the usual few seconds, so that it should be given minutes."""
        raise NotImplementedError

    def file_names(self) -> list[str] | None:
        """As of this process's last pull. None if it has made none, or that failed."""
        raise NotImplementedError

    def put_file(self, name: str, data: bytes, timeout_s: float) -> None:
        raise NotImplementedError

    def get_file(self, name: str, timeout_s: float) -> bytes | None:
        """None if it has no such file."""
        raise NotImplementedError

    def remove_file(self, name: str, timeout_s: float) -> None:
        raise NotImplementedError


class Address(Record):
    """What a rail's URL says."""

    scheme: str
    user: str
    secret: str
    """The user's password, or a token when there is no user."""
    host: str
    port: str
    place: str
    """The room, channel, topic or stream."""
    option: str
    """The value of the one option that the service has."""
    tls: bool
    usual_api: str
    tls_context: Callable[[str], SSLContext]
    """Given a file of certificates, if any. It loads `ssl`, which a plain connection should not wait for."""

    @property
    def server(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    @property
    def api(self) -> str:
        """The base of a chat's HTTP API."""
        return f"{'https' if self.tls else 'http'}://{self.server}" if self.host else self.option or self.usual_api

    def __repr__(self) -> str:
        return f"<{self.scheme} address>"


class Deadline:
    """One time limit, shared by all the steps of a push or pull."""

    def __init__(self, timeout_s: float) -> None:
        self._end_s = time.monotonic() + timeout_s

    def is_over(self) -> bool:
        return time.monotonic() >= self._end_s

    def left_s(self) -> float:
        """The time that remains. Raises `TimeoutError`, an `OSError`, when none does."""
        left_s = self._end_s - time.monotonic()
        if left_s <= 0:
            raise TimeoutError("timed out")
        return left_s


def row(parcel: Parcel) -> bytes:
    """A parcel as a line of bytes, which every rail's format holds."""
    return b"%s %s\n" % (parcel.ledger.encode(), parcel.line)


def read_rows(rows: bytes) -> list[Parcel]:
    """The parcels in `rows`. A ledger that this version does not know is skipped."""
    parcels = []
    for entry in rows.split(b"\n")[:-1]:
        ledger, _, line = entry.partition(b" ")
        if ledger in _ROW_LEDGERS and 0 < len(line) <= MAX_LINE_BYTES:
            parcels.append(Parcel(ledger.decode(), line))
    return parcels
