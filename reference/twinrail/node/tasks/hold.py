"""What a worker may run: which program, whose tasks, and a dangerous one only on the human's word."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Sequence
from hashlib import sha256

from twinrail.node.context import Context
from twinrail.node.decisions import verbs as decisions
from twinrail.node.decisions.risks import risks_in
from twinrail.protocol.decisions import fold as decision_fold
from twinrail.protocol.decisions import state as d
from twinrail.protocol.errors import BadInput, NotFound, Refused
from twinrail.protocol.names import ALL, machine_name
from twinrail.protocol.tasks.state import TaskState
from twinrail.protocol.text import one_line, short


def check_command(command: Sequence[str]) -> str:
    """The program's full path."""
    program = None if isinstance(command, str) or not command else shutil.which(command[0])
    if program is None:
        raise NotFound(f"cannot find the program '{one_line(command[0] if command else '', 80)}'; no shell is used")
    return os.path.abspath(program)


def trusted_names(trust: Collection[str]) -> set[str]:
    if isinstance(trust, str) or not trust:
        raise BadInput("name the machines whose tasks may run here, with --trust MACHINE")
    return {ALL if name.upper() == ALL else machine_name(name) for name in trust}


def trusts(names: Collection[str], state: TaskState) -> bool:
    """A task from the board is from nobody in particular, so not even ALL covers it."""
    return "origin" not in state.task.fields and (ALL in names or state.task.actor in names)


def released(context: Context, state: TaskState) -> bool | None:
    """A task that trips the tripwire waits, as None, on a tier-2 decision that holds its exact wording."""
    event, name = state.task, gate_id(context, state)
    wording = {field: event.legacy_text(field) for field in ("text", "criteria", "scope") if event.legacy_text(field)}
    gate = _gate(context, name)
    if gate is None:
        if not risks_in(context.fleet(), context.settings, *wording.values()):
            return True
        subject = f"Run task #{short(state.id)} from {event.actor} on {context.machine}: {one_line(event.text, 300)}"
        details = wording if len(event.line) < 200_000 else {"task": state.id}
        decisions.propose(context, subject, details, 2, name, None, 1, state.id)
        return None
    if gate.status in (d.ESCALATED, d.CONFLICT):
        return None
    own = gate.root.author == context.machine and gate.task_id == state.id and gate.position is gate.root
    if not (own and gate.position.approved):
        return False
    try:
        decisions.commit(context, name, gate.root.event.hash)
    except Refused:
        return None  # The approval has expired, and the human is asked again.
    return True


def withdraw(context: Context, state: TaskState) -> None:
    """Take back the question about a task that has moved on."""
    gate, reason = _gate(context, gate_id(context, state)), "withdrawn: the task has moved on"
    if gate and gate.status == d.ESCALATED:
        decisions.reject(context, gate.id, reason, None)


def gate_id(context: Context, state: TaskState) -> str:
    return sha256(f"{state.task.hash} {context.machine}".encode()).hexdigest()[:32]


def _gate(context: Context, name: str) -> d.DecisionState | None:
    return decision_fold.fold(context.decisions.load([name]).get(name, []))
