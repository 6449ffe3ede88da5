"""One story in which the public verbs write every type of event that needs no key, with a fixed clock and ids.

Run as a program, it prints what they wrote. `fixtures/format-1-written.jsonl` is that output under the first release.
"""

import itertools
import json
import sys
import tempfile
from pathlib import Path

from twinrail import Node, Refused, Settings


class Story:
    def __init__(self, folder):
        self.folder, self.now_s, self._ids, self._nodes = folder, 1_790_000_000.0, itertools.count(1), []
        (folder / "bus/_decisions").mkdir(parents=True)
        (folder / "bus/_decisions/consensus.json").write_text(json.dumps({"leader": "HUB", "turn_cap": 1}))
        (folder / "bus/machines.json").write_text(
            json.dumps({"machines": {"HUB": {}, "PI": {}, "OLD": {"board": True}}})
        )
        self.hub, self.pi, self.api, self.web = map(self._node, ("HUB/", "PI/", "HUB/api", "PI/web"))
        self.hub.init()
        self.pi.init(["gpu"])

    def _node(self, name):
        machine, _, agent = name.partition("/")
        settings = Settings(machine, self.folder / "bus", self.folder / machine, agent, work_dir=self.folder)
        ids = lambda: f"{next(self._ids):08x}" * 4  # noqa: E731
        self._nodes.append(Node(settings, clock=lambda: self.now_s, new_id=ids, on_warning=lambda _: None))
        return self._nodes[-1]

    def tell(self):
        for part in (self.decisions, self.mail, self.tasks, self.rooms, self.silence):
            self.now_s += 1
            part()
        for node in self._nodes:
            node.close()
        return b"".join(path.read_bytes() for path in sorted((self.folder / "bus").glob("_*/log-*.jsonl")))

    def decisions(self):
        hub, pi = self.hub, self.pi
        hub.propose("reindex at 03:30", details={"index": "docs"}, id="reindex")
        pi.reject("reindex", "too early")
        pi.counter("reindex", "reindex at 04:00", details=0)
        hub.accept("reindex", "fine")
        hub.commit("reindex")
        hub.verify("reindex", "1204 rows")
        pi.verify("reindex", "3 hits for tea")
        pi.escalate("reindex", "look at this")
        hub.propose("rename the fleet", tier=2, id="rename")
        pi.deny("rename", "not today")
        hub.counter("rename", "rename it tomorrow")
        pi.approve("rename", "go ahead")
        hub.commit("rename")
        pi.propose("tidy the cache", tier=0, owner="any", quorum=2, id="tidy")
        pi.propose("move the wiki", id="wiki")

    def mail(self):
        hub, pi = self.hub, self.pi
        hub.send("PI", "caf\xe9 \u2028 open")
        hub.send_many([("ALL", "the build is green"), ("OLD", "hello")], human=True)
        (self.folder / "notes.txt").write_bytes(b"tea")
        hub.handoff(self.folder / "notes.txt", "PI", "the notes")
        (self.folder / "bus/inbox-PI__from-OLD.md").write_bytes(b"## MSG from OLD\nhi\n## MSG from OLD 2\nTASK: sort\n")
        pi.read()

    def tasks(self):
        hub, pi = self.hub, self.pi
        job = hub.task("@gpu", "train the ranker", criteria="loss under 0.3", scope="models/", failover=False)
        pi.ack(job.id)
        pi.result(job.id, "trained", evidence="loss 0.27")
        pi.decline(hub.task("PI", "paint the shed").id, "no paint")
        hub.task("OLD", "count the sheep")

    def rooms(self):
        hub, api, web = self.hub, self.api, self.web
        for agent in (api, web):
            agent.join(project=self.folder / "bus", status="starting")
            agent.join_channel("shop")
        api.set_topic("shop", "the checkout")
        api.take_floor("a plan", "shop")
        web.raise_hand("shop")
        api.pass_floor(room="shop")
        self.now_s += 200
        web.read()
        web.drop_floor("shop")
        api.take_floor("again")
        hub.clear_floor()
        api.send("#shop", "one")
        web.send("HUB/api", "two")
        try:
            api.send("PI/web", "three")
        except Refused as refusal:
            assert refusal.code == "turn_cap"
        form = api.ask("Ship it?", [{"name": "when", "type": "radio", "options": ["now", "later"]}])
        web.ask("Ship it?", [{"name": "when", "type": "radio", "options": ["now", "later"]}])
        web.withdraw_form(form.id)
        hub.answer(form.id, {"when": "now"})
        hub.refuse_form(web.ask("Why?").id, "no time")
        api.note("prices are in cents", "shop")
        api.claim(["src/", "docs/a.md"], reason="a refactoring")
        api.release(["docs"])
        hub.stop("a moment")
        hub.resume()
        api.leave()

    def silence(self):
        for _ in range(5):
            self.now_s += 31 * 60
            self.hub.tick()
            self.pi.tick()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.stdout.buffer.write(Story(Path(scratch)).tell())
