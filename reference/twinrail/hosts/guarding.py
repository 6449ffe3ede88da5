"""The guard's full way in a host: the stop, the claims, and the human."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from twinrail.fleet.identity import HOOK, who_acts
from twinrail.fleet.settings import Settings
from twinrail.hosts.guard_hook import PASS, Calm, GuardedCall, HookAnswer, changed_by, held_for, record_path, risks_of
from twinrail.hosts.hook_io import drop_empty_variables
from twinrail.hosts.hooks import QUIET_S, remember
from twinrail.node.guard.place import expanded, place_as_last_read, place_by_environment
from twinrail.node.node import FrontNode
from twinrail.protocol.errors import Refused
from twinrail.system.files import Files, looking
from twinrail.text import render

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.guard.views import Clearance

_NO_WAY_ROUND = "Do not try to get round the guard."


def verdicts(call: GuardedCall, wait_s: float) -> Iterator[HookAnswer]:
    """Each stands until the next, should the step after it fail."""
    ends_s, parent = time.monotonic() + wait_s, os.getppid()
    drop_empty_variables()
    yield held_for(risks_of(call, place_as_last_read(Files(), call.folder)))
    with looking(QUIET_S) as look:
        place = place_by_environment(call.folder, _drop)
        yield held_for(risks := risks_of(call, place))
        settings = Settings.from_env().replace(work_dir=os.path.realpath(call.project))
        with _open(settings) as node:
            restraints = node.restraints(rails=False)
    stop, has_claims = restraints.stop, restraints.has_claims
    if not stop:
        remember(record_path(call), look, Calm(place, has_claims))
    changed = expanded(changed_by(call, place)) if has_claims else []
    if not (stop or changed or risks):
        return
    if stop:
        yield _refused(stop)
    actor = who_acts(settings, HOOK, conversation=call.conversation, folder=call.project)
    with _open(actor.settings) as node:
        # A stopped agent's other hooks do not run, so nothing else would fetch the word that lifts the stop.
        if refusal := (stop and node.restraints(rails=None).stop) or (changed and node.check_writes(changed)):
            yield _refused(refusal)
            return
        yield held_for(risks)

        def is_given_up() -> bool:
            """An approval must not be used up by a call that nobody is going to run."""
            return actor.is_gone() or os.getppid() != parent

        if risks:
            yield from _ask_the_human(node, call, risks, ends_s, is_given_up)


def _ask_the_human(
    node: FrontNode, call: GuardedCall, risks: Sequence[str], ends_s: float, until: Callable[[], bool]
) -> Iterator[HookAnswer]:
    """At first with no wait, so that the agent learns the id even if the wait fails."""
    given = risks if call.paths else ()
    guard = partial(node.guard, call.edit or call.command, folder=call.folder, risks=given, until=until)
    yield (first := _cleared(guard(timeout_s=0.0)))
    if first.waits:
        yield _cleared(guard(timeout_s=max(0.0, ends_s - time.monotonic())))


def _open(settings: Settings) -> FrontNode:
    return FrontNode(settings, on_warning=_drop)


def _drop(warning: str) -> None:
    """Some hosts take standard error for the answer, and the other hooks give the warnings."""


def _refused(refusal: Refused) -> HookAnswer:
    return HookAnswer(f"twinrail has blocked this call: {refusal}. {_NO_WAY_ROUND}")


def _cleared(clearance: Clearance) -> HookAnswer:
    if clearance.may_run:
        return PASS
    return HookAnswer(f"twinrail: {render.clearance(clearance)}\n{_NO_WAY_ROUND}", waits=clearance.status == "waiting")
