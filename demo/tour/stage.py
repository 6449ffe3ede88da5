"""What a story plays on: machines with a folder each, a sync step, a clock, a chat and the human's alert channel."""

from __future__ import annotations

import random
import shutil
from functools import partial
from pathlib import Path

from tour.chat import Room, RoomRail
from tour.narrator import Narrator
from twinrail import Message, Node, Settings

START_S = 1_790_000_000.0


class Stage(Narrator):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.chat = Room(partial(self.line, "chat"))
        self.alerts = Room(partial(self.line, "to human"))
        self._nodes: list[Node] = []
        self._agents: list[Node] = []
        self._now_s = START_S
        self._random = random.Random(0)

    def machines(self, *names: str, two_way_chat: bool = False) -> list[Node]:
        """Machines that know each other. "GPU1@gpu" has a capability.

        The chat only shows what happens, unless `two_way_chat` lets it carry events too.
        """
        for entry in names:
            name, *capabilities = entry.split("@")
            node = self._node(Settings(name, self.root / name / "bus", self.root / name / "state"), name, two_way_chat)
            self._nodes.append(node)
            node.init(capabilities)
        _copy_own_files(self._nodes)
        return self._nodes[-len(names) :]

    def agent(self, machine: Node, name: str) -> Node:
        self._agents.append(self._node(machine.settings.replace(agent=name), f"{machine.name}/{name}", False))
        return self._agents[-1]

    def sync(self, *among: Node) -> None:
        """What Syncthing or Dropbox would do, between these machines or all."""
        nodes = list(among or self._nodes)
        _copy_own_files(nodes)
        self.line("sync", " <-> ".join(node.name for node in nodes))

    def wait(self, minutes: float) -> None:
        self._now_s += 60 * minutes
        self.line("clock", f"{minutes:g} minutes pass")

    def cron(self, *among: Node) -> list[str]:
        """Each machine runs `tick`, and then they sync. Returns the names of the actions that they took."""
        nodes = among or self._nodes
        self.line("cron", f"tick on {', '.join(node.name for node in nodes)}")
        actions: list[str] = [action.action for node in nodes for action in node.tick().actions]
        self.sync(*among)
        return actions

    def read(self, node: Node) -> list[Message]:
        mail = node.read()
        for each in mail:
            self.line("mail", f"{node.name} reads a {each.kind} from {each.from_}: {each.text}")
        return mail

    def close(self) -> None:
        for node in (*self._nodes, *self._agents):
            node.close()

    def _node(self, settings: Settings, label: str, two_way_chat: bool) -> Node:
        return Node(
            settings,
            clock=self._clock,
            new_id=lambda: f"{self._random.getrandbits(128):032x}",
            rails=[RoomRail(self.chat, "chat", two_way_chat)],
            alert_rails=[RoomRail(self.alerts, "alert", two_way=False)],
            on_warning=partial(self._warn, label),
        )

    def _clock(self) -> float:
        self._now_s += 0.001
        return self._now_s

    def _warn(self, machine: str, warning: str) -> None:
        self.line("warning", f"{machine}: {warning}")


def folder_of(node: Node) -> Path:
    return Path(node.settings.bus_dir)


def _copy_own_files(nodes: list[Node]) -> None:
    """Every file has one writer, whose name it bears, so there is never anything to merge."""
    for writer in nodes:
        for path in folder_of(writer).rglob("*.*"):
            if path.name.removeprefix("log-").partition(".")[0] != writer.name:
                continue
            for reader in nodes:
                copy = folder_of(reader) / path.relative_to(folder_of(writer))
                if not copy.exists() or copy.read_bytes() != path.read_bytes():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, copy)
