"""The worker, which takes tasks one at a time, has its runner do them, and answers for them."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from typing import TypeVar

from twinrail.node.context import Context
from twinrail.node.decisions.tripwire import term_problems
from twinrail.node.heartbeat import BUSY, IDLE
from twinrail.node.rooms import agents
from twinrail.node.tasks import describing, launchers, may_run, verbs
from twinrail.node.tasks.plans import Folds
from twinrail.node.tasks.progress import HELD, STARTED, Progress, key_of
from twinrail.node.tasks.runners import Assignment, CommandRunner, Run, Runner
from twinrail.node.tasks.views import Task
from twinrail.node.waiting import Until, changes
from twinrail.protocol.content import Content
from twinrail.protocol.errors import INCOMPLETE, BadInput, Refused, SettingsSlip, check_complete
from twinrail.protocol.events import LEDGERS, MESSAGES
from twinrail.protocol.names import ALL, MAX_NAME_CHARS
from twinrail.protocol.record import Record
from twinrail.protocol.rooms.pace import check_stop
from twinrail.protocol.tasks import drafts, hold
from twinrail.protocol.tasks.drafts import Outcome, ReviewOutcome
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.tasks.guards import check_turn, is_for
from twinrail.protocol.tasks.state import TaskState
from twinrail.protocol.text import short

_PRESENCE_AT_MOST_EVERY_S = 0.25
_PROGRESS_AT_MOST_EVERY_S = 5.0
_INTERRUPTED = Outcome("the worker was interrupted", "not run again, since it must not run twice", failed=True)

Ending = TypeVar("Ending", Outcome, ReviewOutcome)
OnTask = Callable[[Task], object]
OpenAs = Callable[[str], Context]
"""Gives this machine's context for an agent of this name."""


class Options(Record):
    """What a worker takes, and what it does with it."""

    runner: Runner
    trust: Collection[str]
    timeout_s: float
    on_task: OnTask | None
    reviews: bool = False
    until: Until = bool
    """Once it is true the worker ends, and what it was running counts as interrupted."""
    launcher: str = ""
    """It then takes only the tasks that ask for a fresh agent, and names each run differently."""


def work(context: Context, open_as: OpenAs, options: Options, once: bool) -> list[Task]:
    """A worker is an agent. Two projects' workers have different names, so that one machine can run both."""
    if not options.timeout_s >= 0:
        raise BadInput("a timeout is a number of seconds, 0 or more")
    trust = hold.trusted_names(options.trust or ([ALL] if options.reviews else ()))
    role = "-".join(filter(None, ("reviewer" if options.reviews else "worker", open_as("").project.name)))
    own = open_as(options.launcher or context.agent or role[:MAX_NAME_CHARS].rstrip("."))
    try:
        return Worker(own, options.replace(trust=trust)).run(once)
    finally:
        own.close()


def work_as(
    context: Context, open_as: OpenAs, name: str, once: bool, timeout_s: float, on_task: OnTask | None
) -> list[Task]:
    launcher = launchers.named(context.state, context.machine, name)
    options = Options(CommandRunner(launcher.command, launcher.folder), launcher.trust, timeout_s, on_task)
    if launcher.role == launchers.LAUNCHER:
        return work(context, open_as, options.replace(launcher=launcher.name), once)
    return work(open_as(launcher.name), open_as, options.replace(reviews=launcher.role == launchers.REVIEWER), once)


