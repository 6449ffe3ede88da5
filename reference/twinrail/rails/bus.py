"""The one way out. Every event goes to the journal, and from there to every rail."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping, Sequence

from twinrail.fleet.fleet import Beacon
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.shards import BusFolder
from twinrail.protocol.codec import seal
from twinrail.protocol.errors import Refused, StorageError, TwinrailError
from twinrail.protocol.event_types import Commit, Notice
from twinrail.protocol.events import MESSAGES, Draft, Event
from twinrail.protocol.names import ALL
from twinrail.quick import thread
from twinrail.rails.bookmark import forget_bookmark, has_bookmark
from twinrail.rails.folder.rail import FolderRail, behind
from twinrail.rails.health import FOLDER, OK, PULL, PUSH, SYNC, Health, RailOutcome
from twinrail.rails.rail import ALERT, CHAT, PRESENCE, SHORTEST_CALL_S, FullRail, Haul, Home, Parcel, Rail, RailDown
from twinrail.system.local_state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import RailState
    from twinrail.rails.cursor import RailCursor

# No command waits more than 10 s on rails. Pulling, pushing and announcing an outage share that, with room to start.
WAIT_S = 8.0
PULL_S = 5.0
ANNOUNCE_S = 1.0
TRANSFER_S = 240.0
"""For a whole history or a file, where a person or the monitor can wait."""
_OVERRUN_S = 0.3
_CATCH_UP_EVERY_S = 1.0
_BEACON_EVERY_S = 5.0
_NO_ANSWER = RailOutcome("down", "it gave no answer in time")


class Outbox:
    """The events of one verb, from draft to journal to folder. All of it happens under the state lock."""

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
        self.outcomes: dict[str, RailOutcome] = {}
        """How each rail has taken them."""

    def add(self, draft: Draft, key: str | None = None) -> Event:
        """Give a draft its place in this machine's chain. Nothing is stored before the verb ends.

        It is signed with this machine's key, if there has ever been one, unless `key` names another that is held here.
        """
        ledger = self._ledgers[draft.LEDGER]
        if earlier := self._by_ledger.get(ledger.name):
            seq, n, prev = earlier[-1].seq, earlier[-1].n, earlier[-1].hash
        else:
            self._find_heads(ledger)
            mine = ledger.heads.get(ledger.machine)
            seq = max([head.seq for head in ledger.heads.values()], default=0)
            n, prev = (mine.n, mine.hash) if mine else (0, "")
        trust, event_id = ledger.trust(), draft.fixed_id() or self._new_id()
        event = seal(
            draft, event_id=event_id, actor=ledger.machine, now_s=self._clock(), seq=seq + 1, n=n + 1, prev=prev
        )
        if trust:
            event = trust.signed(event, key)
        self._by_ledger.setdefault(ledger.name, []).append(event)
        self.events.append(event)
        return event

    def store(self, *, catch_up: bool) -> RailOutcome:
        """Journal first, with one fsync a ledger, then the folder. Raises `StorageError` if the journal fails."""
        starts, outcome = self._journal(), OK
        for name, folder in self._folders.items():
            try:
                if name in starts:
                    folder.push(starts[name], self._by_ledger[name], checked=self._shard_as_left[name])
                elif catch_up:
                    folder.push()
            except RailDown as error:
                outcome = RailOutcome("down", str(error))
        return outcome

    def _find_heads(self, ledger: Ledger) -> None:
        """Refresh the ledger, unless nothing else can have written in this machine's name."""
        # Another process may just have given this machine a key.
        if ledger.name != MESSAGES and not self._ledgers[MESSAGES].heads_are_current():
            self._ledgers[MESSAGES].refresh()
        folder = self._folders.get(ledger.name)
        self._shard_as_left[ledger.name] = as_left = folder is None or folder.as_left()
        if not (as_left and ledger.heads_are_current()):
            ledger.refresh()

    def _journal(self) -> dict[str, int]:
        """Where the events start in each journal. If one journal fails, the other gives its events back."""
        for name, events in self._by_ledger.items():
            # A commit counts only beside the answers that it names, so a power cut must not take this copy of them.
            if any(isinstance(event, Commit) for event in events):
                self._ledgers[name].make_copies_durable()
        starts: dict[str, int] = {}
        try:
            for name, events in self._by_ledger.items():
                starts[name] = self._ledgers[name].append(events)
        except StorageError:
            for name, start in starts.items():
                self._ledgers[name].take_back(start)
            raise
        return starts


