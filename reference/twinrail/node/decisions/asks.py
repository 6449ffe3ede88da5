"""What waits for the human, and how seldom they hear of it again: one reminder, and then a digest a day."""

from __future__ import annotations

from twinrail.node.operations.views import Action
from twinrail.protocol.decisions import state as d
from twinrail.protocol.decisions.drafts import describe_rivals
from twinrail.protocol.decisions.fold import fold_decision
from twinrail.protocol.events import DECISIONS, legacy_draft
from twinrail.protocol.mail.letters import MAX_TOPICS_PER_EVENT
from twinrail.protocol.text import HEADLINE_CHARS, minutes, one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.context import Context
    from twinrail.node.keys.views import Ask
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.decisions.state import DecisionState
    from twinrail.protocol.events import Event

REMIND_AFTER_S = 4 * 3600.0
DIGEST_EVERY_S = 24 * 3600.0


def waiting(context: Context) -> list[DecisionState]:
    """Oldest first."""
    states = map(fold_decision, context.decisions.load(context.decisions.with_the_human()).values())
    return sorted(states, key=lambda state: (_since(state).time_s, state.id))


def ask_view(context: Context, state: DecisionState) -> Ask:
    from twinrail.node.keys.views import Ask
    from twinrail.protocol.event_types import answer_commands as commands
    from twinrail.protocol.keys import phone

    book, position, questions = context.ledgers.keys(), state.position, _questions(state)
    conflict = state.status == d.CONFLICT
    why = [f"conflict between {describe_rivals(state)}"] if conflict else [each.text for each in questions]
    yes, no = commands(state.id, position.event.hash, conflict, bool(book and book.keyring.gate.registered))
    return Ask(
        id=state.id,
        cause=d.RIVALS if conflict else (questions[-1].legacy_text("cause") or d.ASKED) if questions else d.TIER_2,
        tier=state.tier,
        subject=state.subject,
        position=position.text,
        details=position.details,
        position_hash=position.event.hash,
        author=position.author,
        why=list(dict.fromkeys(filter(None, why))) or [f"tier {state.tier}"],
        since=_since(state).ts,
        yes=yes,
        no=no,
        reply=phone.code_for(state) if book and phone.can_be_recorded(state, book.keyring) else "",
    )


def remind(context: Context, fleet: Fleet, tx: Transaction | None) -> list[Action]:
    """At most one message a tick. It names marker topics, so every machine can tell that it was sent."""

    age_s = fleet.sightings.event_age_s

    def is_due(state: DecisionState) -> bool:
        unheard = any(each.flag("unheard") for each in _questions(state)) and context.bus.has_alerts()
        return unheard or age_s(_since(state)) >= REMIND_AFTER_S

    states = [state for state in waiting(context) if state.open_escalations and is_due(state)]
    if not states:
        return []
    markers = {state.id: [f"~nudged:{each.hash[:16]}" for each in _questions(state)] for state in states}
    day = int(fleet.now_s // DIGEST_EVERY_S)
    digests = [f"~digest:{day + offset}" for offset in (0, -1, 1)]
    sent = context.messages.load([*digests, *(name for names in markers.values() for name in names)])

    def ages_s(names: Sequence[str]) -> list[float]:
        return [age_s(event) for name in names for event in sent.get(name, ())]

    new = [state for state in states if not ages_s(markers[state.id])]
    stale = any(max(ages_s(names), default=0) >= DIGEST_EVERY_S for names in markers.values())
    digest = stale and min(ages_s(digests), default=DIGEST_EVERY_S) >= DIGEST_EVERY_S
    shown = states if digest else new
    if not shown:
        return []
    lead = f"{'daily digest' if digest else 'reminder'}: {len(shown)} waiting for you."
    text = _fit(lead, [_line(ask_view(context, state), age_s(_since(state))) for state in shown])
    topics = [*digests[: int(digest)], *(markers[state.id][0] for state in new)]
    if tx:
        for start in range(0, len(topics), MAX_TOPICS_PER_EVENT):
            fields = {"topic": context.new_id(), "topics": topics[start : start + MAX_TOPICS_PER_EVENT]}
            tx.add(legacy_draft("NOTICE", fields if start else {**fields, "human": True, "text": text}))
    return [Action(state.id, "alert", lead) for state in shown]


def _questions(state: DecisionState) -> list[Event]:
    """A question about a position that has been replaced matters only if none was asked since."""
    current = [each for each in state.open_escalations if each.position is state.position]
    return [each.event for each in current or state.open_escalations]


def _since(state: DecisionState) -> Event:
    return [*_questions(state), state.position.event][0]


def _line(ask: Ask, age_s: float) -> str:
    how = (
        f"Reply ok {ask.reply} or no {ask.reply}"
        if ask.reply
        else f"Yes: {ask.yes}. No: {ask.no}"
        if ask.no
        else ask.yes
    )
    what = f'"{one_line(ask.position, 100)}" from {one_line(ask.author, 40)}'
    return f"#{one_line(short(ask.id), 40)} {what}, for {minutes(age_s)}: {one_line(ask.why[-1], 80)}. {how}."


def _fit(lead: str, lines: Sequence[str]) -> str:
    """As many as a chat line holds whole."""
    text = lead
    for count, line in enumerate(lines):
        if len(text) + len(line) > HEADLINE_CHARS - 50:
            return f"{text}\n{len(lines) - count} more: twinrail asks"
        text += f"\n{line}"
    return text


def asks_verb(context: Context) -> list[Ask]:

    context.refresh(DECISIONS)
    return [ask_view(context, state) for state in waiting(context)]
