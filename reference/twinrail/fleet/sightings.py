"""How old an event or a sign of life is when its writer's clock cannot be trusted, by what this machine saw itself.

An event counts from when it was first seen if its stamp is in the future, or over a minute before a refresh that did
not find it. Silence at tier 0 counts only from when the arbiter can show that it had the position: the shard's change
time on its own disk, or else its first sight, as on Windows or when a chat brought it. A jump of this machine's clock
is measured against the monotonic one, and left out of each running wait.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Sequence

from twinrail.ledger.ledger import Ledger
from twinrail.protocol.events import DECISIONS, LEDGERS, MESSAGES, Event
from twinrail.protocol.record import Record
from twinrail.system.local_state import CacheFile, State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_SIGHTINGS = 5000
_SLACK_S = 1.0
_MAX_LATE = 300
_MAX_GAPS = 50
TRAVEL_S = 60.0
"""An event may take this long to arrive, and a clock be this far off, before its stamp is doubted."""


def system_s() -> float:
    """The system's time, whatever a program has put in the place of `time.time`."""
    return time.time_ns() / 1e9


def running_s() -> float:
    """A time that nobody can set, and that all processes share, which `monotonic` is not on macOS before 3.10."""
    if sys.platform == "win32":
        return time.monotonic()
    return time.clock_gettime(time.CLOCK_MONOTONIC)


class Late(Record):
    """Events of one writer that were not yet here well after one of them claims to have been written.

    Its clock is slow, this machine's is fast, or the sync held them up.
    """

    writer: str
    after: float
    up_to: float
    """Their places: each event's `n`, or the stamp of a classic event, which has none."""
    absent_s: float
    seen_s: float
    clock_s: float
    """The latest that the writer's clock had shown by `seen_s`."""

    @property
    def is_behind(self) -> bool:
        """Nothing of the writer's was fresh, as something would be if only old events had been held up."""
        return self.clock_s < self.absent_s - TRAVEL_S


class Came(Record):
    """Events of one writer that are not known to have been here before `by_s`, though their stamps are earlier."""

    writer: str
    after: float
    up_to: float
    by_s: float


class Gap(Record):
    """Time that the clock shows and the machine did not run through: it was set forward, asleep or off."""

    noticed_s: float
    length_s: float


