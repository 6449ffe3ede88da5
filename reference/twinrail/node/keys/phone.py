"""Recording the human's replies from a chat, on a machine that the human has named for it."""

from __future__ import annotations

from hashlib import sha256

from twinrail.node.decisions.verbs import advance
from twinrail.node.operations.views import Action
from twinrail.protocol.decisions import drafts, guards
from twinrail.protocol.decisions.fold import fold, fold_decision
from twinrail.protocol.decisions.state import is_human_answer, warrant
from twinrail.protocol.errors import Refused, enforce
from twinrail.protocol.events import format_time, legacy_draft
from twinrail.protocol.keys import phone
from twinrail.protocol.text import one_line
from twinrail.protocol.topics import DECISION
from twinrail.rails.rail import Talk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from twinrail.node.context import Context
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.decisions.state import DecisionState
    from twinrail.protocol.keys.keyring import Keyring
    from twinrail.system.state import State

_NOTE = "replies"
_MAX_KEPT = 500


def keep(machine: str, state: State, warn: Callable[[str], None], keyring: Keyring, talk: Sequence[Talk]) -> None:
    """A rail hands a reply over once, and the question that it answers may not have arrived here yet."""
    accounts = {account for grant in keyring.grants_to(machine).values() for account in grant.texts("accounts")}
    new = [each for each in talk if each.account in accounts and phone.parse(each.text)]
    if new:
        with state.lock:
            _save(state, list({each.id: each for each in (*_waiting(state, warn), *new)}.values()))


def record(context: Context, keyring: Keyring, tx: Transaction | None) -> list[Action]:
    """Runs under the state lock. A reply is kept until it is too old, so that a failed write does not lose it."""
    waiting, now_s = _waiting(context.state, context.warn), context.clock()
    fresh = [each for each in waiting if now_s - each.time_s < drafts.APPROVAL_S]
    if tx and len(fresh) < len(waiting):
        _save(context.state, fresh)
    recorder = _Recorder(context, keyring, tx)
    for talk in sorted(fresh, key=lambda each: each.time_s):
        recorder.take(talk)
    return recorder.actions


class _Recorder:
    def __init__(self, context: Context, keyring: Keyring, tx: Transaction | None) -> None:
        self._context, self._keyring, self._tx = context, keyring, tx
        self._written: dict[str, DecisionState] = {}
        self.actions: list[Action] = []

    def take(self, talk: Talk) -> None:
        context, reply = self._context, phone.parse(talk.text)
        grants = [
            row for row in self._keyring.grants_to(context.machine).items() if talk.account in row[1].texts("accounts")
        ]
        marker = f"~reply:{sha256(talk.id.encode(errors='replace')).hexdigest()[:24]}"
        if not reply or not grants or context.messages.load([marker]):
            return
        (approve, code), (key, grant) = reply, grants[0]
        named = [(state, each) for state in self._candidates(code) for each in phone.named_by(state, code)]
        asked = [state for state, each in named if phone.questions(state, each, talk.time_s)]
        if not asked or guards.check_recorder(asked[0].position, context.machine) or _is_overtaken(asked[0], talk):
            return
        state = asked[0]
        try:
            if any(other is not state for other, _ in named):
                raise Refused("ambiguous", "several decisions have that code; answer at a terminal")
            enforce(phone.check_reply(state, code, talk.time_s))
            answer = drafts.human_answer(state, approve, f"from the phone, by {talk.account}", talk.time_s)
        except Refused as refusal:
            text = f'your reply "{"ok" if approve else "no"} {code}" does not count: {refusal}'
            self.actions.append(Action(state.id, "alert", text))
            if self._tx:
                fields = {"topic": context.new_id(), "topics": [marker], "human": True, "text": text}
                self._tx.add(legacy_draft("NOTICE", fields))
            return
        for draft in answer:
            terms = drafts.terms(state, self._keyring.gate.humans[key], talk.time_s + drafts.APPROVAL_S)
            terms.update(grant=grant.id, account=talk.account, message=talk.id, said=format_time(talk.time_s))
            terms["closes"] = [event.hash for event in phone.questions(state, state.position, talk.time_s)]
            terms["closes"] += [
                each.event.hash for each in state.open_escalations if each.position is not state.position
            ]
            self.actions.append(Action(state.id, "approve" if approve else "deny", f"by {one_line(talk.account)}"))
            if self._tx:
                warranted = draft.replace(warrant=terms)
                self._written[state.id] = advance(self._tx, state, [warranted])

    def _candidates(self, code: str) -> list[DecisionState]:
        ledger = self._context.decisions
        topics = ledger.load([row.topic for row in ledger.starting_with(code, 10)])
        if len(code) > 8:
            topics.update(ledger.select(DECISION, only_open=True))
            # The human may take back a "no".
            topics.update(ledger.load(ledger.answered()))
        return [self._written.get(topic) or fold_decision(events) for topic, events in topics.items() if fold(events)]


def _is_overtaken(state: DecisionState, talk: Talk) -> bool:
    """It is recorded already, or the human has answered since."""
    said = format_time(talk.time_s)
    return any(
        warrant(event).get("message") == talk.id or str(warrant(event).get("said", event.ts)) > said
        for event in state.events
        if is_human_answer(event) and event.hash not in state.uncounted
    )


def _waiting(state: State, warn: Callable[[str], None]) -> list[Talk]:
    try:
        return [Talk(str(a), str(b), str(c), float(d)) for a, b, c, d in state.load(_NOTE).get("talk", ())]
    except (TypeError, ValueError):
        warn(f"{state.path(_NOTE)}.json is damaged; replies from the phone that were waiting are lost")
        return []


def _save(state: State, talk: Sequence[Talk]) -> None:
    latest = sorted(talk, key=lambda each: each.time_s)[-_MAX_KEPT:]
    state.save(_NOTE, {"talk": [[x.id, x.account, x.text, x.time_s] for x in latest]}, durable=True)
