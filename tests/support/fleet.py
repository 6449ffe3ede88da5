"""Machines in one process, each with its own folder and state, a clock that moves when told, and a chat in memory."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path

from twinrail import Haul, Node, Rail, RailDown, Settings
from twinrail.ledger.index.database import Index
from twinrail.protocol.events import format_time
from twinrail.system.files import Files

START_S = 1_790_000_000.0


class Room:
    """What was posted: one list of parcels for each post."""

    def __init__(self):
        self.posts = []

    @property
    def lines(self):
        return [parcel.headline for post in self.posts for parcel in post if parcel.headline]


class RoomRail(Rail):
    waits = False

    def __init__(self, room, name="chat", two_way=True):
        self.room, self.name, self.two_way = room, name, two_way
        self.fault = None
        self.calls = 0

    def push(self, parcels, memo, timeout_s):
        self._call()
        self.room.posts.append(list(parcels))
        return len(parcels)

    def pull(self, memo, timeout_s):
        self._call()
        posts, memo["at"] = self.room.posts[memo.get("at", 0) :], len(self.room.posts)
        return Haul([parcel for post in posts for parcel in post])

    def cut(self):
        self.fault = RailDown("the cable is cut")

    def mend(self):
        self.fault = None

    def _call(self):
        self.calls += 1
        if self.fault:
            raise self.fault


class Disk(Files):
    """The real disk. A new index is a copy of an empty one, which is four times quicker than making its tables."""

    def connect(self, path):
        if path.endswith(".index.sqlite"):
            with contextlib.suppress(OSError), open(path, "xb") as file:
                file.write(_EMPTY_INDEX)
        return super().connect(path)


class Machine(Node):
    """A node that keeps its warnings, and knows where its files are."""

    def __init__(self, fleet, name, agent="", state=None, chat=False, work_dir=None, **options):
        self.fleet, self.warnings, self.skew_s = fleet, [], 0.0
        self.folder = fleet.root / name.upper() / "bus"
        self.chat = RoomRail(fleet.room) if chat else None
        options.setdefault("rails", [self.chat] if chat else [])
        options.setdefault("alert_rails", [RoomRail(fleet.alert_room, "alert", two_way=False)])
        options.setdefault("files", Disk())
        state = state or fleet.root / name.upper() / "state"
        settings = Settings(name, self.folder, state, agent, work_dir=work_dir or fleet.root)
        super().__init__(settings, clock=self.now, on_warning=self.warnings.append, **options)
        self.local = type(self.folder)(self.settings.local_folder)
        fleet.nodes.append(self)

    def now(self):
        self.fleet.now_s += 0.002
        return self.fleet.now_s + self.skew_s

    def shard(self, ledger="decisions", of=None):
        return self.folder / f"_{ledger}" / f"log-{of or self.name}.jsonl"

    def written(self, ledger="decisions"):
        """This machine's events, as they stand in its shard."""
        path = self.shard(ledger)
        return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []

    def texts(self, **options):
        return [message.text for message in self.read(**options)]

    def lose_folder(self):
        self.folder.rename(self.folder.with_name("away"))

    def regain_folder(self):
        self.folder.with_name("away").rename(self.folder)

    def lose_index(self):
        self.close()
        for path in self.local.glob("*.sqlite*"):
            path.unlink()

    def lose_state(self):
        """Returns the machine as it is after a new install."""
        self.close()
        shutil.rmtree(self.local)
        return self.fleet.node(self.name)


class Fleet:
    def __init__(self, root):
        self.root, self.now_s = root, START_S
        self.room, self.alert_room = Room(), Room()
        self.machines, self.nodes = {}, []
        self._forged = 0

    def __call__(self, *names, chat=False, **policy):
        """Machines that know each other. "GPU1@gpu" has a capability. The first one leads."""
        for entry in names:
            name, *capabilities = entry.split("@")
            self.machines[name] = self.node(name, chat=chat)
            self.machines[name].init(capabilities)
        self.configure(**{"leader": next(iter(self.machines)), **policy})
        self.sync()
        return [self.machines[entry.split("@")[0]] for entry in names]

    def node(self, name, **options):
        """Another process on a machine: an agent, say."""
        return Machine(self, name, **options)

    @property
    def alerts(self):
        return self.alert_room.lines

    def configure(self, **policy):
        self.put("_decisions/consensus.json", json.dumps(policy).encode())

    def put(self, relative, data):
        for machine in self.machines.values():
            (machine.folder / relative).write_bytes(data)

    def advance(self, minutes):
        self.now_s += 60 * minutes

    def sync(self, *among):
        """Copy each machine's own files to the others, replacing them whole as a sync tool does."""
        machines = [each for each in among or self.machines.values() if each.folder.exists()]
        for source in machines:
            for relative, data in _own_files(source):
                for target in machines:
                    if target is not source:
                        _deliver(data, target.folder / relative)

    def tick(self, *among):
        """One cron round: all tick before anything has travelled. Returns each action's name."""
        actions = [action.action for each in among or self.machines.values() for action in each.tick().actions]
        self.sync(*among)
        return actions

    def classic(self, actor, kind, proposal_id, **fields):
        """A line in every folder as a classic machine writes it. More fields make it whatever a test needs."""
        self._forged += 1
        self.now_s += 1
        event = {"event_id": f"{self._forged:032x}", "proposal_id": proposal_id, "type": kind, "actor": actor}
        return self.append(actor, json.dumps({**event, "ts": format_time(self.now_s), **fields}).encode() + b"\n")

    def forge(self, actor, kind, proposal_id, **fields):
        """An event in today's format that no verb has checked."""
        n = self._forged + 1
        return self.classic(actor, kind, proposal_id, **{"v": 1, "seq": 100 + n, "n": n, "prev": "", **fields})

    def forge_message(self, actor, kind, **fields):
        """The same in the message ledger, as the next of that machine's chain. Returns its id."""
        shard = next(iter(self.machines.values())).shard("messages", actor)
        lines = shard.read_bytes().splitlines() if shard.exists() else []
        self._forged += 1
        name, prev = f"{self._forged:08x}" * 4, hashlib.sha256(lines[-1]).hexdigest() if lines else ""
        event = {"event_id": name, "type": kind, "actor": actor, "ts": format_time(self.now_s), "v": 1}
        event.update(seq=1000 + self._forged, n=len(lines) + 1, prev=prev, **fields)
        self.append(actor, json.dumps(event).encode() + b"\n", "messages")
        return name

    def append(self, actor, data, ledger="decisions"):
        for machine in self.machines.values():
            with machine.shard(ledger, actor).open("ab") as shard:
                shard.write(data)
        return data

    def close(self):
        for node in self.nodes:
            node.close()


def _empty_index():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "index")
        Index(Files().connect(str(path)), [], in_memory=False).db.close()
        return path.read_bytes()


_EMPTY_INDEX = _empty_index()


def _own_files(machine):
    for folder, _, names in os.walk(machine.folder):
        for name in names:
            if name.removeprefix("log-").split(".")[0] == machine.name and (path := Path(folder, name)).is_file():
                yield path.relative_to(machine.folder), path.read_bytes()


def _deliver(data, target):
    if not target.exists() or target.read_bytes() != data:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".syncthing.{target.name}.tmp")
        temporary.write_bytes(data)
        temporary.replace(target)
