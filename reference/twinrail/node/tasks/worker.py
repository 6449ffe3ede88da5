"""`twinrail work`: gives tasks to a command, one at a time, and answers for them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Sequence

from twinrail.node import checks
from twinrail.node.context import Context
from twinrail.node.tasks import hold as task_gate
from twinrail.node.tasks import verbs as tasks
from twinrail.node.tasks.views import Task
from twinrail.node.waiting import changes
from twinrail.protocol.errors import BadInput, Refused, SettingsSlip
from twinrail.protocol.rooms.pace import check_stop
from twinrail.protocol.tasks import drafts
from twinrail.protocol.tasks.state import TaskState, check_turn, fold_task
from twinrail.protocol.text import short
from twinrail.system.processes import Child

RESULT_CHARS = 32_000
_RENEW_AT_MOST_EVERY_S = 0.25
_STARTED = "started"
_HELD = "held"


class Worker:
    """Its note in the local state says of each task that it was held or started, or how it ended.

    The note is written before each step, so a restart reports finished work instead of doing it again.
    """

    def __init__(
        self,
        context: Context,
        command: Sequence[str],
        trust: Collection[str],
        timeout_s: float,
        on_task: Callable[[Task], object] | None,
        launcher: str = "",
    ) -> None:
        """For a `launcher` it takes only the tasks that ask for a fresh agent, and names each run differently."""
        task_gate.check_command(command)
        self._trust, self._fresh = task_gate.trusted_names(trust), bool(launcher)
        self._context, self._command, self._timeout_s, self._on_task = context, list(command), timeout_s, on_task
        self._agent = launcher or context.agent or "worker"
        self._note_name = f"work.{self._agent}"
        self._note: dict[str, object] = {}
        self._ended: list[Task] = []
        self._acked_s: dict[str, float] = {}
        self._presence_s, self._presence_every_s = float("-inf"), 0.0

    def run(self, once: bool) -> list[Task]:
        context = self._context
        lock = context.state.named_lock(self._note_name)
        if not lock.acquire(0):
            raise Refused("worker-running", f"a worker named {self._agent} runs here; give this one a TWINRAIL_AGENT")
        try:
            self._note = context.state.load(self._note_name)
            if once:
                context.refresh(rails=True)
                self._drain()
            else:
                for _ in changes(context, None, *context.ledgers, at_least_every_s=1.0):
                    try:
                        self._drain()
                    except SettingsSlip as error:
                        context.warn(f"{error}. Until then, no task is started")
                    self._ended.clear()
            return self._ended
        finally:
            lock.release()

    def _drain(self) -> None:
        while True:
            self._context.refresh(rails=False)
            self._tidy()
            self._context.messages.refresh()
            if not any(self._take(state) for state in self._upkeep()):
                return

    def _upkeep(self) -> list[TaskState]:
        """Show that this worker lives, ACK what has come, and renew its leases. Returns its tasks, oldest first."""
        context = self._context
        fleet = context.fleet()
        if not 0 <= fleet.now_s - self._presence_s < self._presence_every_s:
            self._presence_s = fleet.now_s
            self._presence_every_s = max(context.presence.beacon()[1], _RENEW_AT_MOST_EVERY_S)
            context.presence.show()
            context.writer.catch_up()
        with context.writer.batch():
            return self._ack_all()

    def _ack_all(self) -> list[TaskState]:
        context, mine = self._context, []
        for state in [fold_task(events) for _, events in context.messages.awaiting()]:
            last = state.acks.get(state.epoch)
            if check_turn(state, context.machine, self._agent) or (last and last.agent != self._agent):
                continue
            if state.task.flag("new") != self._fresh or (last is None and self._is_stopped(state)):
                continue
            if not task_gate.trusts(self._trust, state):
                source = "the board" if "origin" in state.task.fields else state.task.actor
                context.warn(f"task #{short(state.id)} is left alone: it is from {source}, which is not trusted")
            elif (last and self._is_fresh(state)) or self._ack(state):
                mine.append(state)
        return sorted(mine, key=lambda each: (each.task.seq, each.id))

    def _is_fresh(self, state: TaskState) -> bool:
        """By this machine's own clock, since an ACK is stamped no earlier than its task, whose clock may be fast."""
        since_s = self._context.clock() - self._acked_s.get(state.id, state.acks[state.epoch].time_s)
        return 0 <= since_s < max(state.lease_s / 3, _RENEW_AT_MOST_EVERY_S)

    def _is_stopped(self, state: TaskState) -> bool:
        refusal = check_stop(self._context.messages.stops(), state.task.legacy_text("to"))
        if refusal:
            self._context.warn(f"no new task is started: {refusal}")
        return refusal is not None

    def _ack(self, state: TaskState) -> bool:
        first = state.epoch not in state.acks
        if first and state.id not in self._note:
            self._remember(state.id, _HELD)
        now_s = self._acked_s[state.id] = self._context.clock()
        try:
            task = tasks.act(
                self._context,
                state.id,
                lambda now: drafts.ack(now, self._context.machine, self._agent, renew=True, now_s=now_s),
                quiet=not first,
            )
        except Refused:
            return False
        return task.result is None

    def _take(self, state: TaskState) -> bool:
        """Whether the task was run or ended, so that the others need a fresh look."""
        if self._is_stopped(state):
            return False
        progress = self._note.get(state.id)
        if progress != _HELD and state.task.flag("no_failover"):
            return self._end(state.id, "the worker was interrupted", "not run again, since it must not run twice", True)
        released = task_gate.released(self._context, state)
        if released is None:
            return False
        if not released:
            evidence = f"decision {short(task_gate.gate_id(self._context, state))}"
            return self._end(state.id, "the human did not approve this task", evidence, True)
        self._remember(state.id, _STARTED)
        outcome = self._execute(state)
        if outcome is None:
            self._remember(state.id, None)
            return True
        return self._end(state.id, *outcome)

    def _execute(self, state: TaskState) -> tuple[str, str, bool] | None:
        """The result's text, its evidence and whether it failed; None if the task moved on meanwhile."""
        event = state.task
        told = {
            "ID": state.id,
            "FROM": state.sender,
            "CRITERIA": event.legacy_text("criteria"),
            "SCOPE": event.legacy_text("scope"),
        }
        env = {f"TWINRAIL_TASK_{name}": _for_environment(value) for name, value in told.items()}
        agent = f"{self._agent[:50]}-{state.task.hash[:8]}" if self._fresh else self._agent
        try:
            child = checks.start(
                self._command,
                stdin=event.text.encode(errors="replace"),
                env={**os.environ, **env, "TWINRAIL_AGENT": agent},
            )
        except BadInput:
            self._remember(state.id, _HELD)
            raise
        with child:
            finished = self._supervise(child, state)
            exit_code = child.wait(0)
            if exit_code is None:
                child.stop()
                if not finished:
                    return None
            code = checks.TIMED_OUT if exit_code is None else exit_code
            name = [os.path.basename(self._command[0])]
            check = checks.record(self._context, child, name, code, RESULT_CHARS)
        evidence = checks.describe_check(check, self._timeout_s if exit_code is None else None)
        return check.tail.rstrip() or "(no output)", evidence, code != 0

    def _supervise(self, child: Child, state: TaskState) -> bool:
        """Wait for the command or its time limit, renewing leases. False as soon as the task is no longer ours."""
        context, deadline = self._context, time.monotonic() + self._timeout_s
        for _ in changes(
            context,
            None,
            context.messages,
            at_least_every_s=min(1.0, max(state.lease_s / 6, 0.1)),
            until=lambda: child.wait(0) is not None,
        ):
            if child.wait(0) is not None or time.monotonic() >= deadline:
                break
            try:
                ours = state.id in [each.id for each in self._upkeep()]
            except SettingsSlip as error:
                # A slip in the fleet's settings is no reason to kill work that is under way.
                context.warn(str(error))
                continue
            if not ours:
                context.warn(f"task #{short(state.id)} has moved on, so its command is stopped")
                return False
        return True

    def _end(self, topic: str, text: str, evidence: str, failed: bool) -> bool:
        context = self._context
        self._remember(topic, [text, evidence, failed])
        try:
            task = tasks.act(
                context,
                topic,
                lambda now: drafts.result(
                    now, context.machine, self._agent, drafts.Outcome(text, evidence, failed), ()
                ),
            )
        except Refused as refusal:
            context.warn(f"the result of task #{short(topic)} is not recorded: {refusal}")
        else:
            self._ended.append(task)
            if self._on_task:
                self._on_task(task)
        self._remember(topic, None)
        return True

    def _tidy(self) -> None:
        """Report what finished before a restart, and take back the question about a task that has moved on."""
        context = self._context
        for topic, events in context.messages.load(list(self._note)).items():
            progress, state = self._note[topic], fold_task(events)
            if isinstance(progress, list):
                self._end(topic, *progress)
            elif check_turn(state, context.machine, self._agent):
                task_gate.withdraw(context, state)
                self._remember(topic, None)

    def _remember(self, topic: str, progress: object) -> None:
        if progress is None:
            self._acked_s.pop(topic, None)
        self._note = {name: value for name, value in {**self._note, topic: progress}.items() if value is not None}
        self._context.state.save(self._note_name, self._note, durable=True)


def _for_environment(value: str) -> str:
    """No system takes a NUL in a variable, and Windows takes 32,767 characters at most."""
    return value.replace("\0", "").encode(errors="replace").decode()[:30_000]


def work(
    context: Context,
    command: Sequence[str],
    trust: Collection[str],
    once: bool,
    timeout_s: float,
    on_task: Callable[[Task], object] | None,
) -> list[Task]:

    return Worker(context, command, trust, timeout_s, on_task).run(once)


def work_as(
    context: Context, launcher: str, once: bool, timeout_s: float, on_task: Callable[[Task], object] | None
) -> list[Task]:
    from twinrail.node.tasks import launching

    saved = launching.get(context, launcher)
    return Worker(context, saved.command, saved.trust, timeout_s, on_task, saved.name).run(once)
