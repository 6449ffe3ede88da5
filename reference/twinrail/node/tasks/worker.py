"""Workers, which give tasks to a command one at a time and answer for them; and starting one for a launcher."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any

from twinrail.fleet.job import own_variables
from twinrail.fleet.settings import Settings
from twinrail.node import checks
from twinrail.node.context import Context
from twinrail.node.decisions.risks import term_problems
from twinrail.node.heartbeat import BUSY, IDLE
from twinrail.node.rooms import agents
from twinrail.node.tasks import describing, holding, launchers, verbs
from twinrail.node.tasks.plans import Folds
from twinrail.node.tasks.views import Launcher, Task
from twinrail.node.waiting import changes
from twinrail.protocol.content import Content
from twinrail.protocol.errors import INCOMPLETE, BadInput, NotFound, Refused, SettingsSlip, check_complete
from twinrail.protocol.events import LEDGERS, MESSAGES
from twinrail.protocol.names import ALL, MAX_NAME_CHARS, agent_name
from twinrail.protocol.projects import Code
from twinrail.protocol.proofs import Check
from twinrail.protocol.record import Record
from twinrail.protocol.rooms.pace import check_stop
from twinrail.protocol.tasks import drafts, hold
from twinrail.protocol.tasks.drafts import Outcome
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.tasks.guards import check_turn, is_for
from twinrail.protocol.tasks.state import TaskState
from twinrail.protocol.text import one_line, short
from twinrail.system.files import describe
from twinrail.system.processes import PACKAGE_FOLDER, Child
from twinrail.system.state import DurableFile, State, expect

RESULT_CHARS = 32_000
_PRESENCE_AT_MOST_EVERY_S = 0.25
_HELD = "held"
_STARTED = "started"
_INTERRUPTED = Outcome("the worker was interrupted", "not run again, since it must not run twice", failed=True)
# The worker is this very copy of twinrail, installed or not, and never one that lies in the launcher's folder.
_SOURCE = os.path.dirname(PACKAGE_FOLDER)
_RUN = "import sys; sys.path[0] = sys.argv.pop(1); from twinrail.cli.main import run; run()"

OnTask = Callable[[Task], object]
OpenAs = Callable[[str], Context]
"""Gives this machine's context for an agent of this name."""


class Terms(Record):
    """What a worker takes, and what it does with it."""

    command: Sequence[str]
    trust: Collection[str]
    timeout_s: float
    on_task: OnTask | None
    reviews: bool = False
    launcher: str = ""
    """It then takes only the tasks that ask for a fresh agent, and names each run differently."""


def work(context: Context, open_as: OpenAs, terms: Terms, once: bool) -> list[Task]:
    """A worker is an agent. Two projects' workers have different names, so that one machine can run both."""
    checks.find_program(terms.command)
    trust = hold.trusted_names(terms.trust or ([ALL] if terms.reviews else ()))
    role = "-".join(filter(None, ("reviewer" if terms.reviews else "worker", open_as("").project.name)))
    own = open_as(terms.launcher or context.agent or role[:MAX_NAME_CHARS].rstrip("."))
    try:
        return Worker(own, terms.replace(trust=trust)).run(once)
    finally:
        own.close()


def work_as(
    context: Context, open_as: OpenAs, name: str, once: bool, timeout_s: float, on_task: OnTask | None
) -> list[Task]:
    launcher = launchers.named(context.state, context.machine, name)
    return work(
        context, open_as, Terms(launcher.command, launcher.trust, timeout_s, on_task, launcher=launcher.name), once
    )


class Progress:
    """For each round of one worker's tasks: that it is held or started, or how it ended.

    It is written before each step, so a restart reports finished work instead of doing it again.
    """

    def __init__(self, state: State, agent: str) -> None:
        self.lock = state.named_lock(f"work.{agent}")
        """The worker holds it for as long as it runs."""
        self.tasks: dict[str, str | Outcome] = {}
        self._file = DurableFile(state, f"work.{agent}", _parse_progress, "expect its open tasks to run again")

    def load(self) -> None:
        self.tasks = {id: Outcome(*each) if isinstance(each, list) else each for id, each in self._file.read().items()}

    def set(self, id: str, stage: str | Outcome | None) -> None:
        """Should the file fail, this process still knows."""
        self.tasks = {name: each for name, each in {**self.tasks, id: stage}.items() if each is not None}
        self._file.write({name: _stored(each) for name, each in self.tasks.items()})


def _key(state: TaskState) -> str:
    """A first round goes by the task's id alone."""
    return f"{state.id}\n{state.leg.name if state.leg else 'none'}".rstrip("\n")


def _stored(stage: str | Outcome) -> str | list[Any]:
    return [stage.text, stage.evidence, stage.failed] if isinstance(stage, Outcome) else stage


