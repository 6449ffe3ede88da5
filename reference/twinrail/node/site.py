"""The parts of one machine, wired together. Every verb works through this."""

from __future__ import annotations

import os

from twinrail.fleet import own_files, presence
from twinrail.fleet.fleet import HEARD_PRESENCE, Fleet
from twinrail.fleet.settings import NO_FOLDER
from twinrail.fleet.sync_link import Scans
from twinrail.ledger.folder import BusFolder
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.lines import parse
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.events import DECISIONS, LEDGERS, MESSAGES, is_id
from twinrail.protocol.rules import LEADER_DOWN_MIN
from twinrail.protocol.text import one_line
from twinrail.rails.bus import Bus
from twinrail.rails.saved import open_all
from twinrail.system.files import describe
from twinrail.system.state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from twinrail.fleet.settings import Settings
    from twinrail.ledger.keybook import KeyBook
    from twinrail.node.results.history import Entry
    from twinrail.protocol.content import Content
    from twinrail.protocol.events import Event
    from twinrail.protocol.problem import Problem
    from twinrail.rails.outbox import Outbox
    from twinrail.rails.rail import Haul, Rail
    from twinrail.system.files import Files

DISMISSED = "dismissed"
_PRESENCE_EVERY_S = 5.0
_PROBLEMS_SHOWN = 5
_REPEAT_WARNING_AFTER_S = 3600.0
_MAX_HEARD_MACHINES = 1000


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
        shared = self.folder if self.has_folder else None
        self.scans = Scans(settings, self.state)
        self.bus = Bus(self.state, shared, self.ledgers, self._open_rails, clock, new_id, self.warn, self.scans.ask)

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
        wrote_s: dict[str, float] = {}
        for ledger in self.ledgers.values():
            for name, head in ledger.heads.items():
                wrote_s[name] = max(head.time_s, wrote_s.get(name, 0.0))
        return Fleet(self.me, self.state, self.folder, self.clock(), wrote_s, self.warn)

    def look(self, *ledgers: Ledger, rails: bool | None = None) -> None:
        """Catch up with the ledgers (default: both). Unless `rails` says, they are read only if the folder fails."""
        if self.has_folder and (fault := self.folder.fault()):
            self.warn(f"{fault}; going on from what was last read. If it was emptied on purpose, run `twinrail init`")
        if rails or (rails is None and not self.bus.folder_is_healthy()):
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
        records = self.bus.has_alerts() and self._records_replies()
        self.bus.receive(self._keep, lambda cursor: cursor.rail.two_way or (records and cursor.alerts))

    def _records_replies(self) -> bool:
        self.messages.refresh()
        return bool(self._book and self._book.keyring.grants_to(self.me))

    def send(self, compose: Callable[[Outbox], None], *, quiet: bool = False) -> Outbox:
        outbox = self.bus.send(compose, quiet=quiet, beacon=self.beacon)
        if outbox.events and not quiet and not 0 <= self.clock() - self._presence_s < _PRESENCE_EVERY_S:
            self.show_presence(self.fleet())
        return outbox

    def show_presence(self, fleet: Fleet, *, ticked: bool = False) -> None:
        self._presence_s = fleet.now_s
        sign = own_files.next_presence(fleet, self.warn, ticked=ticked, alerts=ticked and self.bus.has_alerts())
        if self.folder.fault() is None:
            try:
                own_files.write_own(self.files, self.folder, own_files.presence_path(self.me), sign.encode())
                self.scans.ask([own_files.presence_path(self.me)])
                return
            except OSError as error:
                self.warn(f"cannot refresh this machine's presence in {self.folder.path} ({describe(error)})")
        self._keep_presence([sign])

    def beacon(self) -> tuple[bytes, float]:
        """This machine's presence for other rails, and how often it must go out for the machine to count as live."""
        fleet = self.fleet()
        try:
            down_s = fleet.down_s
        except BadInput:
            down_s = 60 * LEADER_DOWN_MIN
        return own_files.next_presence(fleet, self.warn, ticked=False).encode(), down_s / 3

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
            raise NotFound(
                f"no {what} here has the id '{one_line(prefix, 40)}'; {waiting}check it, or wait for the sync"
            )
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
        self.bus.reopen()
        with self.state.lock:
            for ledger in self.ledgers.values():
                ledger.close()

    def _open_rails(self) -> tuple[Sequence[Rail], Sequence[Rail]]:
        rails, alerts = self._given_rails
        if self.settings.folder_only:
            return (), ()
        if rails is None or alerts is None:
            settings = self.settings
            opened = open_all(self.state, settings.rail2_cmd, settings.rail2_read_cmd, settings.alert_cmd)
            rails, alerts = opened[0] if rails is None else rails, opened[1] if alerts is None else alerts
        return rails, alerts

    def _keep(self, rail: Rail, haul: Haul) -> None:
        """What comes off a rail passes the same checks as what comes from the folder."""
        events: dict[str, list[Event]] = {}
        signs = []
        for parcel in haul.parcels:
            if parcel.ledger in self.ledgers:
                event, damage = parse(parcel.line) if b"\n" not in parcel.line else (None, None)
                if event and not damage:
                    events.setdefault(parcel.ledger, []).append(event)
                else:
                    self.warn(f"an event from the {rail.name} rail is skipped: {damage or 'it is not one line'}")
            elif sign := presence.parse(parcel.line.decode(errors="replace")):
                signs.append(sign)
        for name in (MESSAGES, DECISIONS):
            if name in events:
                self.ledgers[name].refresh(events[name])
        if haul.talk and self._records_replies():
            from twinrail.node import replies

            replies.keep(self, self.book().keyring, haul.talk)
        if signs:
            self._keep_presence(signs)

    def _keep_presence(self, signs: Sequence[presence.Presence]) -> None:
        with self.state.lock:
            heard = self.state.load(HEARD_PRESENCE)
            for sign in signs:
                last = presence.parse(heard.get(sign.machine, ""))
                newer = last is None or last.seen_s <= sign.seen_s or last.seen_s > self.clock()
                if newer and (last or len(heard) < _MAX_HEARD_MACHINES):
                    heard[sign.machine] = sign.encode().decode()
            self.state.save(HEARD_PRESENCE, heard)


class Verbs:
    """Base of the parts of `Node`."""

    _site: Site