class Bus:
    def __init__(
        self,
        state: State,
        folder: BusFolder,
        ledgers: Mapping[str, Ledger],
        open_cursors: Callable[[], list[RailCursor]],
        clock: Callable[[], float],
        new_id: Callable[[], str],
        warn: Callable[[str], None],
        on_written: Callable[[Collection[str]], None],
    ) -> None:
        """`open_cursors` gives one for each rail other than the folder.

        `on_written` is told which shards changed, once the lock is released.
        """
        self._state, self._ledgers, self._open_cursors = state, ledgers, open_cursors
        self._folder = folder if folder.shared else None
        self._clock, self.new_id, self._warn = clock, new_id, warn
        self._on_written = on_written
        self._folders = {name: FolderRail(state, folder, ledger) for name, ledger in ledgers.items() if folder.shared}
        self._cursors: list[RailCursor] | None = None
        self._pulled = (0.0, 0.0)
        """When the last pull began and ended, so that the push which follows gets only the time that is left."""
        self._caught_up_at = self._beacon_at = float("-inf")
        self._sync_fault = ""
        self._news: dict[str, str] = {}
        """What each rail has to tell the fleet."""
        self._owed: dict[int, bool] = {}
        """For each thread that is between `hold` and `let_go`: whether the other rails have something to take."""

    @property
    def cursors(self) -> list[RailCursor]:
        """Opened on first need, so a command that needs the folder alone never loads their code."""
        if self._cursors is None:
            cursors = self._open_cursors()
            for cursor in cursors:
                self._attached(cursor.rail)
            self._cursors = cursors
        return self._cursors

    @property
    def full_rails(self) -> list[FullRail]:
        return [cursor.rail for cursor in self.cursors if isinstance(cursor.rail, FullRail)]

    def has_alerts(self) -> bool:
        return any(cursor.alerts for cursor in self.cursors)

    def alerts_get_through(self) -> bool:
        """Whether it has an alert channel that took the last post."""
        health = Health(self._state)
        return any(cursor.alerts and PUSH not in health.faults(cursor.rail.name) for cursor in self.cursors)

    def held_alerts(self) -> list[Event]:
        """Those that none of its alert channels has posted, if they are all down."""
        if not self.has_alerts() or self.alerts_get_through():
            return []
        first, *others = ({x.hash: x for x in cursor.owed_alerts()} for cursor in self.cursors if cursor.alerts)
        return [event for name, event in first.items() if all(name in owed for owed in others)]

    def will_alert(self) -> bool:
        """Whether what is written now reaches an alert channel: at once, or through a run that has HUMAN_ALERT_CMD."""
        return self.has_alerts() or has_bookmark(self._state, ALERT)

    def folder_is_healthy(self) -> bool:
        return self._folder is not None and not self._folder.fault() and not Health(self._state).faults(FOLDER)

    def folder_behind(self) -> int:
        return sum(behind(self._state, name, self._ledgers[name].journal) for name in self._folders)

    def shard_is_whole(self, ledger: str) -> bool:
        """Of this machine's own, in which no gap shows here, since the journal has every event."""
        return ledger in self._folders and self._folders[ledger].is_whole()

    def outages(self) -> dict[str, str]:
        """Why each rail that is down is so."""
        return {rail: "; ".join(outage.ways.values()) for rail, outage in Health(self._state).outages.items()}

    def record_sync(self, fault: str) -> None:
        """Record why files that are written to the folder do not reach every peer, or with no `fault` that they do."""
        with self._state.lock:
            health = Health(self._state)
            health.record_sync(fault, self._clock())
            health.save(self._warn)

    def outbox(self) -> Outbox:
        return Outbox(self._ledgers, self._folders, self._clock, self.new_id)

    def store(self, outbox: Outbox, *, quiet: bool, catch_up: bool) -> None:
        """The journal, then the folder. Callers hold the state lock.

        If this raises, nothing was stored, unless the error says that the disk would not undo the write.
        The ledger that was not written to is looked after too, though not at every send of a burst.
        """
        if not quiet:
            self._start_cursors()
        if not self._folder:
            outbox.store(catch_up=False)
            return
        faults, now = Health(self._state).faults(FOLDER), self._clock()
        troubled, self._sync_fault = PUSH in faults, faults.get(SYNC, "")
        catch_up = catch_up or troubled or not 0 <= now - self._caught_up_at <= _CATCH_UP_EVERY_S
        outbox.outcomes[FOLDER] = outcome = outbox.store(catch_up=catch_up)
        if catch_up:
            self._caught_up_at = now
        if troubled or outcome.status != "ok":
            self._announce(PUSH, outbox.outcomes)

    def deliver(self, outbox: Outbox, *, quiet: bool, catch_up: bool, beacon: Callable[[], Beacon]) -> None:
        """Drive the other rails, with the lock released. `quiet` leaves them alone while the folder works."""
        self._pass_on()
        if not quiet or outbox.outcomes.get(FOLDER, _NO_ANSWER).status != "ok" or self._sync_fault:
            if thread.get_ident() in self._owed:
                self._owed[thread.get_ident()] = True
            elif self.cursors:
                outbox.outcomes.update(self._push(beacon if catch_up or self._beacon_is_due() else None))
                self._pass_on()
        if self._sync_fault and not quiet:
            self._warn(f"the folder was not syncing when last checked: {self._sync_fault}")

    def report(self, outbox: Outbox) -> dict[str, RailState]:
        """`ok`, `down` or `off` for each rail. It warns of those that did not take the events."""
        rails: dict[str, RailState] = {FOLDER: "off"}
        alerts = [cursor.rail.name for cursor in self._cursors or () if cursor.alerts]
        for name, outcome in outbox.outcomes.items():
            if not outcome.works:
                reason = outcome.reason.removesuffix(".")
                self._warn(f"the {name} rail is {outcome.status}: {reason}. It catches up at a later write or tick")
            if name not in alerts:
                rails[name] = "ok" if outcome.works else "down"
        return rails if len(rails) > 1 else {**rails, CHAT: "off"}

    def hold(self) -> None:
        """Until `let_go`, this thread neither reads nor drives the other rails."""
        self._owed[thread.get_ident()] = False

    def let_go(self) -> bool:
        """Whether the other rails have something to take."""
        return self._owed.pop(thread.get_ident())

    def receive(
        self, keep: Callable[[Rail, Haul], None], wanted: Callable[[RailCursor], bool]
    ) -> dict[str, RailOutcome]:
        """Read the rails. The caller must not hold the state lock, which `keep` needs."""
        cursors = [cursor for cursor in self.cursors if wanted(cursor)]
        if not cursors or thread.get_ident() in self._owed:
            return {}
        began = time.monotonic()
        outcomes = _each(cursors, lambda cursor: cursor.pull(began + PULL_S, keep), began + PULL_S)
        self._pulled = (began, time.monotonic())
        if self._announce(PULL, outcomes):
            self._pass_on()
        for name, outcome in outcomes.items():
            if not outcome.works:
                self._warn(f"cannot read all of the {name} rail: {outcome.reason}")
        return outcomes

    def poll(self, keep: Callable[[Rail, Haul], None], wanted: Callable[[RailCursor], bool], within_s: float) -> float:
        """`receive`, from the rails whose turn it is. Returns the time until the next turn.

        A post that a service has held back goes first, or the read would take the request that it is waiting for.
        """
        cursors = [cursor for cursor in self.cursors if wanted(cursor)]
        mine = [cursor for cursor in cursors if cursor.turns.take(within_s)]
        if any(cursor.is_throttled(PUSH) for cursor in mine):
            self._push(None)
            self._pass_on()
        self.receive(keep, mine.__contains__)
        return min((cursor.turns.left_s(within_s) for cursor in cursors), default=float("inf"))

    def transfer(self, keep: Callable[[Rail, Haul], None], added: Collection[str]) -> None:
        """Give minutes to the full rails that were just `added`, and to those that answer and need the time."""
        answering = (rail for rail in self.full_rails if PULL not in Health(self._state).faults(rail.name))
        names = {*added, *(rail.name for rail in answering if rail.needs_time())}
        for cursor in (cursor for cursor in self.cursors if cursor.is_full and cursor.rail.name in names):
            deadline, name = time.monotonic() + TRANSFER_S, cursor.rail.name
            cursor.forgive()
            outcome = cursor.pull(deadline, keep)
            self._announce(PULL, {name: outcome})
            if outcome.works:
                self._announce(PUSH, {name: cursor.push(deadline, hurry=True, beacon=None)})

    def probe(self, rails: Sequence[Rail], beacon: Beacon) -> dict[str, str]:
        """Post a test line on each rail and read from it. For each: why it failed, or nothing."""
        began, machine = time.monotonic(), self._ledgers[MESSAGES].machine
        # Before a full rail can post, it may have to fetch what this machine once wrote.
        ends = {self._attached(x).name: began + (TRANSFER_S if isinstance(x, FullRail) else PULL_S) for x in rails}
        latest = max(ends.values(), default=began)
        outcomes = _side_by_side(rails, lambda rail: _probe(rail, machine, beacon, ends[rail.name]), latest)
        ended = time.monotonic()
        self._pulled = (max(began, ended - PULL_S), ended)
        for name, outcome in outcomes.items():
            if outcome.works and outcome.reason:
                self._warn(f"the {name} rail takes posts, but {outcome.reason}")
        return {name: "" if outcome.works else outcome.reason for name, outcome in outcomes.items()}

    def reopen(self, forget: str | None = None, *, keep_backlog: bool = False) -> None:
        """Take up a change in the set of rails. `forget` names one that is gone, with its bookmark and its outage.

        With `keep_backlog`, the next rail of that name posts what this one has not.
        """
        for cursor in self._cursors or ():
            cursor.rail.close()
        self._cursors, self._beacon_at = None, float("-inf")
        if forget:
            with self._state.lock:
                forget_bookmark(self._state, forget, keep_backlog=keep_backlog)
                health = Health(self._state)
                health.forget(forget)
                health.save(self._warn)

    def _attached(self, rail: Rail) -> Rail:
        def announce(text: str) -> None:
            self._warn(text)
            self._news[rail.name] = text

        if isinstance(rail, FullRail):
            rail.attach(Home(self._ledgers[MESSAGES].machine, self._state, self._warn, announce))
        return rail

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
        """Each event shows that this machine lives, so a burst of them needs one beacon."""
        return not 0 <= self._clock() - self._beacon_at < _BEACON_EVERY_S

    def _push(self, make_beacon: Callable[[], Beacon] | None) -> dict[str, RailOutcome]:
        now, (began, ended) = time.monotonic(), self._pulled
        deadline = now + WAIT_S - (ended - began if now - ended < PULL_S else 0)
        hurry = not self.folder_is_healthy()
        beacon = make_beacon() if make_beacon and any(each.rail.two_way for each in self.cursors) else None
        pushed = _each(self.cursors, lambda cursor: cursor.push(deadline, hurry=hurry, beacon=beacon), deadline)
        if make_beacon and all(outcome.works for outcome in pushed.values()):
            self._beacon_at = self._clock()
        if self._announce(PUSH, pushed):
            living = [cursor for cursor in self.cursors if pushed[cursor.rail.name].works]
            until = max(deadline, time.monotonic() + ANNOUNCE_S)
            _each(living, lambda cursor: cursor.push(until, hurry=hurry, beacon=None), until)
        return pushed

    def _announce(self, way: str, outcomes: Mapping[str, RailOutcome]) -> bool:
        """Put a notice into the journal for each rail that went down or came back. Returns whether there was any.

        It follows a verb's own events, so a failure is a warning, and the next outcome brings the same news.
        """
        if all(outcome.works for outcome in outcomes.values()) and not (self._news or Health(self._state).outages):
            return False
        outbox = self.outbox()
        try:
            with self._state.lock:
                health = Health(self._state)
                for rail, text in health.record(way, outcomes, self._ledgers[MESSAGES].machine, self._clock()).items():
                    if notice := self._notice(rail, text):
                        outbox.add(notice)
                while self._news:
                    rail, text = self._news.popitem()
                    outbox.add(Notice(to=[ALL], human=False, rail=rail, text=text))
                if outbox.events:
                    self._start_cursors()
                    outbox.store(catch_up=False)
                health.save(self._warn)
        except Refused:
            pass  # Only a member has a voice. One that is joining says it once it has its key.
        except (TwinrailError, OSError) as error:
            self._warn(f"cannot record a rail's state: {error}")
        return bool(outbox.events)

    def _notice(self, rail: str, text: str) -> Draft | None:
        """It is mail where another rail carries mail, a line where there is only a chat, and else for the human."""
        others = [cursor for cursor in self.cursors if cursor.rail.name != rail]
        if (self._folder and rail != FOLDER) or any(cursor.rail.two_way for cursor in others):
            return Notice(to=[ALL], human=False, rail=rail, text=text)
        return Notice(to=[], human=all(cursor.alerts for cursor in others), rail=rail, text=text) if others else None


