"""The human's answers in a fleet with keys: signed at a terminal, or recorded from the phone."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence

from twinrail.ledger.ledgers import Ledgers
from twinrail.ledger.trust.trust import Trust
from twinrail.node.operations.notices import tell_human
from twinrail.node.operations.views import Action
from twinrail.node.transaction import Transaction
from twinrail.protocol.decisions.fold import fold, fold_decision
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import BadInput, Refused, enforce
from twinrail.protocol.event_types import Verdict
from twinrail.protocol.events import Draft, Event
from twinrail.protocol.keys import changes, phone, signatures
from twinrail.protocol.keys.gate import answer_bytes
from twinrail.protocol.keys.keyring import Keyring
from twinrail.protocol.keys.phone import Reply, YesOrNo
from twinrail.protocol.keys.signatures import KeygenFailed
from twinrail.protocol.text import one_line
from twinrail.protocol.topics import DECISION
from twinrail.system.files import Files, decode, describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.keys.views import KeyFile

_MAX_KEY_FILE_BYTES = 64 * 1024
_SHORT_ID_CHARS = 8
_MAX_MATCHES = 10
_CHAT_AHEAD_S = 60.0
_QUESTION_LAG_S = 300.0
"""How much later than the phone a recorder may get another machine's question."""


class HumanSigner:
    """Signs with a human's key file: the private key, or its public half if ssh-agent holds the private one."""

    def __init__(self, trust: Trust, files: Files, file: KeyFile, prompt: bool, *, or_rival: bool = False) -> None:
        """`or_rival` lets a rival first human sign too, since that is how one gives way to another."""
        if file is None:
            raise changes.needs_signature()
        self._keygen, self._prompt = trust.keygen(), prompt
        self._path = os.path.abspath(os.path.expanduser(file))
        self.key = public_half(files, self._path)
        humans = trust.keyring.gate.claimants if or_rival else trust.keyring.gate.humans
        enforce(changes.check_signer(trust.keyring, self.key, humans, self._path))
        self.name = humans[self.key]
        if signatures.public_half(read_key_file(files, self._path)):
            trust.key_files.warn_if_synced(self._path)

    def sign(self, message: bytes) -> str:
        try:
            signature = self._keygen.sign(message, self._path, human=True, prompt=self._prompt)
        except KeygenFailed as error:
            could_ask = self._keygen.is_there() and not self._prompt
            hint = "; a key with a passphrase needs a terminal or ssh-agent" if could_ask else ""
            raise BadInput(f"cannot sign with {self._path}: {error}{hint}") from None
        if self._keygen.signer(message, signature) != self.key:
            raise BadInput(f"{self._path} did not give a good signature by {self.name}'s key; check it and its .pub")
        return signature

    def signed_answer(self, answer: Draft, terms: Mapping[str, object]) -> Draft:
        """The answer with its warrant: these terms, and the signature over both."""
        assert isinstance(answer, Verdict)
        warranted = answer.replace(warrant=dict(terms))
        # Empty fields are not stored, so a reader could not check a signature over them.
        as_stored = type(answer)(**{name: value for name, value in warranted.fields.items() if value})
        return answer.replace(warrant={**terms, "signature": self.sign(answer_bytes(as_stored))})


def answer_signer(ledgers: Ledgers, files: Files, file: KeyFile, prompt: bool) -> HumanSigner | None:
    """What signs an approval, a denial or a settlement. None while no human is registered, and they go unsigned."""
    trust = ledgers.trust(needed=file is not None)
    if trust is None or (file is None and not trust.keyring.gate.registered):
        return None
    gate = trust.keyring.gate
    advice = "no human key is registered, so nothing can be signed; run `twinrail keys add-human`"
    enforce(changes.check_can_sign(gate, advice))
    trust.own_key()  # Before the human is asked for anything, find out that the answer could not be sent.
    return HumanSigner(trust, files, file, prompt)


def read_key_file(files: Files, path: str) -> str:
    try:
        return decode(files.read(path, 0, _MAX_KEY_FILE_BYTES))
    except (OSError, ValueError) as error:
        cause = describe(error) if isinstance(error, OSError) else str(error)
        raise BadInput(f"cannot read the key file {one_line(path, 300)} ({cause}); check the path") from None


def public_half(files: Files, file: str | os.PathLike[str]) -> str:
    path = os.path.expanduser(file)
    text = read_key_file(files, path)
    keys = [inside] if (inside := signatures.public_half(text)) else signatures.keys_in(text)
    if not keys and files.stamp(f"{path}.pub"):
        keys = signatures.keys_in(read_key_file(files, f"{path}.pub"))
    if not keys:
        raise BadInput(f"{path} is no SSH key, or an old one without its .pub file beside it; check it")
    return keys[0]


