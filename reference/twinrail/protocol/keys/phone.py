"""Answers from the phone: reading a reply, and tying it to the position that was asked about."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.protocol.decisions import drafts, guards
from twinrail.protocol.decisions.fold import fold
from twinrail.protocol.decisions.state import CONFLICT, DecisionState, Position, is_human_answer
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Verdict
from twinrail.protocol.events import Draft, Event, format_time
from twinrail.protocol.keys.keyring import Keyring
from twinrail.protocol.record import Record
from twinrail.protocol.text import short
from twinrail.quick import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.protocol.events import Dating

SKEW_S = 300.0
"""How far the chat service's clock may be behind a machine's."""
_WORDS = {"ok": True, "yes": True, "approve": True, "no": False, "deny": False}
_POSITION_CHARS = 12


class Reply(Record):
    """A chat message from one of a human's accounts."""

    id: str
    account: str
    text: str
    time_s: float

    @property
    def marker(self) -> str:
        """The topic that shows that the human has been told why it does not count."""
        return f"~reply:{sha256(self.id.encode(errors='replace')).hexdigest()[:24]}"

    def to_json(self) -> Any:
        return [self.id, self.account, self.text, self.time_s]


class YesOrNo(Record):
    approve: bool
    code: str


def parse(text: str) -> YesOrNo | None:
    """A yes is the two words alone, since "ok 1a2b3c4d if it is cheap" is no yes."""
    words = [word.strip("#`\"'.,:!") for word in text[:400].lower().split()]
    if len(words) < 2 or words[0] not in _WORDS or (len(words) > 2 and _WORDS[words[0]]):
        return None
    return YesOrNo(_WORDS[words[0]], words[1]) if _is_code(words[1]) and len(text) <= 4000 else None


def reply_code(state: DecisionState, keyring: Keyring) -> str:
    """What follows `ok` or `no`. Empty if no machine can record a reply to this decision."""
    recorders = (name for name in keyring.machines if keyring.grants_to(name))
    if state.commits or state.status == CONFLICT or all(guards.check_recorder(state.position, x) for x in recorders):
        return ""
    return _code(state)


def with_instructions(question: Draft, keyring: Keyring) -> Draft:
    """An ESCALATE that says how it can be answered in this fleet."""
    state = fold(question.follows)
    return question.replace(needs_key=keyring.gate.registered, reply=reply_code(state, keyring) if state else "")


def author(keyring: Keyring, recorder: str, reply: Reply) -> str:
    """The key of the human who has listed this account for this recorder. Empty if none has."""
    return next((key for key, grant in keyring.grants_to(recorder).items() if reply.account in grant.accounts), "")


def answered_by(
    candidates: Sequence[DecisionState], code: str, reply: Reply, recorder: str, dated_s: Dating
) -> DecisionState | None:
    """The decision for which this machine has yet to record or refuse the reply, if there is one."""
    for state in candidates:
        if any(each.position in _named_by(state, code) for each in state.escalations):
            done = _is_overtaken(state, reply, dated_s)
            return None if done or guards.check_recorder(state.position, recorder) else state
    return None


def check_reply(
    state: DecisionState, candidates: Sequence[DecisionState], code: str, said_s: float, dated_s: Dating
) -> Refused | None:
    """A reply answers what the human was shown, and only while that is still the position."""
    position = state.position
    if any(other is not state and _named_by(other, code) for other in candidates):
        return Refused("ambiguous", "several decisions have that code; answer at a terminal")
    if _named_by(state, code) != [position]:
        return Refused("position-changed", f"it has been countered; read the new question, code {_code(state)}")
    shown, read = drafts.proposal_text(position), _questions(state, said_s, dated_s)
    # These may lie on either side of the reply, since all that is known is that they are not as late as they say.
    doubts: list[Event] = [each for each in _answers(state) if "said" not in each.warrant]
    doubts += [each.event for each in state.open_escalations if each.event not in read]
    if not read or any(said_s < dated_s(event) < event.time_s for event in doubts):
        return Refused("too-early", "by the clocks it came before the latest question or answer; reply again")
    if any(event.fields.get("proposal", shown) != shown for event in read):
        return Refused("misquoted", "the question misquoted the proposal; answer it at a terminal")
    return None


def answer_drafts(
    state: DecisionState, reply: Reply, approve: bool, keyring: Keyring, human: str, dated_s: Dating
) -> list[Draft]:
    """The human's answer, with a warrant that names the grant and the message in place of a signature."""
    answer = drafts.human_answer(state, approve, f"from the phone, by {reply.account}", reply.time_s)
    closes = _questions(state, reply.time_s, dated_s)
    closes += [each.event for each in state.open_escalations if each.position is not state.position]
    warrant = {
        **drafts.terms(state, keyring.gate.humans[human], reply.time_s + drafts.APPROVAL_S),
        "closes": [event.hash for event in closes],
        "grant": keyring.gate.phones()[human].id,
        "account": reply.account,
        "message": reply.id,
        "said": format_time(reply.time_s),
    }
    return [draft.replace(warrant=warrant) for draft in answer]


def _code(state: DecisionState) -> str:
    """The decision's short id while it has one position; after a counter, the start of the position's hash."""
    name = short(state.id)
    return name if len(state.positions) == 1 and _is_code(name) else state.position.event.hash[:_POSITION_CHARS]


def _is_code(word: str) -> bool:
    """Only hex, so that no chosen id can turn "ok thanks" into an approval."""
    return 8 <= len(word) <= 64 and not word.strip("0123456789abcdef")


def _named_by(state: DecisionState, code: str) -> list[Position]:
    """The positions that a code could mean: for the decision's id, each that the human was asked about."""
    if state.id.startswith(code):
        return list(dict.fromkeys(each.position for each in state.escalations))
    return [each for name, each in state.positions.items() if len(code) >= _POSITION_CHARS and name.startswith(code)]


def _questions(state: DecisionState, said_s: float, dated_s: Dating) -> list[Event]:
    """Those about its position that the human could have read before replying.

    Only the first is given the benefit of the doubt, so that an earlier yes never answers a later question.
    """
    asked = [each.event for each in state.escalations if each.position is state.position]
    return [event for event in asked if dated_s(event) <= said_s + (SKEW_S if event is asked[0] else 0)]


def _answers(state: DecisionState) -> list[Verdict]:
    answers = (event for event in state.events if isinstance(event, Verdict) and is_human_answer(event))
    return [event for event in answers if event.hash not in state.uncounted]


def _is_overtaken(state: DecisionState, reply: Reply, dated_s: Dating) -> bool:
    """It is recorded already, or the human has answered since. A stamp from a fast clock does not show that."""
    said = format_time(reply.time_s)
    return any(
        event.warrant.get("message") == reply.id
        or str(event.warrant.get("said", event.ts if dated_s(event) == event.time_s else "")) > said
        for event in _answers(state)
    )
