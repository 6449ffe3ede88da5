"""Answer buttons: what each one posts, and whether a press still answers its question."""

from __future__ import annotations

from twinrail.protocol.decisions.state import DecisionState, is_human_answer
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Escalate
from twinrail.protocol.events import strings

UNKNOWN = Refused("no-button", "it is not what a button of any question posts; on ntfy only the buttons count")


def question_of(state: DecisionState, text: str) -> Escalate | None:
    """The one with a button that posts exactly this."""
    return next((each.event for each in state.escalations if text in each.event.button_texts().values()), None)


def check_press(state: DecisionState, question: Escalate) -> Refused | None:
    """A question's buttons work once, and only while it is the latest question about the position."""
    if question.position != state.position.event.hash:
        return Refused("position-changed", "it has been countered since; read the new question")
    # An answer that has lapsed has used them up all the same.
    answers = filter(is_human_answer, (*state.events, *state.withheld))
    if any(question.hash in strings(each.warrant.get("closes")) for each in answers):
        return Refused("answered", f"that question has had its answer, and the decision is {state.status}")
    waiting = [each.event.hash for each in state.open_escalations]
    if question.hash not in waiting:
        return Refused("answered", f"that question is closed, and the decision is {state.status}")
    if question.hash != waiting[-1]:
        return Refused("asked-again", "there is a newer question about it; read that one")
    return None
