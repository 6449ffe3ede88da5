"""One machine: read, ask the protocol, publish. This is the library's face."""

from __future__ import annotations

import os
import time

from twinrail.fleet.settings import Settings
from twinrail.node.agents import AgentVerbs
from twinrail.node.decisions import DecisionVerbs
from twinrail.node.human import HumanVerbs
from twinrail.node.keys import KeyVerbs
from twinrail.node.mail import MailVerbs
from twinrail.node.operations import OperationVerbs
from twinrail.node.overview import OverviewVerbs
from twinrail.node.setup import SetupVerbs
from twinrail.node.site import Site
from twinrail.node.tasks import TaskVerbs
from twinrail.system.files import Files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from twinrail.node.results.mail import Sent
    from twinrail.rails.rail import Rail


class Node(
    DecisionVerbs, HumanVerbs, MailVerbs, TaskVerbs, OverviewVerbs, SetupVerbs, OperationVerbs, KeyVerbs, AgentVerbs
):
    """One machine, or one agent on it. Threads and processes may share its name and its state."""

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
        self._recipients = {}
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

    def __enter__(self) -> Node:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def bus_send(target: str, text: str, *, force: bool = False) -> Sent:
    """`Node.send` on the environment's node."""
    with Node() as node:
        return node.send(target, text, force=force)


def _random_id() -> str:
    return os.urandom(16).hex()


def _log(warning: str) -> None:
    import logging

    logging.getLogger("twinrail").warning("%s", warning)
