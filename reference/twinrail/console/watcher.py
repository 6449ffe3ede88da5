"""What the console does while nobody asks: it watches the ledgers, lets the rails catch up, and keeps the warnings."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from twinrail.node.browse.views import Said
from twinrail.node.node import Node
from twinrail.node.operations.views import RailStatus
from twinrail.protocol.errors import Problem, TwinrailError
from twinrail.protocol.events import format_time
from twinrail.protocol.record import Record

LONGEST_WAIT_S = 10.0
UPKEEP_EVERY_S = 2.0
CHECKUP_EVERY_S = 15.0
_OUTAGE_CHECKUP_S = 3.0
_RETRY_S = 2.0
_MAX_WARNINGS = 100
_MAX_LATE = 20


class Warned(Record):
    text: str
    ts: str


class Warnings:
    """The node's, for the terminal and for the page. A fault that lasts is told to the terminal once."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._lock = tell, threading.Lock()
        self._by_cause: dict[str, Warned | None] = {}
        """None for one that the page shows in another way."""

    def add(self, text: str) -> None:
        cause = text.partition(";")[0]
        with self._lock:
            is_new = cause not in self._by_cause
            others = [each for each in self._by_cause.items() if each[0] != cause][-_MAX_WARNINGS:]
            self._by_cause = {**dict(others), cause: Warned(text, format_time(time.time()))}
        if is_new:
            self._tell(text)

    def besides(
        self, rails: Sequence[RailStatus], problems: Sequence[Problem], faults: Sequence[str] = ()
    ) -> list[Warned]:
        """Those that repeat what the page shows anyway are dropped for good, so that they end with their cause."""
        subjects = [*faults, *(each.what for each in problems), *(["see `twinrail doctor`"] if problems else [])]
        subjects += [x for rail in rails if rail.status == "down" for x in (rail.reason, f"the {rail.name} rail")]
        with self._lock:
            for cause, warned in self._by_cause.items():
                if warned and any(subject in warned.text for subject in subjects):
                    self._by_cause[cause] = None
            return list(filter(None, self._by_cause.values()))


class Watcher:
    """One thread watches the ledgers, however many pages are open. Another does what may wait on a rail.

    `renewed` gives the node to go on with, which is another once this machine's name or folder has changed.
    """

    def __init__(self, node: Node, warnings: Warnings, renewed: Callable[[Node], Node] = lambda node: node) -> None:
        self.node, self.warnings, self._renewed = node, warnings, renewed
        self._changed, self._ended = threading.Condition(), threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._watch, self._keep_up)]
        self._checked: object = None
        self._checked_at = 0.0
        self.revision = 0
        self.fault = ""
        """Why the ledgers cannot be watched just now."""
        self.checkup: Sequence[Problem] = ()
        """What `doctor` last found besides the ledgers' problems, which are cheap enough to ask for each time."""
        self.late: Sequence[Said] = ()
        """The last entries to have come after newer ones, so that a page may not reach back to them."""

    def __enter__(self) -> Watcher:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        for thread in self._threads:
            thread.join(_RETRY_S)

    def wait(self, seen: str) -> int:
        with self._changed:
            self._changed.wait_for(lambda: str(self.revision) != seen, LONGEST_WAIT_S)
            return self.revision

    def announce(self) -> None:
        """Have the pages look again."""
        with self._changed:
            self.revision += 1
            self._changed.notify_all()

    def dismiss(self, what: str) -> None:
        self.node.doctor(dismiss=[what])
        self.checkup = [each for each in self.checkup if each.what != what]
        self.announce()

    def _watch(self) -> None:
        # The first outlook is slow, and can be over before a browser has started. The page reports its faults.
        with suppress(TwinrailError, OSError):
            self.node.outlook()
        while not self._ended.is_set():
            try:
                self._follow(self.node)
            except (TwinrailError, OSError) as error:
                self.fault = f"cannot watch for new events: {error}"
                self.warnings.add(self.fault)
                self.announce()
                self._ended.wait(_RETRY_S)

    def _follow(self, node: Node) -> None:
        newest = ""
        for entries in node.follow(last=1, until=lambda: self._ended.is_set() or self.node is not node):
            late = [each for each in entries if each.ts < newest and each.status != "lifted"]
            self.late, self.fault = [*self.late, *late][-_MAX_LATE:], ""
            newest = max([newest, *(each.ts for each in entries)])
            self.announce()

    def _keep_up(self) -> None:
        while not self._ended.wait(UPKEEP_EVERY_S):
            try:
                self.node = self._renewed(self.node)
                self.node.catch_up()
                with self.node.snapshot(rails=False):
                    self._look_after(self.node)
            except (TwinrailError, OSError) as error:
                self.warnings.add(str(error))

    def _look_after(self, node: Node) -> None:
        rails, problems = node.rails(), node.problems()
        self.warnings.besides(rails, [*problems, *self.checkup])
        found = [(rail.name, rail.reason) for rail in rails], problems
        # Only a checkup can find that the folder syncs again.
        every_s = _OUTAGE_CHECKUP_S if any(rail.status == "down" for rail in rails) else CHECKUP_EVERY_S
        if found != self._checked or time.monotonic() - self._checked_at > every_s:
            self._checked, self._checked_at = found, time.monotonic()
            report, in_ledgers = node.doctor(), {each.what for each in (*problems, *node.problems())}
            self.checkup = [each for each in report.problems if each.what not in in_ledgers]
            self.announce()
