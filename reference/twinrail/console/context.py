"""What every route works with: the node, the human's key, the watcher of the ledgers, and the request's values."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from twinrail.node.node import Node
from twinrail.protocol.errors import BadInput, TwinrailError

LONGEST_WAIT_S = 10.0
_RETRY_S = 2.0


class Watcher:
    """One thread watches the ledgers, however many pages are open, and they wait on it."""

    def __init__(self, node: Node, warn: Callable[[str], None]) -> None:
        self._node, self._warn = node, warn
        self._changed, self._ended = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.revision = 0
        self.fault = ""
        """Why the ledgers cannot be watched just now."""

    def __enter__(self) -> Watcher:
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


@dataclass(frozen=True)
class Context:
    node: Node
    watcher: Watcher
    warn: Callable[[str], None]
    key: str | None = None
    """The human's, if the console may sign."""
    prompt: bool = False
    """Lets ssh-keygen ask for the key's passphrase on the console's terminal."""


class Parameters:
    """A query's parameters, or a body's members."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self.values = values

    def text(self, name: str) -> str:
        value = self.values.get(name, "")
        if not isinstance(value, str):
            raise BadInput(f"{name} is text; send a string")
        try:
            value.encode()
        except UnicodeEncodeError:
            raise BadInput(f"{name} holds half of a character; send valid Unicode") from None
        return value

    def needed(self, name: str) -> str:
        if not self.text(name).strip():
            raise BadInput(f"the {name} is missing; give one")
        return self.text(name)
