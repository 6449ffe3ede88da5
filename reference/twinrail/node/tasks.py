"""The task verbs."""

from __future__ import annotations

from twinrail.node import targets
from twinrail.node.decisions import clean
from twinrail.node.results.tasks import task_view
from twinrail.node.site import Verbs
from twinrail.protocol import task_drafts as drafts
from twinrail.protocol.content import Content
from twinrail.protocol.events import MESSAGES, Draft
from twinrail.protocol.names import address, machine_of
from twinrail.protocol.task import fold
from twinrail.protocol.topics import TASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence

    from twinrail.node.results.tasks import Task
    from twinrail.node.site import Site
    from twinrail.protocol.events import Event
    from twinrail.protocol.task import TaskState
    from twinrail.rails.outbox import Outbox

MAX_RUN_S = 24 * 3600.0


class TaskVerbs(Verbs):
    def task(
        self, target: str, text: str, *, criteria: str = "", scope: str = "", failover: bool = True, force: bool = False
    ) -> Task:
        """Hand work to one holder at a time. It runs at least once; without `failover`, on one machine at most.

        `criteria` say what counts as done, `scope` what the holder may write to.
        """
        site, content, to = self._site, Content(), address(target)
        fields: dict[str, object] = {
            "to": to,
            "text": content.text(text, "the task"),
            "criteria": content.text(criteria, "the criteria", required=False),
            "scope": content.text(scope, "the scope", required=False),
        }
        site.warn_of_secrets(content)

        def compose(outbox: Outbox) -> None:
            site.messages.refresh()
            fleet, load = site.fleet(), site.messages.open_by_holder()
            candidates = targets.known(fleet, to, force=force) or targets.known(fleet, to, force=False)
            candidates.sort(key=lambda x: (not fleet.is_live(machine_of(x)), load.get(machine_of(x), 0), x == site.me))
            fields.update(
                agent=site.agent,
                candidates=candidates if failover else candidates[:1],
                no_failover=not failover,
                ack_min=fleet.policy.ack_min,
                lease_min=fleet.policy.lease_min,
            )
            outbox.add(MESSAGES, Draft("TASK", fields))

        site.look()
        return task_view(folded(site.send(compose).events[MESSAGES]))

    def ack(self, id: str) -> Task:
        """Say that the task was received. Later, the same call renews the lease, once a tenth of it has passed."""
        site = self._site

        def steps(state: TaskState) -> list[Draft]:
            last = state.acks.get(state.epoch)
            renew = last is not None and abs(site.clock() - last.time_s) > state.lease_s / 10
            return drafts.ack(state, site.me, site.agent, renew=renew)

        return act(site, id, steps)

    def result(self, id: str, text: str, *, evidence: str, failed: bool = False) -> Task:
        """Finish a task. One that has moved on keeps the result, marked late, and is not finished by it."""
        site, content = self._site, Content()
        text, evidence = content.text(text, "the result"), content.text(evidence, "the evidence", required=False)
        site.warn_of_secrets(content)
        return act(site, id, lambda state: drafts.result(state, site.me, site.agent, text, evidence, failed))

    def decline(self, id: str, reason: str) -> Task:
        """Pass the task to the next candidate at once."""
        site, reason = self._site, clean(self._site, reason, "the reason")
        return act(site, id, lambda state: drafts.decline(state, site.me, site.agent, reason))

    def tasks(self, *, all: bool = False) -> list[Task]:
        """Those that are sent or acked, or all of them, oldest first."""
        ledger = self._site.messages
        self._site.look(ledger)
        states = [folded(events) for _, events in ledger.select(TASK, only_open=not all)]
        return [task_view(state) for state in sorted(states, key=lambda each: (each.task.time_s, each.id))]

    def wait(self, id: str, timeout_s: float | None = None) -> Task:
        """Block until the task has ended or time is up, chasing it meanwhile as `tick` would."""
        from twinrail.node.chasing import chase_one
        from twinrail.node.waiting import changes

        site = self._site
        site.look()
        topic, _, events = site.find(id, TASK)
        state = folded(events)
        pace_s = min(max(min(state.ack_s, state.lease_s) / 4, 0.1), 5.0)
        for _ in changes(site, timeout_s, site.messages, at_least_every_s=pace_s):
            state = chase_one(site, topic)
            if not state.open:
                break
        return task_view(state)

    def work(
        self,
        command: Sequence[str],
        *,
        trust: Collection[str],
        once: bool = False,
        timeout_s: float = MAX_RUN_S,
        on_task: Callable[[Task], object] | None = None,
    ) -> list[Task]:
        """Be a worker: give each task from a trusted machine to `command` on stdin, and report how it ended.

        Runs until interrupted or, with `once`, until nothing can be run; it then returns the tasks that it ended.
        `timeout_s` limits one run. `on_task` hears of each task that it ends.
        """
        from twinrail.node.worker import Worker

        return Worker(self._site, command, trust, timeout_s, on_task).run(once)


def folded(events: Sequence[Event]) -> TaskState:
    state = fold(events)
    assert state is not None, "the index lists a topic as a task only once it has a TASK"
    return state


def act(site: Site, given: str, steps: Callable[[TaskState], Sequence[Draft]], *, quiet: bool = False) -> Task:
    """Read, guard and write under one lock."""
    events: list[Event] = []

    def compose(outbox: Outbox) -> None:
        site.messages.refresh()
        events.extend(site.find(given, TASK)[2])
        events.extend([outbox.add(MESSAGES, draft) for draft in steps(folded(events))])

    site.look(site.messages)
    site.send(compose, quiet=quiet)
    return task_view(folded(events))
