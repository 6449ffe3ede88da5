"""The two ways in which a worker does a task: by running a command, and by calling a function."""

from __future__ import annotations

import inspect
import json
import os
import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context

from twinrail.fleet.settings import without_host
from twinrail.node import checks
from twinrail.node.tasks import describing
from twinrail.node.tasks.views import RunningTask, Task, Wire
from twinrail.node.waiting import Until
from twinrail.protocol.content import Content
from twinrail.protocol.errors import BadInput
from twinrail.protocol.projects import Code
from twinrail.protocol.proofs import Check
from twinrail.protocol.record import Record
from twinrail.protocol.tasks.drafts import Outcome, ReviewOutcome
from twinrail.protocol.tasks.guards import check_evidence
from twinrail.protocol.text import one_line, short
from twinrail.system.processes import PACKAGE_FOLDER, Child

RESULT_CHARS = 32_000
GRACE_S = 5.0
_TRACEBACK_FRAMES = 8
_ERROR_CHARS = 1000
_SUMMARY_CHARS = 300
_STDLIB = os.path.dirname(threading.__file__)
_PLUMBING = (PACKAGE_FOLDER + os.sep, *(os.path.join(_STDLIB, name, "") for name in ("asyncio", "concurrent")))
_LEFT_RUNNING: list[threading.Thread] = []
"""The threads of functions that did not stop. They outlast their worker, and the next one must know of them."""

Function = Callable[[RunningTask], object]
Finish = Callable[[Awaitable[object], Until], object]
"""Runs an awaitable to its end, and cancels it once the function that it is given is true."""


class Assignment(Record):
    """One task, as a worker hands it to its runner."""

    task: Task
    reviews: bool
    agent: str
    """The name under which a command acts."""
    folder: str
    timeout_s: float
    warn: Callable[[str], None]


class Run(ABC):
    """Work under way. If it has not ended when it is asked how it went, it has had its time, and is stopped."""

    def progress(self) -> str:
        """The latest line that it wants posted."""
        return ""

    @abstractmethod
    def has_ended(self) -> bool: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def outcome(self, content: Content) -> Outcome: ...

    @abstractmethod
    def verdict(self, content: Content) -> ReviewOutcome: ...


class Runner(ABC):
    @abstractmethod
    def start(self, assignment: Assignment) -> AbstractContextManager[Run]:
        """Leaving the block stops the run."""

    def still_runs(self, task_id: str) -> bool:
        """Whether an earlier run of this task could not be stopped."""
        return False


def runner_for(what: Sequence[str] | Function, finish: Finish, folder: str) -> Runner:
    if callable(what):
        return FunctionRunner(what, finish)
    return CommandRunner(what, folder)


# A command


class CommandRunner(Runner):
    def __init__(self, command: Sequence[str], folder: str) -> None:
        checks.find_program(command, folder)
        self._command = command

    @contextmanager
    def start(self, assignment: Assignment) -> Iterator[Run]:
        text, env = assignment.task.text.encode(errors="replace"), _environment(assignment)
        with checks.start(self._command, stdin=text, env=env, cwd=assignment.folder) as child:
            yield _CommandRun(child, os.path.basename(self._command[0]), assignment.timeout_s)


class _CommandRun(Run):
    def __init__(self, child: Child, program: str, timeout_s: float) -> None:
        self._child, self._program, self._timeout_s = child, program, timeout_s

    def has_ended(self) -> bool:
        return self._child.wait(0) is not None

    def stop(self) -> None:
        self._child.stop()

    def outcome(self, content: Content) -> Outcome:
        evidence, check = self._finish(content, RESULT_CHARS)
        return Outcome(check.tail.rstrip() or "(no output)", evidence, failed=check.exit_code != 0)

    def verdict(self, content: Content) -> ReviewOutcome:
        return checks.verdict_of(*self._finish(content, checks.TAIL_CHARS))

    def _finish(self, content: Content, tail_chars: int) -> tuple[str, Check]:
        return checks.finish(content, self._child, [self._program], self._timeout_s, tail_chars)


def _environment(assignment: Assignment) -> dict[str, str]:
    """Standard input has the task's text alone: the command may be one that runs it."""
    task = assignment.task
    told = {"ID": task.id, "FROM": task.from_, "CRITERIA": task.criteria, "SCOPE": task.scope}
    told["PROJECT"], told["INPUTS"] = task.project or "", describing.as_text(task.inputs)
    told["DETAILS"] = "" if task.details is None else json.dumps(task.details, ensure_ascii=False)
    told["FEEDBACK"] = task.reviews[-1].text if task.reviews else ""
    if assignment.reviews and (result := task.result):
        code = result.code or Code("", "", False)
        told.update(RESULT=result.text, EVIDENCE=result.evidence, COMMIT=code.commit, BRANCH=code.branch)
    variables = {f"TWINRAIL_TASK_{name}": _as_variable(value) for name, value in told.items()}
    return {**without_host(os.environ), **variables, "TWINRAIL_AGENT": assignment.agent}


