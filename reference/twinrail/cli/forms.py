"""The commands for forms to the human."""

from __future__ import annotations

import json

from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.cli.text import rooms as render
from twinrail.node.rooms.views import Form
from twinrail.protocol.names import is_name
from twinrail.protocol.text import one_line


def ask(call: Call) -> None:
    args = call.args
    title, given, options = call.text("the question"), args.value("--fields"), args.values("--option")
    multiple, other = args.flag("--multiple"), args.flag("--allow-other")
    if (multiple or other) and not options:
        raise args.error("--multiple and --allow-other go with --option")
    if options and given is not None:
        raise args.error("give --option or --fields, not both")
    kind = "checkbox" if multiple else "radio"
    fields = [{"name": "answer", "type": kind, "options": options, "required": True, "allow_other": other}]
    if given is not None:
        try:
            fields = json.loads(terminal.read_text() if given == "-" else given)
        except (ValueError, RecursionError) as error:
            raise args.error(f"--fields is not JSON ({error})") from None
    _show(call, call.node.ask(title, fields if options or given is not None else ()))


def list_forms(call: Call) -> None:
    name = call.args.word("the ID") if call.args.words else None
    call.args.end()
    if name is not None:
        _show(call, call.node.form(name))
        return
    found = call.node.forms(all=call.args.flag("--all"))
    call.answer(found, lambda: "\n\n".join(map(render.form, found)) or "no forms")


def answer(call: Call) -> None:
    name = call.args.word("the ID")
    if call.args.flag("--refuse"):
        reason = call.text("the reason")
        _show(call, call.node.refuse_form(name, reason))
    else:
        form = call.node.form(name)
        _show(call, call.node.answer(form.id, _answers(call, form)))


def withdraw(call: Call) -> None:
    name = call.args.word("the ID")
    call.args.end()
    _show(call, call.node.withdraw_form(name))


def _answers(call: Call, form: Form) -> dict[str, list[str]]:
    """A word with no field's name before it goes on the answer before, so that none is lost for want of quotes."""
    names, words = [field.name.lower() for field in form.fields], call.args.words
    answers: dict[str, list[str]] = {}
    if len(names) == 1 and words and not words[0].lower().startswith(f"{names[0]}="):
        whole = " ".join(words)
        several = form.fields[0].type == "checkbox" and whole.lower() not in map(str.lower, form.fields[0].options)
        return {names[0]: words if several else [call.text("the answer")]}
    last = None
    for word in words:
        name, equals, value = word.partition("=")
        if equals and is_name(name):
            last = answers.setdefault(name.lower(), [])
            last.append(terminal.read_text() if value == "-" else value)
        elif last:
            last[-1] += f" {word}"
        else:
            raise call.args.error(f"'{one_line(word, 40)}' is not FIELD=VALUE; the fields are {', '.join(names)}")
    return answers


def _show(call: Call, form: Form) -> None:
    call.answer(form, lambda: render.form(form))
