"""One thread watches the ledgers, however many pages are open, and they wait on it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress

from twinrail.node.node import Node
from twinrail.protocol.errors import TwinrailError

LONGEST_WAIT_S = 10.0
_RETRY_S = 2.0


class News:
    def __init__(self, node: Node, warn: Callable[[str], None]) -> None:
        self._node, self._warn = node, warn
        self._changed, self._ended = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.revision = 0
        self.fault = ""
        """Why the ledgers cannot be watched just now."""

    def __enter__(self) -> News:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join(_RETRY_S)

    def wait(self, seen: str) -> int:
        with self._changed:
            self._changed.wait_for(lambda: str(self.revision) != seen, LONGEST_WAIT_S)
            return self.revision

    def _announce(self, fault: str) -> None:
        if fault and fault != self.fault:
            self._warn(fault)
        with self._changed:
            self.revision, self.fault = self.revision + 1, fault
            self._changed.notify_all()

    def _watch(self) -> None:
        # The first outlook is slow, and can be over before a browser has started. The page reports its faults.
        with suppress(TwinrailError, OSError):
            self._node.outlook()
        while not self._ended.is_set():
            try:
                for _ in self._node.follow(until=self._ended.is_set):
                    self._announce("")
            except (TwinrailError, OSError) as error:
                self._announce(f"cannot watch for new events: {error}")
                self._ended.wait(_RETRY_S)
