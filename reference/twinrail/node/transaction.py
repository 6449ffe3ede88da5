"""The way out. Every verb that writes does it inside `with context.write(LEDGER) as tx:`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.own_files import OwnPresence
from twinrail.fleet.workplace import Workplace
from twinrail.ledger.ledgers import Ledgers
from twinrail.node.heartbeat import BUSY, Heartbeat
from twinrail.node.missing import Missing
from twinrail.node.receiving import Receiver
from twinrail.protocol.errors import Refused, StorageError, TwinrailError, check_complete, enforce
from twinrail.protocol.event_types import Escalate
from twinrail.protocol.events import Draft, Event
from twinrail.protocol.names import ALL, inbox
from twinrail.protocol.projects import Project
from twinrail.protocol.record import cached_property
from twinrail.protocol.rooms.pace import check_stop
from twinrail.rails.bus import Bus
from twinrail.system.local_state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import RailState


class Transaction:
    """What a verb reads and adds while it holds the state lock. Queries do not see what it has added."""

    def __init__(
        self,
        agent: str,
        workplace: Workplace,
        ledgers: Ledgers,
        missing: Missing,
        bus: Bus,
        fleet: Callable[[], FleetView],
        warn: Callable[[str], None],
        dry: bool,
    ) -> None:
        self.machine, self.agent = ledgers.messages.machine, agent
        self.inbox = inbox(self.machine, agent)
        self.ledgers, self.decisions, self.messages = ledgers, ledgers.decisions, ledgers.messages
        self.missing, self.dry, self.warn, self.new_id = missing, dry, warn, bus.new_id
        self.outbox = bus.outbox()
        self.rails: dict[str, RailState] = {}
        """Once the block has ended: `ok`, `down` or `off` for each rail."""
        self._bus, self._read_fleet, self._workplace = bus, fleet, workplace

    @cached_property
    def fleet(self) -> FleetView:
        return self._read_fleet()

    @cached_property
    def project(self) -> Project:
        return self._workplace.project()

    @cached_property
    def within(self) -> str:
        return self._workplace.within()

    @property
    def events(self) -> list[Event]:
        """Those added so far."""
        return self.outbox.events

    def add(self, *drafts: Draft, key: str | None = None) -> list[Event]:
        """Seal drafts, or refuse all of them during a stop. `key` signs them in place of this machine's usual one."""
        for room in {draft.addressee() for draft in drafts if draft.halts()}:
            self.check_stop(room)
        return [] if self.dry else [self.outbox.add(self._completed(draft), key) for draft in drafts]

    def check_stop(self, room: str = ALL) -> None:
        """`add` asks this itself. A verb asks sooner where a stop should outrank its own refusals."""
        if self.agent:
            enforce(check_stop(self.messages.stops(), room))
            enforce(check_complete(self.missing.closed_shards(), "act as an agent", "a stop"))

    def reaches_human(self) -> bool:
        """Whether a question that is written now gets to a person: over a rail here, or from another machine."""
        bus = self._bus
        return bool(bus.cursors) or bus.will_alert() or any(each.alerts for each in self.fleet.presence.values())

    def warn_if_unheard(self) -> None:
        if not self.reaches_human():
            self.warn("nothing tells the human of this: set HUMAN_ALERT_CMD, or run `twinrail rail add URL --alerts`")

    def _completed(self, draft: Draft) -> Draft:
        """A question says how it can be answered, and whether another machine has to bring it to the human."""
        if not isinstance(draft, Escalate):
            return draft
        question = draft if self._bus.will_alert() else draft.replace(unheard=True)
        trust = self.ledgers.trust()
        return trust.with_instructions(question) if trust else question


