"""Asking the human, and the human's answer."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from twinrail.ledger.ledger import Ledger
from twinrail.ledger.ledgers import Ledgers
from twinrail.node.context import Context
from twinrail.node.rooms.pace import Rate
from twinrail.node.rooms.views import Form
from twinrail.protocol.content import Content
from twinrail.protocol.events import MESSAGES, Event
from twinrail.protocol.rooms import forms
from twinrail.protocol.rooms.forms import FormState
from twinrail.protocol.topics import FORM


def ask(context: Context, title: str, given: Sequence[Mapping[str, object]]) -> Form:
    content = Content()
    title = content.text(title, "the question")
    fields = forms.parse_fields(content.details([field.to_json() for field in forms.parse_fields(given)]))
    context.warn_of_secrets(content)
    with Rate(context.state) as rate, context.write(MESSAGES) as tx:
        same = next((x for x in _states(tx.messages, only_open=True) if forms.is_same(x, title, fields)), None)
        if same is None or tx.inbox not in same.askers:
            tx.check_stop()
            rate.spend(tx)
            tx.add(forms.ask(same, tx.agent, title, fields, unheard=not context.bus.will_alert()))
    with context.writer.after_storing():
        if not tx.reaches_human():
            context.warn("no machine tells the human of the form; they see it in `twinrail forms` or the console")
    return _after(same, tx.events) if same else _view(forms.fold_form(tx.events[0].id, tx.events))


def answer(
    context: Context, given: str, answers: Mapping[str, str | Sequence[str]], not_secret: Collection[str]
) -> Form:
    context.refuse_agents()
    with context.write(MESSAGES) as tx:
        state, content = _find(tx.ledgers, given), Content()
        checked = forms.without_secrets(state.fields, forms.checked_answers(state.fields, answers), content, not_secret)
        context.warn_of_secrets(content)
        tx.add(*forms.answer(state, checked))
    return _after(state, tx.events)


def refuse(context: Context, given: str, reason: str) -> Form:
    context.refuse_agents()
    reason = context.clean(reason, "the reason")
    with context.write(MESSAGES) as tx:
        state = _find(tx.ledgers, given)
        tx.add(*forms.refuse(state, reason))
    return _after(state, tx.events)


def withdraw(context: Context, given: str) -> Form:
    with context.write(MESSAGES) as tx:
        state = _find(tx.ledgers, given)
        tx.add(*forms.withdraw(state, tx.agent, tx.inbox))
    return _after(state, tx.events)


def status(context: Context, given: str) -> Form:
    context.refresh(MESSAGES)
    return _view(_find(context.ledgers, given))


def listed(context: Context, *, only_open: bool) -> list[Form]:
    context.refresh(MESSAGES)
    return [_view(state) for state in _states(context.messages, only_open=only_open)]


def _find(ledgers: Ledgers, given: str) -> FormState:
    match = ledgers.find(given, FORM)
    return forms.fold_form(match.id, match.events)


def _states(messages: Ledger, *, only_open: bool) -> list[FormState]:
    states = [forms.fold_form(topic, events) for topic, events in messages.select(FORM, only_open=only_open)]
    return sorted(states, key=lambda each: (each.form.time_s, each.form.id))


def _after(state: FormState, written: Sequence[Event]) -> Form:
    return _view(forms.fold_form(state.form.id, [*state.events, *written]))


def _view(state: FormState) -> Form:
    form, reason = state.form, state.end.text if state.end else ""
    return Form(form.id, state.status, form.text, state.fields, state.askers, form.ts, state.answers, reason)
