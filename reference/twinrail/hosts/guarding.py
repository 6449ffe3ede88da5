"""The guard's full way in a host: the stop, the claims, and the human."""

from __future__ import annotations

import glob
import os
import time
from collections.abc import Iterator, Sequence

from twinrail.fleet.identity import HOOK, who_acts
from twinrail.fleet.settings import Settings
from twinrail.hosts.guard_hook import PASS, Calm, Verdict, changed_by, held_for, record_path, risks_of
from twinrail.hosts.hook_io import drop_empty_variables
from twinrail.hosts.hooks import QUIET_S, remember
from twinrail.hosts.tool_calls import ToolCall
from twinrail.node.node import Node
from twinrail.protocol.errors import Refused
from twinrail.system.files import looking
from twinrail.text import render

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.guard.views import Clearance

_NO_WAY_ROUND = "Do not look for another way to the same end."


def verdicts(call: ToolCall, wait_s: float) -> Iterator[Verdict]:
    """Each stands until the next, should the step after it fail."""
    ends_s, parent = time.monotonic() + wait_s, os.getppid()
    drop_empty_variables()
    with looking(QUIET_S) as look:
        settings = Settings.from_env().replace(work_dir=os.path.realpath(call.project))
        with _open(settings) as node:
            place = node._place(call.folder)
            yield held_for(risks := risks_of(call, place))
            stop, has_claims = node._restraints(rails=False)
    if not stop:
        remember(record_path(call), look, Calm(place, has_claims))
    changed = _expanded(changed_by(call, place)) if has_claims else []
    if not (stop or changed or risks):
        return
    if stop:
        yield _refused(stop)
    actor = who_acts(settings, HOOK, conversation=call.conversation, folder=call.project)
    with _open(actor.settings) as node:
        # A stopped agent's other hooks do not run, so nothing else would fetch the word that lifts the stop.
        if refusal := (stop and node._restraints(rails=None)[0]) or (changed and node._check_writes(changed)):
            yield _refused(refusal)
            return
        yield held_for(risks)

        def is_given_up() -> bool:
            """An approval must not be used up by a call that nobody is going to run."""
            return actor.is_gone() or os.getppid() != parent

        for timeout_s in (0.0, ends_s - time.monotonic()) if risks else ():
            line = call.edit or call.command
            given = risks if call.paths else ()
            clearance = node.guard(
                line, folder=call.folder, risks=given, timeout_s=max(0.0, timeout_s), until=is_given_up
            )
            yield _cleared(clearance)
            if clearance.status != "waiting":
                break


def _open(settings: Settings) -> Node:
    """Its warnings are dropped: some hosts take standard error for the answer, and the other hooks give them."""
    return Node(settings, on_warning=lambda _: None)


def _expanded(paths: Sequence[str]) -> list[str]:
    """`rm *.log` touches the logs, and not all that is beside them."""
    return [each for path in paths for each in (glob.glob(path) if {"*", "?"} & set(path) else [path])]


def _refused(refusal: Refused) -> Verdict:
    return Verdict(f"twinrail has blocked this call: {refusal}. {_NO_WAY_ROUND}")


def _cleared(clearance: Clearance) -> Verdict:
    if clearance.may_run:
        return PASS
    return Verdict(f"twinrail: {render.clearance(clearance)}\n{_NO_WAY_ROUND}", waits=clearance.status == "waiting")
