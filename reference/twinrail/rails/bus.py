"""bus_send: the one way out. Every event goes to the journal, and from there to every rail."""

from __future__ import annotations

import threading
import time

from twinrail.protocol.errors import StorageError
from twinrail.protocol.events import MESSAGES, Draft, legacy_draft
from twinrail.protocol.names import ALL
from twinrail.rails.folder.rail import FolderRail
from twinrail.rails.health import FOLDER, SYNC, Health, Outcome, folder_is_healthy
from twinrail.rails.outbox import Outbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping, Sequence

    from twinrail.ledger.ledger import Ledger
    from twinrail.ledger.logs.shards import BusFolder
    from twinrail.rails.cursor import RailCursor
    from twinrail.rails.rail import Haul, Rail
    from twinrail.system.state import State

    Beacon = Callable[[], tuple[bytes, float]]
    """Gives this machine's presence, and how often a chat may be bothered with it."""
    OpenRails = Callable[[], tuple[Sequence[Rail], Sequence[Rail]]]
    """The rails between machines, and those to the human."""

# No command waits more than 10 s on rails. Pulling, pushing and announcing an outage share that, with room to start.
WAIT_S = 8.0
PULL_S = 5.0
ANNOUNCE_S = 1.0
_OVERRUN_S = 0.3
_CATCH_UP_EVERY_S = 1.0
_BEACON_EVERY_S = 5.0


