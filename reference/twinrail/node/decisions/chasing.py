"""Decisions that sit agreed or committed: one reminder to who owes the next step, then one message to the human."""

from __future__ import annotations

from twinrail.node.operations.views import Action
from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions.state import AGREED
from twinrail.protocol.events import Draft, legacy_draft
from twinrail.protocol.mail.letters import MAX_TOPICS_PER_EVENT
from twinrail.protocol.text import minutes, one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.context import Context
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.decisions.state import DecisionState
    from twinrail.protocol.events import Event


def chase(
    context: Context, fleet: Fleet, tx: Transaction | None, stalled: Sequence[tuple[DecisionState, Event, float]]
) -> list[Action]:
    """`stalled` has each decision with its timer. A notice names a marker topic for each decision that it covers,
    so every machine can tell that it was sent."""

    age_s = fleet.sightings.event_age_s

    markers = [f"~{kind}:{since.hash[:16]}" for _, since, _ in stalled for kind in ("reminded", "told")]
    sent = context.messages.load(markers)
    notices: dict[tuple[str, ...], list[tuple[str, Action]]] = {}
    for (state, since, timeout_s), reminded, told in zip(stalled, markers[::2], markers[1::2]):
        step = duties.COMMIT if state.status == AGREED else duties.VERIFY
        machines = dict.fromkeys([*fleet.members, one_line(state.rules.owner or state.root.author)])
        owing = tuple(name for name in machines if duties.owed_by(state, name))
        line = f'#{short(state.id)} "{one_line(state.position.text, 80)}" has waited {minutes(age_s(since))} '
        line += f"for {', '.join(owing) or 'a second machine'} to {step} it"
        if reminded not in sent:
            notices.setdefault(owing or (context.machine,), []).append((reminded, Action(state.id, "remind", line)))
        elif told not in sent and max(map(age_s, sent[reminded])) >= timeout_s:
            notices.setdefault((), []).append((told, Action(state.id, "alert", line)))
    if tx:
        for to, rows in notices.items():
            for start in range(0, len(rows), MAX_TOPICS_PER_EVENT):
                tx.add(_notice(context.new_id(), to, rows[start : start + MAX_TOPICS_PER_EVENT]))
    return [action for rows in notices.values() for _, action in rows]


def _notice(topic: str, to: Sequence[str], rows: list[tuple[str, Action]]) -> Draft:
    lead = "reminder" if to else f"{len(rows)} stalled despite a reminder (see `twinrail list`)"
    text = f"{lead}: " + "\n".join(action.reason for _, action in rows)
    markers = [marker for marker, _ in rows]
    return legacy_draft("NOTICE", {"topic": topic, "to": list(to), "human": not to, "text": text, "topics": markers})
