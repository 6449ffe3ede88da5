"""The way in: catching up with the folder and the other rails, and saying what is wrong."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from twinrail.fleet import sightings
from twinrail.fleet.fleet import FleetView, parse_presence
from twinrail.fleet.own_files import OwnPresence
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.ledgers import Ledgers
from twinrail.ledger.logs.lines import parse
from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol.errors import MENDED, MOVED_COMMIT, Problem
from twinrail.protocol.events import DECISIONS, LEDGERS, MESSAGES, Event
from twinrail.quick import thread
from twinrail.rails.bus import Bus
from twinrail.rails.rail import Haul, Rail
from twinrail.system.files import look_again
from twinrail.system.local_state import DurableFile, State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.rails.cursor import RailCursor

_SLIPS = ("revoked-list", "settings", "conflict-copy", MOVED_COMMIT)
"""The kinds of problem that a person mends in a file, so the warning says how. `doctor` has the fix for the rest."""
_PROBLEMS_SHOWN = 5
_SHORTEST_POLL_S = 0.5


class Receiver:
    def __init__(
        self,
        state: State,
        folder: BusFolder,
        ledgers: Ledgers,
        bus: Bus,
        own_presence: OwnPresence,
        fleet: Callable[[], FleetView],
        clock: Callable[[], float],
        warn: Callable[[str], None],
    ) -> None:
        self._state, self._folder, self._ledgers, self._fleet = state, folder, ledgers, fleet
        self._bus, self._presence, self._warn = bus, own_presence, warn
        self._files, self._clock = state.files, clock
        self._in_snapshot: set[int] = set()
        self.dismissed: DurableFile[dict[str, str]] = DurableFile(state, "dismissed", dict, "dismiss them again")
        """When the user dismissed each problem, by its text."""
        self.expected_kinds: Collection[str] = ()
        """Problems that the caller is causing itself, and of which a refresh gives no warning."""

    def refresh(self, *names: str, rails: bool | None = None) -> None:
        """Catch up with these ledgers (default: both). Unless `rails` says, those are read only if the folder fails."""
        if thread.get_ident() in self._in_snapshot:
            return
        if self._folder.shared and (fault := self._folder.fault()):
            self._warn(f"{fault}; going on from what was last read. If it was emptied on purpose, run `twinrail init`")
        if rails or (rails is None and not self._bus.folder_is_healthy()):
            self.listen()
        names, messages = names or LEDGERS, self._ledgers.messages
        # Key events lie in the message ledger, and say what counts in both.
        self.take_in(messages, noted=MESSAGES in names)
        if (trust := self._ledgers.trust()) and trust.follow_key_files(self._ledgers.history_before_listing):
            self.take_in(messages, noted=MESSAGES in names)
        self._ledgers.remove_spent_keys(self._warn)
        for name in names:
            ledger = self._ledgers.by_name[name]
            if name != MESSAGES:
                self.take_in(ledger)
            found = self._problems_in(ledger, alarms=len(names) == 1)
            problems = [each for each in found if each.kind not in self.expected_kinds]
            for problem in problems[:_PROBLEMS_SHOWN]:
                self._warn(f"{problem.what}; {problem.fix}" if problem.kind in _SLIPS else problem.what)
            if len(problems) > _PROBLEMS_SHOWN:
                self._warn(f"and {len(problems) - _PROBLEMS_SHOWN} more in the {name}; see `twinrail doctor`")

    def take_in(self, ledger: Ledger, *, noted: bool = True) -> None:
        """Refresh one ledger. If it is `noted`, that also counts as a look at when the others' events came."""
        with self._state.lock.if_possible():
            ledger.refresh()
            if noted:
                sightings.note_arrivals(self._state, ledger, self._clock, lambda name: self._fleet().shown_s(name))

    @contextmanager
    def snapshot(self, rails: bool) -> Iterator[None]:
        """Refresh once, and not again for this thread within the block."""
        ident = thread.get_ident()
        if ident in self._in_snapshot:
            yield
            return
        self.refresh(rails=None if rails else False)
        self._in_snapshot.add(ident)
        try:
            yield
        finally:
            self._in_snapshot.discard(ident)

    def problems(self) -> list[Problem]:
        """What is wrong in both ledgers, less what the user has dismissed."""
        return [problem for ledger in self._ledgers for problem in self._advised(ledger, self._problems_in(ledger))]

    def _advised(self, ledger: Ledger, found: list[Problem]) -> list[Problem]:
        """A damaged line stays in its shard, but the advice to write its event again ends once that is done."""
        if not found:
            return found
        harmless = ledger.harmless_damage(() if self._bus.shard_is_whole(ledger.name) else [ledger.machine])
        return [problem.replace(fix=MENDED) if problem in harmless else problem for problem in found]

    def _problems_in(self, ledger: Ledger, *, alarms: bool = False) -> list[Problem]:
        """The alarms about keys count among the message ledger's."""
        found = ledger.problems()
        if (alarms or ledger.name == MESSAGES) and (trust := self._ledgers.trust()):
            found = trust.alarms() + found
        dismissed = self.dismissed.read() if found else {}
        return [problem for problem in found if problem.what not in dismissed]

    def listen(self) -> None:
        """Read the two-way rails, and on a recorder the human's too. Never call this while holding the state lock."""
        look_again()
        self._bus.receive(self._keep, self._wanted())

    def poll(self, within_s: float) -> float:
        """`listen`, for a wait that ends `within_s`: it shares each read with the machine's other waits.

        Returns the time until it should be called again.
        """
        return max(self._bus.poll(self._keep, self._wanted(), within_s), _SHORTEST_POLL_S)

    def _wanted(self) -> Callable[[RailCursor], bool]:
        records = self._bus.has_alerts() and self._records_replies()
        presses = records and self._ledgers.open_trust().hears_buttons()
        return lambda cursor: (
            cursor.rail.two_way or (cursor.alerts and (presses if cursor.rail.has_buttons else records))
        )

    def transfer(self, *added: str) -> None:
        """Take up to minutes over the full rails that were just `added`, and those that need it."""
        self._bus.transfer(self._keep, added)

    def _records_replies(self) -> bool:
        self._ledgers.messages.refresh()
        trust = self._ledgers.trust()
        return bool(trust and trust.records_replies())

    def _keep(self, rail: Rail, haul: Haul) -> None:
        """What comes off a rail passes the same checks as what comes from the folder."""
        for name in (MESSAGES, DECISIONS):
            if events := self._events(rail, [each.line for each in haul.parcels if each.ledger == name]):
                self._ledgers.by_name[name].refresh(events)
        if haul.talk and self._records_replies():
            self._ledgers.open_trust().keep_replies(haul.talk)
        others = (each.line.decode(errors="replace") for each in haul.parcels if each.ledger not in LEDGERS)
        if heard := list(filter(None, map(parse_presence, others))):
            self._presence.keep(heard)

    def _events(self, rail: Rail, lines: Sequence[bytes]) -> list[Event]:
        events = []
        for line in lines:
            event, damage = parse(line) if b"\n" not in line else (None, None)
            if event and not damage:
                events.append(event)
            else:
                self._warn(f"an event from the {rail.name} rail is skipped: {damage or 'it is not one line'}")
        return events
