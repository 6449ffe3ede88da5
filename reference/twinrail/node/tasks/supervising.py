"""Keeping a process running for each saved worker, on behalf of `monitor --follow`."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Callable, Collection

from twinrail.fleet.settings import Settings
from twinrail.node.tasks import launchers, launching
from twinrail.node.tasks.progress import Progress
from twinrail.node.tasks.views import Launcher
from twinrail.system.local_state import State

FIRST_PAUSE_S = 1.0
LONGEST_PAUSE_S = 60.0
"""A worker that has run this long starts again with the first pause."""
_STOP_S = 10.0


class Supervisor:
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
        leaving, deadline = [self._workers.pop(name) for name in names], time.monotonic() + _STOP_S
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
        was_steady = now - self._started >= LONGEST_PAUSE_S
        self._pause_s = FIRST_PAUSE_S if was_steady else min(max(2 * self._pause_s, FIRST_PAUSE_S), LONGEST_PAUSE_S)
        self._due = now + self._pause_s
        self._say(f"the worker {self.launcher.name} {why}; the next try is in {self._pause_s:.0f} s")
