"""Asking the human, and the human's answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from twinrail.node.context import Context
from twinrail.node.rooms import pace as gate
from twinrail.node.rooms.acting import act, draft, looked, me
from twinrail.node.rooms.views import Form
from twinrail.node.transaction import Transaction
from twinrail.protocol.content import Content
from twinrail.protocol.errors import Refused
from twinrail.protocol.events import Draft, Event, founder
from twinrail.protocol.names import HUMAN
from twinrail.protocol.rooms import forms
from twinrail.protocol.rooms.forms import FormState
from twinrail.protocol.topics import FORM


def ask(context: Context, title: str, given: Sequence[Mapping[str, object]]) -> Form:
    content = Content()
    title = content.text(title, "the question")
    fields = forms.parse_fields(content.details([field.to_json() for field in forms.parse_fields(given)]))
    context.warn_of_secrets(content)
    same: list[FormState] = []

    def steps(_: Transaction) -> list[Draft]:
        same.extend(state for state in _states(context, only_open=True) if forms.is_same(state, title, fields))
        if same and me(context) in same[0].askers:
            return []
        gate.unless_stopped(context)
        gate.spend(context)
        if same:
            return [draft(context, "ASK", same[0].form, topic=same[0].form.id)]
        wanted = [field.to_json() for field in fields]
        return [draft(context, "FORM", to=HUMAN, text=title, fields=wanted, unheard=not context.bus.will_alert())]

    written = act(context, steps)
    if not (
        context.bus.cursors or context.bus.will_alert() or any(x.alerts for x in context.fleet().presence.values())
    ):
        context.warn("no machine tells the human of the form; they see it in `twinrail forms` or the console")
    return view(find(context, same[0].form.id if same else written[0].id))


def answer(context: Context, given: str, answers: Mapping[str, str | Sequence[str]]) -> Form:
    context.refuse_agents()

    def steps(state: FormState) -> list[Draft]:
        content = Content()
        checked = forms.checked_answers(state.fields, content.details(forms.checked_answers(state.fields, answers)))
        context.warn_of_secrets(content)
        return [] if state.answers == checked else _end(context, state, answers=checked)

    return _step(context, given, steps)


def refuse(context: Context, given: str, reason: str) -> Form:
    context.refuse_agents()
    reason = context.clean(reason, "the reason")
    return _step(
        context, given, lambda x: [] if x.status == forms.REFUSED else _end(context, x, refused=True, text=reason)
    )


def withdraw(context: Context, given: str) -> Form:
    """The form stays open while somebody else still asks it."""

    def steps(state: FormState) -> list[Draft]:
        if me(context) not in state.askers:
            return []
        _only_open(state)
        return [draft(context, "WITHDRAW", state.form, topic=state.form.id)]

    return _step(context, given, steps)


def listed(context: Context, only_open: bool) -> list[Form]:
    return [view(state) for state in _states(context, only_open)]


def find(context: Context, given: str) -> FormState:
    match = context.ledgers.find(given, FORM)
    topic, _, events = match.id, match.kind, match.events
    return folded(topic, events)


def folded(topic: str, events: Sequence[Event]) -> FormState:
    form = founder(topic, events)
    state = forms.fold(form, events) if form else None
    assert state is not None, "the index lists a topic as a form only if it folds"
    return state


def view(state: FormState) -> Form:
    form, reason = state.form, state.end.text if state.end else ""
    return Form(form.id, state.status, form.text, state.fields, state.askers, form.ts, state.answers, reason)


def _states(context: Context, only_open: bool) -> list[FormState]:
    states = [folded(topic, events) for topic, events in context.messages.select(FORM, only_open=only_open)]
    return sorted(states, key=lambda each: (each.form.time_s, each.form.id))


def _step(context: Context, given: str, steps: Callable[[FormState], list[Draft]]) -> Form:
    act(context, lambda _: steps(find(context, given)))
    return view(find(context, given))


def _end(context: Context, state: FormState, **fields: object) -> list[Draft]:
    """An answer is the human taking part, so the askers' turns count from nothing again."""
    _only_open(state)
    resets = [draft(context, "RESET", to=name) for name in state.askers]
    return [draft(context, "ANSWER", state.form, topic=state.form.id, to=list(state.askers), **fields), *resets]


def _only_open(state: FormState) -> None:
    if state.status != forms.OPEN:
        raise Refused("form_closed", f"the form is already {state.status}; send a message if there is more to say")


def forms_verb(context: Context, all: bool) -> list[Form]:
    from twinrail.node.rooms import forms

    return forms.listed(looked(context), not all)


def form(context: Context, id: str) -> Form:
    from twinrail.node.rooms import forms

    return forms.view(forms.find(looked(context), id))
