"""The decision verbs."""

from __future__ import annotations

from twinrail.node.decisions.views import decision_view
from twinrail.node.history import withheld
from twinrail.protocol.content import Content
from twinrail.protocol.decisions import drafts, duties, guards
from twinrail.protocol.decisions.fold import fold, fold_decision
from twinrail.protocol.decisions.state import COMMITTED, ESCALATED, EXPIRED, NAMED_QUORUMS
from twinrail.protocol.errors import BadInput, Refused, enforce
from twinrail.protocol.events import DECISIONS, Draft, format_time, legacy_draft, parse_time
from twinrail.protocol.names import ANY, is_name, machine_name
from twinrail.protocol.text import one_line, short, suggestion
from twinrail.protocol.topics import DECISION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.context import Context
    from twinrail.node.decisions.views import Decision
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.decisions.state import DecisionState
    from twinrail.protocol.events import Event

CHECK_TIMEOUT_S = 600.0


class Write:
    """Adds drafts to the tx, and returns the decision as it then stands."""

    def __init__(self, context: Context, tx: Transaction, events: list[Event]) -> None:
        self._context, self._tx, self.events = context, tx, list(events)

    def __call__(self, new: Sequence[Draft]) -> DecisionState:
        if self._context.agent and any(draft.type in ("PROPOSE", "COUNTER", "ACCEPT", "COMMIT") for draft in new):
            from twinrail.node.rooms import pace as gate

            gate.unless_stopped(self._context)
        new = [self._on_time(draft) if draft.type == "COMMIT" else draft for draft in new]
        self.events += self._tx.add(*new)
        return fold_decision(self.events)

    def _on_time(self, commit: Draft) -> Draft:
        """The clock belongs to the verb. An approval that has run out is a new question for the human."""
        state, context = fold_decision(self.events), self._context
        approval = state.position.human
        if approval and state.position.approved:
            clock = format_time(context.clock())
            refusal = guards.check_approval(approval, context.machine, parse_time(clock))
            if refusal and refusal.code == "approval-expired":
                self([drafts.escalation(state, EXPIRED, "your approval expired before it was committed", [approval])])
            enforce(refusal)
            return commit.replace(clock=clock)
        return commit


def view(context: Context, state: DecisionState) -> Decision:
    return decision_view(state, withheld(context.decisions, state.id))


def act(
    context: Context,
    given: str,
    steps: Callable[[DecisionState, Write], object],
    seen: str | None = None,
    *,
    rails: bool | None = None,
) -> Decision:
    """Read, guard and write under one lock, so that two processes cannot both take the same step."""
    context.refresh(DECISIONS, rails=rails)

    def begin(tx: Transaction) -> Write:
        write = Write(context, tx, context.ledgers.find(given, DECISION).events)
        state = fold_decision(write.events)
        enforce(guards.check_seen(state.position, seen))
        steps(state, write)
        return write

    return _send(context, begin)


def propose(
    context: Context,
    subject: str,
    details: object,
    tier: int,
    id: str | None,
    owner: str | None,
    quorum: int | str,
    task_id: str = "",
) -> Decision:
    from twinrail.node.decisions.risks import risks_in

    content, tier = Content(), _tier(tier)
    fields = {"subject": content.text(subject, "the subject"), "details": content.details(details)}
    context.warn_of_secrets(content)
    topic = context.new_id() if id is None else _chosen_id(id)
    context.refresh(DECISIONS)
    fleet = context.fleet()
    rules = fleet.policy.pinned(fleet.voters, _owner(context, fleet, owner), _quorum(context, fleet, quorum))
    risks = risks_in(context, fleet, subject, details)
    said = {"proposal_id": topic, **fields, "risk_tier": 2 if risks else tier}

    def begin(tx: Transaction) -> Write:
        write = Write(context, tx, context.decisions.load([topic]).get(topic, []))
        if not write.events:
            write(
                duties.gate(write([legacy_draft("PROPOSE", {**said, "risks": risks, "rules": rules, "task": task_id})]))
            )
            return write
        state = fold(write.events)
        first = state.root if state else None
        if not (
            first
            and (first.author, first.rules.owner, first.rules.quorum)
            == (context.machine, rules["owner"], rules["quorum"])
            and all(first.event.fields.get(name) == value for name, value in said.items())
        ):
            raise Refused("id-taken", f"the id {short(topic)} belongs to another proposal; choose a new one")
        return write

    return _send(context, begin)


def _send(context: Context, begin: Callable[[Transaction], Write]) -> Decision:
    written = []

    def compose(tx: Transaction) -> None:
        context.decisions.refresh()
        written.append(begin(tx))

    tx = context.legacy_send(compose)
    state = fold_decision(written[0].events)
    asked = any(event.type == "ESCALATE" for event in tx.events)
    untold = asked and state.status == ESCALATED and not context.bus.cursors and not context.bus.will_alert()
    if untold and not any(each.alerts for each in context.fleet().presence.values()):
        context.warn("nothing tells the human of this: set HUMAN_ALERT_CMD, or run `twinrail rail add URL --alerts`")
    return view(context, state)


