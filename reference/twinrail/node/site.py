"""The parts of one machine, wired together. Every verb works through this."""

from __future__ import annotations

import _thread
import os
from functools import cached_property

from twinrail.fleet.settings import NO_FOLDER
from twinrail.ledger.folder import BusFolder
from twinrail.ledger.ledger import Ledger
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.events import DECISIONS, LEDGERS, MESSAGES, is_id
from twinrail.protocol.text import one_line
from twinrail.rails.health import folder_is_healthy
from twinrail.system.state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.fleet.settings import Settings
    from twinrail.fleet.sync_link import Scans
    from twinrail.ledger.keybook import KeyBook
    from twinrail.node.results.history import Entry
    from twinrail.protocol.content import Content
    from twinrail.protocol.events import Event
    from twinrail.protocol.problem import Problem
    from twinrail.rails.bus import Bus
    from twinrail.rails.outbox import Outbox
    from twinrail.rails.rail import Haul, Rail
    from twinrail.system.files import Files

DISMISSED = "dismissed"
_PRESENCE_EVERY_S = 5.0
_PROBLEMS_SHOWN = 5
_REPEAT_WARNING_AFTER_S = 3600.0


class Site:
    def __init__(
        self,
        settings: Settings,
        clock: Callable[[], float],
        new_id: Callable[[], str],
        files: Files,
        rails: Sequence[Rail] | None,
        alert_rails: Sequence[Rail] | None,
        on_warning: Callable[[str], None],
        on_progress: Callable[[int, int], None],
    ) -> None:
        self.settings, self.clock, self.new_id, self.files = settings, clock, new_id, files
        self.me, self.agent = settings.machine, settings.agent
        self.has_folder = settings.bus_dir != NO_FOLDER
        self._given_rails, self._on_warning = (rails, alert_rails), on_warning
        self._warned: dict[str, float] = {}
        self._presence_s = float("-inf")
        self._book: KeyBook | None = None
        self.state = State(files, settings.local_folder)
        # With no bus folder, the files that would lie there (card, presence, settings) are kept in the local state.
        path = os.fspath(settings.bus_dir) if self.has_folder else self.state.path("folder")
        self.folder = BusFolder(self.state, path, self.warn if self.has_folder else lambda _: None)
        self.ledgers = {
            name: Ledger(name, self.me, self.state, self.folder, on_progress, self.keys) for name in LEDGERS
        }
        self.decisions, self.messages = self.ledgers[DECISIONS], self.ledgers[MESSAGES]
        self._bus: Bus | None = None
        self.still: set[int] = set()
        """The threads that are inside a snapshot, and look no further."""

    @cached_property
    def scans(self) -> Scans:
        from twinrail.fleet.sync_link import Scans

        return Scans(self.settings, self.state)

    @property
    def bus(self) -> Bus:
        """Made on first need: a command that only looks, with a healthy folder, never loads it."""
        if self._bus is None:
            from twinrail.rails.bus import Bus

            shared = self.folder if self.has_folder else None
            self._bus = Bus(
                self.state, shared, self.ledgers, self._open_rails, self.clock, self.new_id, self.warn, self.scans.ask
            )
        return self._bus

    def warn(self, text: str) -> None:
        now_s = self.clock()
        if not 0 <= now_s - self._warned.get(text, float("-inf")) < _REPEAT_WARNING_AFTER_S:
            if len(self._warned) > 1000:
                self._warned.clear()
            self._warned[text] = now_s
            self._on_warning(text)

    def warn_of_secrets(self, content: Content) -> None:
        if content.secrets:
            kinds = ", ".join(dict.fromkeys(content.secrets))
            self._on_warning(f"a secret was replaced before writing ({kinds}); pass secrets by another way")

    def keys(self, needed: bool = False) -> KeyBook | None:
        """Unless `needed`, None on a machine that has never seen a key, which therefore loads none of that code."""
        if self._book or needed or self.files.stamp(self.state.path("pins.json")):
            return self.book()
        return None

    def book(self) -> KeyBook:
        with self.state.lock:
            if self._book is None:
                from twinrail.ledger.keybook import KeyBook

                self._book = KeyBook(self.me, self.state, self.settings.ssh_keygen, self.warn)
            self._book.catch_up()
        return self._book

    def fleet(self) -> Fleet:
        from twinrail.fleet.fleet import Fleet

        wrote_s: dict[str, float] = {}
        for ledger in self.ledgers.values():
            for name, head in ledger.heads.items():
                wrote_s[name] = max(head.time_s, wrote_s.get(name, 0.0))
        return Fleet(self.me, self.state, self.folder, self.clock(), wrote_s, self.warn)

    def look(self, *ledgers: Ledger, rails: bool | None = None) -> None:
        """Catch up with the ledgers (default: both). Unless `rails` says, they are read only if the folder fails."""
        if _thread.get_ident() in self.still:
            return
        if self.has_folder and (fault := self.folder.fault()):
            self.warn(f"{fault}; going on from what was last read. If it was emptied on purpose, run `twinrail init`")
        if rails or (rails is None and not (self.has_folder and folder_is_healthy(self.state, self.folder))):
            self.listen()
        # Key events lie in the message ledger, and say what counts in both.
        self.messages.refresh()
        if self._book:
            from twinrail.node.key_watch import follow_files

            follow_files(self, self._book)
        for ledger in ledgers or self.ledgers.values():
            if ledger is not self.messages:
                ledger.refresh()
            problems = self.problems(ledger, alarms=len(ledgers) == 1)
            for problem in problems[:_PROBLEMS_SHOWN]:
                self.warn(problem.what)
            if len(problems) > _PROBLEMS_SHOWN:
                self.warn(f"and {len(problems) - _PROBLEMS_SHOWN} more in the {ledger.name}; see `twinrail doctor`")

    def problems(self, ledger: Ledger, *, alarms: bool = False) -> list[Problem]:
        """Those that the user has not dismissed. The alarms about keys count among the message ledger's."""
        found = ledger.problems()
        if self._book and (alarms or ledger is self.messages):
            from twinrail.node import key_watch

            found = key_watch.alarms(self, self._book) + found
        dismissed = self.state.load(DISMISSED) if found else {}
        return [problem for problem in found if problem.what not in dismissed]

    def listen(self) -> None:
        """Read the two-way rails, and on a recorder the human's too. Never call this while holding the state lock."""
        records = self.bus.has_alerts() and self.records_replies()
        self.bus.receive(self._keep, lambda cursor: cursor.rail.two_way or (records and cursor.alerts))

    def records_replies(self) -> bool:
        self.messages.refresh()
        return bool(self._book and self._book.keyring.grants_to(self.me))

    def send(self, compose: Callable[[Outbox], None], *, quiet: bool = False) -> Outbox:
        outbox = self.bus.send(compose, quiet=quiet, beacon=self.beacon)
        if outbox.events and not quiet and not 0 <= self.clock() - self._presence_s < _PRESENCE_EVERY_S:
            self.show_presence(self.fleet())
        return outbox

    def show_presence(self, fleet: Fleet, *, ticked: bool = False) -> None:
        from twinrail.node import signs

        self._presence_s = fleet.now_s
        signs.show(self, fleet, ticked=ticked)

    def beacon(self) -> tuple[bytes, float]:
        from twinrail.node import signs

        return signs.beacon(self)

    def find(self, given: str, *kinds: str) -> tuple[str, str, list[Event]]:
        """The topic, kind and events for an id or any unambiguous start of one. An exact match wins."""
        prefix = given.strip().removeprefix("#") if isinstance(given, str) else ""
        what = " or ".join(kinds)
        if not is_id(prefix):
            raise BadInput(f"'{one_line(str(given), 40)}' is not an id; give the id of a {what}, or its start")
        ledgers = dict.fromkeys(self.decisions if kind == "decision" else self.messages for kind in kinds)
        rows = [
            (topic, kind, ledger)
            for spelling in dict.fromkeys((prefix, prefix.lower()))
            for ledger in ledgers
            for topic, kind in ledger.starting_with(spelling, 200)
        ]
        found = [row for row in rows if row[1] in kinds]
        if any(row[0] == prefix and row[1] in (*kinds, "") for row in rows):
            found = [row for row in found if row[0] == prefix]
        if len(found) > 1 and found[1][0] != prefix:
            names = ", ".join(one_line(row[0], 40) for row in found[:5])
            raise BadInput(f"'{one_line(prefix, 40)}' is the start of several ids ({names}); give more of it")
        if not found:
            for topic, _, ledger in rows if self._book else ():
                for event, reason in ledger.withheld(topic):
                    if event.type in ("PROPOSE", "TASK", "MSG"):
                        raise NotFound(f"the {event.type} with the id '{one_line(topic, 40)}' is ignored: {reason}")
            waiting = "answers to it have arrived, but not its first event; " if any(not row[1] for row in rows) else ""
            pruned = ", unless it was pruned" if "message" in kinds and self.messages.has_pruned() else ""
            advice = f"{waiting}check it, or wait for the sync{pruned}"
            raise NotFound(f"no {what} here has the id '{one_line(prefix, 40)}'; {advice}")
        topic, kind, ledger = found[0]
        return topic, kind, ledger.load([topic])[topic]

    def ignored(self, ledger: Ledger, topic: str) -> list[Entry]:
        """The events of a topic that no fold sees, for want of a signature that counts."""
        found = ledger.withheld(topic) if self._book else []
        if not found:
            return []
        from twinrail.node.results.history import entry

        return [entry(event, reason) for event, reason in found]

    def close(self) -> None:
        if self._bus:
            self._bus.reopen()
        with self.state.lock:
            for ledger in self.ledgers.values():
                ledger.close()

    def _open_rails(self) -> tuple[Sequence[Rail], Sequence[Rail]]:
        from twinrail.rails.saved import open_all

        rails, alerts = self._given_rails
        if self.settings.folder_only:
            return (), ()
        if rails is None or alerts is None:
            settings = self.settings
            opened = open_all(self.state, settings.rail2_cmd, settings.rail2_read_cmd, settings.alert_cmd)
            rails, alerts = opened[0] if rails is None else rails, opened[1] if alerts is None else alerts
        return rails, alerts

    def _keep(self, rail: Rail, haul: Haul) -> None:
        from twinrail.node import arrivals

        arrivals.keep(self, rail, haul)


class Verbs:
    """Base of the parts of `Node`."""

    _site: Site
