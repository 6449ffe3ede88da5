"""One agent's place at the server."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from twinrail.fleet.settings import Settings
from twinrail.node.node import Node
from twinrail.protocol.errors import Refused

MAX_WAITING_CALLS = 8


class Seat:
    """`project` is the agent's folder, or None if it was given none and so may send no file."""

    def __init__(self, settings: Settings, project: str | None, log: Callable[[str], None]) -> None:
        self.settings, self.project, self.log = settings.checked(), project, log
        self._idle: list[tuple[Node, list[str]]] = []
        self._waits = threading.BoundedSemaphore(MAX_WAITING_CALLS)

    @contextmanager
    def node(self) -> Iterator[tuple[Node, list[str]]]:
        """A node for one call alone, with its warnings. Those that the call leaves in the list go to the log."""
        try:
            node, warnings = self._idle.pop()
        except IndexError:
            warnings = []
            node = Node(self.settings, on_warning=warnings.append)
        try:
            yield node, warnings
        finally:
            while warnings:
                self.log(warnings.pop(0))
            self._idle.append((node, warnings))

    @contextmanager
    def wait(self) -> Iterator[None]:
        """Calls that block are counted, so that they never use up the threads that other calls need."""
        if not self._waits.acquire(blocking=False):
            raise Refused("busy", f"{MAX_WAITING_CALLS} calls of this agent are waiting already; let one end first")
        try:
            yield
        finally:
            self._waits.release()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()
