"""A question to the human: its fields, what counts as an answer, and its state."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence

from twinrail.protocol.content import Content
from twinrail.protocol.errors import BadInput, Refused, enforce
from twinrail.protocol.event_types import Answer, AskEvent, FormEvent, Reset, Withdraw
from twinrail.protocol.events import Draft, Event, founder, logical_order
from twinrail.protocol.names import HUMAN, is_name
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Final

    from twinrail.protocol.vocabulary import FieldType, FormStatus

OPEN: Final = "open"
ANSWERED: Final = "answered"
REFUSED: Final = "refused"
WITHDRAWN: Final = "withdrawn"
TYPES: tuple[FieldType, ...] = ("radio", "checkbox", "text", "textarea")
MAX_FIELDS = 20
MAX_OPTIONS = 50
_KEYS = ("name", "label", "type", "options", "required", "allow_other")


class Field(Record, frozen=False):
    name: str
    label: str
    type: FieldType
    options: Sequence[str]
    required: bool
    allow_other: bool


class FormState(Record):
    form: FormEvent
    events: Sequence[Event]
    fields: Sequence[Field]
    askers: Sequence[str]
    end: Answer | None
    """The answer or the refusal that counts."""

    @property
    def status(self) -> FormStatus:
        if self.end:
            return REFUSED if self.end.refused else ANSWERED
        return OPEN if self.askers else WITHDRAWN

    @property
    def answers(self) -> dict[str, str | list[str]] | None:
        if self.end is None or self.status != ANSWERED:
            return None
        return checked_answers(self.fields, _given(self.end))


# Fields and answers


def parse_fields(given: object) -> list[Field]:
    """Raises `BadInput`. No fields stand for one free answer."""
    if not isinstance(given, (list, tuple)) or len(given) > MAX_FIELDS:
        raise BadInput(f"the fields are a list of at most {MAX_FIELDS} objects, each with a name and a type")
    fields = [_field(each) for each in given or [{"name": "answer", "type": "textarea", "required": True}]]
    if len({field.name.lower() for field in fields}) < len(fields):
        raise BadInput("two fields have one name; give each its own")
    return fields


def _field(given: object) -> Field:
    if not isinstance(given, Mapping):
        raise BadInput("a field is an object with a name and a type")
    name, kind, options = given.get("name"), given.get("type", "text"), given.get("options") or []
    if not isinstance(name, str) or not is_name(name):
        raise BadInput("a field needs a name of ASCII letters, digits, '-', '_' and '.'; put the wording in its label")
    if unknown := [str(key) for key in given if key not in _KEYS]:
        raise BadInput(f"field {name} has no setting '{one_line(unknown[0], 40)}'; there are {', '.join(_KEYS)}")
    if kind not in TYPES:
        raise BadInput(f"field {name} needs one of the types {', '.join(TYPES)}")
    if not isinstance(options, (list, tuple)) or not all(isinstance(x, str) and x.strip() for x in options):
        raise BadInput(f"the options of field {name} are a list of texts, none of them empty")
    options = list(dict.fromkeys(option.strip() for option in options))
    if kind in TYPES[:2] and not 0 < len(options) <= MAX_OPTIONS:
        raise BadInput(f"field {name} is a {kind}; give it 1 to {MAX_OPTIONS} options")
    if kind in TYPES[2:] and options:
        raise BadInput(f"field {name} is free text; drop its options, or make it a radio or checkbox")
    label, required, other = given.get("label") or name, given.get("required", False), given.get("allow_other", False)
    if not (isinstance(label, str) and isinstance(required, bool) and isinstance(other, bool)):
        raise BadInput(f"in field {name}, label is text, and required and allow_other are true or false")
    return Field(name, label, kind, options, required, other)


def checked_answers(fields: Sequence[Field], given: object) -> dict[str, str | list[str]]:
    """The answers in the form's own spelling, without the empty ones. Raises `BadInput`."""
    if not isinstance(given, Mapping):
        raise BadInput("the answers are an object: a value for each field's name")
    values = {str(name).lower(): value for name, value in given.items()}
    names = [field.name for field in fields]
    if unknown := sorted(values.keys() - {name.lower() for name in names}):
        raise BadInput(f"the form has no field '{one_line(unknown[0], 40)}'; it has {', '.join(names)}")
    answers = {field.name: _answer(field, values.get(field.name.lower())) for field in fields}
    return {name: answer for name, answer in answers.items() if answer}


def _answer(field: Field, value: object) -> str | list[str]:
    given = list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]
    parts = [part for part in given if isinstance(part, str)]
    if len(parts) < len(given):
        raise BadInput(f"the answer to {field.name} must be text")
    parts = list(dict.fromkeys(_option(field, part.strip()) for part in parts if part.strip()))
    if field.required and not parts:
        raise BadInput(f"{field.name} is required; answer it, or refuse the form")
    if field.type == "checkbox":
        return parts
    if len(parts) > 1:
        raise BadInput(f"{field.name} takes one answer; choose one")
    if field.type == "text" and parts and len(parts[0].splitlines()) > 1:
        raise BadInput(f"{field.name} takes one line; shorten it")
    return "".join(parts)


