"""Moving one rail on through the journal, and asking it for news: within the time given, backing off when told.

A rail is asked once in each turn for the whole machine, however many processes wait. Whoever has the turn puts what
came into the ledgers, where the others see it at once.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from twinrail.fleet.fleet import Beacon
from twinrail.ledger.ledger import Ledger
from twinrail.protocol.errors import DamagedState, StorageError
from twinrail.protocol.event_types import Escalate, Notice, chat_line
from twinrail.protocol.events import Event
from twinrail.protocol.record import Record
from twinrail.rails.bookmark import ANCHOR, Bookmark, BookmarkFile, Pause
from twinrail.rails.health import OK, PULL, PUSH, RailOutcome
from twinrail.rails.rail import (
    PRESENCE,
    SHORTEST_CALL_S,
    Button,
    FullRail,
    Haul,
    Memo,
    Parcel,
    Rail,
    RailDown,
    Throttled,
)
from twinrail.system.local_state import CacheFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Reads and posts draw on one allowance, which other machines may share. When it runs out, the reads give way.
_THRIFT_S = 600.0
_THRIFT_FACTOR = 4
_PRESS_EVERY_S = 0.5
"""How often a rail is asked whether a button was pressed, which costs no request."""
FAILURES_BEFORE_BACK_OFF = 3
_FIRST_BACK_OFF_S = 5.0
_LONGEST_BACK_OFF_S = 600.0
_LONGEST_THROTTLE_S = 3600.0
_THROTTLED_IS_DOWN_S = 240.0  # Less than the time between two passes of the monitor.
_FAIR_CALL_S = 2.5  # A call that had less time than this proves nothing by running out of it.
_WINDOW_EVENTS = 1000
_WINDOW_BYTES = 2 * 1024 * 1024
_QUIET_BACKLOG = 200
_OWED_ALERTS_BYTES = 8 * 1024 * 1024
_ANCHOR_EVERY_BYTES = 32 * 1024


class _Turn(Record):
    """Its times are the system's, like the waits that they pace."""

    taken_s: float
    throttled_s: float
    """When a turn last found the rail throttled."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> _Turn:
        return cls(expect(stored.get("taken_s", 0), float), expect(stored.get("throttled_s", 0), float))


class Turns:
    """When this machine may next ask one rail for news."""

    def __init__(self, rail: Rail, state: State, is_throttled: Callable[[], bool]) -> None:
        self._rail, self._lock, self._is_throttled = rail, state.lock, is_throttled
        self._file = CacheFile(state, f"rail.{rail.name}.turn", _Turn.parse)
        self._last = _Turn(0.0, 0.0)
        """It paces this process where the file cannot be written."""
        self.awaits_reply = False
        """This process waits for the human's answer, or records their replies while a question is open."""

    def take(self, within_s: float) -> bool:
        """Whether the caller is to read the rail now. One that ends `within_s` does not wait for a longer turn."""
        with self._lock.if_possible():
            stored = self._file.read()
            self._last = stored if self._last.taken_s <= stored.taken_s <= time.time() else self._last
            if self.left_s(within_s):
                return False
            now_s = time.time()
            self._last = _Turn(now_s, now_s if self._is_throttled() else self._last.throttled_s)
            self._file.write(self._last, in_place=True)
            return True

    def left_s(self, within_s: float) -> float:
        """Until it may be the next turn. A clock that was set back must not stretch that."""
        now_s, every_s = time.time(), self._rail.poll_every_s
        if 0 <= now_s - self._last.throttled_s < _THRIFT_S:
            every_s *= _THRIFT_FACTOR
        elif self.awaits_reply and self._rail.reply_every_s:
            every_s = self._rail.reply_every_s
        elif self.awaits_reply and self._rail.was_pressed():
            return 0.0
        passed_s = now_s - self._last.taken_s
        left_s = max(0.0, min(every_s, within_s) - passed_s) if passed_s >= 0 else 0.0
        return min(left_s, _PRESS_EVERY_S) if self.awaits_reply and self._rail.has_buttons else left_s


class _Waiting(Record):
    """An event that the rail has not passed yet."""

    time_s: float
    ledger: str
    end: int
    parcel: Parcel | None
    """None where this rail skips it."""


