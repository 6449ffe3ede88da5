"""The parts of a launcher that need the system's programs: adding one, and starting its worker."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence

import twinrail
from twinrail.fleet.job import own_variables
from twinrail.fleet.settings import Settings
from twinrail.node.checks import find_program
from twinrail.node.context import Context
from twinrail.node.tasks import launchers
from twinrail.node.tasks.views import Launcher
from twinrail.node.tasks.worker import Progress
from twinrail.protocol.errors import NotFound
from twinrail.protocol.names import agent_name
from twinrail.protocol.tasks.hold import trusted_names
from twinrail.protocol.text import one_line
from twinrail.system.files import describe
from twinrail.system.state import State

# The worker is this very copy of twinrail, installed or not, and never one that lies in the launcher's folder.
_SOURCE = os.path.dirname(os.path.dirname(os.path.abspath(twinrail.__file__)))
_RUN = "import sys; sys.path[0] = sys.argv.pop(1); from twinrail.cli.main import run; run()"


def add(context: Context, name: str, command: Sequence[str], trust: Collection[str], folder: str | None) -> Launcher:
    context.refuse_agents()
    program, folder = find_program(command), os.path.abspath(folder or os.getcwd())
    if not os.path.isdir(folder):
        raise NotFound(f"there is no folder {one_line(folder)}; name the one that the agent should work in")
    launcher = Launcher(agent_name(name), [program, *command[1:]], trusted_names(trust), folder)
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
        find_program(launcher.command)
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