class Bus:
    def __init__(
        self,
        state: State,
        folder: BusFolder,
        ledgers: Mapping[str, Ledger],
        open_rails: OpenRails,
        clock: Callable[[], float],
        new_id: Callable[[], str],
        warn: Callable[[str], None],
        on_written: Callable[[Collection[str]], None] = lambda paths: None,
    ) -> None:
        """`on_written` is told which shards changed, once the lock is released."""
        self._state, self._ledgers, self._open_rails = state, ledgers, open_rails
        self._folder = folder if folder.shared else None
        self._clock, self.new_id, self._warn = clock, new_id, warn
        self._on_written = on_written
        self._folders = {name: FolderRail(state, folder, ledger) for name, ledger in ledgers.items() if folder.shared}
        self._cursors: list[RailCursor] | None = None
        self._pulled = (0.0, 0.0)
        """When the last pull began and ended, so that the push which follows gets only the time that is left."""
        self._caught_up_at = self._beacon_at = float("-inf")
        self._sync_fault = ""
        self._owed: dict[int, bool] = {}
        """For each thread that is between `hold` and `let_go`: whether the other rails have something to take."""

    @property
    def cursors(self) -> list[RailCursor]:
        """Opened on first need, so a machine with the folder alone never loads their code."""
        if self._cursors is None:
            rails, alerts = self._open_rails()
            if rails or alerts:
                from twinrail.rails.cursor import RailCursor
            self._cursors = [
                RailCursor(rail, self._state, self._ledgers, self._clock, alerts=rail in alerts)
                for rail in (*rails, *alerts)
            ]
        return self._cursors

    def has_alerts(self) -> bool:
        return any(cursor.alerts for cursor in self.cursors)

    def will_alert(self) -> bool:
        """Whether what is written now reaches an alert channel: at once, or through a run that has HUMAN_ALERT_CMD."""
        from twinrail.rails.registry import ALERT, place_note

        return self.has_alerts() or bool(self._state.load(place_note(ALERT, "push")))

    def folder_is_healthy(self) -> bool:
        return self._folder is not None and folder_is_healthy(self._state, self._folder)

    def folder_behind(self) -> int:
        return sum(folder.behind() for folder in self._folders.values())

    def outages(self) -> dict[str, str]:
        """Why each rail that is down is so."""
        return {rail: "; ".join(outage["ways"].values()) for rail, outage in Health(self._state).outages.items()}

    def note_sync(self, fault: str) -> None:
        """Record why files that are written to the folder do not reach every peer, or with no `fault` that they do."""
        with self._state.lock:
            health = Health(self._state)
            health.note_sync(fault, self._clock())
            health.save()

    def outbox(self) -> Outbox:
        return Outbox(self._ledgers, self._folders, self._clock, self.new_id)

    def store(self, outbox: Outbox, *, quiet: bool, catch_up: bool) -> None:
        """The journal, then the folder. Callers hold the state lock. If this raises, nothing was stored.

        The ledger that was not written to is looked after too, though not at every send of a burst.
        """
        if not quiet:
            self._start_cursors()
        if not self._folder:
            outbox.store(catch_up=False)
            return
        ways, now = Health(self._state).outages.get(FOLDER, {}).get("ways", {}), self._clock()
        troubled, self._sync_fault = "push" in ways, ways.get(SYNC, "")
        catch_up = catch_up or troubled or not 0 <= now - self._caught_up_at <= _CATCH_UP_EVERY_S
        outbox.outcomes[FOLDER] = outcome = outbox.store(catch_up=catch_up)
        if catch_up:
            self._caught_up_at = now
        if troubled or outcome.status != "ok":
            self._announce("push", outbox.outcomes)

    def deliver(self, outbox: Outbox, *, quiet: bool, catch_up: bool, beacon: Beacon) -> None:
        """Drive the other rails, with the lock released. `quiet` leaves them alone while the folder works."""
        self._pass_on()
        if not quiet or outbox.outcomes.get(FOLDER, _DOWN).status != "ok" or self._sync_fault:
            if threading.get_ident() in self._owed:
                self._owed[threading.get_ident()] = True
            elif self.cursors:
                self._push(outbox.outcomes, beacon if catch_up or self._beacon_is_due() else None)
                self._pass_on()
        if self._sync_fault and not quiet:
            self._warn(f"the folder was not syncing when last checked: {self._sync_fault}")

    def hold(self) -> None:
        """Until `let_go`, this thread neither reads nor drives the other rails."""
        self._owed[threading.get_ident()] = False

    def let_go(self) -> bool:
        """Whether the other rails have something to take."""
        return self._owed.pop(threading.get_ident())

    def receive(self, keep: Callable[[Rail, Haul], None], wanted: Callable[[RailCursor], bool]) -> dict[str, Outcome]:
        """Read the rails. The caller must not hold the state lock, which `keep` needs."""
        cursors = [cursor for cursor in self.cursors if wanted(cursor)]
        if not cursors or threading.get_ident() in self._owed:
            return {}
        began = time.monotonic()
        outcomes = _each(cursors, lambda cursor: cursor.pull(began + PULL_S, keep), began + PULL_S)
        self._pulled = (began, time.monotonic())
        if self._announce("pull", outcomes):
            self._pass_on()
        for name, outcome in outcomes.items():
            if outcome.status in ("down", "behind"):
                self._warn(f"cannot read all of the {name} rail: {outcome.reason}")
        return outcomes

    def probe(self, rails: Sequence[Rail], presence: bytes) -> dict[str, str]:
        """Post a test line on each rail and read from it. For each: why it failed, or nothing."""
        from twinrail.rails.cursor import probe

        began, machine = time.monotonic(), self._ledgers[MESSAGES].machine
        outcomes = _side_by_side(rails, lambda rail: probe(rail, machine, presence, began + PULL_S), began + PULL_S)
        self._pulled = (began, time.monotonic())
        return {name: outcome.reason for name, outcome in outcomes.items()}

    def reopen(self, forget: str | None = None) -> None:
        """Take up a change in the set of rails. `forget` names one that is gone, with its place and its outage."""
        for cursor in self._cursors or ():
            cursor.rail.close()
        self._cursors, self._beacon_at = None, float("-inf")
        if forget:
            from twinrail.rails.cursor import forget_place

            with self._state.lock:
                forget_place(self._state, forget)
                health = Health(self._state)
                health.forget(forget)
                health.save()

    def _pass_on(self) -> None:
        paths = []
        for folder in self._folders.values():
            if folder.written:
                written, folder.written = folder.written, set()
                paths += sorted(written)
        if paths:
            self._on_written(paths)

    def _start_cursors(self) -> None:
        for cursor in self.cursors:
            cursor.start()

    def _beacon_is_due(self) -> bool:
        """Each event is a sign of life too, so a burst of them needs one beacon."""
        return not 0 <= self._clock() - self._beacon_at < _BEACON_EVERY_S

    def _push(self, outcomes: dict[str, Outcome], beacon: Beacon | None) -> None:
        with self._state.lock:
            self._start_cursors()
        now, (began, ended) = time.monotonic(), self._pulled
        deadline = now + WAIT_S - (ended - began if now - ended < PULL_S else 0)
        hurry = not self.folder_is_healthy()
        sign, every_s = beacon() if beacon and any(each.rail.two_way for each in self.cursors) else (None, 0.0)

        def push(cursors: Sequence[RailCursor], until: float, sign: bytes | None) -> dict[str, Outcome]:
            return _each(
                cursors, lambda cursor: cursor.push(until, hurry=hurry, beacon=sign, beacon_every_s=every_s), until
            )

        pushed = push(self.cursors, deadline, sign)
        outcomes.update(pushed)
        if beacon and all(outcome.status in ("ok", "idle") for outcome in pushed.values()):
            self._beacon_at = self._clock()
        if self._announce("push", pushed):
            living = [cursor for cursor in self.cursors if pushed[cursor.rail.name].status in ("ok", "idle")]
            push(living, max(deadline, time.monotonic() + ANNOUNCE_S), None)

    def _announce(self, way: str, outcomes: Mapping[str, Outcome]) -> bool:
        """Put a notice into the journal for each rail that went down or came back, if another rail can carry it."""
        with self._state.lock:
            health, outbox = Health(self._state), self.outbox()
            news = health.note(way, outcomes, self._ledgers[MESSAGES].machine, self._clock())
            try:
                for rail, text in news:
                    for notice in self._notices(rail, text):
                        outbox.add(notice)
                if outbox.events:
                    self._start_cursors()
                    outbox.store(catch_up=False)
                health.save()
            except (StorageError, OSError) as error:
                self._warn(f"cannot record a rail's state: {error}")
        return bool(outbox.events)

    def _notices(self, rail: str, text: str) -> list[Draft]:
        """It is mail where another rail carries mail, a line where there is only a chat, and else for the human."""
        others = [cursor for cursor in self.cursors if cursor.rail.name != rail]
        as_mail = (self._folder and rail != FOLDER) or any(cursor.rail.two_way for cursor in others)
        fields = {"to": [ALL] if as_mail else [], "human": not as_mail and all(cursor.alerts for cursor in others)}
        return [legacy_draft("NOTICE", {**fields, "rail": rail, "text": text})] if as_mail or others else []

    def report(self, outbox: Outbox) -> dict[str, str]:
        """`ok`, `down` or `off` for each rail. It warns of those that did not take the events."""
        rails = {FOLDER: "off"}
        alerts = [cursor.rail.name for cursor in self._cursors or () if cursor.alerts]
        for name, outcome in outbox.outcomes.items():
            works = outcome.status in ("ok", "idle")
            if not works:
                self._warn(
                    f"the {name} rail is {outcome.status}: {outcome.reason}. It catches up at a later write or tick"
                )
            if name not in alerts:
                rails[name] = "ok" if works else "down"
        return rails if len(rails) > 1 else {**rails, "chat": "off"}


_DOWN = Outcome("down", "it gave no answer in time")


def _side_by_side(rails: Sequence[Rail], work: Callable[[Rail], Outcome], deadline: float) -> dict[str, Outcome]:
    """One rail that hangs, even in a name lookup that no timeout covers, holds up neither the others nor the caller."""
    outcomes: dict[str, Outcome] = {}
    errors: list[BaseException] = []

    def run(rail: Rail) -> None:
        try:
            outcomes[rail.name] = work(rail)
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=run, args=(rail,), daemon=True) for rail in rails if rail.waits]
    for thread in threads:
        thread.start()
    for rail in rails:
        if not rail.waits:
            outcomes[rail.name] = work(rail)
    for thread in threads:
        thread.join(max(0.0, deadline + _OVERRUN_S - time.monotonic()))
    if errors:
        raise errors[0]
    return {rail.name: outcomes.get(rail.name, _DOWN) for rail in rails}


def _each(cursors: Sequence[RailCursor], work: Callable[[RailCursor], Outcome], deadline: float) -> dict[str, Outcome]:
    by_name = {cursor.rail.name: cursor for cursor in cursors}
    return _side_by_side([cursor.rail for cursor in cursors], lambda rail: work(by_name[rail.name]), deadline)
