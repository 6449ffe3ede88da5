"""What a worker may run: which program, whose tasks, and a dangerous one only on the human's word."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Sequence
from hashlib import sha256

from twinrail.node import decisions
from twinrail.node.risks import risks_in
from twinrail.node.site import Site
from twinrail.protocol import decision as d
from twinrail.protocol import decision_drafts, decision_fold
from twinrail.protocol.errors import BadInput, NotFound, Refused
from twinrail.protocol.names import ALL, machine_name
from twinrail.protocol.task import TaskState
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


def released(site: Site, state: TaskState) -> bool | None:
    """A task that trips the tripwire waits, as None, on a tier-2 decision that holds its exact wording."""
    event, name = state.task, gate_id(site, state)
    wording = {field: event.text(field) for field in ("text", "criteria", "scope") if event.text(field)}
    gate = _gate(site, name)
    if gate is None:
        if not risks_in(site, site.fleet(), *wording.values()):
            return True
        subject = f"Run task #{short(state.id)} from {event.actor} on {site.me}: {one_line(event.text('text'), 300)}"
        details = wording if len(event.line) < 200_000 else {"task": state.id}
        decisions.propose(site, subject, details, 2, name, None, 1, state.id)
        return None
    if gate.status in (d.ESCALATED, d.CONFLICT):
        return None
    own = gate.root.author == site.me and gate.task_id == state.id and gate.position is gate.root
    if not (own and gate.position.approved):
        return False
    try:
        decisions.act(site, name, lambda now, write: write(decision_drafts.commit(now, site.me)), gate.root.event.hash)
    except Refused:
        return None  # The approval has expired, and the human is asked again.
    return True


def withdraw(site: Site, state: TaskState) -> None:
    """Take back the question about a task that has moved on."""
    gate, reason = _gate(site, gate_id(site, state)), "withdrawn: the task has moved on"
    if gate and gate.status == d.ESCALATED:
        decisions.act(site, gate.id, lambda now, write: write(decision_drafts.reject(now, site.me, reason)))


def gate_id(site: Site, state: TaskState) -> str:
    return sha256(f"{state.task.hash} {site.me}".encode()).hexdigest()[:32]


def _gate(site: Site, name: str) -> d.DecisionState | None:
    return decision_fold.fold(site.decisions.load([name]).get(name, []))
