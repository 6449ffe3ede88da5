"""Recording the human's replies from a chat, on a machine that the human has named for it."""

from __future__ import annotations

from hashlib import sha256

from twinrail.node.decisions import Write
from twinrail.node.results.operations import Action
from twinrail.protocol import decision_drafts as drafts
from twinrail.protocol import folds, guards, phone
from twinrail.protocol.decision import is_human_answer, warrant
from twinrail.protocol.decision_fold import fold
from twinrail.protocol.errors import Refused
from twinrail.protocol.events import MESSAGES, Draft, format_time
from twinrail.protocol.text import one_line
from twinrail.protocol.topics import DECISION
from twinrail.rails.rail import Talk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.node.site import Site
    from twinrail.protocol.decision import DecisionState
    from twinrail.protocol.keyring import Keyring
    from twinrail.rails.outbox import Outbox

_NOTE = "replies"
_MAX_KEPT = 500


def keep(site: Site, keyring: Keyring, talk: Sequence[Talk]) -> None:
    """A rail hands a reply over once, and the question that it answers may not have arrived here yet."""
    accounts = {account for grant in keyring.grants_to(site.me).values() for account in grant.texts("accounts")}
    new = [each for each in talk if each.account in accounts and phone.parse(each.text)]
    if new:
        with site.state.lock:
            _save(site, list({each.id: each for each in (*_waiting(site), *new)}.values()))


def record(site: Site, keyring: Keyring, outbox: Outbox | None) -> list[Action]:
    """Runs under the state lock. A reply is kept until it is too old, so that a failed write does not lose it."""
    waiting, now_s = _waiting(site), site.clock()
    fresh = [each for each in waiting if now_s - each.time_s < drafts.APPROVAL_S]
    if outbox and len(fresh) < len(waiting):
        _save(site, fresh)
    recorder = _Recorder(site, keyring, outbox)
    for talk in sorted(fresh, key=lambda each: each.time_s):
        recorder.take(talk)
    return recorder.actions


class _Recorder:
    def __init__(self, site: Site, keyring: Keyring, outbox: Outbox | None) -> None:
        self._site, self._keyring, self._outbox = site, keyring, outbox
        self._written: dict[str, DecisionState] = {}
        self.actions: list[Action] = []

    def take(self, talk: Talk) -> None:
        site, reply = self._site, phone.parse(talk.text)
        grants = [row for row in self._keyring.grants_to(site.me).items() if talk.account in row[1].texts("accounts")]
        marker = f"~reply:{sha256(talk.id.encode(errors='replace')).hexdigest()[:24]}"
        if not reply or not grants or site.messages.load([marker]):
            return
        (approve, code), (key, grant) = reply, grants[0]
        named = [(state, each) for state in self._candidates(code) for each in phone.named_by(state, code)]
        asked = [state for state, each in named if phone.questions(state, each, talk.time_s)]
        if not asked or guards.check_recorder(asked[0].position, site.me) or _is_overtaken(asked[0], talk):
            return
        state = asked[0]
        try:
            if any(other is not state for other, _ in named):
                raise Refused("ambiguous", "several decisions have that code; answer at a terminal")
            guards.enforce(phone.check_reply(state, code, talk.time_s))
            answer = drafts.human_answer(state, approve, f"from the phone, by {talk.account}", talk.time_s)
        except Refused as refusal:
            text = f'your reply "{"ok" if approve else "no"} {code}" does not count: {refusal}'
            self.actions.append(Action(state.id, "alert", text))
            if self._outbox:
                fields = {"topic": site.new_id(), "topics": [marker], "human": True, "text": text}
                self._outbox.add(MESSAGES, Draft("NOTICE", fields))
            return
        for draft in answer:
            terms = drafts.terms(state, self._keyring.gate.humans[key], talk.time_s + drafts.APPROVAL_S)
            terms.update(grant=grant.id, account=talk.account, message=talk.id, said=format_time(talk.time_s))
            terms["closes"] = [event.hash for event in phone.questions(state, state.position, talk.time_s)]
            terms["closes"] += [
                each.event.hash for each in state.open_escalations if each.position is not state.position
            ]
            self.actions.append(Action(state.id, "approve" if approve else "deny", f"by {one_line(talk.account)}"))
            if self._outbox:
                warranted = draft.replace(fields={**draft.fields, "warrant": terms})
                self._written[state.id] = Write(site, self._outbox, state.events)([warranted])

    def _candidates(self, code: str) -> list[DecisionState]:
        ledger = self._site.decisions
        topics = ledger.load([topic for topic, _ in ledger.starting_with(code, 10)])
        if len(code) > 8:
            topics.update(ledger.select(DECISION, only_open=True))
            # The human may take back a "no".
            topics.update(ledger.load(ledger.answered()))
        return [self._written.get(topic) or folds.decision(events) for topic, events in topics.items() if fold(events)]


def _is_overtaken(state: DecisionState, talk: Talk) -> bool:
    """It is recorded already, or the human has answered since."""
    said = format_time(talk.time_s)
    return any(
        warrant(event).get("message") == talk.id or str(warrant(event).get("said", event.text("ts"))) > said
        for event in state.events
        if is_human_answer(event) and event.hash not in state.uncounted
    )


def _waiting(site: Site) -> list[Talk]:
    try:
        return [Talk(str(a), str(b), str(c), float(d)) for a, b, c, d in site.state.load(_NOTE).get("talk", ())]
    except (TypeError, ValueError):
        site.warn(f"{site.state.path(_NOTE)}.json is damaged; replies from the phone that were waiting are lost")
        return []


def _save(site: Site, talk: Sequence[Talk]) -> None:
    latest = sorted(talk, key=lambda each: each.time_s)[-_MAX_KEPT:]
    site.state.save(_NOTE, {"talk": [[x.id, x.account, x.text, x.time_s] for x in latest]}, durable=True)
