"""The scripted agents behind `--console`. They ship a shop's release, and heed the human."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count

from tour.scene import Scene
from twinrail import Clearance, Refused

Step = Callable[[], object]
HELD_COMMAND = "git push --force origin main"
REPORT = """Load test of build {build}, **{verdict}**:

| Route | p50 | p99 |
|---|---|---|
| `/cart` | 12 ms | {slowest} ms |
| `/search` | 31 ms | 140 ms |"""


class Crew:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.api, self.web, self.evals = self._agents = scene.api, scene.web, scene.evals
        self._steps = (step for build in count(412) for step in self._round(build))
        self._next: Step | None = None
        self._held = ""
        """The decision about the held command, until that is released."""

    def set_the_scene(self) -> None:
        scene = self._scene
        scene.found_the_fleet()
        scene.leave_a_task_untaken()
        scene.start_the_agents()
        scene.work_through_a_plan()
        scene.behind_s = 240
        for step in self._round(411):
            step()
            scene.behind_s -= 5
        self._needs_the_human()
        scene.behind_s = 0
        self._held = self._ask_the_guard().id

    def step(self) -> None:
        """A step that a guard refuses, as during a stop, is tried again next time."""
        try:
            self._heed()
            self._next = self._next or next(self._steps)
            self._next()
            self._next = None
        except Refused as refusal:
            if refusal.code not in ("stopped", "rate_limited"):
                self._next = None

    def _ask_the_guard(self) -> Clearance:
        """Nothing here ever runs the command."""
        return self.web.guard(HELD_COMMAND, folder="/srv/shop", timeout_s=0)

    def _needs_the_human(self) -> None:
        details = {"sql": "DROP TABLE carts_v1", "rows": 1_204_311}
        risky = self.api.propose("Drop the old carts table in production", details=details)
        self.web.accept(risky.id, "nothing reads it since build 398")
        field = {"name": "rollout", "label": "Rollout", "type": "radio", "required": True, "allow_other": True}
        self.web.ask("How should the new checkout go out?", [{**field, "options": ["10% first", "Everyone at once"]}])

    def _round(self, build: int) -> Iterator[Step]:
        api, web, evals, topic, jobs = self.api, self.web, self.evals, f"cache-{build}", []
        yield lambda: api.send("#release", f"Build {build} is green. Left:\n- a load test\n- the size of `cart_cache`")
        yield lambda: jobs.append(api.task("@gpu", f"Load-test build {build}", criteria="p99 under 200 ms").id)
        if jobs:
            yield lambda: (evals.ack(jobs[0]), evals.set_status(f"load-testing build {build}"))
            yield lambda: evals.result(jobs[0], "p99 is 140 ms", evidence=f"runs/{build}/latency.json")
        report = REPORT.format(build=build, verdict="passed", slowest=80 + build % 17)
        yield lambda: (evals.send("#release", report), evals.set_status("waiting for the next build"))
        yield lambda: api.propose(f"Raise the cart cache to {build * 2} MB", id=topic, details={"mb": build * 2})
        yield lambda: web.counter(topic, f"{build} MB, since the laptop has little memory", details={"mb": build})
        yield lambda: evals.accept(topic, "the hit rate levels off there")
        yield lambda: api.commit(topic)
        yield lambda: api.verify(topic, f"conf/cache.toml line 12 reads mb = {build}")
        yield lambda: web.verify(topic, f"logs/{build}.log shows a 94% hit rate over 5,000 requests")
        yield lambda: web.send("HUB/api", f"The checkout form works against build {build}. *Nothing* blocks me.")

    def _heed(self) -> None:
        for agent in self._agents:
            for message in agent.read():
                if message.kind == "answer":
                    agent.send("#release", "The human has answered my question, so I am going ahead.")
                elif message.kind == "human" and (agent is self.api or "/" in message.to):
                    to = message.to if message.to.startswith("#") else message.from_
                    agent.send(to, "Noted. I am only a script, but a real agent would act on that.")
        for task in self.evals.tasks():
            if task.retry_of and task.holder == self.evals.name:
                self.evals.result(task.id, "p99 is 150 ms this time", evidence="runs/coupons/latency-2.json")
        for decision in self.api.decisions():
            if decision.approved and decision.status == "agreed":
                self.api.commit(decision.id)
                self.api.verify(decision.id, "psql lists 14 tables, and carts_v1 is not among them")
                self.web.verify(decision.id, "tests/test_cart.py: 38 passed against production")
                self.api.send("#release", f"Done, with your approval: **{decision.subject}**.")
        if self._held and self.web.decision(self._held).approved and self._ask_the_guard().may_run:
            self._held = ""
            self.web.send("#release", f"With your approval, a real agent would now run `{HELD_COMMAND}`.")
