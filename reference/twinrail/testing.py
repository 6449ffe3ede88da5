"""A small fleet for an application's tests. `Fleet` is the one public name; docs/LIBRARY.md describes it."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from twinrail.fleet.workplace import PROJECT_FILE
from twinrail.hints import resolve
from twinrail.protocol.names import machine_name
from twinrail.public import Action, BadInput, Files, Haul, Node, Parcel, Rail, Settings
from twinrail.rails.rail import ALERT, CHAT, Memo

__all__ = ["Fleet"]

START_S = 1_790_000_000.0
_READING_S = 0.002
"""Each look at the clock moves it on by this, so that no two events have one time."""


class Fleet:
    """Real nodes in one process, each with its own bus folder and state. Threads may share the fleet and its nodes.

    What a machine writes has reached the others when the call returns, unless a `partition` lies between them.
    What another process writes travels at the next `sync`. The `timeout_s` of a wait is real time, and methods such as
    `schedule` and `doctor` still look at the real machine.
    """

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        """`root` is a folder that is left for you to look at. By default `close` removes a temporary one."""
        self._is_temporary = root is None
        self.root = Path(os.path.realpath(tempfile.mkdtemp(prefix="twinrail-") if root is None else root))
        self.machines: dict[str, Node] = {}
        self.now_s = START_S
        self._nodes: list[Node] = []
        self._alert_room = Room()
        self._cuts: list[Collection[str]] = []
        """Each holds the names on one side of a partition."""
        self._writers: dict[Path, str] = {}
        """The machine that wrote, or removed, each file of the bus folder."""
        self._lock = threading.RLock()

    def add(self, *names: str, **options: Any) -> list[Node]:
        """Machines that join the fleet. "GPU1@gpu" has a capability. `options` are keywords of `Node`.

        A name that is there already gives a new node with the same state, as after a restart.
        """
        added = []
        for name, *capabilities in (entry.split("@") for entry in names):
            node = self._open(machine_name(name), "", options)
            node.init(capabilities)
            with self._lock:
                self.machines[node.name] = node
            added.append(node)
        self._settle()
        return added

    def agent(self, machine: Node, name: str, *, work_dir: Path | None = None, **options: Any) -> Node:
        """An agent on that machine, in the project of `work_dir` if that has one. It becomes visible with `join()`."""
        return self._open(self._name_of(machine), name, options, work_dir)

    @property
    def alerts(self) -> list[str]:
        """What the human has been told, oldest first."""
        return self._alert_room.lines

    def advance(self, minutes: float) -> None:
        """Move every machine's clock on. Timeouts are acted on at the next `tick`."""
        with self._lock:
            self.now_s += 60 * minutes

    def tick(self, *machines: Node) -> list[Action]:
        """Run `tick` on these machines, or on all, as their schedulers would. Returns what they did."""
        return [action for each in machines or list(self.machines.values()) for action in each.tick().actions]

    def partition(self, *machines: Node) -> None:
        """Cut these machines off from the rest. They still reach each other, and the human."""
        if not machines:
            raise BadInput("a partition needs the machines on one side, as in `fleet.partition(laptop)`")
        self._cuts.append({self._name_of(each) for each in machines})

    def heal(self) -> None:
        """End every partition, and deliver all that was written meanwhile."""
        self._cuts = []
        self._settle()

    def sync(self, *machines: Node) -> None:
        """Let these machines, or all, exchange their own files once, whatever partition lies between them."""
        with self._lock:
            nodes = [each for each in machines or self.machines.values() if folder_of(each).exists()]
            for source in nodes:
                for relative in self._files_of(source):
                    _carry(folder_of(source), relative, [each for each in nodes if each.name != source.name])

    def close(self) -> None:
        """End your threads first. A temporary folder is removed."""
        for node in self._nodes:
            node.close()
        if self._is_temporary and self.root.exists():
            shutil.rmtree(self.root)

    def __enter__(self) -> Fleet:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, name: str, agent: str, options: dict[str, Any], work_dir: Path | None = None) -> Node:
        bus, state = self.root / name / "bus", self.root / name / "state"
        usual = {
            "clock": self._clock,
            "files": _Disk(self.root, partial(self._spread, name, bus)),
            "rails": [],
            "alert_rails": [RoomRail(self._alert_room, ALERT, two_way=False)],
        }
        node = Node(Settings(name, bus, state, agent, work_dir=work_dir or self.root), **{**usual, **options})
        self._nodes.append(node)
        return node

    def _name_of(self, machine: Node) -> str:
        if not (isinstance(machine, Node) and folder_of(machine).parent.parent == self.root):
            raise BadInput(f"{machine!r} is not of this fleet; give a node that `add` returned")
        return machine.name

    def _clock(self) -> float:
        with self._lock:
            self.now_s += _READING_S
            return self.now_s

    def _side_of(self, name: str) -> list[Node]:
        """The machines that it reaches, itself among them."""
        cuts = self._cuts
        return [node for node in self.machines.values() if all((name in cut) == (node.name in cut) for cut in cuts)]

    def _settle(self) -> None:
        with self._lock:
            for side in {tuple(self._side_of(name)) for name in self.machines} - {()}:
                self.sync(*side)

    def _spread(self, name: str, bus: Path, path: str) -> None:
        if Path(path).is_relative_to(bus):
            relative = Path(path).relative_to(bus)
            with self._lock:
                self._writers[relative] = name
                _carry(bus, relative, [each for each in self._side_of(name) if each.name != name])

    def _files_of(self, machine: Node) -> list[Path]:
        """Every file has one writer, so there is nothing to merge. Those that bear its name are its own in any case."""
        bus = folder_of(machine)
        named = [
            Path(folder, name).relative_to(bus)
            for folder, _, names in os.walk(bus)
            for name in names
            if name.removeprefix("log-").partition(".")[0] == machine.name and Path(folder, name).is_file()
        ]
        return list(dict.fromkeys([*named, *(path for path, name in self._writers.items() if name == machine.name)]))