def _option(field: Field, answer: str) -> str:
    alike = [option for option in field.options if option.casefold() == answer.casefold()]
    if alike and answer not in alike:
        return alike[0]
    if field.options and not alike and not field.allow_other:
        options = one_line(", ".join(field.options), 400)
        raise BadInput(f"'{one_line(answer, 40)}' is no option of {field.name}; choose from {options}")
    return answer


def without_secrets(
    fields: Sequence[Field], answers: Mapping[str, str | list[str]], content: Content, not_secret: Collection[str]
) -> dict[str, str | list[str]]:
    """Of checked answers. An option is in the ledger already, so it is no secret.

    Typed text is judged beside its field's name, such as `password`, unless that is among `not_secret`.
    """
    options = {field.name: field.options for field in fields}

    def clean(name: str, part: str) -> str:
        if part in options[name]:
            return part
        return content.text(part, name) if name in not_secret else content.named(name, part)

    return {
        name: clean(name, answer) if isinstance(answer, str) else [*dict.fromkeys(clean(name, x) for x in answer)]
        for name, answer in answers.items()
    }


# The fold


def fold(form: FormEvent, events: Sequence[Event]) -> FormState | None:
    """None for a form whose fields make no sense. Of two answers, the first in the ledger's order counts."""
    try:
        fields = parse_fields([] if form.questions is None else form.questions)
    except BadInput:
        return None
    askers, end = {form.writer: True}, None
    for event in sorted(events, key=logical_order):
        if isinstance(event, (AskEvent, Withdraw)):
            askers[event.writer] = isinstance(event, AskEvent)
        elif isinstance(event, Answer) and end is None and _counts(event, fields):
            end = event
    return FormState(form, events, fields, [name for name, asks in askers.items() if asks], end)


def fold_form(topic: str, events: Sequence[Event]) -> FormState:
    """For a topic that the index lists as a form, which it does only if it folds."""
    form = founder(topic, events)
    state = fold(form, events) if isinstance(form, FormEvent) else None
    assert state is not None
    return state


def _counts(answer: Answer, fields: Sequence[Field]) -> bool:
    try:
        if not answer.refused:
            checked_answers(fields, _given(answer))
    except BadInput:
        return False
    return answer.may_be_human


def _given(answer: Answer) -> object:
    return {} if answer.answers is None else answer.answers


def is_same(state: FormState, title: str, fields: Sequence[Field]) -> bool:
    return state.form.text.casefold().split() == title.casefold().split() and list(state.fields) == fields


def report(state: FormState) -> str:
    """What the askers are told."""
    title, answers = one_line(state.form.text), state.answers
    if answers is None:
        return f'the human refused "{title}": {state.end.text if state.end else ""}'
    return "\n".join([f'the human answered "{title}"', *(f"{name}: {_shown(x)}" for name, x in answers.items())])


def _shown(answer: str | list[str]) -> str:
    """One choice must not look like two, nor a text's next line like the next field."""
    if isinstance(answer, str):
        return "\n  ".join(answer.splitlines())
    return ", ".join(json.dumps(x, ensure_ascii=False) if set(x) & set(',"\r\n') else x for x in answer)


# Guards and drafts


def check_open(state: FormState) -> Refused | None:
    if state.status == OPEN:
        return None
    return Refused("form_closed", f"the form is already {state.status}; send a message if there is more to say")


def ask(same: FormState | None, agent: str, title: str, fields: Sequence[Field], *, unheard: bool) -> Draft:
    """Asking the `same` as an open form joins that form."""
    if same:
        return AskEvent(agent=agent, topic=same.form.id, follows=[same.form])
    return FormEvent(agent=agent, to=HUMAN, text=title, questions=[each.to_json() for each in fields], unheard=unheard)


def withdraw(state: FormState, agent: str, writer: str) -> list[Draft]:
    """The form stays open while somebody else still asks it."""
    if writer not in state.askers:
        return []
    enforce(check_open(state))
    return [Withdraw(agent=agent, topic=state.form.id, follows=[state.form])]


def answer(state: FormState, answers: Mapping[str, str | list[str]]) -> list[Draft]:
    return [] if state.answers == answers else _end(state, answers=answers)


def refuse(state: FormState, reason: str) -> list[Draft]:
    return [] if state.status == REFUSED else _end(state, refused=True, text=reason)


def _end(state: FormState, answers: object = None, refused: bool = False, text: str = "") -> list[Draft]:
    """An answer is the human taking part, so the askers' turns count from nothing again."""
    enforce(check_open(state))
    form, askers = state.form, list(state.askers)
    end = Answer(topic=form.id, to=askers, answers=answers, refused=refused, text=text, follows=[form])
    return [end, *(Reset(to=name) for name in askers)]
