"""The parts of one machine, wired together. Verbs take the context, and the layers below only its parts."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.own_files import OwnPresence
from twinrail.fleet.settings import Settings, bus_folder, local_states
from twinrail.fleet.shared_files import SharedFiles
from twinrail.fleet.syncthing.link import Scans
from twinrail.fleet.workplace import Workplace, work_tree_top
from twinrail.ledger.ledgers import Ledgers
from twinrail.node.heartbeat import Heartbeat
from twinrail.node.missing import Missing
from twinrail.node.receiving import Receiver
from twinrail.node.transaction import Transaction, Writer
from twinrail.protocol.content import Content
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import enforce
from twinrail.protocol.names import BOARD_PREFIX, inbox
from twinrail.protocol.projects import Code, Project
from twinrail.protocol.record import cached_property
from twinrail.protocol.rooms.participants import check_human
from twinrail.protocol.tasks.guards import was_scanned
from twinrail.protocol.tasks.state import TaskState
from twinrail.protocol.topics import DECISION, POSTS, TASK
from twinrail.rails.bus import Bus
from twinrail.rails.rail import Rail
from twinrail.system.files import Files, look_again
from twinrail.system.local_state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from twinrail.fleet.syncthing.api import SyncthingApi
    from twinrail.ledger.trust.trust import Trust
    from twinrail.node.mail.board import Board
    from twinrail.node.operations.views import Action
    from twinrail.node.tasks.views import Launcher, Task
    from twinrail.rails.cursor import RailCursor

    class Deferred(Protocol):
        """What everyday commands seldom need. `Node` gives an object whose methods import it when they are called."""

        def open_rails(self, settings: Settings, state: State) -> tuple[list[Rail], list[Rail]]: ...
        def open_cursors(self, context: Context, rails: Sequence[Rail], alerts: Sequence[Rail]) -> list[RailCursor]: ...
        def open_syncthing(self, address: str, key: str, timeout_s: float) -> SyncthingApi: ...
        def make_trust(self, context: Context) -> Trust: ...
        def make_board(self, context: Context) -> Board: ...
        def find_risks(self, fleet: FleetView, settings: Settings, parts: Sequence[object]) -> list[str]: ...
        def overlooked_risks(self, fleet: FleetView, settings: Settings, state: DecisionState) -> list[str]: ...
        def advance_plans(self, context: Context, dry: bool) -> list[Action]: ...
        def tend_tasks(self, context: Context, tx: Transaction) -> list[Action]: ...
        def describe_task(self, context: Context, state: TaskState) -> Task: ...
        def briefing(self, context: Context, id: str) -> str | None: ...
        def start_worker(self, settings: Settings, state: State, launcher: Launcher) -> str: ...
        def record_replies(self, tx: Transaction, trust: Trust) -> list[Action]: ...
        def see_off(self, context: Context, departed: Mapping[str, str], dry: bool) -> list[Action]: ...
        def warn_of_left_behind(self, context: Context, starting: bool) -> None: ...
        def read_code(self, top: str, warn: Callable[[str], None]) -> Code | None: ...
        def vacate_seats(self, context: Context, *leaving: str) -> None: ...


_REPEAT_WARNING_AFTER_S = 3600.0
_MAX_WARNINGS_KEPT = 1000


class Context:
    def __init__(
        self,
        settings: Settings,
        deferred: Deferred,
        *,
        clock: Callable[[], float],
        new_id: Callable[[], str],
        files: Files,
        rails: Sequence[Rail] | None,
        alert_rails: Sequence[Rail] | None,
        on_warning: Callable[[str], None],
        on_progress: Callable[[int, int], None],
    ) -> None:
        self.settings, self.deferred, self.clock, self.new_id, self.files = settings, deferred, clock, new_id, files
        self.machine, self.agent = machine, agent = settings.machine, settings.agent
        self.inbox = inbox(machine, agent)
        self._given_rails, self._on_warning = (rails, alert_rails), on_warning
        self._warned_s: dict[str, float] = {}
        self._rails_stamp: object = None
        self.finishing: list[Callable[[], object]] = []
        """Each waits for the read marks that an asyncio watch has left to a thread."""

        self.state = state = State(files, settings.local_folder)
        self.folder = folder = bus_folder(settings, state, self.warn, self._look_around)
        self.scans = Scans(settings, state, deferred.open_syncthing, self.warn)
        self.ledgers = ledgers = Ledgers(machine, state, folder, on_progress, lambda: deferred.make_trust(self))
        self.decisions, self.messages = ledgers.decisions, ledgers.messages

        self.bus = Bus(state, folder, ledgers.by_name, self._open_cursors, clock, new_id, self.warn, self.scans.ask)
        self.presence = OwnPresence(state, folder, self.fleet, clock, self.scans.ask, self.warn)
        self.receiver = Receiver(state, folder, ledgers, self.bus, self.presence, self.fleet, clock, self.warn)
        self.missing = Missing(state, folder, ledgers, self.bus, self.fleet, self.receiver.dismissed)
        self.heartbeat = Heartbeat(agent, state, folder, ledgers.messages, self.fleet, clock, self.warn)
        self.workplace = Workplace(files, os.fspath(settings.work_dir), agent, self.warn)
        self.writer = Writer(
            self.workplace,
            state,
            ledgers,
            self.receiver,
            self.missing,
            self.bus,
            self.presence,
            self.heartbeat,
            self.post_to_board,
            self.fleet,
            self.warn,
        )
        self.refresh, self.write = self.receiver.refresh, self.writer.write
        self.start_worker = partial(deferred.start_worker, settings, state)

    def fleet(self) -> FleetView:
        """As it is at this moment."""
        wrote_s, keyring = self.ledgers.last_written_s(), self.ledgers.keyring
        read_shared = partial(SharedFiles, self.state, self.folder, self.warn)
        return FleetView(self.machine, self.state, read_shared, self.clock(), wrote_s, self.warn, keyring)

    @cached_property
    def board(self) -> Board:
        return self.deferred.make_board(self)

    def take_in_board(self) -> None:
        """Make events of its new entries. Most fleets have no board."""
        if any(name.lower().startswith(BOARD_PREFIX) for name in self.folder.names()):
            self.board.take_in(self.writer)

    def post_to_board(self) -> bool:
        """False if something has to wait."""
        return self.board.post() if self.messages.current(POSTS + self.machine) else True

    @property
    def project(self) -> Project:
        """The one that what is made here belongs to."""
        return self.workplace.project()

    @property
    def within(self) -> str:
        """The project that limits what this caller gets. Empty for the human."""
        return self.workplace.within()

    def code(self, folder: str | None = None) -> Code | None:
        """Of the working folder, or another. It runs git, so ask before a transaction and not in one."""
        top = work_tree_top(self.files, folder or self.workplace.folder)
        return self.deferred.read_code(top, self.warn) if top else None

    def names_a_task(self, given: str) -> bool:
        """For the verbs that take a decision too."""
        self.refresh()
        return self.ledgers.find(given, DECISION, TASK).kind == TASK

    def find_risks(self, parts: Sequence[object]) -> list[str]:
        return self.deferred.find_risks(self.fleet(), self.settings, parts)

    def advance_plans(self, dry: bool = False) -> list[Action]:
        """Start or block the tasks whose wait is over. Call it after a refresh, and outside a transaction."""
        return self.deferred.advance_plans(self, dry) if self.messages.has_waiting() else []

    def vacate_seats(self) -> None:
        """Let the agents here whose hosts have ended go quiet. Call it outside a transaction."""
        if os.path.exists(self.state.path("seats.json")):
            with self.writer.in_passing("an agent whose host has ended may still look live"):
                self.deferred.vacate_seats(self)

    def briefing(self, state: TaskState) -> str | None:
        """What a holder is told besides the task's text. None while it must not be shown the task."""
        task, is_held = state.task, state.leg and state.leg.holds
        is_plain = not (task.waits or is_held) and was_scanned(task, self.fleet().outdated)
        return "" if is_plain else self.deferred.briefing(self, task.id)

    def warn(self, text: str) -> None:
        """One warning is given once an hour at most."""
        look_again()
        now_s = self.clock()
        if not 0 <= now_s - self._warned_s.get(text, float("-inf")) < _REPEAT_WARNING_AFTER_S:
            if len(self._warned_s) > _MAX_WARNINGS_KEPT:
                self._warned_s.clear()
            self._warned_s[text] = now_s
            self._on_warning(text)

    def warn_of_secrets(self, content: Content) -> None:
        if content.secrets:
            kinds = ", ".join(dict.fromkeys(content.secrets))
            self._on_warning(f"a secret was replaced before writing ({kinds}); pass secrets by another way")

    def clean(self, text: str, what: str, *, required: bool = True) -> str:
        """An event's only text, checked and without secrets."""
        content = Content()
        text = content.text(text, what, required=required)
        self.warn_of_secrets(content)
        return text

    def refuse_agents(self) -> None:
        """For what only the human may do."""
        enforce(check_human(self.agent))

    def rails_have_changed(self) -> bool:
        """Whether the saved ones have, since they were opened."""
        return self._stamp_of_rails() != self._rails_stamp

    def _stamp_of_rails(self) -> object:
        try:
            return self.files.stamp(self.state.path("rails.json"))
        except OSError:
            return self._rails_stamp

    def finish(self) -> None:
        for wait in list(self.finishing):
            wait()
            with suppress(ValueError):  # Another thread has waited for it too.
                self.finishing.remove(wait)

    def close(self) -> None:
        self.finish()
        self.bus.reopen()
        self.ledgers.close()

    def _look_around(self, starting: bool) -> None:
        """Only a new local state, or one of several in this machine's name, can have left another behind."""
        states = local_states(self.files, self.settings.state_dir, "" if starting else self.machine)
        if any(each.state.folder != self.state.folder and not (each.move and each.move.merged) for each in states):
            self.deferred.warn_of_left_behind(self, starting)

    def _open_cursors(self) -> list[RailCursor]:
        """For the rails between machines and to the human. What the caller gave replaces what the settings name."""
        settings, (rails, alerts) = self.settings, self._given_rails
        self._rails_stamp = self._stamp_of_rails()
        if settings.folder_only:
            return []
        if rails is None or alerts is None:
            opened = self.deferred.open_rails(settings, self.state)
            rails, alerts = opened[0] if rails is None else rails, opened[1] if alerts is None else alerts
        return self.deferred.open_cursors(self, rails, alerts) if rails or alerts else []
