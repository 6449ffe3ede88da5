"""Each distinct event, sealed once by the product and known by a number. A history or a view is a tuple of those."""

from __future__ import annotations

import copy
import json

from twinrail.protocol.codec import parse_event, seal
from twinrail.protocol.event_types import class_of
from twinrail.protocol.events import MAX_COUNTER, Draft, Event

View = tuple[int, ...]

_START_S = 1_790_000_000.0
_FIRST_SEQ = 100


class Stock:
    def __init__(self, last_seq: bool) -> None:
        self.events: list[Event] = []
        self.number_of: dict[str, int] = {}
        """By hash."""
        self._last_seq = last_seq
        self._known: dict[str, int] = {}
        self._repeats: dict[int, int] = {}
        self._placed: dict[tuple[int, int], Event] = {}

    def add(self, machine: str, draft: Draft, n: int = 1) -> int:
        key = f"{machine} {n} {draft.type} {[each for each in draft.fields.items() if each[1] or each[1] == 0]}"
        if key not in self._known:
            number = self._known[key] = len(self.events)
            bare = class_of(draft.type)(**draft.fields)
            event = seal(bare, event_id=f"{-number % 9973}-{number}", actor=machine, now_s=0, seq=1, n=n, prev="")
            if event.fields.get("classic"):
                said = {name: value for name, value in event.fields.items() if name not in ("v", "seq", "n", "prev")}
                event = parse_event(json.dumps(said).encode())
            self.events.append(event)
            self.number_of[event.hash] = number
        return self._known[key]

    def new_to(self, history: View, number: int) -> int:
        """A machine that says the same again, as in accept, reject, accept, writes another event."""
        while number in history:
            if number not in self._repeats:
                event = self.events[number]
                said = {name: value for name, value in event.fields.items() if name not in ("event_id", "n")}
                self._repeats[number] = self.add(event.actor, class_of(event.type)(**said), number + 2)
            number = self._repeats[number]
        return number

    def placed(self, view: View) -> list[Event]:
        """The events with their clocks set by rank. Hashes stay, so that a view is folded once for all histories."""
        known = self._placed
        return [known.get(key) or self._place(*key) for key in enumerate(view)]

    def _place(self, rank: int, number: int) -> Event:
        event = self._placed[rank, number] = copy.copy(self.events[number])
        moment = rank - _FIRST_SEQ // 2 if event.fields.get("backdated") else rank
        event.seq, event.time_s = MAX_COUNTER if self._last_seq else _FIRST_SEQ + moment, _START_S + moment
        return event
