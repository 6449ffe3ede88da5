"""`monitor --follow`: the monitor's passes in a loop, and between them whatever should not wait for the next."""

from __future__ import annotations

import subprocess
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from twinrail.fleet import scheduling
from twinrail.fleet.scheduling import EVERY_MIN
from twinrail.fleet.settings import Settings
from twinrail.ledger.trust.trust import replies_file
from twinrail.node.context import Context
from twinrail.node.keys.answers import record_replies
from twinrail.node.operations.monitor import monitor
from twinrail.node.operations.views import Action
from twinrail.node.tasks import launchers, launching
from twinrail.node.tasks.progress import Progress
from twinrail.node.tasks.views import Launcher
from twinrail.node.waiting import POLL_S, Until, changes
from twinrail.protocol.errors import BadInput, Problem, Refused, TwinrailError
from twinrail.protocol.events import LEDGERS
from twinrail.protocol.text import one_line, short
from twinrail.system.local_state import State

_LOOK_EVERY_S = 2.0
_LAST_PASS_S = 5.0

Say = Callable[[str], object]
WORKER_FIRST_PAUSE_S = 1.0
WORKER_LONGEST_PAUSE_S = 60.0
"""A worker that has run this long starts again with the first pause."""
_WORKER_STOP_S = 10.0


def follow(
    context: Context, open_context: Callable[[], Context], every_min: float | None, until: Until, say: Say
) -> None:
    every_min = EVERY_MIN if every_min is None else every_min
    if not 0 < every_min <= 60:
        raise BadInput("the minutes between passes are more than 0, and 60 at most")
    if context.settings.dry:
        raise BadInput("a monitor that follows has to act; unset CONSENSUS_DRY")
    context.refuse_agents()
    lock = scheduling.follower_lock(context.state)
    if not lock.claim():
        raise Refused("monitor-running", f"a monitor already follows on {context.machine}; one is enough")
    with ExitStack() as stack:
        stack.callback(lock.release)
        passes = stack.enter_context(closing(_Passes(open_context, context.clock, 60 * every_min, say)))
        workers = stack.enter_context(closing(Supervisor(context.settings, context.state, say)))
        say(f"following as {context.machine}, with a pass every {every_min:g} min")
        for can_read in _moments(context, until):
            passes.start_if_due()
            with _surviving(context.warn):
                workers.tend()
            if not can_read:
                continue
            for step in (_answer, Context.advance_plans):
                with _surviving(context.warn):
                    for each in step(context):
                        say(f"{each.action} #{short(each.id)}: {one_line(each.reason)}")
    say("stopped")


def _moments(context: Context, until: Until) -> Iterator[bool]:
    """Yields at each change and every few seconds, with whether the ledgers could be read."""
    files = [replies_file(context.state).path, launchers.saved(context.state).path]
    while not until():
        with _surviving(context.warn):
            for _ in changes(context, None, at_least_every_s=_LOOK_EVERY_S, until=until, also=files, replies=True):
                if until():
                    return
                yield True
        yield False
        again = time.monotonic() + _LOOK_EVERY_S
        while time.monotonic() < again and not until():
            time.sleep(POLL_S)


@contextmanager
def _surviving(warn: Say) -> Iterator[None]:
    """A slip in the settings or a failing disk is mended by a person, and the next moment tries again."""
    try:
        yield
    except (TwinrailError, OSError) as error:
        warn(str(error))


def _answer(context: Context) -> list[Action]:
    """Record the human's replies, and decline the tasks for a launcher that this machine cannot start."""
    trust = context.ledgers.trust()
    recorder = trust if trust and trust.records_replies() else None
    awaits_reply = bool(recorder and context.decisions.with_the_human())
    for cursor in context.bus.cursors:
        cursor.turns.awaits_reply = awaits_reply
    if not (recorder or context.messages.open_by_holder()):
        return []
    with context.write(*LEDGERS, fresh=True) as tx:
        replies = record_replies(tx, recorder) if recorder else []
        declines = launchers.serve_all(tx, context.start_worker)
        tx.add(*declines)
    return [*replies, *(Action(each.topic, "decline", each.text) for each in declines)]


