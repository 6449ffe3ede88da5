"""Asking the human, and the human's answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from twinrail.node.callers import refuse_agents
from twinrail.node.decisions import clean
from twinrail.node.results.rooms import Form
from twinrail.node.rooms import gate
from twinrail.node.rooms.acting import act, draft, me
from twinrail.node.site import Site
from twinrail.protocol.content import Content
from twinrail.protocol.errors import Refused
from twinrail.protocol.events import Draft, Event
from twinrail.protocol.names import HUMAN
from twinrail.protocol.rooms import forms
from twinrail.protocol.rooms.forms import FormState
from twinrail.protocol.topics import FORM, founder
from twinrail.rails.outbox import Outbox


def ask(site: Site, title: str, given: Sequence[Mapping[str, object]]) -> Form:
    content = Content()
    title = content.text(title, "the question")
    fields = forms.parse_fields(content.details([field.to_json() for field in forms.parse_fields(given)]))
    site.warn_of_secrets(content)
    same: list[FormState] = []

    def steps(_: Outbox) -> list[Draft]:
        same.extend(state for state in _states(site, only_open=True) if forms.is_same(state, title, fields))
        if same and me(site) in same[0].askers:
            return []
        gate.unless_stopped(site)
        gate.spend(site)
        if same:
            return [draft(site, "ASK", same[0].form, topic=same[0].form.id)]
        wanted = [field.to_json() for field in fields]
        return [draft(site, "FORM", to=HUMAN, text=title, fields=wanted, unheard=not site.bus.will_alert())]

    written = act(site, steps)
    if not (site.bus.cursors or site.bus.will_alert() or any(x.alerts for x in site.fleet().presence.values())):
        site.warn("no machine tells the human of the form; they see it in `twinrail forms` or the console")
    return view(find(site, same[0].form.id if same else written[0].id))


def answer(site: Site, given: str, answers: Mapping[str, str | Sequence[str]]) -> Form:
    refuse_agents(site)

    def steps(state: FormState) -> list[Draft]:
        content = Content()
        checked = forms.checked_answers(state.fields, content.details(forms.checked_answers(state.fields, answers)))
        site.warn_of_secrets(content)
        return [] if state.answers == checked else _end(site, state, answers=checked)

    return _step(site, given, steps)


def refuse(site: Site, given: str, reason: str) -> Form:
    refuse_agents(site)
    reason = clean(site, reason, "the reason")
    return _step(site, given, lambda x: [] if x.status == forms.REFUSED else _end(site, x, refused=True, text=reason))


def withdraw(site: Site, given: str) -> Form:
    """The form stays open while somebody else still asks it."""

    def steps(state: FormState) -> list[Draft]:
        if me(site) not in state.askers:
            return []
        _only_open(state)
        return [draft(site, "WITHDRAW", state.form, topic=state.form.id)]

    return _step(site, given, steps)


def listed(site: Site, only_open: bool) -> list[Form]:
    return [view(state) for state in _states(site, only_open)]


def find(site: Site, given: str) -> FormState:
    topic, _, events = site.find(given, FORM)
    return folded(topic, events)


def folded(topic: str, events: Sequence[Event]) -> FormState:
    form = founder(topic, events)
    state = forms.fold(form, events) if form else None
    assert state is not None, "the index lists a topic as a form only if it folds"
    return state


def view(state: FormState) -> Form:
    form, reason = state.form, state.end.text("text") if state.end else ""
    return Form(
        form.id, state.status, form.text("text"), state.fields, state.askers, form.text("ts"), state.answers, reason
    )


def _states(site: Site, only_open: bool) -> list[FormState]:
    states = [folded(topic, events) for topic, events in site.messages.select(FORM, only_open=only_open)]
    return sorted(states, key=lambda each: (each.form.time_s, each.form.id))


def _step(site: Site, given: str, steps: Callable[[FormState], list[Draft]]) -> Form:
    act(site, lambda _: steps(find(site, given)))
    return view(find(site, given))


def _end(site: Site, state: FormState, **fields: object) -> list[Draft]:
    """An answer is the human taking part, so the askers' turns count from nothing again."""
    _only_open(state)
    resets = [draft(site, "RESET", to=name) for name in state.askers]
    return [draft(site, "ANSWER", state.form, topic=state.form.id, to=list(state.askers), **fields), *resets]


def _only_open(state: FormState) -> None:
    if state.status != forms.OPEN:
        raise Refused("form_closed", f"the form is already {state.status}; send a message if there is more to say")