class Arrivals(Record):
    """What this machine's refreshes of one ledger prove about when the other machines' events came."""

    refreshed_s: float
    places: dict[str, float]
    """How far each writer had got by then."""
    late: list[Late]
    came: Sequence[Came] = ()
    """Only of decisions, where silence can count as consent."""
    gaps: Sequence[Gap] = ()
    ran_s: float = 0.0
    """What `running_s` gave at the refresh; 0 if the node had another clock than the system's."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Arrivals:
        late = [Late(x["writer"], *(float(x[key]) for key in _LATE_NUMBERS)) for x in stored.get("late", ())]
        places = {writer: float(place) for writer, place in stored.get("places", {}).items()}
        came = [
            Came(x["writer"], float(x["after"]), float(x["up_to"]), float(x["by_s"])) for x in stored.get("came", ())
        ]
        gaps = [Gap(float(x["noticed_s"]), float(x["length_s"])) for x in stored.get("gaps", ())]
        return cls(float(stored.get("refreshed_s", 0)), places, late, came, gaps, float(stored.get("ran_s", 0)))

    def until(self, now_s: float) -> Arrivals:
        """What was noted by a clock that has since been set back proves nothing."""
        if self.refreshed_s <= now_s + TRAVEL_S:
            return self
        came = [each.replace(by_s=min(each.by_s, now_s)) for each in self.came]
        gaps = [each for each in self.gaps if each.noticed_s <= now_s]
        return Arrivals(0.0, self.places, [each for each in self.late if each.seen_s <= now_s], came, gaps)

    def behind_s(self, writer: str) -> float:
        """How far its clock is behind this one at least, going by its latest events."""
        latest = [x for x in self.late if x.writer == writer and x.up_to == self.places.get(writer) and x.is_behind]
        return max((late.absent_s - late.clock_s for late in latest), default=0.0)


_LATE_NUMBERS = ("after", "up_to", "absent_s", "seen_s", "clock_s")


def answers_since_s(state: State, now_s: float) -> float:
    """A day before this local state first proposed or asked for duties. Older answers to a script are history."""
    file = CacheFile(state, "answers-since", lambda stored: {key: float(stored[key]) for key in stored})
    # One that lies in the future was dated by a fast clock, which has been set right since.
    if (since_s := file.read().get("since_s", float("inf"))) <= now_s:
        return since_s
    file.write({"since_s": now_s - 86400})
    return now_s - 86400


def _arrivals_file(state: State, ledger: str) -> CacheFile[Arrivals]:
    return CacheFile(state, f"{ledger}.arrivals", Arrivals.parse)


def note_arrivals(state: State, ledger: Ledger, clock: Callable[[], float], shown_s: Callable[[str], float]) -> None:
    """Callers have held the lock since they refreshed, or what another process saw meanwhile would pass for absent.

    `shown_s` gives the time in a machine's presence, and is asked only about one that is late.
    """
    file, now_s = _arrivals_file(state, ledger.name), clock()
    last = file.read()
    if _places(ledger) == last.places and 0 <= now_s - last.refreshed_s < TRAVEL_S:
        return
    last = last.until(now_s)
    # A clock that a program supplies has no monotonic one beside it, so all of its time counts.
    ran_s = running_s() if is_the_systems(now_s) else 0.0
    came = [*last.came, *_came(state, last, ledger, now_s)][-_MAX_LATE:]
    late, gaps = _late(last, ledger, now_s, shown_s), _gaps(last, now_s, ran_s)
    file.write(Arrivals(now_s, _places(ledger), late, came, gaps, ran_s), in_place=True)


def is_the_systems(now_s: float) -> bool:
    return abs(now_s - system_s()) < TRAVEL_S


def _places(ledger: Ledger) -> dict[str, float]:
    return {writer: head.n or head.time_s for writer, head in ledger.heads.items() if writer != ledger.machine}


def _late(last: Arrivals, ledger: Ledger, now_s: float, shown_s: Callable[[str], float]) -> list[Late]:
    places, late, absent_s = _places(ledger), list(last.late), last.refreshed_s
    for writer in places:
        head, after = ledger.heads[writer], last.places.get(writer, 0)
        if places[writer] <= after or not absent_s:
            continue
        # The first counts too, since the clock may have been set right before the last.
        first = ledger.numbered(writer, int(after) + 1) if head.n > after + 1 else None
        if min(head.time_s, (first or head).time_s) < absent_s - TRAVEL_S:
            _add(late, Late(writer, after, places[writer], absent_s, now_s, max(head.time_s, shown_s(writer))))
    return late[-_MAX_LATE:]


def _came(state: State, last: Arrivals, ledger: Ledger, now_s: float) -> Iterator[Came]:
    """What came within a minute of the last refresh needs no entry, since `Late` has it if it is old."""
    if ledger.name != DECISIONS or now_s - last.refreshed_s < TRAVEL_S:
        return
    for writer, place in _places(ledger).items():
        if place <= (after := last.places.get(writer, 0)):
            continue
        by_s = ledger.in_folder_since_s(writer)
        if by_s is not None and by_s <= now_s:
            yield Came(writer, after, place, by_s)
        # A clock that a program supplies need not match the disk's, so there a stamp stands unless it is in doubt.
        elif is_the_systems(now_s) or _was_behind(state, writer, now_s):
            yield Came(writer, after, place, now_s)


def _was_behind(state: State, writer: str, now_s: float) -> bool:
    return any(_arrivals_file(state, name).read().until(now_s).behind_s(writer) for name in LEDGERS)


def _gaps(last: Arrivals, now_s: float, ran_s: float) -> Sequence[Gap]:
    if not (last.ran_s and ran_s):
        return last.gaps
    # The running time starts again at each boot.
    length_s = now_s - last.refreshed_s - (ran_s - last.ran_s if ran_s >= last.ran_s else ran_s)
    return [*last.gaps, Gap(now_s, length_s)][-_MAX_GAPS:] if length_s > TRAVEL_S else last.gaps


def _add(late: list[Late], new: Late) -> None:
    """One entry a minute at most for each writer, so that a busy one does not crowd out what is still waited on."""
    for index, each in enumerate(late):
        if (each.writer, each.up_to) == (new.writer, new.after) and 0 <= new.seen_s - each.seen_s < TRAVEL_S:
            late[index] = each.replace(up_to=new.up_to, absent_s=new.absent_s)
            return
    late.append(new)


class Sightings:
    """Ages by what this machine saw itself, so that a fast clock stops no timer and a slow one cuts none short."""

    def __init__(self, machine: str, state: State, now_s: float, warn: Callable[[str], None]) -> None:
        self._file, self._now_s, self._warn = CacheFile(state, "future-stamps", _parse_sightings), now_s, warn
        self._machine, self._state, self._sightings = machine, state, self._file.read()
        self._arrivals: dict[str, Arrivals] = {}

    def age_s(self, name: str, stamp_s: float) -> float:
        """How long ago `name` bore this stamp: counted from the stamp, or from first sight if that was earlier."""
        kept_stamp_s, first_seen_s = self._sightings.get(name, (None, 0.0))
        if kept_stamp_s == stamp_s and first_seen_s <= self._now_s:
            return self._now_s - first_seen_s
        if stamp_s > self._now_s + _SLACK_S:
            self._remember(name, stamp_s)
        return max(0.0, self._now_s - stamp_s)

    def event_age_s(self, event: Event) -> float:
        """How long ago it was written, allowing for how far its writer's clock seemed to be behind."""
        late, written_s = self._late(event), event.time_s
        if late and late.is_behind:
            written_s = min(written_s + late.seen_s - late.clock_s, late.seen_s)
        return self.age_s(event.hash[:16], written_s)

    def dated_s(self, event: Event) -> float:
        """Its stamp, or when it was first seen if the stamp was then yet to come."""
        seen_s = self._now_s - self.age_s(event.hash[:16], event.time_s)
        return seen_s if seen_s < event.time_s - _SLACK_S else event.time_s

    def waited_s(self, event: Event) -> float:
        """How long it has gone unanswered. One that came later than its stamp claims waits from when it came."""
        late, arrivals = self._late(event), self._arrivals_in(event.LEDGER)
        if late and event.time_s < late.absent_s - TRAVEL_S:
            return self._run_s(self._now_s - (late.seen_s if late.is_behind else late.absent_s), event.LEDGER)
        # It may have slipped in between the refresh and the lock.
        unnoted = event.actor != self._machine and (event.n or event.time_s) > arrivals.places.get(event.actor, 0)
        if unnoted and event.time_s < arrivals.refreshed_s - TRAVEL_S:
            return self.known_s(f"unnoted:{event.hash[:16]}")
        return self._run_s(self.age_s(event.hash[:16], event.time_s), event.LEDGER)

    def vouched_s(self, event: Event, installed_s: float) -> float:
        """As much of a decision's wait as this machine can show that the event has been here."""
        place, came = event.n or event.time_s, self._arrivals_in(DECISIONS).came
        by_s = max([installed_s, *(x.by_s for x in came if x.writer == event.actor and x.after < place <= x.up_to)])
        waited_s = self.waited_s(event)
        return min(waited_s, self._run_s(self._now_s - by_s, DECISIONS)) if event.time_s < by_s - TRAVEL_S else waited_s

    def is_misdated(self, event: Event) -> bool:
        late = self._late(event)
        return event.time_s > self._now_s + TRAVEL_S or bool(late and late.is_behind)

    def behind_s(self, machine: str) -> float:
        """How far its clock is behind this one at least, going by its latest events."""
        return max(self._arrivals_in(ledger).behind_s(machine) for ledger in LEDGERS)

    def on_slow_clocks(self, time_s: float) -> dict[str, float]:
        """What `time_s` was by the clock of each machine whose messages have come late since then."""
        recent = [late for late in self._arrivals_in(MESSAGES).late if late.is_behind and late.seen_s >= time_s]
        times = sorted(((time_s - late.seen_s + late.clock_s, late.writer) for late in recent), reverse=True)
        return {writer: then_s for then_s, writer in times}

    def earliest_stamp_s(self, age_s: float) -> float:
        """No message that is younger than this bears an earlier one."""
        return min([self._now_s - age_s, *self.on_slow_clocks(self._now_s - age_s).values()])

    def known_s(self, name: str) -> float:
        """How long ago this machine first asked about `name`, for when no stamp can be gone by."""
        if name not in self._sightings:
            self._remember(name, self._now_s)
        stamp_s, _ = self._sightings[name]
        return self._run_s(self.age_s(name, stamp_s), MESSAGES)

    def _run_s(self, age_s: float, ledger: str) -> float:
        """A wait less its longest gap. Only one is left out, so that it ends on a machine that seldom runs, too."""
        since_s, gaps = self._now_s - age_s, self._arrivals_in(ledger).gaps
        return max(0.0, age_s - max([0.0, *(min(each.length_s, each.noticed_s - since_s) for each in gaps)]))

    def _late(self, event: Event) -> Late | None:
        place, late = event.n or event.time_s, self._arrivals_in(event.LEDGER).late
        return next((each for each in late if each.writer == event.actor and each.after < place <= each.up_to), None)

    def _arrivals_in(self, ledger: str) -> Arrivals:
        if ledger not in self._arrivals:
            with self._state.lock.if_possible():
                self._arrivals[ledger] = _arrivals_file(self._state, ledger).read().until(self._now_s)
        return self._arrivals[ledger]

    def _remember(self, name: str, stamp_s: float) -> None:
        self._sightings.pop(name, None)
        self._sightings[name] = stamp_s, self._now_s
        self._file.write(dict(list(self._sightings.items())[-_MAX_SIGHTINGS:]), warn=self._warn)


def _parse_sightings(stored: dict[str, Any]) -> dict[str, tuple[float, float]]:
    return {name: (float(stamp_s), float(first_seen_s)) for name, (stamp_s, first_seen_s) in stored.items()}
