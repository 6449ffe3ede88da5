"""How far each rail has come, as the local state keeps it."""

from __future__ import annotations

from twinrail.protocol.errors import DamagedState
from twinrail.protocol.record import Record
from twinrail.rails.health import PULL, PUSH
from twinrail.rails.rail import Memo
from twinrail.system.local_state import DurableFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ANCHOR = "anchor"


class Pause(Record):
    from_s: float
    until_s: float
    status: str
    reason: str


class Bookmark(Record, omit_empty=True, frozen=False):
    """How far one way of a rail has come. Only pushing has offsets."""

    offsets: dict[str, int]
    """In each journal, where the next event to post begins."""
    first: dict[str, int]
    """The offsets at which the rail was added."""
    anchored: int
    """The sum of the offsets in the anchor."""
    memo: Memo
    losses: int
    """How often the server has lost what it held. Pulling counts that, and pushing answers each with a repost."""
    beacon_s: float
    failures: int
    pause: Pause | None
    throttled_s: float
    """Since when the service has answered every call by asking for a pause."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Bookmark:
        def offsets(key: str) -> dict[str, int]:
            return {ledger: expect(offset, int) for ledger, offset in stored.get(key, {}).items()}

        pause = Pause(**stored["pause"]) if stored.get("pause") else None
        return cls(
            offsets("offsets"),
            offsets("first"),
            expect(stored.get("anchored", 0), int),
            expect(stored.get("memo", {}), dict),
            expect(stored.get("losses", 0), int),
            expect(stored.get("beacon_s", 0), float),
            expect(stored.get("failures", 0), int),
            pause and pause.replace(from_s=float(pause.from_s), until_s=float(pause.until_s)),
            expect(stored.get("throttled_s", 0), float),
        )

    def forgiven(self) -> Bookmark:
        return self.replace(failures=0, pause=None, throttled_s=0.0)


class BookmarkFile(DurableFile["Bookmark"]):
    """Only the anchor is worth an fsync, so a power cut can tear the other two. Those then read as empty."""

    def __init__(self, state: State, rail: str, way: str) -> None:
        remedy = "let the rail start afresh, without the events that it still owes"
        super().__init__(state, f"rail.{rail}.{way}", Bookmark.parse, remedy)
        self._is_anchor = way == ANCHOR

    def may_exist(self) -> bool:
        try:
            return self.exists()
        except OSError:
            return True

    def read(self) -> Bookmark:
        try:
            return super().read()
        except DamagedState:
            if self._is_anchor:
                raise
            return Bookmark.parse({})

    def write(self, value: Bookmark) -> None:
        self.overwrite(value, fsync=self._is_anchor)


def has_bookmark(state: State, rail: str) -> bool:
    """Whether some run on this machine pushes to the rail."""
    return BookmarkFile(state, rail, PUSH).may_exist()


def forget_bookmark(state: State, rail: str, *, keep_backlog: bool) -> None:
    offsets = _offsets(state, rail) if keep_backlog else {}
    for way in (ANCHOR, PUSH, PULL):
        if offsets and way != PULL:
            BookmarkFile(state, rail, way).write(Bookmark.parse({"offsets": offsets, "first": offsets}))
        else:
            BookmarkFile(state, rail, way).remove()


def owing(state: State, ledger: str) -> dict[str, int]:
    """Where each rail has yet to go on in a journal, also one that only other runs on this machine have."""
    names = (name for name in state.files.names(state.folder) or () if name.startswith("rail."))
    rails = [name[len("rail.") : -len(".anchor.json")] for name in names if name.endswith(".anchor.json")]
    return {rail: offsets[ledger] for rail in rails if ledger in (offsets := _offsets(state, rail))}


def _offsets(state: State, rail: str) -> dict[str, int]:
    return BookmarkFile(state, rail, PUSH).read().offsets or BookmarkFile(state, rail, ANCHOR).read().offsets
