"""Answers from the phone: reading a reply or the press of a button, and tying it to the position that was asked about.

A reply names its question by a code. That is the decision's short id, or, after a counter or for a chosen id, the start
of the position's hash. So a reply that a counter has overtaken does not count.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from twinrail.protocol.decisions import drafts, guards
from twinrail.protocol.decisions.fold import fold
from twinrail.protocol.decisions.state import CONFLICT, DecisionState, Position, is_human_answer
from twinrail.protocol.errors import Refused
from twinrail.protocol.event_types import Escalate, Verdict
from twinrail.protocol.events import Draft, Event, format_time, strings
from twinrail.protocol.keys.keyring import Keyring
from twinrail.protocol.keys.statements import KeyStatement
from twinrail.protocol.names import BUTTON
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
NO_BUTTON = Refused("no-button", "it is not what a button of any question posts; on ntfy only the buttons count")


class Reply(Record):
    """A chat message from one of a human's accounts, or what may be the press of a button."""

    id: str
    account: str
    text: str
    time_s: float

    @property
    def is_press(self) -> bool:
        return self.account == BUTTON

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


def meaning(reply: Reply) -> YesOrNo | None:
    """What follows the code in a button's text is for `buttons` to judge."""
    return parse(" ".join(reply.text[:400].split()[:2]) if reply.is_press else reply.text)


def reply_code(state: DecisionState, keyring: Keyring) -> str:
    """What follows `ok` or `no`. Empty if no machine can record a typed reply to this decision."""
    return _code(state) if any(grant.accounts for grant in _usable_grants(state, keyring)) else ""


def with_instructions(question: Draft, keyring: Keyring) -> Draft:
    """An ESCALATE that says how it can be answered in this fleet."""
    question, state = question.replace(needs_key=keyring.gate.registered), fold(question.follows)
    if state is None:
        return question
    has_buttons = any(grant.buttons for grant in _usable_grants(state, keyring))
    return question.replace(reply=reply_code(state, keyring), buttons=_code(state) if has_buttons else "")


def author(keyring: Keyring, recorder: str, reply: Reply, position: Position) -> str:
    """The key of the human in whose name this machine may record the reply. Empty if there is none."""
    grants = keyring.grants_to(recorder).items()
    return next((key for key, x in grants if x.lists(reply.account) and _may_record(x, recorder, position)), "")


def check_recordable(keyring: Keyring, reply: Reply, position: Position) -> Refused | None:
    """Why no machine at all may record the reply, if that is so."""
    if any(author(keyring, name, reply, position) for name in keyring.machines):
        return None
    if not any(grant.lists(reply.account) for grant in keyring.gate.phones().values()):
        return Refused(
            "buttons-off", "the buttons are off; answer at a terminal, or see `twinrail keys phone --buttons`"
        )
    why = "only a machine that proposed or owns this could record it"
    return Refused("own-reply", f"{why}; answer at a terminal, or allow that with `twinrail keys phone --own-requests`")


def check_shown(state: DecisionState) -> Refused | None:
    """Nobody approves a command of which the chat showed only the start."""
    if state.command is None or state.command.fits():
        return None
    return Refused("not-shown", "the command is too long to be shown whole in a chat; approve it at a terminal")


def check_readable(answer: Draft, state: DecisionState, outdated: Collection[str]) -> Refused | None:
    """The machine that is to commit has to see the answer."""
    if answer.version() == 1 or (owner := state.rules.owner or state.root.author) not in outdated:
        return None
    return Refused("outdated", f"{owner} would not see it; answer at a terminal, and upgrade twinrail there")


def answered_by(candidates: Sequence[DecisionState], code: str, reply: Reply, dated_s: Dating) -> DecisionState | None:
    """The decision for which a typed reply has yet to be recorded or refused, if there is one."""
    for state in candidates:
        if any(each.position in _named_by(state, code) for each in state.escalations):
            return None if _is_overtaken(state, reply, dated_s) else state
    return None


def is_recorded(state: DecisionState, reply: Reply) -> bool:
    """Also by an answer that has lapsed since."""
    answers = filter(is_human_answer, (*state.events, *state.withheld))
    return any(each.warrant.get("message") == reply.id for each in answers)


def check_reply(
    state: DecisionState, candidates: Sequence[DecisionState], code: str, said_s: float, dated_s: Dating
) -> Refused | None:
    """A reply answers what the human was shown, and only while that is still the position."""
    position = state.position
    if any(other is not state and _named_by(other, code) for other in candidates):
        return Refused("ambiguous", "several decisions have that code; answer at a terminal")
    if _named_by(state, code) != [position]:
        return Refused("position-changed", f"it has been countered; read the new question, code {_code(state)}")
    read = _questions(state, said_s, dated_s)
    # These may lie on either side of the reply, since all that is known is that they are not as late as they say.
    doubts: list[Event] = [each for each in _answers(state) if "said" not in each.warrant]
    doubts += [each.event for each in state.open_escalations if each.event not in read]
    if not read or any(said_s < dated_s(event) < event.time_s for event in doubts):
        return Refused("too-early", "by the clocks it came before the latest question or answer; reply again")
    return check_quoted(position, read)


def check_quoted(position: Position, questions: Sequence[Event]) -> Refused | None:
    shown = drafts.proposal_text(position)
    if any(event.fields.get("proposal", shown) != shown for event in questions):
        return Refused("misquoted", "the question misquoted the proposal; answer it at a terminal")
    return None


def answer_drafts(
    state: DecisionState, reply: Reply, approve: bool, keyring: Keyring, recorder: str, dated_s: Dating
) -> list[Draft]:
    """The human's answer, with a warrant that names the grant and the message in place of a signature."""
    human, is_own = author(keyring, recorder, reply, state.position), guards.check_recorder(state.position, recorder)
    how = f"from the phone, by {reply.account}" + (", recorded by the machine that asked" if is_own else "")
    # A press shows which question was read, whatever the clocks say.
    closes = _questions(state, float("inf") if reply.is_press else reply.time_s, dated_s)
    closes += [each.event for each in state.open_escalations if each.position is not state.position]
    warrant = {
        **drafts.terms(state, keyring.gate.humans[human], reply.time_s + drafts.APPROVAL_S),
        "closes": [event.hash for event in closes],
        "grant": keyring.gate.phones()[human].id,
        "account": reply.account,
        "message": reply.id,
        "said": format_time(reply.time_s),
        **({"own_request": True} if is_own else {}),
    }
    return [draft.replace(warrant=warrant) for draft in drafts.human_answer(state, approve, how, reply.time_s)]


def _may_record(grant: KeyStatement, recorder: str, position: Position) -> bool:
    return grant.own_requests or not guards.check_recorder(position, recorder)


def _usable_grants(state: DecisionState, keyring: Keyring) -> list[KeyStatement]:
    """Those under which some machine can record an answer to this decision."""
    recorders = () if state.commits or state.status == CONFLICT or check_shown(state) else keyring.machines
    return [x for name in recorders for x in keyring.grants_to(name).values() if _may_record(x, name, state.position)]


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
