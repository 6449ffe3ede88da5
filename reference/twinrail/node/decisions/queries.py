"""Looking decisions up: one, the open ones, and those that wait for the human."""

from __future__ import annotations

from twinrail.ledger.ledger import Ledger
from twinrail.ledger.ledgers import Ledgers
from twinrail.node.context import Context
from twinrail.node.decisions.views import Ask, Decision, decision_view
from twinrail.node.history import withheld
from twinrail.protocol.decisions import reminders
from twinrail.protocol.decisions.drafts import describe_rivals
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.decisions.state import ASKED, CONFLICT, RIVALS, TIER_2, DecisionState
from twinrail.protocol.event_types import answer_commands
from twinrail.protocol.events import DECISIONS
from twinrail.protocol.topics import DECISION


def decision(context: Context, given: str) -> Decision:
    context.refresh(DECISIONS)
    topic = context.ledgers.find(given, DECISION)
    return decision_view(fold_decision(topic.events), withheld(context.decisions, topic.id))


def decisions(context: Context, only_open: bool) -> list[Decision]:
    context.refresh(DECISIONS)
    states = [fold_decision(events) for _, events in context.decisions.select(DECISION, only_open=only_open)]
    states.sort(key=lambda state: (state.root.event.time_s, state.id))
    return [decision_view(state, withheld(context.decisions, state.id)) for state in states]


def asks(context: Context) -> list[Ask]:
    context.refresh(DECISIONS)
    return [ask_view(context.ledgers, state) for state in with_the_human(context.decisions)]


def with_the_human(ledger: Ledger) -> list[DecisionState]:
    """Oldest first."""
    states = map(fold_decision, ledger.load(ledger.with_the_human()).values())
    return sorted(states, key=lambda state: (reminders.waits_since(state).time_s, state.id))


def ask_view(ledgers: Ledgers, state: DecisionState) -> Ask:
    trust, position, questions = ledgers.trust(), state.position, reminders.questions(state)
    if state.status == CONFLICT:
        cause, why = RIVALS, [f"conflict between {describe_rivals(state)}"]
    else:
        cause, why = (questions[-1].cause or ASKED) if questions else TIER_2, [each.text for each in questions]
    needs_key = bool(trust and trust.keyring.gate.registered)
    yes, no = answer_commands(state.id, position.event.hash, state.status == CONFLICT, needs_key)
    return Ask(
        id=state.id,
        cause=cause,
        tier=state.tier,
        subject=state.subject,
        position=position.text,
        details=position.details,
        position_hash=position.event.hash,
        author=position.author,
        why=list(dict.fromkeys(filter(None, why))) or [f"tier {state.tier}"],
        since=reminders.waits_since(state).ts,
        yes=yes,
        no=no,
        reply=trust.reply_code(state) if trust else "",
    )