class Worker:
    def __init__(self, context: Context, options: Options) -> None:
        self._context, self._options = context, options
        self._progress = Progress(context.state, context.agent)
        self._ended: list[Task] = []
        self._acked_s: dict[str, float] = {}
        self._presence_s, self._presence_every_s = float("-inf"), 0.0

    def run(self, once: bool) -> list[Task]:
        context = self._context
        if not self._progress.lock.claim():
            raise Refused("worker-running", f"a worker named {context.agent} runs here; give this one a TWINRAIL_AGENT")
        try:
            self._progress.load()
            for problem in term_problems(context.fleet(), context.settings):
                context.warn(f"{problem.what}; {problem.fix}")
            if not self._options.launcher:
                agents.join(
                    context, context.settings.work_dir, "reviews tasks" if self._options.reviews else "runs tasks"
                )
            if once:
                context.refresh(rails=True)
                self._drain()
            else:
                self._serve_forever()
            return self._ended
        finally:
            self._progress.lock.release()

    def _serve_forever(self) -> None:
        for _ in changes(self._context, None, *self._context.ledgers, at_least_every_s=1.0, until=self._options.until):
            try:
                self._drain()
            except SettingsSlip as error:
                self._context.warn(f"{error}. Until then, no task is started")
            self._ended.clear()

    def _drain(self) -> None:
        while not self._options.until():
            self._context.refresh(rails=False)
            self._tidy()
            self._context.messages.refresh()
            mine = self._upkeep()
            if not mine:
                self._context.writer.beat(IDLE)
            if not any(self._take(state) for state in mine):
                return

    def _tidy(self) -> None:
        """Report what finished before a restart, and take back the question about a task that has moved on."""
        context, folds = self._context, Folds(self._context.ledgers)
        for key, stage in list(self._progress.tasks.items()):
            state = folds.task(key.partition("\n")[0])
            if state and key == key_of(state) and isinstance(stage, Outcome):
                self._end(state, stage)
            elif state and (key != key_of(state) or check_turn(state, context.machine, context.agent)):
                with context.write(*LEDGERS) as tx:
                    tx.add(*may_run.stale_questions(tx, {state.id: state}.get))
                self._forget(key)

    # Holding tasks

    def _upkeep(self) -> list[TaskState]:
        """Show that this worker lives, ACK what has come, and renew its leases. Returns its tasks, oldest first."""
        context, now_s = self._context, self._context.clock()
        if not 0 <= now_s - self._presence_s < self._presence_every_s:
            self._presence_s = now_s
            self._presence_every_s = max(context.presence.beacon().every_s, _PRESENCE_AT_MOST_EVERY_S)
            context.presence.show()
            context.writer.catch_up()
        context.advance_plans()
        states = [fold_task(events) for _, events in context.messages.awaiting()]
        with context.writer.batch():
            mine = [state for state in states if self._wants(state) and self._keep(state)]
        return sorted(mine, key=lambda each: (each.task.seq, each.id))

    def _wants(self, state: TaskState) -> bool:
        context, options, leg = self._context, self._options, state.leg
        if not (leg and is_for(state, context.machine, context.agent, context.within)):
            return False
        is_my_kind = options.reviews if leg.of else not options.reviews and state.task.new == bool(options.launcher)
        if not is_my_kind or (leg.ack.agent != context.agent if leg.ack else self._is_stopped(state)):
            return False
        if not hold.trusts(options.trust, state):
            source = "the board" if state.task.from_board else state.task.actor
            context.warn(f"task #{short(state.id)} is left alone: it is from {source}, which is not trusted")
            return False
        return True

    def _is_stopped(self, state: TaskState) -> bool:
        missing, task = self._context.missing, state.task
        refusal = (
            check_stop(self._context.messages.stops(), task.to)
            or check_complete(missing.closed_shards(), "work", "a stop")
            or check_complete(
                missing.keys_of([task.actor]), f"run #{short(state.id)}", "its sender's key or revocation"
            )
        )
        if refusal:
            self._context.warn(f"no new task is started: {refusal}")
        return refusal is not None

    def _keep(self, state: TaskState) -> bool:
        """ACK the task, or renew its lease when that is due. False if it turns out not to be this worker's."""
        now_s, key, is_new = self._context.clock(), key_of(state), not (state.leg and state.leg.ack)
        if not drafts.must_ack(state, now_s, self._acked_s.get(key)):
            return True
        if is_new and key not in self._progress.tasks:
            self._progress.set(key, HELD)
        return self._ack(state, quiet=not is_new)

    def _ack(self, state: TaskState, progress: str = "", *, quiet: bool = True) -> bool:
        key = key_of(state)
        now_s = self._acked_s[key] = self._context.clock()
        try:
            with self._context.write(MESSAGES, quiet=quiet) as tx:
                state = verbs.find(tx.ledgers, state.id)
                if is_same := key_of(state) == key and state.open:
                    tx.add(
                        *drafts.ack(state, tx.machine, self._context.agent, renew=True, now_s=now_s, progress=progress)
                    )
        except Refused:
            return False
        return is_same

    # Running them

    def _take(self, state: TaskState) -> bool:
        """Whether the task was run or ended, so that the others have to be read again."""
        context, key = self._context, key_of(state)
        if self._is_stopped(state) or self._options.runner.still_runs(state.id):
            return False
        if self._options.reviews:
            return self._review(state)
        if state.task.no_failover and self._progress.tasks.get(key) != HELD:
            self._end(state, _INTERRUPTED)
            return True
        try:
            with context.write(*LEDGERS, fresh=True, quiet=True) as tx:
                denial = may_run.clear(tx, state, context.find_risks)
        except Refused as refusal:
            if refusal.code == INCOMPLETE:
                context.warn(f"task #{short(state.id)} is still held: {refusal}")
            return False
        if denial:
            self._end(state, denial)
        elif outcome := self._execute(state, lambda run, content: run.outcome(content)):
            self._end(state, outcome)
        else:
            self._forget(key)
        return True

    def _review(self, state: TaskState) -> bool:
        """A restart runs the check again, so nothing is kept of it."""
        context, seen = self._context, drafts.under_review(state, self._context.machine).hash
        if verdict := self._execute(state, lambda run, content: run.verdict(content)):
            self._report(state, lambda: verbs.review(context, state.id, verdict, seen, context.code()))
        self._forget(key_of(state))
        return True

    def _execute(self, state: TaskState, ending_of: Callable[[Run, Content], Ending]) -> Ending | None:
        """None if the run was cut short: because the task moved on, or because the worker is ending."""
        content = Content()
        self._progress.set(key_of(state), STARTED)
        with ExitStack() as stack:
            try:
                run = stack.enter_context(self._options.runner.start(self._assignment(state)))
            except BadInput:
                self._progress.set(key_of(state), HELD)
                raise
            if not self._supervise(run, state) and not run.has_ended():
                run.stop()
                return None
            ending = ending_of(run, content)
        self._context.warn_of_secrets(content)
        # Whatever ends the worker may have reached the run first, and then its failure is not the task's.
        return None if ending.failed and self._options.until() else ending

    def _assignment(self, state: TaskState) -> Assignment:
        context, options = self._context, self._options
        agent = f"{context.agent[:50]}-{state.task.hash[:8]}" if options.launcher else context.agent
        task = describing.describe(context, state)
        return Assignment(task, options.reviews, agent, context.workplace.folder, options.timeout_s, context.warn)

    def _supervise(self, run: Run, state: TaskState) -> bool:
        """Wait for the run or its time limit, renewing leases. False as soon as it has to be stopped."""
        context, deadline = self._context, time.monotonic() + self._options.timeout_s
        every_s = min(1.0, max(state.lease_s / 6, 0.1))
        posted, post_at = "", 0.0

        def is_over() -> bool:
            return run.has_ended() or time.monotonic() >= deadline or self._options.until()

        def has_news() -> bool:
            return run.progress() != posted and time.monotonic() >= post_at

        for _ in changes(context, None, context.messages, at_least_every_s=every_s, until=is_over, wake=has_news):
            if is_over():
                break
            try:
                if has_news():
                    posted, post_at = run.progress(), time.monotonic() + _PROGRESS_AT_MOST_EVERY_S
                    self._ack(state, posted)
                context.writer.beat(BUSY)
                if key_of(state) not in map(key_of, self._upkeep()):
                    context.warn(f"task #{short(state.id)} was cancelled or has moved on, so its work is stopped")
                    return False
            except SettingsSlip as error:
                context.warn(str(error))  # It is no reason to kill work that is under way.
        return not self._options.until()

    def _end(self, state: TaskState, outcome: Outcome) -> None:
        self._progress.set(key_of(state), outcome)
        self._report(state, lambda: verbs.report(self._context, state.id, outcome, self._context.code()))
        self._forget(key_of(state))

    def _report(self, state: TaskState, verb: Callable[[], Task]) -> None:
        try:
            task = verb()
        except Refused as refusal:
            self._context.warn(f"the result of task #{short(state.id)} is not recorded: {refusal}")
        else:
            self._ended.append(task)
            if self._options.on_task:
                self._options.on_task(task)

    def _forget(self, key: str) -> None:
        self._acked_s.pop(key, None)
        self._progress.set(key, None)
