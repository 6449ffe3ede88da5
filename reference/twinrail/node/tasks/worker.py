"""Workers, which give tasks to a command one at a time and answer for them; and starting one for a launcher."""

from __future__ import annotations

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
from twinrail.node.decisions import verbs as decisions
from twinrail.node.decisions.risks import risks_in, term_problems
from twinrail.node.tasks import launchers, verbs
from twinrail.node.tasks.views import Launcher, Task
from twinrail.node.waiting import changes
from twinrail.protocol.content import Content
from twinrail.protocol.decisions.fold import fold
from twinrail.protocol.decisions.state import ESCALATED, DecisionState
from twinrail.protocol.errors import INCOMPLETE, BadInput, NotFound, Refused, SettingsSlip, check_complete
from twinrail.protocol.events import MESSAGES
from twinrail.protocol.names import agent_name
from twinrail.protocol.rooms.pace import check_stop
from twinrail.protocol.tasks import drafts, hold
from twinrail.protocol.tasks.drafts import Outcome
from twinrail.protocol.tasks.hold import Hold
from twinrail.protocol.tasks.state import TaskState, check_turn, fold_task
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


def work(
    context: Context,
    command: Sequence[str],
    trust: Collection[str],
    once: bool,
    timeout_s: float,
    on_task: OnTask | None,
) -> list[Task]:
    return Worker(context, command, trust, timeout_s, on_task).run(once)


def work_as(context: Context, name: str, once: bool, timeout_s: float, on_task: OnTask | None) -> list[Task]:
    launcher = launchers.named(context.state, context.machine, name)
    return Worker(context, launcher.command, launcher.trust, timeout_s, on_task, launcher.name).run(once)