def _probe(rail: Rail, machine: str, beacon: Beacon, deadline: float) -> RailOutcome:
    """Post one line, outside the journal, and read a page. No cursor moves.

    An `ok` with a reason warns about the human's replies. An alert channel is of use even without them.
    """
    parcel = Parcel(PRESENCE, beacon.line, f"{machine} tests its {rail.name} rail")
    try:
        rail.push([parcel], {}, deadline - time.monotonic())
        if rail.two_way:
            rail.pull({}, max(deadline - time.monotonic(), SHORTEST_CALL_S))
    except RailDown as error:
        return RailOutcome("down", str(error))
    try:
        why = rail.why_deaf(max(deadline - time.monotonic(), SHORTEST_CALL_S))
    except RailDown as error:
        return RailOutcome("ok", f"whether your replies can be read there is not known: {error}")
    return RailOutcome("down" if rail.two_way else "ok", f"your replies cannot be read there: {why}") if why else OK


def _side_by_side(
    rails: Sequence[Rail], work: Callable[[Rail], RailOutcome], deadline: float
) -> dict[str, RailOutcome]:
    """One rail that hangs, even in a name lookup that no timeout covers, holds up neither the others nor the caller."""
    outcomes: dict[str, RailOutcome] = {}
    errors: list[BaseException] = []

    def run(rail: Rail, busy: thread.LockType) -> None:
        try:
            outcomes[rail.name] = work(rail)
        except BaseException as error:
            errors.append(error)
        busy.release()

    here = [rail for rail in rails if not rail.waits] or [rail for rail in rails if rail.keeps_time][:1]
    running = [(rail, thread.allocate_lock()) for rail in rails if rail not in here]
    for rail, busy in running:
        busy.acquire()
        thread.start_new_thread(run, (rail, busy))
    for rail in here:
        outcomes[rail.name] = work(rail)
    for _, busy in running:
        busy.acquire(timeout=max(0.0, deadline + _OVERRUN_S - time.monotonic()))
    if errors:
        raise errors[0]
    return {rail.name: outcomes.get(rail.name, _NO_ANSWER) for rail in rails}


def _each(
    cursors: Sequence[RailCursor], work: Callable[[RailCursor], RailOutcome], deadline: float
) -> dict[str, RailOutcome]:
    by_name = {cursor.rail.name: cursor for cursor in cursors}
    return _side_by_side([cursor.rail for cursor in cursors], lambda rail: work(by_name[rail.name]), deadline)