def _tier(tier: int) -> int:
    if type(tier) is not int or not 0 <= tier <= 2:
        raise BadInput(f"the tier is 0 (local), 1 (shared) or 2 (irreversible), not '{one_line(str(tier), 20)}'")
    return tier


def _chosen_id(given: str) -> str:
    if (
        not isinstance(given, str)
        or len(given) > 128
        or not all(is_name(f"{char}x") or char in "-_.:" for char in given)
    ):
        raise BadInput(f"'{one_line(str(given), 40)}' cannot be an id; use up to 128 letters, digits and - _ . :")
    if not given[:1].isalnum():
        raise BadInput("an id starts with a letter or a digit")
    return given


def _owner(context: Context, fleet: Fleet, given: str | None) -> str | None:
    if given is None:
        return context.machine
    if given.strip().upper() == ANY:
        return None
    owner = machine_name(given)
    if owner not in fleet.members:
        hint = suggestion(owner, fleet.members)
        if hint:
            raise BadInput(f"no machine is called {owner}, so nobody could commit; {hint}")
        context.warn(f"the owner {owner} has not been seen here; nobody else can commit this decision")
    return owner


def _quorum(context: Context, fleet: Fleet, given: int | str) -> int | str:
    word, others = str(given).strip().lower(), len(fleet.voters) - 1
    if word in NAMED_QUORUMS:
        if not others:
            raise BadInput(f"a quorum of '{word}' needs other machines, and none is known; run `twinrail init` on them")
        return word
    if not (word.isascii() and word.isdigit() and len(word) < 6 and int(word) > 0):
        raise BadInput(f"the quorum is a number from 1, 'majority' or 'all', not '{one_line(str(given), 20)}'")
    if int(word) > max(others, 1):
        context.warn(f"the quorum is {int(word)}, but only {others} other machines are known here")
    return int(word)


def propose_verb(
    context: Context, subject: str, details: object, tier: int, id: str | None, owner: str | None, quorum: int | str
) -> Decision:
    return propose(context, subject, details, tier, id, owner, quorum)


def accept(context: Context, id: str, text: str, position: str | None) -> Decision:
    from twinrail.node.decisions.risks import overlooked_risks

    text = context.clean(text, "the note", required=False)

    def steps(state: DecisionState, write: Write) -> None:
        risks = [] if state.commits else overlooked_risks(context, context.fleet(), state)
        write(duties.gate(write(drafts.accept(state, context.machine, text, risks)), risks))

    return act(context, id, steps, position)


def counter(context: Context, id: str, text: str, details: object, tier: int) -> Decision:
    from twinrail.node.decisions.risks import risks_in

    content, tier = Content(), _tier(tier)
    clean_text, clean_details = content.text(text, "the counter"), content.details(details)
    context.warn_of_secrets(content)
    risks = risks_in(context, context.fleet(), text, details)

    def steps(state: DecisionState, write: Write) -> None:
        draft = drafts.counter(state, context.machine, clean_text, clean_details, 2 if risks else tier, risks)
        write(duties.gate(write(draft)))

    return act(context, id, steps)


def reject(context: Context, id: str, text: str, position: str | None) -> Decision:
    text = context.clean(text, "the reason", required=False)
    return act(context, id, lambda state, write: write(drafts.reject(state, context.machine, text)), position)


def commit(context: Context, id: str, position: str | None) -> Decision:
    from twinrail.node.decisions.risks import overlooked_risks

    def steps(state: DecisionState, write: Write) -> None:
        if not state.commits:
            state = write(duties.gate(state, overlooked_risks(context, context.fleet(), state)))
        write(drafts.commit(state, context.machine))

    return act(context, id, steps, position)


def verify(context: Context, id: str, proof: str) -> Decision:
    proof = context.clean(proof, "the proof", required=False)
    return act(context, id, lambda state, write: write(drafts.verify(state, context.machine, proof, None)))


def run_check_verb(context: Context, id: str, command: Sequence[str], timeout_s: float) -> Decision:
    from twinrail.node.checks import run_check

    before = decision(context, id)
    if before.status != COMMITTED:
        enforce(guards.check_status("verify", before.status))
    proof, check = run_check(context, command, timeout_s)

    def steps(state: DecisionState, write: Write) -> None:
        write(drafts.verify(state, context.machine, proof, check))

    return act(context, before.id, steps, before.position_hash, rails=False)


def escalate(context: Context, id: str, reason: str) -> Decision:
    reason = context.clean(reason, "the reason")
    return act(context, id, lambda state, write: write(drafts.ask(state, reason)))


def decision(context: Context, id: str) -> Decision:
    context.refresh(DECISIONS)
    return view(context, fold_decision(context.ledgers.find(id, DECISION).events))


def decisions(context: Context, all: bool) -> list[Decision]:
    ledger = context.decisions
    context.refresh(ledger.name)
    states = (fold_decision(events) for _, events in ledger.select(DECISION, only_open=not all))
    found = [(state.root.event.time_s, state.id, view(context, state)) for state in states]
    return [row[2] for row in sorted(found, key=lambda row: row[:2])]
