"""A machine's two ledgers, and the `Trust` that says what counts in both."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from twinrail.ledger.ledger import Ledger, Row
from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, NotFound, StorageError
from twinrail.protocol.event_types import Commit, Msg, Propose, Renamed, Retired, TaskEvent
from twinrail.protocol.events import DECISIONS, HASH_CHARS, LEDGERS, MESSAGES, Event, is_id
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.system.local_state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.ledger.trust.trust import Trust
    from twinrail.protocol.keys.keyring import Keyring

_MAX_MATCHES = 200


class Topic(Record):
    id: str
    kind: str
    events: list[Event]


class Ledgers:
    def __init__(
        self,
        machine: str,
        state: State,
        folder: BusFolder,
        progress: Callable[[int, int], None],
        make_trust: Callable[[], Trust],
    ) -> None:
        self._state, self._make_trust = state, make_trust
        self._trust: Trust | None = None
        self.by_name = {name: Ledger(name, machine, state, folder, progress, self.trust) for name in LEDGERS}
        self.decisions, self.messages = self.by_name[DECISIONS], self.by_name[MESSAGES]

    def __iter__(self) -> Iterator[Ledger]:
        return iter(self.by_name.values())

    def trust(self, needed: bool = False) -> Trust | None:
        """Unless `needed`, None on a machine that has never met a key, which therefore loads none of that code."""
        if self._trust or needed or self._state.files.stamp(self._state.path("pins.json")):
            return self.open_trust()
        return None

    @property
    def keyring(self) -> Keyring | None:
        """As of the last refresh. None before that, and on a machine that has never met a key."""
        return self._trust.keyring if self._trust else None

    def open_trust(self) -> Trust:
        with self._state.lock.if_possible():
            self._trust = self._trust or self._make_trust()
            self._trust.book.catch_up()
        return self._trust

    def remove_spent_keys(self, warn: Callable[[str], None]) -> None:
        """A change of keys holds their lock, so one that is under way loses nothing."""
        lock = self._state.named_lock("keys")
        try:
            if self._trust and self._trust.spent_files() and not self._state.lock.failed and lock.acquire(0):
                try:
                    with self._state.lock:
                        self.messages.refresh()
                        # The killed command may not have got as far as its statement's fsync.
                        self.messages.journal.make_durable(self.messages.journal.size())
                        for path in self.open_trust().spent_files():
                            self._state.files.remove(path)
                finally:
                    lock.release()
        except (OSError, StorageError) as error:
            warn(f"cannot remove the private keys that are no longer used from {self._state.folder}: {error}")

    def history(self, machine: str) -> dict[str, list[str]]:
        """What a key statement lists so that a machine's events stay valid. It takes as long as they are many."""
        for ledger in (self.messages, self.decisions):
            ledger.refresh()
        return {ledger.name: ledger.history(self.open_trust(), machine) for ledger in self}

    def history_before_listing(self, machine: str, cut: Mapping[str, Sequence[str]] | None) -> dict[str, list[str]]:
        """What stays valid of a machine in REVOKED.txt. `cut` is what an earlier reader of that list has kept."""
        found = {}
        for ledger in (self.decisions, self.messages):
            ledger.refresh()
            places = None if cut is None else cut.get(ledger.name, ())
            found[ledger.name] = ledger.history_before_listing(self.open_trust(), machine, places)
        return found

    def departures(self, machines: Collection[str]) -> list[str]:
        """Names each event that says of one of these machines that it has left, and counts."""
        events = (event for ledger in self for topic in ledger.scan(ledger.answered()) for event in topic)
        found = (each for each in events if isinstance(each, (Retired, Renamed)) and not each.withheld)
        return [each.hash[:HASH_CHARS] for each in found if each.machine in machines]

    def last_written_s(self) -> dict[str, float]:
        """The time of each writer's latest event, whichever rail brought it."""
        latest: dict[str, float] = {}
        for ledger in self:
            for name, head in ledger.heads.items():
                latest[name] = max(head.time_s, latest.get(name, 0.0))
        return latest

    def find(self, given: str, *kinds: str) -> Topic:
        """By its id, or any unambiguous start of one. An exact match wins."""
        prefix = given.strip().removeprefix("#") if isinstance(given, str) else ""
        if not is_id(prefix):
            what = " or ".join(kinds)
            raise BadInput(f"'{one_line(str(given), 40)}' is not an id; give the id of a {what}, or its start")
        with self._state.lock.if_possible():
            row = self._row_of(prefix, kinds)
            if events := self.ledger_of(row.kind).events_of(row.topic):
                return Topic(row.topic, row.kind, events)
            raise self._not_found(prefix, kinds, ())

    def ledger_of(self, kind: str) -> Ledger:
        """The ledger in which the topics of this kind lie."""
        return self.decisions if kind == topics.DECISION else self.messages

    def _row_of(self, prefix: str, kinds: Sequence[str]) -> Row:
        ledgers = dict.fromkeys(map(self.ledger_of, kinds))
        near = [
            row
            for spelling in dict.fromkeys((prefix, prefix.lower()))
            for ledger in ledgers
            for row in ledger.starting_with(spelling, _MAX_MATCHES)
        ]
        found = [row for row in near if row.kind in kinds]
        if any(row.topic == prefix and row.kind in (*kinds, "") for row in near):
            found = [row for row in found if row.topic == prefix]
        if not found:
            raise self._not_found(prefix, kinds, near)
        if len(found) > 1 and found[1].topic != prefix:
            names = ", ".join(one_line(row.topic, 40) for row in found[:5])
            raise BadInput(f"'{one_line(prefix, 40)}' is the start of several ids ({names}); give more of it")
        return found[0]

    def _not_found(self, prefix: str, kinds: Sequence[str], near: Sequence[Row]) -> NotFound:
        for ledger in dict.fromkeys(map(self.ledger_of, kinds)):
            for row in near:
                for event in ledger.withheld(row.topic):
                    if isinstance(event, (Propose, TaskEvent, Msg)):
                        return NotFound(
                            f"the {event.type} with the id '{one_line(row.topic, 40)}' is ignored: {event.withheld}"
                        )
        others = (row for ledger in self for row in ledger.starting_with(prefix, 1) if len(prefix) >= 8)
        if other := next((each for each in others if each.kind in {topics.DECISION, topics.TASK} - {*kinds}), None):
            what = f"'{one_line(prefix, 40)}' is a {other.kind}, not a {' or '.join(kinds)}"
            return NotFound(f"{what}; its status says what it awaits")
        waiting = "" if all(row.kind for row in near) else "answers to it have arrived, but not its first event; "
        if waiting and topics.DECISION in kinds:
            events = self.decisions.events_of(near[0].topic)
            waiting += "".join(f"{each.actor} has applied it; " for each in events if isinstance(each, Commit))
        pruned = ", unless it was pruned" if topics.MESSAGE in kinds and self.messages.prunes() else ""
        advice = f"{waiting}check it, or wait for the sync{pruned}"
        return NotFound(f"no {' or '.join(kinds)} here has the id '{one_line(prefix, 40)}'; {advice}")

    def close(self) -> None:
        if not any(ledger.is_open for ledger in self):
            return  # Taking the lock would make a local state for a node that was never used.
        with self._state.lock.if_possible():
            for ledger in self:
                ledger.close()
