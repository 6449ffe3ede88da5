"""Answers from the phone: reading a reply, and tying it to the position that was asked about."""

from __future__ import annotations

from twinrail.protocol.decisions import drafts, guards
from twinrail.protocol.decisions.fold import fold
from twinrail.protocol.decisions.state import CONFLICT
from twinrail.protocol.errors import Refused
from twinrail.protocol.text import short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.decisions.state import DecisionState, Position
    from twinrail.protocol.events import Draft, Event
    from twinrail.protocol.keys.keyring import Keyring

SKEW_S = 300.0
"""How far the chat service's clock may be behind a machine's."""
_WORDS = {"ok": True, "yes": True, "approve": True, "no": False, "deny": False}
_POSITION_CHARS = 12


def parse(text: str) -> tuple[bool, str] | None:
    """(Yes or no, the code). A yes is the two words alone, since "ok 1a2b3c4d if it is cheap" is no yes."""
    words = [word.strip("#`\"'.,:!") for word in text[:400].lower().split()]
    if len(words) < 2 or words[0] not in _WORDS or (len(words) > 2 and _WORDS[words[0]]):
        return None
    return (_WORDS[words[0]], words[1]) if _is_code(words[1]) and len(text) <= 4000 else None


def code_for(state: DecisionState) -> str:
    """The decision's short id while it has one position; after a counter, the start of the position's hash."""
    name = short(state.id)
    return name if len(state.positions) == 1 and _is_code(name) else state.position.event.hash[:_POSITION_CHARS]


def named_by(state: DecisionState, code: str) -> list[Position]:
    """The positions that a code could mean: for the decision's id, each that the human was asked about."""
    if state.id.startswith(code):
        return list(dict.fromkeys(each.position for each in state.escalations))
    return [each for name, each in state.positions.items() if len(code) >= _POSITION_CHARS and name.startswith(code)]


def questions(state: DecisionState, position: Position, said_s: float) -> list[Event]:
    """Those about this position that the human could have read before replying.

    Only the first is given the benefit of the doubt, so that an earlier yes never answers a later question.
    """
    asked = [each.event for each in state.escalations if each.position is position]
    return [event for event in asked if event.time_s <= said_s + (SKEW_S if event is asked[0] else 0)]


def check_reply(state: DecisionState, code: str, said_s: float) -> Refused | None:
    """A reply answers what the human was shown, and only while that is still the position."""
    position = state.position
    if named_by(state, code) != [position]:
        return Refused("position-changed", f"it has been countered; read the new question, code {code_for(state)}")
    shown = drafts.proposal_text(position)
    if any(event.fields.get("proposal", shown) != shown for event in questions(state, position, said_s)):
        return Refused("misquoted", "the question misquoted the proposal; answer it at a terminal")
    return None


def can_be_recorded(state: DecisionState, keyring: Keyring) -> bool:
    if state.commits or state.status == CONFLICT:
        return False
    return any(keyring.grants_to(name) and not guards.check_recorder(state.position, name) for name in keyring.machines)


def with_instructions(question: Draft, keyring: Keyring) -> Draft:
    """An ESCALATE that says how it can be answered in this fleet."""
    state = fold(question.follows)
    code = code_for(state) if state and can_be_recorded(state, keyring) else ""
    return question.replace(needs_key=keyring.gate.registered, reply=code)


def _is_code(word: str) -> bool:
    """Only hex, so that no chosen id can turn "ok thanks" into an approval."""
    return 8 <= len(word) <= 64 and not word.strip("0123456789abcdef")