# Replies from the phone


def record_replies(tx: Transaction, trust: Trust) -> list[Action]:
    recorder = _Recorder(tx, trust.keyring)
    # What a fast clock stamped dates from its first sight, which has to come before the reply to it.
    for events in tx.decisions.scan(tx.decisions.with_the_human()):
        for event in events:
            tx.fleet.sightings.dated_s(event)
    replies = filter(trust.hears, trust.waiting_replies(tx.fleet.witnessed_s()))
    return [action for reply in replies for action in recorder.record(reply)] + recorder.tell_refusals()


def _stamp_s(event: Event) -> float:
    return event.time_s


class _Recorder:
    def __init__(self, tx: Transaction, keyring: Keyring) -> None:
        self._tx, self._keyring = tx, keyring
        self._written: dict[str, DecisionState] = {}
        """The decisions that have been answered in this transaction, which the index does not show yet."""
        self._refused: dict[Action, list[str]] = {}
        """What the human has to be told, with the markers of the replies that it is about."""

    def record(self, reply: Reply) -> Iterator[Action]:
        tx, answer = self._tx, phone.meaning(reply)
        if not answer or tx.messages.events_of(reply.marker):
            return
        candidates = self._candidates(answer.code)
        # A reply from the future shows that the wrong clock is this one, and then the stamps are the better guide.
        dated_s = tx.fleet.sightings.dated_s if reply.time_s <= tx.fleet.now_s + _CHAT_AHEAD_S else _stamp_s
        if reply.is_press:
            state, refusal = self._judge_press(reply, candidates)
        else:
            state = phone.answered_by(candidates, answer.code, reply, dated_s)
            refusal = phone.check_reply(state, candidates, answer.code, reply.time_s, dated_s) if state else None
        if state is None:
            if refusal:
                self._refuse(reply, answer, "", refusal)
            return
        try:
            enforce(phone.check_recordable(self._keyring, reply, state.position))
            if not phone.author(self._keyring, tx.machine, reply, state.position):
                return  # It is for another recorder.
            enforce(refusal or (phone.check_shown(state) if answer.approve else None))
            drafts = phone.answer_drafts(state, reply, answer.approve, self._keyring, tx.machine, dated_s)
            for draft in drafts:
                enforce(phone.check_readable(draft, state, tx.fleet.outdated))
                self._written[state.id] = fold_decision([*state.events, *state.withheld, *tx.add(draft)])
                yield Action(state.id, "approve" if answer.approve else "deny", f"by {one_line(reply.account)}")
        except Refused as error:
            self._refuse(reply, answer, state.id, error)

    def tell_refusals(self) -> list[Action]:
        for action, markers in self._refused.items():
            tell_human(self._tx, action.reason, markers)
        return list(self._refused)

    def _refuse(self, reply: Reply, answer: YesOrNo, decision_id: str, refusal: Refused) -> None:
        """What names no decision is not quoted, so that a flood of it makes one notice."""
        said = f' "{"ok" if answer.approve else "no"} {answer.code}"' if decision_id else ""
        action = Action(decision_id, "alert", f"your reply{said} does not count: {refusal}")
        self._refused.setdefault(action, []).append(reply.marker)

    def _judge_press(
        self, reply: Reply, candidates: Sequence[DecisionState]
    ) -> tuple[DecisionState | None, Refused | None]:
        """The decision that it is about, and why it does not count. Neither, if there is nothing to do for now."""
        for state in candidates:
            if question := phone.question_of(state, reply.text):
                if phone.is_recorded(state, reply):
                    return None, None
                return state, phone.check_press(state, question) or phone.check_quoted(state.position, [question])
        may_be_on_its_way = len(self._tx.fleet.members) > 1 and self._tx.fleet.now_s - reply.time_s < _QUESTION_LAG_S
        return None, None if may_be_on_its_way else phone.NO_BUTTON

    def _candidates(self, code: str) -> list[DecisionState]:
        ledger = self._tx.decisions
        topics = ledger.load([row.topic for row in ledger.starting_with(code, _MAX_MATCHES)])
        if len(code) > _SHORT_ID_CHARS:
            topics.update(ledger.select(DECISION, only_open=True))
            # The human may take back a "no".
            topics.update(ledger.load(ledger.answered()))
        return [self._written.get(topic) or state for topic, events in topics.items() if (state := fold(events))]
