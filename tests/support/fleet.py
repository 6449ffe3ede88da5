"""`twinrail.testing.Fleet` with forging and sabotage. Its machines are all apart: files travel only at `sync`."""

import contextlib
import hashlib
import json
import shutil
import tempfile
from pathlib import Path

from twinrail import RailDown, Settings, testing
from twinrail.ledger.index.database import Index
from twinrail.node.node import FrontNode
from twinrail.protocol.events import format_time
from twinrail.system.files import Files
from twinrail.testing import Room


class RoomRail(testing.RoomRail):
    fault, calls = None, 0

    def cut(self):
        self.fault = RailDown("the cable is cut")

    def mend(self):
        self.fault = None

    def _reach(self):
        self.calls += 1
        if self.fault:
            raise self.fault
        return self.room


class Disk(Files):
    """The real disk. A new index is a copy of an empty one, which is four times quicker than making its tables."""

    def connect(self, path):
        if path.endswith(".index.sqlite"):
            with contextlib.suppress(OSError), open(path, "xb") as file:
                file.write(_EMPTY_INDEX)
        return super().connect(path)


class Machine(FrontNode):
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
        self.on_warning = self.warnings.append
        super().__init__(settings, clock=self.now, on_warning=lambda text: self.on_warning(text), **options)
        self.local = type(self.folder)(self.settings.local_folder)
        fleet.nodes.append(self)

    def now(self):
        return self.fleet._clock() + self.skew_s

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


class Fleet(testing.Fleet):
    def __init__(self, root):
        super().__init__(root)
        self.room, self.alert_room, self.nodes = Room(), self._alert_room, self._nodes
        self._forged = 0

    def __call__(self, *names, chat=False, **policy):
        """Machines that know each other. "GPU1@gpu" has a capability. The first one leads."""
        added = self.add(*names, chat=chat)
        self.configure(**{"leader": next(iter(self.machines)), **policy})
        self.sync()
        return added

    def _open(self, name, agent, options):
        return self.node(name, agent=agent, **options)

    def _side_of(self, name):
        return []

    def node(self, name, **options):
        """Another process on a machine: an agent, say."""
        return Machine(self, name, **options)

    def configure(self, **policy):
        self.put("_decisions/consensus.json", json.dumps(policy).encode())

    def put(self, relative, data):
        for machine in self.machines.values():
            (machine.folder / relative).write_bytes(data)

    def tick(self, *among):
        """One cron round: all tick before anything has travelled. Returns each action's name."""
        actions = [action.action for action in super().tick(*among)]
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


def _empty_index():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "index")
        Index(Files().connect(str(path)), [], in_memory=False).db.close()
        return path.read_bytes()


_EMPTY_INDEX = _empty_index()
