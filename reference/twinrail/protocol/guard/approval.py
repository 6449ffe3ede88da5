"""When a held command may run. The human is asked by a tier-2 decision, and each run is a COMMIT of it.

Its binding is a hash of the whole command, secrets and all. That is keyed, so the ledger gives no way to guess them.
"""

from __future__ import annotations

import hmac
import json
from collections.abc import Collection, Sequence

from twinrail.protocol.decisions.drafts import APPROVAL_S
from twinrail.protocol.decisions.state import CONFLICT, DecisionState, has_expired
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Commit, Propose, Reject
from twinrail.protocol.events import Event
from twinrail.protocol.guard.held_command import HeldCommand
from twinrail.protocol.text import minutes, one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Final, Literal

    Standing = Literal["released", "denied", "waiting", "spent"]

RELEASED: Final = "released"
DENIED: Final = "denied"
WAITING: Final = "waiting"
SPENT: Final = "spent"
"""It says nothing any more, so the next call asks anew."""

QUIET_S = 3600.0
"""How long a denial answers the same command, and an unanswered question counts against its agent."""
MAX_UNANSWERED = 10


def binding(key: str, whole: HeldCommand) -> str:
    """`whole` still has its secrets."""
    bound = json.dumps([whole.command, whole.folder, whole.branch, whole.machine, whole.agent])
    return hmac.new(key.encode(), bound.encode(), "sha256").hexdigest()[:32]


def check_pace(unanswered_ages_s: Sequence[float]) -> Refused | None:
    """An agent that tries one wording after another must not flood the human."""
    if sum(age_s < QUIET_S for age_s in unanswered_ages_s) < MAX_UNANSWERED:
        return None
    return Refused("too-many-questions", f"{MAX_UNANSWERED} of your commands wait for the human; wait for the answers")


def question(id: str, held: HeldCommand, binding: str, rules: object, project: str) -> Propose:
    command = {
        "line": held.command,
        "folder": held.folder,
        "branch": held.branch,
        "agent": held.agent,
        "binding": binding,
    }
    proposal = Propose(proposal_id=id, subject=held.question(), risk_tier=2, risks=held.risks, rules=rules)
    return proposal.replace(command=command, project=project, guarded=True)


def is_about(state: DecisionState, held: HeldCommand) -> bool:
    """A binding can be copied, so the human must also have been shown this very command."""
    asked = state.command
    return bool(asked and asked.replace(risks=held.risks) == held and state.subject == held.question())


def standing(state: DecisionState, at_s: float, age_s: Callable[[Event], float], humans: Collection[str]) -> Standing:
    """What the decision says of its command at this time. An approval for some hours ends if its human is removed."""
    answer = state.position.human
    if state.root.event.withheld:
        return SPENT
    if end := state.withdrawal:
        return DENIED if end.agent and age_s(end) < QUIET_S else SPENT
    if isinstance(answer, Reject):
        return DENIED if age_s(answer) < QUIET_S else SPENT
    if _is_used(state) and not state.repeats:
        return SPENT
    if answer is None or state.status == CONFLICT:
        return WAITING
    if state.repeats and answer.warrant.get("by") not in humans:
        return SPENT
    has_lapsed = has_expired(answer, at_s) if answer.warrant else age_s(answer) > APPROVAL_S
    return SPENT if has_lapsed else RELEASED


def _is_used(state: DecisionState) -> bool:
    """A commit that has ceased to count has let the command run all the same."""
    events = (*state.events, *state.withheld)
    return any(isinstance(each, Commit) and each.actor == state.root.event.actor for each in events)


def why_not(state: DecisionState) -> str:
    """For a decision that is denied or spent."""
    end = state.withdrawal or state.position.human
    said = f": {one_line(end.text, 500)}" if end and end.text else ""
    if state.withdrawal:
        return f"the request was withdrawn{said}"
    if isinstance(end, Reject):
        return f"the human denied it{said}. Do not try it another way; the answer stands for {minutes(QUIET_S)}"
    return "its approval was used by another call, or has run out; run it again to ask anew"
