"""Fresh agents for `task --new`. What runs, and for whom, comes from this machine's local state alone."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence

from twinrail.fleet.job import own_variables
from twinrail.node.context import Context
from twinrail.node.tasks.hold import check_command, trusted_names, trusts
from twinrail.node.tasks.views import Launcher
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.events import Draft, strings
from twinrail.protocol.names import ALL, agent_name
from twinrail.protocol.tasks import drafts as task_drafts
from twinrail.protocol.tasks.state import TaskState, check_turn
from twinrail.protocol.text import one_line
from twinrail.system.files import describe

_NOTE = "launchers"
_RUN = "import sys; sys.path[0] = sys.argv.pop(1); from twinrail.cli.main import run; run()"


def add(context: Context, name: str, command: Sequence[str], trust: Collection[str], folder: str | None) -> Launcher:
    context.refuse_agents()
    program, folder = check_command(command), os.path.abspath(folder or os.getcwd())
    if not os.path.isdir(folder):
        raise NotFound(f"there is no folder {one_line(folder)}; name the one that the agent should work in")
    launcher = Launcher(agent_name(name), [program, *command[1:]], sorted(trusted_names(trust)), folder)
    with context.state.lock:
        context.state.save(_NOTE, {**context.state.load(_NOTE), launcher.name: launcher.to_json()}, durable=True)
    return launcher


def remove(context: Context, name: str) -> None:
    context.refuse_agents()
    with context.state.lock:
        gone = get(context, name).name
        context.state.save(_NOTE, {k: v for k, v in context.state.load(_NOTE).items() if k != gone}, durable=True)


def listed(context: Context) -> dict[str, Launcher]:
    return {
        name: Launcher(name, strings(saved.get("command")), strings(saved.get("trust")), str(saved.get("folder", "")))
        for name, saved in sorted(context.state.load(_NOTE).items())
        if isinstance(saved, dict)
    }


def get(context: Context, name: str) -> Launcher:
    launcher = listed(context).get(agent_name(name))
    if launcher is None:
        raise NotFound(
            f"{context.machine} has no launcher '{agent_name(name)}'; the human adds one with `twinrail launcher add`"
        )
    return launcher


def check_own(context: Context, name: str) -> None:
    """For a task to this very machine, say at once what would get it declined."""
    machine = context.machine
    if not {ALL, machine} & set(get(context, name).trust):
        raise BadInput(f"the launcher '{name}' does not trust {machine} itself; add it again with --trust {machine}")


def serve(context: Context, state: TaskState) -> list[Draft]:
    """Start a worker for a task that asks for a fresh agent here, or decline it. Waits for nothing."""
    name = (state.holder or "").partition("/")[2]
    if check_turn(state, context.machine, "") or any(x.legacy_text("to") == ALL for x in context.messages.stops()):
        return []
    launcher = listed(context).get(name)
    if launcher is None:
        fault = f"it has no launcher '{one_line(name, 64)}'"
    elif not trusts(launcher.trust, state):
        fault = f"its launcher '{name}' does not trust {state.sender}"
    else:
        fault = _start(context, launcher)
    return task_drafts.decline(state, context.machine, "", fault) if fault else []


def _start(context: Context, launcher: Launcher) -> str:
    """Why it cannot be started, if it cannot. The worker outlives this process, and ends when nothing is left."""
    running = context.state.named_lock(f"work.{launcher.name}")
    if not running.acquire(0):
        return ""
    running.release()
    source = os.path.dirname(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    env = {**own_variables(context.settings), "TWINRAIL_AGENT": ""}
    try:
        check_command(launcher.command)
        with open(context.state.path(f"launcher.{launcher.name}.log"), "wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-c", _RUN, os.path.abspath(source), "work", "--once", "--new", launcher.name],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=launcher.folder,
                env={**os.environ, **env},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
    except NotFound:
        return f"the program of its launcher '{launcher.name}' is gone"
    except OSError as error:
        return f"its launcher '{launcher.name}' cannot start ({describe(error)})"
    threading.Thread(target=process.wait, daemon=True).start()  # So that a long-lived caller leaves no zombie.
    return ""


def launchers(context: Context) -> list[Launcher]:

    return list(listed(context).values())
