"""The fleet behind `--console`, and what it has done before the page opens."""

from __future__ import annotations

import json
import shutil
import subprocess
import time
from pathlib import Path

from tour.shop import git
from twinrail import Node, Settings

HOUR_S = 3600.0
CAPABILITIES = {"HUB": [], "LAPTOP": [], "GPU1": ["gpu"], "NAS": ["backup"], "OLDMAC": []}


class Scene:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._nodes: list[Node] = []
        self.behind_s = 3 * HOUR_S
        """The past is played on a clock that is set back."""
        self.key: Path | None = None
        """The human's, once there is one."""
        self.machines = {name: self._node(name) for name in CAPABILITIES}
        self.hub = self.machines["HUB"]
        shop, blog = self._project("shop"), self._project("blog")
        self.api, self.web = self._node("HUB", "api", shop), self._node("LAPTOP", "web", shop)
        self.evals, self.writer = self._node("GPU1", "evals", shop), self._node("LAPTOP", "writer", blog)

    def found_the_fleet(self) -> None:
        for name, machine in self.machines.items():
            machine.init(CAPABILITIES[name])
        # With the usual turn cap, the agents would soon fall silent until the human speaks.
        (self._root / "bus" / "_decisions" / "consensus.json").write_text('{"leader": "HUB", "turn_cap": 1000}')
        if keygen := shutil.which("ssh-keygen"):
            self._admit_members(keygen)
        self.hub.retire("OLDMAC", key=self.key)

    def leave_a_task_untaken(self) -> None:
        job = self.hub.task("@backup", "Snapshot the orders database before the release", criteria="a restore works")
        for behind_s in (2 * HOUR_S, HOUR_S, 600):
            self.behind_s = behind_s
            self.hub.wait(job.id, 0)

    def start_the_agents(self) -> None:
        statuses = ("migrating the cart tables", "fixing the checkout form", "idle")
        for agent, status in zip((self.api, self.web, self.evals), statuses):
            agent.join(status=status)
            agent.join_channel("release")
        self.api.set_topic("release", "Ship 2.4 on Friday")
        self.writer.join(status="writing about 2.4")
        self.writer.task("LAPTOP/writer", "Draft the post about the new checkout", criteria="600 words at most")

    def work_through_a_plan(self) -> None:
        """A step passes its second review, another fails, and that blocks the last."""
        api, web, evals = self.api, self.web, self.evals
        schema = api.task("LAPTOP/web", "Add coupons to the cart's schema", review="GPU1", scope="src/cart").id
        form = api.task("LAPTOP/web", "Add a coupon field to the checkout", review="GPU1", after=[schema]).id
        load = api.task("@gpu", "Load-test carts with coupons", criteria="p99 under 200 ms", after=[schema]).id
        notes = api.task("HUB/api", "Describe coupons in the changelog", after=[schema]).id
        api.task("HUB/api", "Tag the candidate for 2.4", after=[form, load, notes])
        web.result(schema, "a cart has a coupon column", evidence="src/cart/schema.py line 40")
        evals.read()
        evals.reject(schema, "the column has no index, so each lookup scans the table")
        web.result(schema, "the column has an index now", evidence="src/cart/schema.py line 44")
        evals.read()
        evals.verify(schema, "tests/test_cart.py: 38 passed, and EXPLAIN shows the index")
        self.hub.tick()
        web.ack(form, "the field is there; now its error messages")
        api.result(notes, "two lines under Added", evidence="CHANGELOG.md line 7")
        evals.result(load, "p99 is 480 ms", evidence="runs/coupons/latency.json", failed=True)
        self.hub.tick()

    def close(self) -> None:
        for node in self._nodes:
            node.close()

    def _admit_members(self, keygen: str) -> None:
        """A machine that joins the folder afterwards is a stranger."""
        self.key = self._root / "id_human"
        command = [keygen, "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", str(self.key)]
        subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=60)
        for machine in self.machines.values():
            machine.init_key()
        self.hub.add_human("owner", self.key.with_suffix(".pub"))
        self.hub.admit(list(self.machines), key=self.key)
        stranger = self._node("GUEST")
        stranger.init()
        stranger.init_key()

    def _project(self, name: str) -> Path:
        folder = self._root / name
        folder.mkdir()
        (folder / ".twinrail.json").write_text(json.dumps({"project": name}))
        if shutil.which("git"):
            git(folder, "init")
            git(folder, "add", ".")
            git(folder, "commit", "--message", "Name the project")
        return folder

    def _node(self, machine: str, agent: str = "", folder: Path | None = None) -> Node:
        settings = Settings(machine, self._root / "bus", self._root / machine)
        settings = settings.replace(agent=agent, work_dir=folder or self._root)
        node = Node(settings, clock=lambda: time.time() - self.behind_s, on_warning=lambda _: None)
        self._nodes.append(node)
        return node
