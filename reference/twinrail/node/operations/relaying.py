"""Alerts that no channel of their own machine will post: it has none, they are down, or it has lost its place.

A question or a form says so itself, with `unheard`. For any other alert its machine writes an UNHEARD. The tick of a
machine that has a channel passes all three on.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from twinrail.fleet.installation import has_twin
from twinrail.node.decisions.chasing import question_line
from twinrail.node.decisions.views import with_the_human
from twinrail.node.operations.notices import is_of_an_episode, tell_human
from twinrail.node.operations.views import Action
from twinrail.node.transaction import Transaction
from twinrail.protocol import topics
from twinrail.protocol.decisions import duties
from twinrail.protocol.decisions.state import RIVALS
from twinrail.protocol.event_types import Escalate, FormEvent, Notice, Unheard, chat_line
from twinrail.protocol.events import Event, format_time, founder, strings
from twinrail.protocol.record import Record
from twinrail.protocol.text import HEADLINE_CHARS, one_line, short
from twinrail.system.local_state import CacheFile, expect

_LOOK_BACK_BYTES = 256 * 1024
_RECALLED_ALERTS = 20
_NOTICES_PER_TICK = 5
_FORMS_PER_TICK = 5
_LEAD = "passed on: "
_ROOM_CHARS = HEADLINE_CHARS - len(_LEAD)


class _Alert(Record):
    time_s: float
    marker: str
    """The notice that passes it on names this."""
    about: str
    line: str


def pass_on(tx: Transaction) -> list[Action]:
    """Oldest first, as many in a notice as a chat line holds."""
    just_told = {marker for event in tx.events for marker in strings(event.topics)}
    notices: list[list[_Alert]] = []
    forms = sorted(_forms(tx), key=_oldest_first)[:_FORMS_PER_TICK]
    for alert in sorted([*_questions(tx), *forms, *_others(tx)], key=_oldest_first):
        if alert.marker in just_told:
            continue
        if not notices or sum(len(each.line) + 6 for each in (*notices[-1], alert)) > _ROOM_CHARS:
            notices.append([])
        notices[-1].append(alert)
    del notices[_NOTICES_PER_TICK:]
    for alerts in notices:
        tell_human(tx, _LEAD + "\n".join(each.line for each in alerts), [each.marker for each in alerts])
    return [Action(each.about, "alert", each.line) for alerts in notices for each in alerts]


def _oldest_first(alert: _Alert) -> tuple[float, str]:
    return alert.time_s, alert.marker


def _questions(tx: Transaction) -> Iterator[_Alert]:
    for state in with_the_human(tx.decisions):
        questions, markers = duties.questions(state), duties.markers(state)
        left = [topics.UNHEARD_MARKER + each.hash[:16] for each in questions]
        if any(each.unheard for each in questions) and not tx.messages.load([*markers, *left]):
            yield _Alert(questions[0].time_s, markers[0], state.id, question_line(tx, state))


def leave_skipped_questions(tx: Transaction) -> None:
    """An outdated machine that speaks for all cannot read a project's question, but passes an UNHEARD on."""
    for state in with_the_human(tx.decisions):
        skipped = [each for each in duties.questions(state) if each.unheard and each.version() > 1]
        if skipped and not tx.messages.load(duties.markers(state)):
            _leave(tx, skipped, doubtful=False)


def leave_held(tx: Transaction, held: Sequence[Event]) -> None:
    """Only if another machine can post them. They go out a second time when this one's channel returns."""
    fleet = tx.fleet
    if not any(each.alerts and name != tx.machine and fleet.is_live(name) for name, each in fleet.presence.items()):
        return
    asking = {each.hash: state for state in with_the_human(tx.decisions) for each in duties.questions(state)}
    forms = {topic for topic, _ in tx.messages.select(topics.FORM, only_open=True)}
    for event in held:
        if event.hash in asking:
            _leave_line(tx, event, question_line(tx, asking[event.hash]))
        elif event.id in forms if isinstance(event, FormEvent) else _is_said_once(event) or _tells_of_outage(event):
            _leave_line(tx, event, chat_line(event))


def _forms(tx: Transaction) -> Iterator[_Alert]:
    for topic, events in tx.messages.select(topics.FORM, only_open=True):
        form = founder(topic, events)
        if isinstance(form, FormEvent) and form.unheard:
            marker, asks = topics.NUDGED_MARKER + form.hash[:16], one_line(form.text, 100)
            line = f'#{one_line(short(topic), 40)} {one_line(form.writer, 60)} asks "{asks}" (see `twinrail forms`)'
            if not tx.messages.events_of(marker):
                yield _Alert(form.time_s, marker, topic, line)


def _others(tx: Transaction) -> Iterator[_Alert]:
    for topic, events in tx.messages.select(topics.UNHEARD, only_open=True):
        line = min(each.alert for each in events if isinstance(each, Unheard))
        yield _Alert(min(each.time_s for each in events), topic, topic, one_line(line, _ROOM_CHARS - 10))


def hand_over(tx: Transaction, has_channel: bool) -> None:
    """Write an UNHEARD for each such alert of this machine. Call it last in a tick.

    They are looked for in the logs, so that a crash cannot come between an alert and this.
    """
    cache = CacheFile(tx.fleet.state, "handed-over", lambda stored: {log: expect(n, int) for log, n in stored.items()})
    of_this_tick, before, reached = list(tx.events), cache.read(), {}
    for ledger in tx.ledgers:
        for name, log in ((f"{ledger.name}.recovered", ledger.recovered), (f"{ledger.name}.journal", ledger.journal)):
            if not log.size():
                continue
            reached[name] = end = log.end()
            start = before[name] if before.get(name, end + 1) <= end else max(0, end - _LOOK_BACK_BYTES)
            if start == end or (has_channel and log is ledger.journal):
                continue
            forged = ledger.distrusted(tx.machine)
            alerts = [event for event, _ in log.after(start, end) if _is_said_once(event) and not forged(event)]
            if log is ledger.journal:
                # Nothing says whether the alerts from before the first pass went out.
                _leave(tx, [each for each in alerts if not isinstance(each, FormEvent)], doubtful=not before)
            elif alerts and has_twin(tx.fleet):
                reached[name] = start  # What a twin writes is recovered too, and the twin posts it.
            else:
                _leave(tx, alerts, doubtful=True)
    if not has_channel:
        _leave(tx, filter(_is_said_once, of_this_tick), doubtful=False)
    # The place moves only once the journal has what was left, which is at the next tick.
    if reached != before and len(tx.events) == len(of_this_tick):
        cache.write(reached, in_place=True)


def _is_said_once(event: Event) -> bool:
    """An open question is passed on as one, and news of an outage does not keep."""
    if isinstance(event, Escalate):
        return event.committed and event.cause != RIVALS
    return event.needs_human() and not _tells_of_outage(event)


def _tells_of_outage(event: Event) -> bool:
    return isinstance(event, Notice) and (bool(event.rail) or is_of_an_episode(event))


def _leave(tx: Transaction, alerts: Iterable[Event], *, doubtful: bool) -> None:
    for event in list(alerts)[-_RECALLED_ALERTS if doubtful else 0 :]:
        remark = f"(perhaps a repeat, from {format_time(event.time_s)[:10]}) " if doubtful else ""
        _leave_line(tx, event, remark + chat_line(event))


def _leave_line(tx: Transaction, alert: Event, line: str) -> None:
    topic = topics.UNHEARD_MARKER + alert.hash[:16]
    if not tx.messages.events_of(topic):
        tx.add(Unheard(topic=topic, alert=line))