def _parse_progress(stored: dict[str, Any]) -> dict[str, str | list[Any]]:
    for stage in stored.values():
        if stage not in (_HELD, _STARTED) and list(map(type, expect(stage, list))) != [str, str, bool]:
            raise ValueError(stage)
    return stored


class Worker:
    def __init__(self, context: Context, terms: Terms) -> None:
        self._context, self._terms = context, terms
        self._progress = Progress(context.state, context.agent)
        self._ended: list[Task] = []
        self._acked_s: dict[str, float] = {}
        self._presence_s, self._presence_every_s = float("-inf"), 0.0

    def run(self, once: bool) -> list[Task]:
        context = self._context
        if not self._progress.lock.acquire(0):
            raise Refused("worker-running", f"a worker named {context.agent} runs here; give this one a TWINRAIL_AGENT")
        try:
            self._progress.load()
            for problem in term_problems(context.fleet(), context.settings):
                context.warn(f"{problem.what}; {problem.fix}")
            if not self._terms.launcher:
                agents.join(
                    context, context.settings.work_dir, "reviews tasks" if self._terms.reviews else "runs tasks"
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
        for _ in changes(self._context, None, *self._context.ledgers, at_least_every_s=1.0):
            try:
                self._drain()
            except SettingsSlip as error:
                self._context.warn(f"{error}. Until then, no task is started")
            self._ended.clear()

    def _drain(self) -> None:
        while True:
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
            if state and key == _key(state) and isinstance(stage, Outcome):
                self._end(state, stage)
            elif state and (key != _key(state) or check_turn(state, context.machine, context.agent)):
                with context.write(*LEDGERS) as tx:
                    tx.add(*holding.stale_questions(tx, {state.id: state}.get))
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
        context, terms, leg = self._context, self._terms, state.leg
        if not (leg and is_for(state, context.machine, context.agent, context.within)):
            return False
        is_my_kind = terms.reviews if leg.of else not terms.reviews and state.task.new == bool(terms.launcher)
        if not is_my_kind or (leg.ack.agent != context.agent if leg.ack else self._is_stopped(state)):
            return False
        if not hold.trusts(terms.trust, state):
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
        now_s, key, is_new = self._context.clock(), _key(state), not (state.leg and state.leg.ack)
        if not drafts.must_ack(state, now_s, self._acked_s.get(key)):
            return True
        if is_new and key not in self._progress.tasks:
            self._progress.set(key, _HELD)
        self._acked_s[key] = now_s
        try:
            with self._context.write(MESSAGES, quiet=not is_new) as tx:
                state = verbs.find(tx.ledgers, state.id)
                if is_same := _key(state) == key and state.open:
                    tx.add(*drafts.ack(state, tx.machine, self._context.agent, renew=True, now_s=now_s))
        except Refused:
            return False
        return is_same

    # Running them

    def _take(self, state: TaskState) -> bool:
        """Whether the task was run or ended, so that the others have to be read again."""
        context, key = self._context, _key(state)
        if self._is_stopped(state):
            return False
        if self._terms.reviews:
            return self._review(state)
        if state.task.no_failover and self._progress.tasks.get(key) != _HELD:
            self._end(state, _INTERRUPTED)
            return True
        try:
            with context.write(*LEDGERS, fresh=True, quiet=True) as tx:
                denial = holding.clear(tx, state, context.find_risks)
        except Refused as refusal:
            if refusal.code == INCOMPLETE:
                context.warn(f"task #{short(state.id)} is still held: {refusal}")
            return False
        if denial:
            self._end(state, denial)
        elif ran := self._execute(state, RESULT_CHARS):
            evidence, check = ran
            self._end(state, Outcome(check.tail.rstrip() or "(no output)", evidence, failed=check.exit_code != 0))
        else:
            self._forget(key)
        return True

    def _review(self, state: TaskState) -> bool:
        """A restart runs the check again, so nothing is kept of it."""
        context, seen = self._context, drafts.under_review(state, self._context.machine).hash
        if ran := self._execute(state, checks.TAIL_CHARS):
            self._report(state, lambda: verbs.review(context, state.id, checks.verdict_of(*ran), seen, context.code()))
        self._forget(_key(state))
        return True

    def _execute(self, state: TaskState, tail_chars: int) -> tuple[str, Check] | None:
        """A line about the run, and its record. None if the task moved on meanwhile."""
        command, timeout_s = self._terms.command, self._terms.timeout_s
        try:
            self._progress.set(_key(state), _STARTED)
            text, folder = state.text.encode(errors="replace"), self._context.workplace.folder
            child = checks.start(command, stdin=text, env=self._env(state), cwd=folder)
        except BadInput:
            self._progress.set(_key(state), _HELD)
            raise
        content = Content()
        with child:
            if not self._supervise(child, state) and child.wait(0) is None:
                child.stop()
                return None
            ran = checks.finish(content, child, [os.path.basename(command[0])], timeout_s, tail_chars)
        self._context.warn_of_secrets(content)
        return ran

    def _env(self, state: TaskState) -> dict[str, str]:
        """Standard input has the task's text alone: the command may be one that runs it."""
        context, task = self._context, describing.describe(self._context, state)
        told = {"ID": task.id, "FROM": task.from_, "CRITERIA": task.criteria, "SCOPE": task.scope}
        told["PROJECT"], told["INPUTS"] = task.project or "", describing.as_text(task.inputs)
        told["DETAILS"] = "" if task.details is None else json.dumps(task.details, ensure_ascii=False)
        told["FEEDBACK"] = task.reviews[-1].text if task.reviews else ""
        if self._terms.reviews and (result := task.result):
            code = result.code or Code("", "", False)
            told.update(RESULT=result.text, EVIDENCE=result.evidence, COMMIT=code.commit, BRANCH=code.branch)
        variables = {f"TWINRAIL_TASK_{name}": _for_environment(value) for name, value in told.items()}
        agent = f"{context.agent[:50]}-{state.task.hash[:8]}" if self._terms.launcher else context.agent
        return {**os.environ, **variables, "TWINRAIL_AGENT": agent}

    def _supervise(self, child: Child, state: TaskState) -> bool:
        """Wait for the command or its time limit, renewing leases. False as soon as the task is no longer ours."""
        context, deadline = self._context, time.monotonic() + self._terms.timeout_s
        every_s = min(1.0, max(state.lease_s / 6, 0.1))

        def has_exited() -> bool:
            return child.wait(0) is not None

        for _ in changes(context, None, context.messages, at_least_every_s=every_s, until=has_exited):
            if has_exited() or time.monotonic() >= deadline:
                break
            try:
                context.writer.beat(BUSY)
                if _key(state) not in map(_key, self._upkeep()):
                    context.warn(f"task #{short(state.id)} was cancelled or has moved on, so its command is stopped")
                    return False
            except SettingsSlip as error:
                context.warn(str(error))  # It is no reason to kill work that is under way.
        return True

    def _end(self, state: TaskState, outcome: Outcome) -> None:
        self._progress.set(_key(state), outcome)
        self._report(state, lambda: verbs.report(self._context, state.id, outcome, self._context.code()))
        self._forget(_key(state))

    def _report(self, state: TaskState, verb: Callable[[], Task]) -> None:
        try:
            task = verb()
        except Refused as refusal:
            self._context.warn(f"the result of task #{short(state.id)} is not recorded: {refusal}")
        else:
            self._ended.append(task)
            if self._terms.on_task:
                self._terms.on_task(task)

    def _forget(self, key: str) -> None:
        self._acked_s.pop(key, None)
        self._progress.set(key, None)


def _for_environment(value: str) -> str:
    """No system takes a NUL in a variable, and Windows takes 32,767 characters at most."""
    return value.replace("\0", "").encode(errors="replace").decode()[:30_000]


# Launchers


def add_launcher(
    context: Context, name: str, command: Sequence[str], trust: Collection[str], folder: str | None
) -> Launcher:
    context.refuse_agents()
    program, folder = checks.find_program(command), os.path.abspath(folder or os.getcwd())
    if not os.path.isdir(folder):
        raise NotFound(f"there is no folder {one_line(folder)}; name the one that the agent should work in")
    launcher = Launcher(agent_name(name), [program, *command[1:]], hold.trusted_names(trust), folder)
    file = launchers.saved(context.state)
    with context.state.lock:
        file.write({**file.read(), launcher.name: launcher})
    return launcher


def start_worker(settings: Settings, state: State, launcher: Launcher) -> str:
    """Why it cannot be started, if it cannot. The worker outlives this process, and ends when nothing is left."""
    progress = Progress(state, launcher.name)
    if not progress.lock.acquire(0):
        return ""
    progress.lock.release()
    progress.load()  # The worker would refuse a damaged file too, but into a log that nobody reads.
    try:
        checks.find_program(launcher.command)
        with open(state.path(f"launcher.{launcher.name}.log"), "wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-c", _RUN, _SOURCE, "work", "--once", "--new", launcher.name],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=launcher.folder,
                env={**os.environ, **own_variables(settings), "TWINRAIL_AGENT": ""},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
    except NotFound:
        return f"the program of its launcher '{launcher.name}' is gone"
    except (OSError, ValueError) as error:
        cause = describe(error) if isinstance(error, OSError) else error
        return f"its launcher '{launcher.name}' cannot start ({cause})"
    threading.Thread(target=process.wait, daemon=True).start()  # So that a long-lived caller leaves no zombie.
    return ""
