"""What a story plays on: `twinrail.testing.Fleet`, with every step told aloud, and a chat."""

from __future__ import annotations

import random
from functools import partial
from pathlib import Path
from typing import Any

from tour.chat import Chat, ChatRail
from tour.narrator import Narrator
from twinrail import Message, Node
from twinrail.testing import Fleet


class Stage(Narrator):
    def __init__(self, root: Path) -> None:
        self._fleet = Fleet(root)
        super().__init__(self._fleet.root)
        self.chat = Chat(partial(self.line, "chat"))
        self.alerts = Chat(partial(self.line, "to human"))
        self._random = random.Random(0)

    def machines(self, *names: str, two_way_chat: bool = False) -> list[Node]:
        """Machines that know each other, and are then apart until each `sync`. "GPU1@gpu" has a capability.

        The chat only shows what happens, unless `two_way_chat` lets it carry events too.
        """
        nodes = [self._fleet.add(name, **self._options(name.partition("@")[0], two_way_chat))[0] for name in names]
        for node in nodes:
            self._fleet.partition(node)
        self._fleet.sync()
        return nodes

    def agent(self, machine: Node, name: str, folder: Path | None = None) -> Node:
        options = self._options(f"{machine.name}/{name}", two_way_chat=False)
        return self._fleet.agent(machine, name, work_dir=folder, **options)

    def sync(self, *among: Node) -> None:
        """What Syncthing or Dropbox would do, between these machines or all."""
        self._fleet.sync(*among)
        self.line("sync", " <-> ".join(self._names(among)))

    def wait(self, minutes: float) -> None:
        self._fleet.advance(minutes)
        self.line("clock", f"{minutes:g} minutes pass")

    def cron(self, *among: Node) -> list[str]:
        """Each machine runs `tick`, and then they sync. Returns the names of the actions that they took."""
        self.line("cron", f"tick on {', '.join(self._names(among))}")
        actions = self._fleet.tick(*among)
        self.sync(*among)
        return [each.action for each in actions]

    def read(self, node: Node) -> list[Message]:
        mail = node.read()
        for each in mail:
            self.line("mail", f"{node.name} reads a {each.kind} from {each.from_}: {each.text}")
        return mail

    def close(self) -> None:
        self._fleet.close()

    def _names(self, among: tuple[Node, ...]) -> list[str]:
        return [node.name for node in among] or list(self._fleet.machines)

    def _options(self, label: str, two_way_chat: bool) -> dict[str, Any]:
        return {
            "new_id": lambda: f"{self._random.getrandbits(128):032x}",
            "rails": [ChatRail(self.chat, "chat", two_way_chat)],
            "alert_rails": [ChatRail(self.alerts, "alert", two_way=False)],
            "on_warning": lambda warning: self.line("warning", f"{label}: {warning}"),
        }