def folder_of(node: Node) -> Path:
    return Path(node.settings.bus_dir)


def _carry(bus: Path, relative: Path, targets: Sequence[Node]) -> None:
    """As a sync tool does it: a file is replaced whole, or removed."""
    data = _content(bus / relative)
    for copy in (folder_of(each) / relative for each in targets):
        if data is None:
            Files().remove(str(copy))
        elif data != _content(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            Files().replace(str(copy), data)


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


class _Disk(Files):
    """The real disk. It tells of each change, and hides any project or Git work tree that the fleet lies within."""

    def __init__(self, root: Path, on_change: Callable[[str], None]) -> None:
        self._hidden = {str(folder / name) for folder in root.parents for name in (PROJECT_FILE, ".git")}
        self._on_change = on_change

    def stamp(self, path: str) -> tuple[int, int] | None:
        return None if path in self._hidden else super().stamp(path)

    def append(self, path: str, data: bytes, *, durable: bool = False) -> tuple[int, int]:
        stamp = super().append(path, data)
        self._on_change(path)
        return stamp

    def truncate(self, path: str, size: int) -> None:
        super().truncate(path, size)
        self._on_change(path)

    def overwrite(self, path: str, data: bytes) -> None:
        super().overwrite(path, data)
        self._on_change(path)

    def replace(self, path: str, data: bytes, *, durable: bool = False, private: bool = False) -> None:
        super().replace(path, data, private=private)
        self._on_change(path)

    def remove(self, path: str) -> None:
        super().remove(path)
        self._on_change(path)


class Room:
    """A chat in memory. `on_line` hears each line that people would see."""

    def __init__(self, on_line: Callable[[str], object] = len) -> None:
        self.posts: list[Sequence[Parcel]] = []
        self._on_line = on_line

    @property
    def lines(self) -> list[str]:
        return [parcel.headline for post in self.posts for parcel in post if parcel.headline]

    def post(self, parcels: Sequence[Parcel]) -> None:
        self.posts.append(list(parcels))
        for line in filter(None, (parcel.headline for parcel in parcels)):
            self._on_line(line)


class RoomRail(Rail):
    waits = False

    def __init__(self, room: Room, name: str = CHAT, two_way: bool = True) -> None:
        self.room, self.name, self.two_way = room, name, two_way

    def push(self, parcels: Sequence[Parcel], memo: Memo, timeout_s: float) -> int:
        self._reach().post(parcels)
        return len(parcels)

    def pull(self, memo: Memo, timeout_s: float) -> Haul:
        posts = self._reach().posts[memo.get("at", 0) :]
        memo["at"] = memo.get("at", 0) + len(posts)
        return Haul([parcel for post in posts for parcel in post])

    def _reach(self) -> Room:
        """A subclass raises `RailDown` here."""
        return self.room


resolve(globals())