class _Passes:
    """A pass can take minutes, so it has a thread. It starts from nothing, as a scheduled one does."""

    def __init__(
        self, open_context: Callable[[], Context], clock: Callable[[], float], every_s: float, say: Say
    ) -> None:
        self._open_context, self._clock, self._every_s, self._say = open_context, clock, every_s, say
        self._thread: threading.Thread | None = None
        self._started_s = float("-inf")
        self._problems: Sequence[Problem] = ()

    def start_if_due(self) -> None:
        """By the wall clock, so that a machine which wakes makes a pass at once."""
        now_s = self._clock()
        if not (0 <= now_s - self._started_s < self._every_s or (self._thread and self._thread.is_alive())):
            self._started_s, self._thread = now_s, threading.Thread(target=self._pass, daemon=True)
            self._thread.start()

    def close(self) -> None:
        """One that is cut off loses nothing."""
        if self._thread:
            self._thread.join(_LAST_PASS_S)

    def _pass(self) -> None:
        try:
            with closing(self._open_context()) as context:
                scheduling.record_run(context.settings)
                problems = monitor(context).problems
        except (TwinrailError, OSError) as error:
            self._say(f"a pass failed: {error}")
            return
        for each in problems:
            if each not in self._problems:
                self._say(f"problem: {each.what}; {each.fix}")
        if self._problems and not problems:
            self._say("all is well again")
        self._problems = problems


class Supervisor:
    """Keeps a process running for each saved worker."""

    def __init__(self, settings: Settings, state: State, say: Callable[[str], object]) -> None:
        self._settings, self._state, self._say = settings, state, say
        self._workers: dict[str, _Kept] = {}

    def tend(self) -> None:
        """Start what is saved, and stop what no longer is. While the file cannot be read, those that run go on."""
        try:
            saved = launchers.saved(self._state).read()
            self._stop([name for name, each in self._workers.items() if saved.get(name) != each.launcher])
            for name in saved.keys() - self._workers.keys():
                self._workers[name] = _Kept(saved[name], self._settings, self._state, self._say)
        finally:
            for each in self._workers.values():
                each.keep_running()

    def close(self) -> None:
        self._stop(list(self._workers))

    def _stop(self, names: Collection[str]) -> None:
        leaving, deadline = [self._workers.pop(name) for name in names], time.monotonic() + _WORKER_STOP_S
        for each in leaving:
            each.ask_to_end()
        for each in leaving:
            each.end_by(deadline)


class _Kept:
    """One saved worker, and its process while it has one."""

    def __init__(self, launcher: Launcher, settings: Settings, state: State, say: Callable[[str], object]) -> None:
        self.launcher, self._settings, self._state, self._say = launcher, settings, state, say
        self._process: subprocess.Popen[bytes] | None = None
        self._started = self._due = self._pause_s = 0.0

    def keep_running(self) -> None:
        if self._process and (code := self._process.poll()) is not None:
            self.ask_to_end()
            self._process = None
            self._pause(f"ended with code {code} (see {launching.log_path(self._state, self.launcher)})")
        # One that was started by hand, or by a tick before this monitor, is left to finish.
        if self._process or time.monotonic() < self._due or Progress(self._state, self.launcher.name).lock.is_taken():
            return
        self._started = time.monotonic()
        try:
            self._process = launching.spawn(self._settings, self._state, self.launcher, kept=True)
        except (OSError, ValueError) as error:
            self._pause(f"cannot start ({error})")
        else:
            self._say(f"the worker {self.launcher.name} is started, as process {self._process.pid}")

    def ask_to_end(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def end_by(self, deadline: float) -> None:
        if self._process:
            try:
                self._process.wait(max(0.0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            self._say(f"the worker {self.launcher.name} is stopped")

    def _pause(self, why: str) -> None:
        now = time.monotonic()
        was_steady = now - self._started >= WORKER_LONGEST_PAUSE_S
        self._pause_s = (
            WORKER_FIRST_PAUSE_S
            if was_steady
            else min(max(2 * self._pause_s, WORKER_FIRST_PAUSE_S), WORKER_LONGEST_PAUSE_S)
        )
        self._due = now + self._pause_s
        self._say(f"the worker {self.launcher.name} {why}; the next try is in {self._pause_s:.0f} s")
