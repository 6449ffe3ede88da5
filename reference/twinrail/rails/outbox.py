"""The events of one verb, from draft to journal to folder. All of it happens under the state lock."""

from __future__ import annotations

from twinrail.protocol.codec import seal
from twinrail.protocol.events import MESSAGES
from twinrail.rails.health import OK, Outcome
from twinrail.rails.rail import RailDown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from twinrail.ledger.ledger import Ledger
    from twinrail.protocol.events import Draft, Event
    from twinrail.rails.folder.rail import FolderRail


class Outbox:
    def __init__(
        self,
        ledgers: Mapping[str, Ledger],
        folders: Mapping[str, FolderRail],
        clock: Callable[[], float],
        new_id: Callable[[], str],
    ) -> None:
        self._ledgers, self._folders, self._clock, self._new_id = ledgers, folders, clock, new_id
        self._shard_as_left: dict[str, bool] = {}
        self._by_ledger: dict[str, list[Event]] = {}
        self.events: list[Event] = []
        self.outcomes: dict[str, Outcome] = {}
        """How each rail has taken them."""

    def add(self, draft: Draft, key: str | None = None) -> Event:
        """Give a draft its place in this machine's chain. Nothing is stored before the verb ends.

        It is signed with this machine's key, if there has ever been one, unless `key` names another that is held here.
        """
        ledger = draft.LEDGER
        book, earlier = self._ledgers[ledger], self._by_ledger.get(ledger)
        if earlier:
            seq, n, prev = earlier[-1].seq, earlier[-1].n, earlier[-1].hash
        else:
            # Another process may just have given this machine a key.
            if ledger != MESSAGES and not self._ledgers[MESSAGES].heads_are_current():
                self._ledgers[MESSAGES].refresh()
            self._shard_as_left[ledger] = ledger in self._folders and self._folders[ledger].as_left()
            if not book.heads_are_current() or not (self._shard_as_left[ledger] or ledger not in self._folders):
                book.refresh()
            mine = book.heads.get(book.machine)
            seq = max([head.seq for head in book.heads.values()], default=0)
            n, prev = (mine.n, mine.hash) if mine else (0, "")
        trust = book.trust(False)
        event = seal(
            draft, event_id=self._new_id(), actor=book.machine, now_s=self._clock(), seq=seq + 1, n=n + 1, prev=prev
        )
        if trust:
            event = trust.signed(event, key)
        self._by_ledger.setdefault(ledger, []).append(event)
        self.events.append(event)
        return event

    def store(self, *, catch_up: bool) -> Outcome:
        """Journal first, with one fsync a ledger, then the folder. Raises `StorageError` if the journal fails."""
        for ledger, events in self._by_ledger.items():
            # A commit counts only beside the answers that it names, so a power cut must not take this copy of them.
            if ledger != MESSAGES and any(event.type == "COMMIT" for event in events):
                self._ledgers[ledger].heard.make_durable(self._ledgers[ledger].heard.size())
        starts = {ledger: self._ledgers[ledger].append(events) for ledger, events in self._by_ledger.items()}
        outcome = OK
        for ledger, folder in self._folders.items():
            try:
                if ledger in starts:
                    folder.push(starts[ledger], self._by_ledger[ledger], checked=self._shard_as_left[ledger])
                elif catch_up:
                    folder.push()
            except RailDown as error:
                outcome = Outcome("down", str(error))
        return outcome
