"""Recording the human's replies from a chat, on a machine that the human has named for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from twinrail.ledger.trust.trust import Trust
from twinrail.node.operations.views import Action
from twinrail.node.transaction import Transaction
from twinrail.protocol.decisions.fold import fold, fold_decision
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import Refused, enforce
from twinrail.protocol.event_types import Notice
from twinrail.protocol.keys import phone
from twinrail.protocol.keys.keyring import Keyring
from twinrail.protocol.keys.phone import Reply
from twinrail.protocol.text import one_line
from twinrail.protocol.topics import DECISION

_SHORT_ID_CHARS = 8
_MAX_MATCHES = 10


def record_replies(tx: Transaction, trust: Trust, new_id: Callable[[], str]) -> list[Action]:
    recorder = _Recorder(tx, trust.keyring, new_id)
    replies = trust.waiting_replies(tx.fleet.now_s, forget_old=not tx.dry)
    return [action for reply in replies for action in recorder.record(reply)]


class _Recorder:
    def __init__(self, tx: Transaction, keyring: Keyring, new_id: Callable[[], str]) -> None:
        self._tx, self._keyring, self._new_id = tx, keyring, new_id
        self._written: dict[str, DecisionState] = {}
        """The decisions that have been answered in this transaction, which the index does not show yet."""

    def record(self, reply: Reply) -> Iterator[Action]:
        tx, answer = self._tx, phone.parse(reply.text)
        human = phone.author(self._keyring, tx.machine, reply)
        if not answer or not human or tx.messages.load([reply.marker]):
            return
        candidates = self._candidates(answer.code)
        state = phone.answered_by(candidates, answer.code, reply, tx.machine)
        if state is None:
            return
        try:
            enforce(phone.check_reply(state, candidates, answer.code, reply.time_s))
            drafts = phone.answer_drafts(state, reply, answer.approve, self._keyring, human)
        except Refused as refusal:
            text = f'your reply "{"ok" if answer.approve else "no"} {answer.code}" does not count: {refusal}'
            tx.add(Notice(topic=self._new_id(), topics=[reply.marker], human=True, text=text))
            yield Action(state.id, "alert", text)
            return
        for draft in drafts:
            self._written[state.id] = fold_decision([*state.events, *tx.add(draft)])
            yield Action(state.id, "approve" if answer.approve else "deny", f"by {one_line(reply.account)}")

    def _candidates(self, code: str) -> list[DecisionState]:
        ledger = self._tx.decisions
        topics = ledger.load([row.topic for row in ledger.starting_with(code, _MAX_MATCHES)])
        if len(code) > _SHORT_ID_CHARS:
            topics.update(ledger.select(DECISION, only_open=True))
            # The human may take back a "no".
            topics.update(ledger.load(ledger.answered()))
        return [self._written.get(topic) or state for topic, events in topics.items() if (state := fold(events))]
