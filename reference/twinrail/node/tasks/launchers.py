"""Launchers, which start a fresh agent for `task --new`. What runs, and for whom, comes from the local state alone.

Adding and starting one need a process, and so lie in `launching`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from twinrail.node.context import Context
from twinrail.node.tasks.views import Launcher
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import BadInput, DamagedState, NotFound, StorageError
from twinrail.protocol.events import Draft
from twinrail.protocol.names import ALL, agent_name
from twinrail.protocol.rooms.pace import check_stop
from twinrail.protocol.tasks import drafts, hold
from twinrail.protocol.tasks.fold import fold_task
from twinrail.protocol.tasks.guards import check_turn
from twinrail.protocol.tasks.state import TaskState
from twinrail.protocol.text import one_line, short
from twinrail.system.local_state import DurableFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Final

    from twinrail.protocol.vocabulary import WorkerRole

LAUNCHER: Final = "launcher"
REVIEWER: Final = "reviewer"
ROLES: tuple[WorkerRole, ...] = (LAUNCHER, "worker", REVIEWER)

StartWorker = Callable[[Launcher], str]
"""Gives the reason why the launcher's worker cannot be started, if there is one."""


def launchers(context: Context) -> list[Launcher]:
    return sorted(saved(context.state).read().values(), key=lambda each: each.name)


def remove(context: Context, name: str) -> None:
    context.refuse_agents()
    file = saved(context.state)
    with context.state.lock:
        gone = named(context.state, context.machine, name)
        file.write({each.name: each for each in file.read().values() if each != gone})


def saved(state: State) -> DurableFile[dict[str, Launcher]]:
    return DurableFile(state, "launchers", _parse, "add the launchers again")


def named(state: State, machine: str, given: str) -> Launcher:
    name = agent_name(given)
    if launcher := saved(state).read().get(name):
        return launcher
    raise NotFound(f"{machine} has no launcher '{name}'; the human adds one with `twinrail launcher add`")


def check_own(state: State, machine: str, name: str) -> None:
    """For a task to this very machine, say at once what would get it declined."""
    launcher = named(state, machine, name)
    if launcher.role != LAUNCHER:
        raise BadInput(f"'{name}' is a saved {launcher.role}, which starts no fresh agent; leave out --new")
    if not {ALL, machine} & set(launcher.trust):
        raise BadInput(f"the launcher '{name}' does not trust {machine} itself; add it again with --trust {machine}")


def is_wanted(task: TaskState, machine: str) -> bool:
    return task.task.new and task.leg is task.work and not check_turn(task, machine, "")


def serve_all(tx: Transaction, start: StartWorker) -> list[Draft]:
    return serve(tx, start, [fold_task(events) for _, events in tx.messages.awaiting()])


def serve(tx: Transaction, start: StartWorker, tasks: Iterable[TaskState]) -> list[Draft]:
    """Start a worker for each task that asks for a fresh agent here, or decline it. Waits for nothing."""
    wanted = [task for task in tasks if is_wanted(task, tx.machine)]
    if not wanted or check_stop(tx.messages.stops(), ALL):
        return []
    declines = []
    for task in wanted:
        try:
            fault = _start_for(task, saved(tx.fleet.state).read(), start)
        except (DamagedState, StorageError) as error:
            tx.warn(f"{error}. Until then, task #{short(task.id)} waits")
            continue
        if fault:
            declines += drafts.decline(task, tx.machine, "", fault)
    return declines


def _start_for(task: TaskState, known: dict[str, Launcher], start: StartWorker) -> str:
    name = (task.holder or "").partition("/")[2]
    if name not in known or known[name].role != LAUNCHER:
        return f"it has no launcher '{one_line(name, 64)}'"
    if not hold.trusts(known[name].trust, task):
        return f"its launcher '{name}' does not trust {task.sender}"
    return start(known[name])


def _parse(stored: dict[str, Any]) -> dict[str, Launcher]:
    return {name: _launcher(name, each) for name, each in stored.items()}


def _launcher(name: str, stored: dict[str, Any]) -> Launcher:
    """Raises `ValueError` at one that `add` would not have written, and which might mean something else."""
    command, trust = ([expect(word, str) for word in expect(stored[key], list)] for key in ("command", "trust"))
    try:
        usable = command and name == agent_name(stored["name"]) and set(trust) == set(hold.trusted_names(trust))
    except BadInput:
        usable = False
    if not usable or (role := stored.get("role", LAUNCHER)) not in ROLES:
        raise ValueError(name)
    return Launcher(name, command, trust, expect(stored["folder"], str), role)
