"""Fresh agents for `task --new`. What runs, and for whom, comes from this machine's local state alone."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence

from twinrail.fleet.job_file import own_variables
from twinrail.node.callers import refuse_agents
from twinrail.node.results.rooms import Launcher
from twinrail.node.site import Site
from twinrail.node.task_gate import check_command, trusted_names, trusts
from twinrail.protocol import task_drafts
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.events import Draft, strings
from twinrail.protocol.names import ALL, agent_name
from twinrail.protocol.task import TaskState
from twinrail.protocol.text import one_line
from twinrail.system.files import describe

_NOTE = "launchers"
_RUN = "import sys; sys.path[0] = sys.argv.pop(1); from twinrail.cli.main import run; run()"


def add(site: Site, name: str, command: Sequence[str], trust: Collection[str], folder: str | None) -> Launcher:
    refuse_agents(site)
    program, folder = check_command(command), os.path.abspath(folder or os.getcwd())
    if not os.path.isdir(folder):
        raise NotFound(f"there is no folder {one_line(folder)}; name the one that the agent should work in")
    launcher = Launcher(agent_name(name), [program, *command[1:]], sorted(trusted_names(trust)), folder)
    with site.state.lock:
        site.state.save(_NOTE, {**site.state.load(_NOTE), launcher.name: launcher.to_json()}, durable=True)
    return launcher


def remove(site: Site, name: str) -> None:
    refuse_agents(site)
    with site.state.lock:
        gone = get(site, name).name
        site.state.save(_NOTE, {k: v for k, v in site.state.load(_NOTE).items() if k != gone}, durable=True)


def listed(site: Site) -> dict[str, Launcher]:
    return {
        name: Launcher(name, strings(saved.get("command")), strings(saved.get("trust")), str(saved.get("folder", "")))
        for name, saved in sorted(site.state.load(_NOTE).items())
        if isinstance(saved, dict)
    }


def get(site: Site, name: str) -> Launcher:
    launcher = listed(site).get(agent_name(name))
    if launcher is None:
        raise NotFound(
            f"{site.me} has no launcher '{agent_name(name)}'; the human adds one with `twinrail launcher add`"
        )
    return launcher


def check_own(site: Site, name: str) -> None:
    """For a task to this very machine, say at once what would get it declined."""
    if not {ALL, site.me} & set(get(site, name).trust):
        raise BadInput(f"the launcher '{name}' does not trust {site.me} itself; add it again with --trust {site.me}")


def serve(site: Site, state: TaskState) -> list[Draft]:
    """Start a worker for a task that asks for a fresh agent here, or decline it. Waits for nothing."""
    name = (state.holder or "").partition("/")[2]
    if task_drafts.check_turn(state, site.me, "") or any(x.text("to") == ALL for x in site.messages.stops()):
        return []
    launcher = listed(site).get(name)
    if launcher is None:
        fault = f"it has no launcher '{one_line(name, 64)}'"
    elif not trusts(launcher.trust, state):
        fault = f"its launcher '{name}' does not trust {task_drafts.sender(state)}"
    else:
        fault = _start(site, launcher)
    return task_drafts.decline(state, site.me, "", fault) if fault else []


def _start(site: Site, launcher: Launcher) -> str:
    """Why it cannot be started, if it cannot. The worker outlives this process, and ends when nothing is left."""
    running = site.state.named_lock(f"work.{launcher.name}")
    if not running.acquire(0):
        return ""
    running.release()
    source = os.path.dirname(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    env = {**own_variables(site.settings), "TWINRAIL_AGENT": ""}
    try:
        check_command(launcher.command)
        with open(site.state.path(f"launcher.{launcher.name}.log"), "wb") as log:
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
