"""Getting questions to the human, and their replies back."""

from __future__ import annotations

from twinrail.fleet.own_files import has_twin
from twinrail.node.operations import episodes
from twinrail.node.operations.views import Action
from twinrail.protocol import topics
from twinrail.protocol.decisions.state import RIVALS
from twinrail.protocol.event_types import chat_line
from twinrail.protocol.events import format_time, legacy_draft
from twinrail.protocol.text import HEADLINE_CHARS, one_line
from twinrail.protocol.topics import UNHEARD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.ledger.logs.lines import Log
    from twinrail.node.context import Context
    from twinrail.node.operations.views import Action
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.events import Event

_HANDED_OVER = "handed-over"
_LOOK_BACK_BYTES = 256 * 1024


def chase(context: Context, fleet: Fleet, tx: Transaction | None, speaks: bool) -> list[Action]:
    """Runs under the state lock. Without an outbox it writes nothing. `speaks` says that this tick calls the human."""
    book, actions = context.ledgers.keys(), []
    if book and book.keyring.grants_to(context.machine):
        from twinrail.node.keys import phone as replies

        actions = replies.record(context, book.keyring, tx)
    # The index does not hold what was recorded just now, so a reminder waits for the next tick.
    if speaks and not actions and context.decisions.with_the_human():
        from twinrail.node.decisions import asks

        actions = asks.remind(context, fleet, tx)
    if speaks and context.bus.has_alerts():
        from twinrail.node.operations import form_alerts

        actions += form_alerts.pass_on(context, tx)
        if unheard := list(context.messages.select(UNHEARD, only_open=True)):
            actions += pass_on(context, tx, unheard)
    return actions


def hand_over(context: Context, fleet: Fleet, tx: Transaction) -> None:
    """Leave this machine's alerts that no channel of its own will post for the tick of a machine that has one.

    They are looked for in the logs, so that a crash cannot come between an alert and this. Call it last.
    """
    mute, written = not context.bus.will_alert(), len(tx.events)
    logs = {f"{name}.recovered": ledger.recovered for name, ledger in context.ledgers.by_name.items()}
    logs.update({f"{name}.journal": ledger.journal for name, ledger in context.ledgers.by_name.items()})
    ends = {name: log.end() for name, log in logs.items() if log.size()}
    before = context.state.load(_HANDED_OVER) if ends else {}
    for name, end in ends.items():
        noted = before.get(name)
        start = noted if type(noted) is int and noted <= end else max(0, end - _LOOK_BACK_BYTES)
        wanted = start < end and (mute or name.endswith("recovered")) and _may_hold_alerts(logs[name], start, end)
        if wanted and not leave_stretch(context, fleet, tx, name, logs[name].after(start, end), first=not before):
            ends[name] = start
    if mute and written:
        leave_new(context, tx)
    if ends != before and written == len(tx.events):
        context.state.jot(_HANDED_OVER, ends)


def _may_hold_alerts(log: Log, start: int, end: int) -> bool:
    """Spares most ticks the parsing."""
    data = log.files.read(log.path, start, min(end - start, _LOOK_BACK_BYTES))
    return end - start > len(data) or any(sign in data for sign in (b'"human":', b'"committed":', b'"FORM"'))


_RECALLED_ALERTS = 20
_NOTICES_PER_TICK = 5
_LEAD = "passed on: "


def leave_new(context: Context, tx: Transaction) -> None:
    """For a machine with no alert channel: the alerts that this tick is writing."""
    _leave(context, tx, "", [event for event in tx.events if _said_once(event)], doubtful=False)


def leave_stretch(
    context: Context, fleet: Fleet, tx: Transaction, log: str, events: Iterable[tuple[Event, int]], *, first: bool
) -> bool:
    """The alerts in a part of the journal or the recovered log. False if it is too early to say.

    Of the `first` part of a journal, as of all that was recovered, nothing says whether it went out.
    """
    ledger, _, kind = log.partition(".")
    forged = context.ledgers.by_name[ledger].distrusted(context.machine)
    alerts = [event for event, _ in events if _said_once(event) and not forged(event)]
    if kind == "journal":
        _leave(context, tx, ledger, [event for event in alerts if event.type != "FORM"], doubtful=first)
    elif has_twin(fleet):
        # What a twin writes is recovered too, and the twin posts it.
        return False
    else:
        _leave(context, tx, ledger, alerts, doubtful=True)
    return True


def pass_on(context: Context, tx: Transaction | None, unheard: Sequence[tuple[str, list[Event]]]) -> list[Action]:
    """Oldest first, as many in a notice as a chat line holds. It names their topics, which closes them."""
    room = HEADLINE_CHARS - len(_LEAD)
    notices: list[dict[str, str]] = []
    for topic, events in sorted(unheard, key=lambda row: (min(event.time_s for event in row[1]), row[0])):
        line = one_line(min(event.legacy_text("line") for event in events), room - 10)
        if not notices or sum(len(each) + 6 for each in (*notices[-1].values(), line)) > room:
            if len(notices) == _NOTICES_PER_TICK:
                break
            notices.append({})
        notices[-1][topic] = line
    for lines in notices:
        if tx:
            text = _LEAD + "\n".join(lines.values())
            tx.add(legacy_draft("NOTICE", {"topic": context.new_id(), "topics": [*lines], "human": True, "text": text}))
    return [Action(topic, "alert", line) for lines in notices for topic, line in lines.items()]


def _said_once(event: Event) -> bool:
    """`asks` comes back to an open question anyway, and news of an outage does not keep."""
    if event.type == "ESCALATE":
        return event.flag("committed") and event.legacy_text("cause") != RIVALS
    outage = "rail" in event.fields or any(topic.startswith(episodes.MARKER) for topic in event.texts("topics"))
    return event.needs_human() and not outage


def _leave(context: Context, tx: Transaction, ledger: str, alerts: Sequence[Event], *, doubtful: bool) -> None:
    alerts = alerts[-_RECALLED_ALERTS:] if doubtful else alerts
    named = {f"{topics.UNHEARD_MARKER}{event.hash[:16]}": event for event in alerts}
    known = context.messages.load(list(named)) if named else {}
    for topic, event in named.items():
        if topic not in known:
            remark = f"(perhaps a repeat, from {format_time(event.time_s)[:10]}) " if doubtful else ""
            tx.add(legacy_draft("UNHEARD", {"topic": topic, "line": remark + chat_line(event)}))
