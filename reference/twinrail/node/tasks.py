"""The task verbs."""

from __future__ import annotations

from twinrail.node import targets
from twinrail.node.decisions import clean
from twinrail.node.results.tasks import task_view
from twinrail.node.site import Verbs
from twinrail.protocol import folds
from twinrail.protocol import task_drafts as drafts
from twinrail.protocol.content import Content
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.events import MESSAGES, Draft
from twinrail.protocol.names import address, agent_name, inbox, is_group, machine_of
from twinrail.protocol.topics import TASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.results.tasks import Task
    from twinrail.node.site import Site
    from twinrail.protocol.events import Event
    from twinrail.protocol.task import TaskState
    from twinrail.rails.outbox import Outbox

MAX_RUN_S = 24 * 3600.0
_LAUNCH_EVERY_S = 5.0


class TaskVerbs(Verbs):
    def task(
        self,
        target: str,
        text: str,
        *,
        criteria: str = "",
        scope: str = "",
        failover: bool = True,
        force: bool = False,
        new: str = "",
    ) -> Task:
        """Hand work to one holder at a time. It runs at least once; without `failover`, on one machine at most.

        `criteria` say what counts as done, `scope` what the holder may write to. `new` names a launcher on the
        receiving machine, which starts a fresh agent for the task.
        """
        site, content, to = self._site, Content(), address(target)
        launcher = agent_name(new) if new else ""
        fields: dict[str, object] = {
            "to": to,
            "text": content.text(text, "the task"),
            "criteria": content.text(criteria, "the criteria", required=False),
            "scope": content.text(scope, "the scope", required=False),
        }
        site.warn_of_secrets(content)

        def compose(outbox: Outbox) -> None:
            site.messages.refresh()
            fleet = site.fleet()
            fields["to"], candidates, board = _candidates(site, fleet, to, launcher, force)
            fields.update(
                agent=site.agent,
                candidates=candidates if failover else candidates[:1],
                no_failover=not failover,
                ack_min=fleet.policy.ack_min,
                lease_min=fleet.policy.lease_min,
                new=bool(launcher),
            )
            if site.agent:
                from twinrail.node.rooms import gate

                fields["turn"] = gate.speak(site, outbox, [str(fields["to"])])
            event = outbox.add(MESSAGES, Draft("TASK", fields))
            if board:
                from twinrail.node.rooms import board_out

                for draft in board_out.task_posts(site, [event], board):
                    outbox.add(MESSAGES, draft)

        site.look()
        events = site.send(compose).events[MESSAGES]
        _after(site, events)
        return _launch(site, folds.task(events))

    def ack(self, id: str) -> Task:
        """Say that the task was received. Later, the same call renews the lease, once a tenth of it has passed."""
        site = self._site

        def steps(state: TaskState) -> list[Draft]:
            last = state.acks.get(state.epoch)
            if last is None and site.agent:
                from twinrail.node.rooms import gate

                gate.unless_stopped(site, state.task.text("to"))
            renew = last is not None and (last.flag("behind") or abs(site.clock() - last.time_s) > state.lease_s / 10)
            return drafts.ack(state, site.me, site.agent, renew=renew, now_s=site.clock())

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
        targets.look_for_tasks(self._site, ledger)
        states = [folds.task(events) for _, events in ledger.select(TASK, only_open=not all)]
        return [task_view(state) for state in sorted(states, key=lambda each: (each.task.time_s, each.id))]

    def wait(self, id: str, timeout_s: float | None = None, *, until: Callable[[], bool] = bool) -> Task:
        """Block until the task has ended, time is up or `until` is true, chasing it meanwhile as `tick` would."""
        from twinrail.node.chasing import chase_one
        from twinrail.node.waiting import changes

        site = self._site
        site.look()
        topic, _, events = site.find(id, TASK)
        state = folds.task(events)
        launch_s = site.clock() + _LAUNCH_EVERY_S
        pace_s = min(max(min(state.ack_s, state.lease_s) / 4, 0.1), 5.0)
        for _ in changes(site, timeout_s, site.messages, at_least_every_s=pace_s, until=until):
            state = chase_one(site, topic)
            if not state.open:
                break
            _after(site, ())
            if site.clock() >= launch_s:
                launch_s = site.clock() + _LAUNCH_EVERY_S
                _launch(site, state)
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

    def work_as(
        self,
        launcher: str,
        *,
        once: bool = False,
        timeout_s: float = MAX_RUN_S,
        on_task: Callable[[Task], object] | None = None,
    ) -> list[Task]:
        """As `work`, for the tasks that ask for a fresh agent from this launcher. Call it in the launcher's folder."""
        from twinrail.node.rooms import launching
        from twinrail.node.worker import Worker

        saved = launching.get(self._site, launcher)
        return Worker(self._site, saved.command, saved.trust, timeout_s, on_task, saved.name).run(once)


def _candidates(site: Site, fleet: Fleet, target: str, launcher: str, force: bool) -> tuple[str, list[str], list[str]]:
    """The target in full; one candidate for each machine, the likeliest to answer first; and who reads the board."""
    to, found, board = targets.known(site, fleet, target, force=force and not is_group(target))
    if to[0] == "#":
        found = [name for name in found if name != inbox(site.me, site.agent)]
    if launcher:
        if to[0] == "#" or "/" in to:
            raise BadInput("a fresh agent starts on a machine; name the machine, a @capability or ALL")
        if to == site.me:
            from twinrail.node.rooms import launching

            launching.check_own(site, launcher)
        found = [inbox(name, launcher) for name in found if name not in board]
    if not found:
        raise NotFound(f"nobody in {to} can take this task; see `twinrail peers`")
    load = site.messages.open_by_holder()
    names = {machine_of(name): name for name in reversed(found)}
    machines = list(dict.fromkeys(map(machine_of, found)))
    machines.sort(key=lambda x: (x in board, not fleet.is_live(x), load.get(x, 0), x == site.me))
    return to, [names[machine] for machine in machines], board


def _launch(site: Site, state: TaskState) -> Task:
    """A task for a fresh agent on this very machine need not wait for a tick."""
    if not (state.task.flag("new") and state.open and machine_of(state.holder or "") == site.me):
        return task_view(state)
    from twinrail.node.rooms import launching

    return act(site, state.id, lambda now: launching.serve(site, now))


def _after(site: Site, events: Sequence[Event]) -> None:
    if any("board" in event.fields for event in events):
        from twinrail.node.rooms import board_out

        board_out.post(site)
    if site.agent:
        from twinrail.node.rooms import pulse

        pulse.beat(site)


def act(site: Site, given: str, steps: Callable[[TaskState], Sequence[Draft]], *, quiet: bool = False) -> Task:
    """Read, guard and write under one lock."""
    events: list[Event] = []

    def compose(outbox: Outbox) -> None:
        site.messages.refresh()
        events.extend(site.find(given, TASK)[2])
        state = folds.task(events)
        origin = state.task.text("origin")
        for draft in steps(state):
            if draft.type == "RESULT" and origin and origin in targets.board_readers(site, site.fleet()):
                draft.fields["board"] = [origin]
            events.append(outbox.add(MESSAGES, draft))

    site.look(site.messages)
    _after(site, site.send(compose, quiet=quiet).events.get(MESSAGES, ()))
    return task_view(folds.task(events))