class Writer:
    def __init__(
        self,
        workplace: Workplace,
        state: State,
        ledgers: Ledgers,
        receiver: Receiver,
        missing: Missing,
        bus: Bus,
        presence: OwnPresence,
        heartbeat: Heartbeat,
        post_to_board: Callable[[], bool],
        fleet: Callable[[], FleetView],
        warn: Callable[[str], None],
    ) -> None:
        self._workplace, self._lock, self._ledgers, self._receiver = workplace, state.lock, ledgers, receiver
        self._presence, self._heartbeat, self._fleet, self._warn = presence, heartbeat, fleet, warn
        self._bus, self._missing, self._post_to_board = bus, missing, post_to_board

    @contextmanager
    def write(
        self, *ledgers: str, fresh: bool = False, quiet: bool = False, upkeep: bool = False, dry: bool = False
    ) -> Iterator[Transaction]:
        """Refresh `ledgers`, run the block under the state lock, store what it added, and then drive the rails.

        What was added before a `Refused` is sent all the same; any other error discards it. Once the journal has
        the events nothing fails any more, so a caller that sees an error may retry.

        `fresh` says that the caller has just refreshed. `quiet` is for bookkeeping, which leaves the other rails
        alone while the folder works, unless it calls the human. `upkeep` lets the rails catch up even with nothing
        new. Those two are the machine's doing, not its agent's, so no stop applies and no heartbeat follows. `dry`
        stores nothing.
        """
        if ledgers and not fresh:
            self._receiver.refresh(*ledgers)
        acting = not (quiet or upkeep)
        agent = self._workplace.agent if acting else ""
        tx = Transaction(agent, self._workplace, self._ledgers, self._missing, self._bus, self._fleet, self._warn, dry)
        refusal = None
        with self._lock:
            for name in ledgers:
                self._ledgers.by_name[name].refresh()
            try:
                yield tx
            except Refused as error:
                refusal = error
            quiet = quiet and not any(event.needs_human() for event in tx.events)
            if sending := not dry and (upkeep or bool(tx.events)):
                self._bus.store(tx.outbox, quiet=quiet, catch_up=upkeep)
        if sending:
            with self.after_storing():
                self._bus.deliver(tx.outbox, quiet=quiet, catch_up=upkeep, beacon=self._presence.beacon)
            tx.rails = self._bus.report(tx.outbox)
        if any(event.board for event in tx.events):
            tx.rails["board"] = "down"
            with self.after_storing():
                tx.rails["board"] = "ok" if self._post_to_board() else "down"
        if sending and not upkeep:  # Marking mail as read counts too, or a copy of this machine could take it unseen.
            with self.after_storing():
                self._presence.show_if_due()
        if acting and not dry:
            self.beat()
        if refusal:
            raise refusal

    @contextmanager
    def after_storing(self) -> Iterator[None]:
        """For work that follows a transaction. Its events stand, so a failure now is a warning."""
        try:
            yield
        except (TwinrailError, OSError) as error:
            self._warn(f"what was written stands, but what should follow it has to wait: {error}")

    @contextmanager
    def in_passing(self, otherwise: str) -> Iterator[None]:
        """For what a query writes on its way. A machine that cannot write, or whose word no longer counts, may read."""
        try:
            yield
        except (Refused, StorageError) as error:
            self._warn(f"{otherwise}: {error}")

    def catch_up(self) -> None:
        """Drive the rails with nothing new to say."""
        with self.write(upkeep=True):
            pass

    @contextmanager
    def batch(self) -> Iterator[None]:
        """The transactions in this block read no rail, and then wait on the rails once for all that they wrote."""
        self._bus.hold()
        try:
            yield
        finally:
            if self._bus.let_go():
                with self.after_storing():
                    self.catch_up()

    def beat(self, activity: str = BUSY) -> None:
        """Show that this agent lives. That can take events: its profile, with no folder, and a floor's lease."""
        try:
            if renewals := self._heartbeat.beat(activity):
                with self.write(upkeep=True) as tx:
                    tx.add(*renewals)
        except (TwinrailError, OSError) as error:
            self._warn(f"this agent may look quiet to others: {error}")