def _as_variable(value: str) -> str:
    """No system takes a NUL in a variable, and Windows takes 32,767 characters at most."""
    return value.replace("\0", "").encode(errors="replace").decode()[:30_000]


# A function


class FunctionRunner(Runner):
    """The function is called on a thread of its own, so the worker goes on renewing leases however it blocks."""

    def __init__(self, function: Function, finish: Finish) -> None:
        self._function, self._finish = function, finish

    @contextmanager
    def start(self, assignment: Assignment) -> Iterator[Run]:
        run = _FunctionRun(self._function, self._finish, assignment)
        try:
            yield run
        finally:
            run.stop()

    def still_runs(self, task_id: str) -> bool:
        return any(each.name == _thread_name(task_id) for each in _LEFT_RUNNING if each.is_alive())


def _thread_name(task_id: str) -> str:
    return f"twinrail task {task_id}"


class _FunctionRun(Run):
    def __init__(self, function: Function, finish: Finish, assignment: Assignment) -> None:
        self._assignment, self._wire = assignment, Wire()
        self._name = one_line(getattr(function, "__name__", type(function).__name__), 80)
        self._returned: object = None
        self._raised: BaseException | None = None
        call = (self._call, function, finish, self._wire.attach(assignment.task))
        name = _thread_name(assignment.task.id)
        self._thread = threading.Thread(target=copy_context().run, args=call, name=name, daemon=True)
        self._thread.start()

    def _call(self, function: Function, finish: Finish, task: RunningTask) -> None:
        try:
            value = function(task)
            self._returned = finish(value, lambda: task.cancelled) if inspect.isawaitable(value) else value
        except BaseException as error:  # Whatever it is, it is the task's failure and not the worker's.
            self._raised = error

    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def progress(self) -> str:
        return self._wire.progress

    def stop(self) -> None:
        """No thread can be killed. One that does not return in time is left to itself."""
        if self.has_ended() or self._wire.cancelled:
            return
        self._wire.cancelled = True
        self._thread.join(GRACE_S)
        if not self.has_ended():
            _LEFT_RUNNING[:] = [*filter(threading.Thread.is_alive, _LEFT_RUNNING), self._thread]
            self._assignment.warn(
                f"`{self._name}` still runs for task #{short(self._assignment.task.id)} although it was told to stop, "
                "and what it returns will be dropped; have it look at `task.cancelled`"
            )

    def outcome(self, content: Content) -> Outcome:
        if not self.has_ended():
            self.stop()
            late = f"stopped after {self._assignment.timeout_s:g} s"
            return Outcome(f"the function was {late}", self._line(late), failed=True)
        if (error := self._raised) is not None:
            return Outcome(_told(content, error), self._line(f"raised {type(error).__name__}"), failed=True)
        try:
            return self._recorded(content, self._returned)
        except BadInput as error:
            return Outcome(f"what it returned cannot be recorded: {error}", self._line("returned"), failed=True)

    def verdict(self, content: Content) -> ReviewOutcome:
        """The call is a check that ran, so naming it makes a proof whatever words the function gave."""
        outcome = self.outcome(content)
        text = f"`{self._name}` says: {outcome.text}\n{outcome.evidence}"
        return ReviewOutcome(text, outcome.failed or self._returned is False)

    def _recorded(self, content: Content, value: object) -> Outcome:
        """Evidence that says nothing would be refused, so the call itself then stands for it."""
        if not isinstance(value, Outcome):
            value = Outcome(value, "") if isinstance(value, str) else Outcome("", "", details=value)
        text, details = content.text(value.text, "its text", required=False), content.details(value.details)
        evidence = content.text(value.evidence, "its evidence", required=False)
        summary = "(no output)" if details is None else json.dumps(details, ensure_ascii=False)
        return Outcome(
            text if text.strip() else one_line(summary, _SUMMARY_CHARS),
            self._line("returned") if check_evidence(evidence) else evidence,
            bool(value.failed),
            details,
        )

    def _line(self, ending: str) -> str:
        return f"called `{self._name}`: {ending}"


def _told(content: Content, error: BaseException) -> str:
    """The error first, for `brief`, and then the last frames. Secrets go before the cut, which could halve one."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if not each.filename.startswith(_PLUMBING)] or frames
    where = "".join(traceback.format_list(own[-_TRACEBACK_FRAMES:]))
    what = "".join(traceback.format_exception_only(type(error), error))
    where = content.text(where[-checks.MARGIN_BYTES :], "the traceback", required=False)
    what = content.text(what[: checks.MARGIN_BYTES], "the error")
    return f"{what[:_ERROR_CHARS].rstrip()}\n{where[-checks.TAIL_CHARS :]}".rstrip()
