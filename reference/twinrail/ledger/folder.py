"""The bus folder: where it is, and whether it is there."""

from __future__ import annotations

import os

from twinrail.protocol.events import LEDGERS
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from twinrail.system.state import State

_SEEN = "folder-seen"


class BusFolder:
    def __init__(self, state: State, path: str, warn: Callable[[str], None]) -> None:
        self.path = path
        self._prefix = os.path.join(path, "")
        self._state, self._files, self._warn = state, state.files, warn
        self._seen = False

    def join(self, relative: str) -> str:
        """`relative` uses `/`, as sync tools do."""
        return self._prefix + relative.replace("/", os.sep)

    def fault(self) -> str | None:
        """Why the folder cannot be used, if it cannot. It is made on first use, and never a second time unasked.

        An empty folder counts as gone, since that is what an unmounted share looks like.
        """
        try:
            names = self._files.names(self.path)
            self._seen = self._seen or self._files.stamp(self._state.path(f"{_SEEN}.json")) is not None
            if not self._seen:
                self.create()
                if names is None:
                    self._warn(f"made a new bus folder at {self.path}; sync it to your other machines")
            elif not names:
                return f"the bus folder {self.path} is {'gone' if names is None else 'empty, as if unmounted'}"
        except OSError as error:
            return f"the bus folder {self.path} cannot be used ({describe(error)})"
        return None

    def create(self) -> None:
        """Raises `OSError`."""
        self._files.make_folder(self.path, parents=True)
        if not self._files.names(self.path):
            for ledger in LEDGERS:
                self._files.make_folder(self.join(ledger_folder(ledger)))
        with self._state.lock:
            self._state.jot(_SEEN, {"folder": self.path})
        self._seen = True


def ledger_folder(ledger: str) -> str:
    return f"_{ledger}"
