"""Adding a launcher, and starting its worker. Both need a process, which the rest in `launchers` does not."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence

from twinrail.fleet.scheduling import follower_lock, own_variables, trim_log
from twinrail.fleet.settings import Settings
from twinrail.node import checks
from twinrail.node.context import Context
from twinrail.node.tasks import launchers
from twinrail.node.tasks.progress import Progress
from twinrail.node.tasks.views import Launcher
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.names import ALL, agent_name
from twinrail.protocol.tasks import hold
from twinrail.protocol.text import one_line
from twinrail.system.files import describe
from twinrail.system.local_state import State
from twinrail.system.processes import PACKAGE_FOLDER

# The worker is this very copy of twinrail, installed or not, and never one that lies in the launcher's folder.
_SOURCE = os.path.dirname(PACKAGE_FOLDER)
_RUN = "import sys; sys.path[0] = sys.argv.pop(1); from twinrail.cli.main import run; run()"
_END_WITH_INPUT = (
    "import os, signal, threading; "
    "threading.Thread(target=lambda: (os.read(0, 1), signal.raise_signal(signal.SIGTERM)), daemon=True).start(); "
)


def add_launcher(
    context: Context, name: str, command: Sequence[str], trust: Collection[str], folder: str, role: str, work_dir: str
) -> Launcher:
    context.refuse_agents()
    if role not in launchers.ROLES:
        raise BadInput(f"there is no role '{one_line(role, 40)}'; there are: {', '.join(launchers.ROLES)}")
    trust = trust or ([ALL] if role == launchers.REVIEWER else ())
    program, folder = checks.find_program(command, work_dir), os.path.abspath(folder)
    if not os.path.isdir(folder):
        raise NotFound(f"there is no folder {one_line(folder)}; name the one that the agent should work in")
    launcher = Launcher(agent_name(name), [program, *command[1:]], hold.trusted_names(trust), folder, role)
    file = launchers.saved(context.state)
    with context.state.lock:
        file.write({**file.read(), launcher.name: launcher})
    return launcher


def start_worker(settings: Settings, state: State, launcher: Launcher) -> str:
    """Why it cannot be started, if it cannot. The worker outlives this process, and ends when nothing is left."""
    progress = Progress(state, launcher.name)
    if progress.lock.is_taken():
        return ""
    progress.load()  # The worker would refuse a damaged file too, but into a log that nobody reads.
    try:
        checks.find_program(launcher.command, launcher.folder)
        # A monitor that follows starts its workers itself, so that they end with it.
        if not (follower_lock(state).is_taken() and os.path.isdir(launcher.folder)):
            process = spawn(settings, state, launcher, kept=False)
            threading.Thread(target=process.wait, daemon=True).start()  # So that a long-lived caller leaves no zombie.
    except NotFound:
        return f"the program of its launcher '{launcher.name}' is gone"
    except (OSError, ValueError) as error:
        cause = describe(error) if isinstance(error, OSError) else error
        return f"its launcher '{launcher.name}' cannot start ({cause})"
    return ""


def spawn(settings: Settings, state: State, launcher: Launcher, *, kept: bool) -> subprocess.Popen[bytes]:
    """One that is `kept` runs until its standard input is closed, as it is however this process ends."""
    code, once = (_END_WITH_INPUT + _RUN, []) if kept else (_RUN, ["--once"])
    trim_log(state, os.path.basename(log_path(state, launcher)))
    with open(log_path(state, launcher), "ab") as log:
        return subprocess.Popen(
            [sys.executable, "-c", code, _SOURCE, "work", *once, "--new", launcher.name],
            stdin=subprocess.PIPE if kept else subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=launcher.folder,
            env={**os.environ, **own_variables(settings), "TWINRAIL_AGENT": ""},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def log_path(state: State, launcher: Launcher) -> str:
    return state.path(f"launcher.{launcher.name}.log")
