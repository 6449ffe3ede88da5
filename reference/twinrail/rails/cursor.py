"""One rail's place in the journal, and moving it on: in few posts, within the time given, backing off when told."""

from __future__ import annotations

import time

from twinrail.protocol.errors import StorageError
from twinrail.protocol.event_types import chat_line
from twinrail.rails.health import Outcome
from twinrail.rails.rail import Parcel, RailDown, Throttled
from twinrail.rails.registry import place_note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from twinrail.ledger.ledger import Ledger
    from twinrail.protocol.events import Event
    from twinrail.rails.rail import Haul, Rail
    from twinrail.system.state import State

PRESENCE = "presence"
FAILURES_BEFORE_BACK_OFF = 3
_FIRST_BACK_OFF_S = 5.0
_LONGEST_BACK_OFF_S = 600.0
_LONGEST_THROTTLE_S = 3600.0
_SHORTEST_CALL_S = 0.3
_FAIR_CALL_S = 2.5  # A call that had less time than this proves nothing by running out of it.
_WINDOW_EVENTS = 1000
_WINDOW_BYTES = 2 * 1024 * 1024
_QUIET_BACKLOG = 200
_ANCHOR = "anchor"
_ANCHOR_EVERY_BYTES = 32 * 1024


class RailCursor:
    """Pushing and pulling each have a note and a lock of their own, so neither waits for the other."""

    def __init__(
        self, rail: Rail, state: State, ledgers: Mapping[str, Ledger], clock: Callable[[], float], *, alerts: bool
    ) -> None:
        self.rail = rail
        self.alerts = alerts
        """It carries only what needs the human."""
        self._state, self._ledgers, self._clock = state, ledgers, clock
        self._locks = {way: state.named_lock(self._name(way)) for way in ("push", "pull")}

    def start(self) -> None:
        """A rail that is new begins at the journal's end, and is not sent the history. Callers hold the state lock."""
        if not isinstance(self._state.load(self._name("push")).get("offsets"), dict):
            note = self._state.load(self._name(_ANCHOR))
            if not isinstance(note.get("offsets"), dict):
                offsets = {name: ledger.journal.end() for name, ledger in self._ledgers.items()}
                for name, end in offsets.items():
                    self._ledgers[name].journal.make_durable(end)
                note = {"offsets": offsets, "first": offsets}
            self._save_place(note, anchor=True)

    def forgive(self) -> None:
        """End any back-off, as the user has asked for a try."""
        for way, lock in self._locks.items():
            with lock:
                note = self._state.load(self._name(way))
                if note.pop("failures", None):
                    self._state.save(self._name(way), {**note, "pause": None})

    def behind(self) -> int:
        """How many events that this rail would post are still waiting, up to about 2,000."""
        offsets = self._state.load(self._name("push")).get("offsets")
        waiting = self._window(offsets, self._ends()) if isinstance(offsets, dict) else []
        return sum(1 for parcel, _, _ in waiting if parcel and parcel.headline)

    def push(self, deadline: float, *, hurry: bool, beacon: bytes | None, beacon_every_s: float) -> Outcome:
        """With `hurry`, bookkeeping and presence go out at once, since no folder is there to carry them."""

        def work(note: dict[str, Any], call: Callable[[], float]) -> bool:
            losses = 0 if self.rail.for_people else self._state.load(self._name("pull")).get("losses", 0)
            if losses and losses != note.get("losses"):
                note.update(offsets=dict(note.get("first", {})), memo={}, losses=losses)
            offsets, ends, now_s = note.setdefault("offsets", {}), self._ends(), self._clock()
            # Only a post can show that a rail is back, so one that failed gets whatever there is.
            eager = self.rail.two_way and (hurry or not self.rail.for_people or bool(note.get("failures")))
            while waiting := self._window(offsets, ends):
                for name in {ledger for _, ledger, _ in waiting}:
                    self._ledgers[name].journal.make_durable(ends[name])
                parcels = [parcel for parcel, _, _ in waiting if parcel]
                if parcels and not (eager or len(parcels) >= _QUIET_BACKLOG or any(p.headline for p in parcels)):
                    break
                if parcels and not call():
                    return False
                sent = self.rail.push(parcels, note.setdefault("memo", {}), call()) if parcels else 0
                for parcel, ledger, offset in waiting:
                    if parcel and not sent:
                        break
                    offsets[ledger], sent = offset, sent - bool(parcel)
                self._save_place(note, anchor=self.alerts and bool(parcels))
            recent = self.rail.for_people and 0 <= now_s - note.get("beacon_s", -beacon_every_s) < beacon_every_s
            if beacon and eager and not recent and call():
                self.rail.push([Parcel(PRESENCE, beacon)], note.setdefault("memo", {}), call())
                note["beacon_s"] = now_s
                self._state.save(self._name("push"), note)
            return True

        return self._guarded("push", deadline, work)

    def pull(self, deadline: float, keep: Callable[[Rail, Haul], None]) -> Outcome:
        """The rail's place moves only once `keep` has stored what came."""

        def work(note: dict[str, Any], call: Callable[[], float]) -> bool:
            while call():
                before, place = repr(note.setdefault("memo", {})), _stream_place(note["memo"])
                haul = self.rail.pull(note["memo"], call())
                keep(self.rail, haul)
                after = _stream_place(note["memo"])
                if place and after and (after[0] != place[0] or after[1] < place[1]):
                    # The server lost what it held. The next push sees this count, and posts everything again.
                    note["losses"] = note.get("losses", 0) + 1
                if repr(note["memo"]) != before:
                    self._state.save(self._name("pull"), note)
                if not haul.more:
                    return True
            return False

        return self._guarded("pull", deadline, work)

    def _save_place(self, note: dict[str, Any], *, anchor: bool) -> None:
        """A power cut can empty the note. Its durable copy is never far behind, so that costs repeats and no event."""
        passed = sum(note["offsets"].values())
        if anchor or not 0 <= passed - note.get("anchored", passed + 1) < _ANCHOR_EVERY_BYTES:
            note["anchored"] = passed
            self._state.save(self._name(_ANCHOR), note, durable=True)
        self._state.save(self._name("push"), note)

    def _guarded(
        self, way: str, deadline: float, work: Callable[[dict[str, Any], Callable[[], float]], bool]
    ) -> Outcome:
        if not self._locks[way].acquire(max(0.0, deadline - time.monotonic())):
            return Outcome("behind", "another process is using it")
        try:
            return self._attempt(way, deadline, work)
        except StorageError as error:
            return Outcome("behind", str(error))
        finally:
            self._locks[way].release()

    def _attempt(
        self, way: str, deadline: float, work: Callable[[dict[str, Any], Callable[[], float]], bool]
    ) -> Outcome:
        name = self._name(way)
        note, now_s, given_s = self._state.load(name), self._clock(), 0.0
        pause = note.get("pause")
        # A clock that was set back must not stretch the pause.
        if pause and pause["from_s"] <= now_s < pause["until_s"]:
            return Outcome(pause["status"], f"{pause['reason']}; next try in {pause['until_s'] - now_s:.0f} s")

        def call() -> float:
            """The time that the next call may take, or 0 if too little is left. The first always gets a try."""
            nonlocal given_s
            left_s = deadline - time.monotonic()
            if left_s < _SHORTEST_CALL_S and given_s and given_s - left_s > 0.05:
                return 0.0
            given_s = max(left_s, 0.05)
            return given_s

        try:
            finished = work(note, call)
        except RailDown as error:
            cut_short = given_s < _FAIR_CALL_S and time.monotonic() >= deadline - 0.1
            return Outcome("behind", "time ran out") if cut_short else self._failed(name, error)
        if given_s and (note.pop("failures", None) or pause):
            self._state.save(name, {**note, "pause": None})
        return (
            Outcome("ok" if given_s else "idle", "")
            if finished
            else Outcome("behind", "its backlog is still going out")
        )

    def _failed(self, name: str, error: RailDown) -> Outcome:
        note, now_s = self._state.load(name), self._clock()
        if isinstance(error, Throttled):
            status, pause_s = "behind", min(error.retry_after_s, _LONGEST_THROTTLE_S)
        else:
            status, note["failures"] = "down", note.get("failures", 0) + 1
            extra = min(note["failures"] - FAILURES_BEFORE_BACK_OFF, 10)
            pause_s = min(_FIRST_BACK_OFF_S * 2**extra, _LONGEST_BACK_OFF_S) if extra >= 0 else 0
        note["pause"] = {"from_s": now_s, "until_s": now_s + pause_s, "status": status, "reason": str(error)}
        self._state.save(name, note)
        return Outcome(status, str(error))

    def _ends(self) -> dict[str, int]:
        """Under the lock, so that a write which is about to fail and be undone is never seen."""
        with self._state.lock:
            return {name: ledger.journal.size() for name, ledger in self._ledgers.items()}

    def _window(self, offsets: dict[str, int], ends: dict[str, int]) -> list[tuple[Parcel | None, str, int]]:
        """The next events, oldest first, each with its ledger and end offset. None where this rail skips one."""
        rows = []
        for name, ledger in self._ledgers.items():
            start, time_s = offsets.get(name, 0), 0.0
            start = start if start <= ends[name] else 0
            for count, (event, offset) in enumerate(ledger.journal.after(start, ends[name])):
                time_s = max(time_s, event.time_s)
                rows.append((time_s, name, offset, self._parcel(name, event)))
                if count >= _WINDOW_EVENTS or offset - start > _WINDOW_BYTES:
                    break
        return [(parcel, name, offset) for _, name, offset, parcel in sorted(rows, key=lambda row: row[:3])]

    def _parcel(self, ledger: str, event: Event) -> Parcel | None:
        if self.alerts and not event.needs_human():
            return None
        # News of a rail's own outage is stale by the time that it can be posted there.
        line = "" if event.legacy_text("rail") == self.rail.name else chat_line(event)
        return Parcel(ledger, event.line, line) if line or self.rail.two_way else None

    def _name(self, way: str) -> str:
        return place_note(self.rail.name, way)


def forget_place(state: State, rail: str) -> None:
    for way in (_ANCHOR, "push", "pull"):
        state.files.remove(state.path(f"{place_note(rail, way)}.json"))


def probe(rail: Rail, machine: str, presence: bytes, deadline: float) -> Outcome:
    """Post one line, outside the journal, and read a page. No cursor moves."""
    try:
        rail.push(
            [Parcel(PRESENCE, presence, f"{machine} tests its {rail.name} rail")], {}, deadline - time.monotonic()
        )
        if rail.two_way:
            rail.pull({}, max(deadline - time.monotonic(), _SHORTEST_CALL_S))
    except RailDown as error:
        return Outcome("down", str(error))
    return Outcome("ok", "")


def _stream_place(memo: dict[str, Any]) -> tuple[str, int] | None:
    """For NATS: when the stream that is being read was made, and the number of the last message read."""
    place = memo.get("events")
    return (place["created"], place["seq"]) if isinstance(place, dict) and place.keys() >= {"created", "seq"} else None