class Progress:
    """For each task of one worker: that it is held or started, or how it ended.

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


def _stored(stage: str | Outcome) -> str | list[Any]:
    return [stage.text, stage.evidence, stage.failed] if isinstance(stage, Outcome) else stage


def _parse_progress(stored: dict[str, Any]) -> dict[str, str | list[Any]]:
    for stage in stored.values():
        if stage not in (_HELD, _STARTED) and list(map(type, expect(stage, list))) != [str, str, bool]:
            raise ValueError(stage)
    return stored


class Worker:
    def __init__(
        self,
        context: Context,
        command: Sequence[str],
        trust: Collection[str],
        timeout_s: float,
        on_task: OnTask | None,
        launcher: str = "",
    ) -> None:
        """For a `launcher` it takes only the tasks that ask for a fresh agent, and names each run differently."""
        checks.find_program(command)
        self._trust, self._launcher = hold.trusted_names(trust), launcher
        self._context, self._command, self._timeout_s, self._on_task = context, list(command), timeout_s, on_task
        self._agent = launcher or context.agent or "worker"
        self._progress = Progress(context.state, self._agent)
        self._ended: list[Task] = []
        self._acked_s: dict[str, float] = {}
        self._presence_s, self._presence_every_s = float("-inf"), 0.0

    def run(self, once: bool) -> list[Task]:
        if not self._progress.lock.acquire(0):
            raise Refused("worker-running", f"a worker named {self._agent} runs here; give this one a TWINRAIL_AGENT")
        try:
            self._progress.load()
            for problem in term_problems(self._context.fleet(), self._context.settings):
                self._context.warn(f"{problem.what}; {problem.fix}")
            if once:
                self._context.refresh(rails=True)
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
            if not any(self._take(state) for state in self._upkeep()):
                return

    def _tidy(self) -> None:
        """Report what finished before a restart, and take back the question about a task that has moved on."""
        for id, events in self._context.messages.load(list(self._progress.tasks)).items():
            stage, state = self._progress.tasks[id], fold_task(events)
            if isinstance(stage, Outcome):
                self._end(id, stage)
            elif check_turn(state, self._context.machine, self._agent):
                if (question := self._question(state)) and question.status == ESCALATED:
                    decisions.reject(self._context, question.id, hold.WITHDRAWN, None)
                self._forget(id)

    # Holding tasks

    def _upkeep(self) -> list[TaskState]:
        """Show that this worker lives, ACK what has come, and renew its leases. Returns its tasks, oldest first."""
        context, now_s = self._context, self._context.clock()
        if not 0 <= now_s - self._presence_s < self._presence_every_s:
            self._presence_s = now_s
            self._presence_every_s = max(context.presence.beacon().every_s, _PRESENCE_AT_MOST_EVERY_S)
            context.presence.show()
            context.writer.catch_up()
        states = [fold_task(events) for _, events in context.messages.awaiting()]
        with context.writer.batch():
            mine = [state for state in states if self._wants(state) and self._keep(state)]
        return sorted(mine, key=lambda each: (each.task.seq, each.id))

    def _wants(self, state: TaskState) -> bool:
        if check_turn(state, self._context.machine, self._agent) or (state.ack and state.ack.agent != self._agent):
            return False
        if state.task.new != bool(self._launcher) or (not state.ack and self._is_stopped(state)):
            return False
        if not hold.trusts(self._trust, state):
            source = "the board" if state.task.from_board else state.task.actor
            self._context.warn(f"task #{short(state.id)} is left alone: it is from {source}, which is not trusted")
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
        now_s = self._context.clock()
        if not drafts.must_ack(state, now_s, self._acked_s.get(state.id)):
            return True
        if not state.ack and state.id not in self._progress.tasks:
            self._progress.set(state.id, _HELD)
        self._acked_s[state.id] = now_s
        try:
            with self._context.write(MESSAGES, quiet=state.ack is not None) as tx:
                state = verbs.find(tx.ledgers, state.id)
                tx.add(*drafts.ack(state, tx.machine, self._agent, renew=True, now_s=now_s))
        except Refused:
            return False
        return state.result is None

    # Asking the human

    def _question(self, state: TaskState) -> DecisionState | None:
        id = hold.question_id(state, self._context.machine)
        return fold(self._context.decisions.load([id]).get(id, []))

    def _hold(self, state: TaskState) -> Hold:
        """Ask the human, or commit their approval, as the hold demands. Returns NONE, WAIT or DENIED."""
        context, machine, question = self._context, self._context.machine, self._question(state)
        dangerous = bool(question or risks_in(context.fleet(), context.settings, *hold.wording(state).values()))
        verdict = hold.judge(state, machine, question, dangerous=dangerous)
        if verdict is Hold.ASK:
            subject, details = hold.question_subject(state, machine), hold.question_details(state)
            decisions.propose(context, subject, details, 2, hold.question_id(state, machine), None, 1, state.id)
            return Hold.WAIT
        if verdict is Hold.APPROVED and question:
            try:
                decisions.commit(context, question.id, question.root.event.hash)
            except Refused as refusal:
                # Otherwise the approval has expired, and the human is asked again.
                if refusal.code == INCOMPLETE:
                    context.warn(f"task #{short(state.id)} is still held: {refusal}")
                return Hold.WAIT
            return Hold.NONE
        return verdict

    # Running them

    def _take(self, state: TaskState) -> bool:
        """Whether the task was run or ended, so that the others have to be read again."""
        if self._is_stopped(state):
            return False
        if state.task.no_failover and self._progress.tasks.get(state.id) != _HELD:
            self._end(state.id, _INTERRUPTED)
            return True
        verdict = self._hold(state)
        if verdict is Hold.WAIT:
            return False
        if verdict is Hold.DENIED:
            self._end(state.id, hold.denial(state, self._context.machine))
        elif outcome := self._execute(state):
            self._end(state.id, outcome)
        else:
            self._forget(state.id)
        return True

    def _execute(self, state: TaskState) -> Outcome | None:
        """None if the task moved on meanwhile."""
        try:
            self._progress.set(state.id, _STARTED)
            child = checks.start(self._command, stdin=state.task.text.encode(errors="replace"), env=self._env(state))
        except BadInput:
            self._progress.set(state.id, _HELD)
            raise
        content = Content()
        with child:
            if not self._supervise(child, state) and child.wait(0) is None:
                child.stop()
                return None
            name = [os.path.basename(self._command[0])]
            evidence, check = checks.finish(content, child, name, self._timeout_s, RESULT_CHARS)
        self._context.warn_of_secrets(content)
        return Outcome(check.tail.rstrip() or "(no output)", evidence, failed=check.exit_code != 0)

    def _env(self, state: TaskState) -> dict[str, str]:
        task = state.task
        told = {"ID": task.id, "FROM": state.sender, "CRITERIA": task.criteria, "SCOPE": task.scope}
        variables = {f"TWINRAIL_TASK_{name}": _for_environment(value) for name, value in told.items()}
        agent = f"{self._agent[:50]}-{task.hash[:8]}" if self._launcher else self._agent
        return {**os.environ, **variables, "TWINRAIL_AGENT": agent}

    def _supervise(self, child: Child, state: TaskState) -> bool:
        """Wait for the command or its time limit, renewing leases. False as soon as the task is no longer ours."""
        context, deadline = self._context, time.monotonic() + self._timeout_s
        every_s = min(1.0, max(state.lease_s / 6, 0.1))

        def has_exited() -> bool:
            return child.wait(0) is not None

        for _ in changes(context, None, context.messages, at_least_every_s=every_s, until=has_exited):
            if has_exited() or time.monotonic() >= deadline:
                break
            try:
                if state.id not in [each.id for each in self._upkeep()]:
                    context.warn(f"task #{short(state.id)} has moved on, so its command is stopped")
                    return False
            except SettingsSlip as error:
                context.warn(str(error))  # It is no reason to kill work that is under way.
        return True

    def _end(self, id: str, outcome: Outcome) -> None:
        self._progress.set(id, outcome)
        try:
            task = verbs.report(self._context, id, self._agent, outcome)
        except Refused as refusal:
            self._context.warn(f"the result of task #{short(id)} is not recorded: {refusal}")
        else:
            self._ended.append(task)
            if self._on_task:
                self._on_task(task)
        self._forget(id)

    def _forget(self, id: str) -> None:
        self._acked_s.pop(id, None)
        self._progress.set(id, None)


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
