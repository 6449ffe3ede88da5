"""What every part of `Node` shares."""

from __future__ import annotations

import os
import time

from twinrail.fleet.settings import Settings
from twinrail.node.site import Site, Verbs
from twinrail.system.files import Files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, TypeVar

    from twinrail.rails.rail import Rail

    V = TypeVar("V", bound=Verbs)


class NodeBase(Verbs):
    def __init__(
        self,
        settings: Settings | None = None,
        *,
        clock: Callable[[], float] = time.time,
        new_id: Callable[[], str] | None = None,
        files: Files | None = None,
        rails: Sequence[Rail] | None = None,
        alert_rails: Sequence[Rail] | None = None,
        on_warning: Callable[[str], None] | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """`settings` default to the environment's, and the rails to those that the settings name.

        Warnings go to the `twinrail` logger unless `on_warning` takes them. `on_progress` gets the bytes read and
        the bytes to read while the node catches up with the folder.
        """
        self.settings = (settings or Settings.from_env()).checked()
        self._recipients: dict[str, Any] = {}
        self._site = Site(
            self.settings,
            clock,
            new_id or _random_id,
            files or Files(),
            rails,
            alert_rails,
            on_warning or _log,
            on_progress or (lambda done, total: None),
        )

    @property
    def name(self) -> str:
        return self.settings.machine

    def close(self) -> None:
        """Let go of open files and connections. The node opens them again if it is used."""
        self._site.close()


def part(base: NodeBase, verbs: type[V]) -> V:
    """`base` with one set of verbs. A command that needs no others is spared the time of loading them."""
    node = verbs.__new__(verbs)
    node.__dict__ = base.__dict__
    return node


def _random_id() -> str:
    return os.urandom(16).hex()


def _log(warning: str) -> None:
    import logging

    logging.getLogger("twinrail").warning("%s", warning)