class _TimeBudget:
    """The time for the calls of one push or pull."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self.given_s = 0.0
        """What the last call was given; 0 before the first."""

    def next_call_s(self) -> float:
        """0 if too little is left. The first call always gets a try."""
        left_s = self._deadline - time.monotonic()
        if left_s < SHORTEST_CALL_S and self.given_s and self.given_s - left_s > 0.05:
            return 0.0
        self.given_s = max(left_s, 0.05)
        return self.given_s

    def cut_short(self) -> bool:
        return self.given_s < _FAIR_CALL_S and time.monotonic() >= self._deadline - 0.1


class RailCursor:
    """Pushing and pulling each have a file and a lock of their own, so neither waits for the other."""

    def __init__(
        self, rail: Rail, state: State, ledgers: Mapping[str, Ledger], clock: Callable[[], float], *, alerts: bool
    ) -> None:
        self.rail = rail
        self.alerts = alerts
        """It carries only what needs the human."""
        self.is_full = isinstance(rail, FullRail)
        self._state, self._ledgers, self._clock = state, ledgers, clock
        self._files = {way: BookmarkFile(state, rail.name, way) for way in (PUSH, PULL, ANCHOR)}
        self._locks = {way: state.named_lock(f"rail.{rail.name}.{way}") for way in (PUSH, PULL)}
        self._started = False
        self.turns = Turns(rail, state, lambda: self.is_throttled(PUSH) or self.is_throttled(PULL))

    def start(self) -> None:
        """A rail that is new is not sent the history, unless it is a full one. Callers hold the state lock."""
        # Every write asks. Removing the rail takes its anchor, whichever process does it.
        if not (self._started and self._files[ANCHOR].may_exist()):
            self._start_if_new()
            self._started = True

    def forgive(self) -> None:
        """End any back-off, as the user has asked for a try."""
        for way, lock in self._locks.items():
            with lock:
                bookmark = self._read(way)
                if bookmark.failures:
                    self._files[way].write(bookmark.forgiven())

    def shorten_pause(self, longest_s: float) -> None:
        """End a back-off that has lasted this long. One that the service has asked for stands."""
        for way, lock in self._locks.items():
            if lock.acquire(0):
                try:
                    bookmark = self._read(way)
                    if (
                        bookmark.pause
                        and not bookmark.throttled_s
                        and self._clock() - bookmark.pause.from_s > longest_s
                    ):
                        self._files[way].write(bookmark.replace(pause=None))
                finally:
                    lock.release()

    def is_resting(self) -> bool:
        """Whether a push would make no call."""
        pause = self._read(PUSH).pause
        return bool(pause and pause.from_s <= self._clock() < pause.until_s)

    def is_throttled(self, way: str) -> bool:
        try:
            return bool(self._files[way].read().throttled_s)
        except StorageError:
            return False  # Its next push or pull says why.

    def behind(self) -> int:
        """How many events that it would post are waiting, up to about 2,000. Raises if its bookmark cannot be read."""
        waiting = self._window(self._read(PUSH).offsets, self._ends())
        return sum(1 for each in waiting if each.parcel and each.parcel.headline)

    def owed_alerts(self) -> Iterator[Event]:
        """Those among the latest events that it has yet to post. Raises if its bookmark cannot be read."""
        offsets = self._read(PUSH).offsets
        for name, end in self._ends().items():
            start = max(offsets.get(name, end), end - _OWED_ALERTS_BYTES)
            yield from (event for event, _ in self._ledgers[name].journal.after(start, end) if event.needs_human())

    def push(self, deadline: float, *, hurry: bool, beacon: Beacon | None) -> RailOutcome:
        """With `hurry`, bookkeeping and presence go out at once, since no folder is there to carry them."""
        return self._guarded(PUSH, deadline, lambda bookmark, budget: self._push(bookmark, budget, hurry, beacon))

    def pull(self, deadline: float, keep: Callable[[Rail, Haul], None]) -> RailOutcome:
        """The rail's bookmark moves only once `keep` has stored what came."""
        return self._guarded(PULL, deadline, lambda bookmark, budget: self._pull(bookmark, budget, keep))

    def _start_if_new(self) -> None:
        try:
            bookmark = self._read(PUSH)
        except (StorageError, DamagedState):
            if self._files[PUSH].may_exist() or self._files[ANCHOR].may_exist():
                return  # It is not new, and its push says why it waits.
            raise
        if not bookmark.offsets:
            for name, ledger in self._ledgers.items():
                bookmark.offsets[name] = bookmark.first[name] = 0 if self.is_full else ledger.journal.end()
                ledger.journal.make_durable(bookmark.offsets[name])
            self._save_offsets(bookmark, anchor=True)

    def _push(self, bookmark: Bookmark, budget: _TimeBudget, hurry: bool, beacon: Beacon | None) -> bool:
        losses = 0 if self.rail.for_people else self._read(PULL).losses
        if losses and losses != bookmark.losses:
            # The rail has lost what it held, so all is posted again.
            bookmark.offsets = {**dict.fromkeys(self._ledgers, 0), **bookmark.first}
            bookmark.memo, bookmark.losses = {}, losses
        ends, now_s = self._ends(), self._clock()
        # Only a post can show that a rail is back, so one that failed gets whatever there is.
        eager = self.rail.two_way and (hurry or not self.rail.for_people or bookmark.failures > 0)
        while waiting := self._window(bookmark.offsets, ends):
            for name in {each.ledger for each in waiting}:
                self._ledgers[name].journal.make_durable(ends[name])
            parcels = [each.parcel for each in waiting if each.parcel]
            if parcels and not (eager or len(parcels) >= _QUIET_BACKLOG or any(each.headline for each in parcels)):
                break
            if parcels and not budget.next_call_s():
                return False
            # A second post would double a command's wait.
            extra = [Parcel(PRESENCE, beacon.line)] if beacon and self.is_full else []
            sent = self.rail.push(parcels + extra, bookmark.memo, budget.given_s) if parcels else 0
            beacon = None if sent > len(parcels) else beacon
            bookmark.offsets.update(_passed(waiting, sent))
            if parcels:
                bookmark.throttled_s = 0.0
            self._save_offsets(bookmark, anchor=self.alerts and bool(parcels))
        if beacon and eager:
            self._push_beacon(bookmark, budget, beacon, now_s)
        return True

    def _push_beacon(self, bookmark: Bookmark, budget: _TimeBudget, beacon: Beacon, now_s: float) -> None:
        recent = self.rail.for_people and bookmark.beacon_s and 0 <= now_s - bookmark.beacon_s < beacon.every_s
        if not recent and budget.next_call_s():
            self.rail.push([Parcel(PRESENCE, beacon.line)], bookmark.memo, budget.given_s)
            bookmark.beacon_s = now_s
            self._files[PUSH].write(bookmark)

    def _pull(self, bookmark: Bookmark, budget: _TimeBudget, keep: Callable[[Rail, Haul], None]) -> bool:
        while timeout_s := budget.next_call_s():
            memo_before, before = repr(bookmark.memo), _stream_position(bookmark.memo)
            haul = self.rail.pull(bookmark.memo, timeout_s)
            keep(self.rail, haul)
            bookmark.throttled_s = 0.0
            after = _stream_position(bookmark.memo)
            if before and after and (after[0] != before[0] or after[1] < before[1]):
                bookmark.losses += 1
            if repr(bookmark.memo) != memo_before:
                self._files[PULL].write(bookmark)
            if not haul.more:
                return True
        return False

    def _read(self, way: str) -> Bookmark:
        """A cursor that is torn or gone goes on from its anchor. One that the disk does not give is not empty."""
        bookmark = self._files[way].read()
        return self._files[ANCHOR].read() if way == PUSH and not bookmark.offsets else bookmark

    def _save_offsets(self, bookmark: Bookmark, *, anchor: bool) -> None:
        """The anchor is never far behind, so a power cut costs repeats and no event."""
        passed = sum(bookmark.offsets.values())
        if anchor or not 0 <= passed - bookmark.anchored < _ANCHOR_EVERY_BYTES:
            bookmark.anchored = passed
            self._files[ANCHOR].write(bookmark)
        # Torn by a kill, it costs repeats too. People would see those, and a full rail's post takes far longer anyway.
        self._files[PUSH].overwrite(bookmark, fsync=False, in_place=not (self.rail.for_people or self.is_full))

    def _guarded(self, way: str, deadline: float, work: Callable[[Bookmark, _TimeBudget], bool]) -> RailOutcome:
        """`work` says whether it finished. Whatever goes wrong with this rail's own files stops no other rail."""
        try:
            if not self._locks[way].acquire(max(0.0, deadline - time.monotonic())):
                return RailOutcome("behind", "another process is using it")
            try:
                return self._attempt(way, _TimeBudget(deadline), work)
            finally:
                self._locks[way].release()
        except DamagedState as error:
            return RailOutcome("down", str(error))
        except (StorageError, OSError) as error:
            return RailOutcome("behind", str(error))

    def _attempt(self, way: str, budget: _TimeBudget, work: Callable[[Bookmark, _TimeBudget], bool]) -> RailOutcome:
        bookmark, now_s = self._read(way), self._clock()
        if way == PUSH and not bookmark.offsets:
            with self._state.lock:
                self._start_if_new()
                bookmark = self._read(way)
        # A clock that was set back must not stretch the pause.
        if (pause := bookmark.pause) and pause.from_s <= now_s < pause.until_s:
            return RailOutcome(pause.status, f"{pause.reason}; next try in {pause.until_s - now_s:.0f} s")
        try:
            finished = work(bookmark, budget)
        except RailDown as error:
            return RailOutcome("behind", "time ran out") if budget.cut_short() else self._back_off(way, error)
        if budget.given_s and (bookmark.failures or pause):
            self._files[way].write(bookmark.forgiven())
        if not finished:
            return RailOutcome("behind", "its backlog is still going out")
        return OK if budget.given_s else RailOutcome("idle")

    def _back_off(self, way: str, error: RailDown) -> RailOutcome:
        """The bookmark is read again, since a call that failed may have left half a change in the memo."""
        bookmark, now_s, reason = self._read(way), self._clock(), str(error)
        if isinstance(error, Throttled):
            status, pause_s = "behind", min(error.retry_after_s, _LONGEST_THROTTLE_S)
            bookmark.throttled_s = min(bookmark.throttled_s or now_s, now_s)
            if now_s + pause_s - bookmark.throttled_s >= _THROTTLED_IS_DOWN_S:
                status, bookmark.failures, reason = "down", bookmark.failures + 1, f"it stays throttled: {error}"
        else:
            status, bookmark.failures, bookmark.throttled_s = "down", bookmark.failures + 1, 0.0
            doublings = min(bookmark.failures - FAILURES_BEFORE_BACK_OFF, 10)
            pause_s = min(_FIRST_BACK_OFF_S * 2**doublings, _LONGEST_BACK_OFF_S) if doublings >= 0 else 0
        bookmark.pause = Pause(now_s, now_s + pause_s, status, reason)
        self._files[way].write(bookmark)
        return RailOutcome(status, reason)

    def _ends(self) -> dict[str, int]:
        """Under the lock, so that a write which is about to fail and be undone is never seen."""
        with self._state.lock:
            return {name: ledger.journal.size() for name, ledger in self._ledgers.items()}

    def _window(self, offsets: Mapping[str, int], ends: Mapping[str, int]) -> list[_Waiting]:
        """The next events, oldest first. A rail that has not started has none."""
        waiting = []
        for name in (name for name, end in ends.items() if offsets.get(name, end) != end):
            start, time_s = offsets[name] if offsets[name] <= ends[name] else 0, 0.0
            for count, (event, end) in enumerate(self._ledgers[name].journal.after(start, ends[name])):
                time_s = max(time_s, event.time_s)
                waiting.append(_Waiting(time_s, name, end, self._parcel(name, event)))
                if count >= _WINDOW_EVENTS or end - start > _WINDOW_BYTES:
                    break
        return sorted(waiting, key=lambda each: (each.time_s, each.ledger, each.end))

    def _parcel(self, ledger: str, event: Event) -> Parcel | None:
        if self.alerts and not event.needs_human():
            return None
        # News of a rail's own outage is stale by the time that it can be posted there.
        line = "" if isinstance(event, Notice) and event.rail == self.rail.name else chat_line(event)
        texts = event.button_texts() if isinstance(event, Escalate) and self.rail.has_buttons else {}
        buttons = tuple(Button(label, text) for label, text in texts.items())
        return Parcel(ledger, event.line, line, buttons) if line or self.rail.two_way else None


def open_cursors(
    rails: Sequence[Rail],
    alerts: Sequence[Rail],
    state: State,
    ledgers: Mapping[str, Ledger],
    clock: Callable[[], float],
) -> list[RailCursor]:
    return [RailCursor(rail, state, ledgers, clock, alerts=rail in alerts) for rail in (*rails, *alerts)]


def _passed(waiting: Sequence[_Waiting], sent: int) -> dict[str, int]:
    """The offsets once the first `sent` parcels are out: up to the next parcel."""
    offsets = {}
    for each in waiting:
        if each.parcel:
            if not sent:
                break
            sent -= 1
        offsets[each.ledger] = each.end
    return offsets


def _stream_position(memo: Memo) -> tuple[str, int] | None:
    """When the store of a rail that keeps every event (NATS, Git) was made, and the number last read from it.

    If the first changes or the second falls, it has lost events, and the journal is posted again.
    """
    events = memo.get("events")
    return (
        (events["created"], events["seq"]) if isinstance(events, dict) and events.keys() >= {"created", "seq"} else None
    )
