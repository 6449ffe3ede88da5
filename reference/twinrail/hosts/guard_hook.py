"""The hook before a tool call. Hosts let a call go on when a hook fails or is late, so this one does neither.

The work runs on a thread, and gives a verdict before each step that could hang or crash. The last one is the answer.
Most calls are harmless, and end here with no node loaded.
"""

from __future__ import annotations

import os
import sys

from twinrail.hosts import quiet, tool_calls
from twinrail.protocol.guard.risks import Place, command_risks, edit_risks, written_paths
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.quick import thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from twinrail.hosts.table import Host
    from twinrail.hosts.tool_calls import GuardedCall

    Consult = Callable[[GuardedCall, float], Iterator["HookAnswer"]]
    """Asks the ledger, and the human for so many seconds."""

WAIT_S = 20.0
"""Unless the hook is given another. With the grace, it is within every host's default timeout."""
_GRACE_S = 4.0
_LEDGER_S = 10.0
"""How long a call that does not need the human may be kept."""


class HookAnswer(Record):
    reason: str = ""
    """Why the call is blocked. Empty if it is not."""
    waits: bool = False
    """The human is being asked."""


PASS = HookAnswer()


class Calm(Record):
    """What a hook remembers while no stop is in force."""

    place: Place
    has_claims: bool


def why_blocked(host: Host, wait_s: float | None, consult: Consult) -> str:
    """Of the call on standard input. Empty if it is not."""
    wait_s = WAIT_S if wait_s is None else wait_s
    latest, failure, ended = (
        HookAnswer(_blocked("the guard could not read it")),
        "it took too long",
        thread.allocate_lock(),
    )

    def work() -> None:
        nonlocal latest, failure
        try:
            for verdict in _verdicts(host, wait_s, consult):
                latest = verdict
            failure = ""
        except Exception as error:
            failure = one_line(str(error) or type(error).__name__, 500)
        finally:
            ended.release()

    ended.acquire()
    thread.start_new_thread(work, ())
    first_s = min(_LEDGER_S, wait_s + _GRACE_S)
    if not ended.acquire(timeout=first_s) and latest.waits:
        ended.acquire(timeout=wait_s + _GRACE_S - first_s)
    if (reason := latest.reason) and failure:
        return f"{reason} The guard failed ({failure}): ask the human to run `twinrail doctor`."
    return reason


def _verdicts(host: Host, wait_s: float, consult: Consult) -> Iterator[HookAnswer]:
    call = tool_calls.parse(host, sys.stdin.buffer.read(quiet.MAX_INPUT_BYTES))
    if call is None:
        yield PASS
        return
    calm = _recall(call)
    place = calm.place if calm else Place(call.folder, call.project, os.path.expanduser("~"))
    risks = risks_of(call, place)
    yield held_for(risks)
    if risks or not calm or (calm.has_claims and changed_by(call, place)):
        yield from consult(call, wait_s)


def risks_of(call: GuardedCall, place: Place) -> list[str]:
    spellings = dict.fromkeys(each for path in call.paths for each in (path, os.path.realpath(path)))
    of_edits = [risk for path in spellings for risk in edit_risks(path, place)]
    return [*command_risks(call.command, place), *dict.fromkeys(of_edits)]


def changed_by(call: GuardedCall, place: Place) -> list[str]:
    return [*call.paths, *written_paths(call.command, place)]


def held_for(risks: list[str]) -> HookAnswer:
    """Until the human has been asked. The risks are not named, since nothing has taken secrets out of them yet."""
    return HookAnswer(_blocked("it needs the human's approval, and has none"), waits=True) if risks else PASS


def _blocked(why: str) -> str:
    return f"twinrail has blocked this call: {why}."


def record_path(call: GuardedCall) -> str:
    return quiet.record_path(["guard", call.project, call.folder], b"")


def _recall(call: GuardedCall) -> Calm | None:
    try:
        (stored,) = quiet.recall(record_path(call)) or []
        return Calm(Place(**stored["place"]), stored["has_claims"])
    except (ValueError, TypeError, KeyError):
        return None
