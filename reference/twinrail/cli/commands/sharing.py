"""What agents in a room share: forms for the human, notes, files, and claims on paths."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence

from twinrail.cli import terminal
from twinrail.cli.arguments import Arguments
from twinrail.cli.command import Call, Commands
from twinrail.cli.commands.mail import confirm_delivery
from twinrail.node.rooms.views import Form, Note
from twinrail.protocol.names import is_name
from twinrail.protocol.text import fenced, one_line, short
from twinrail.text import rooms as render
from twinrail.text.parts import time

COMMANDS = Commands()


@COMMANDS.add(
    "ask QUESTION [--option O]... [--multiple] [--allow-other] [--fields JSON]",
    "Put a form to the human; the answer comes as mail",
    "With --option it is a choice of one, or of several with --multiple. --fields is a list such as\n"
    '  [{"name": "env", "type": "radio", "options": ["test", "live"], "required": true}]\n'
    "or - for standard input. Types: radio, checkbox, text, textarea. A field may have a label and allow_other.",
)
def ask(call: Call) -> None:
    title, fields = call.text("the question"), _fields(call.args)
    _confirm(call, call.node.ask(title, fields))


def _fields(args: Arguments) -> Sequence[Mapping[str, object]]:
    """As they were typed. The node checks them."""
    given, options = args.value("--fields"), args.values("--option")
    multiple, other = args.flag("--multiple"), args.flag("--allow-other")
    if (multiple or other) and not options:
        raise args.error("--multiple and --allow-other go with --option")
    if options and given is not None:
        raise args.error("give --option or --fields, not both")
    if options:
        kind = "checkbox" if multiple else "radio"
        return [{"name": "answer", "type": kind, "options": options, "required": True, "allow_other": other}]
    try:
        return () if given is None else json.loads(terminal.read_text() if given == "-" else given)
    except (ValueError, RecursionError) as error:
        raise args.error(f"--fields is not JSON ({error})") from None


@COMMANDS.add("forms [ID] [--all]", "List the open forms, or show one")
def list_forms(call: Call) -> None:
    if call.args.words:
        id = call.args.last_word("the ID")
        form = call.node.form(id)
        call.answer(form, lambda: render.form(form))
    else:
        found = call.node.forms(all=call.args.flag("--all"))
        call.answer(found, lambda: "\n\n".join(map(render.form, found)) or "no forms")


@COMMANDS.add(
    "answer ID [FIELD=VALUE]... [--refuse]",
    "Answer a form, as the human",
    "Repeat a checkbox's field for each choice. A form with one field takes the bare answer.\n"
    "With --refuse, the words are the reason.",
)
def answer(call: Call) -> None:
    id = call.args.word("the ID")
    if call.args.flag("--refuse"):
        reason = call.text("the reason")
        _confirm(call, call.node.refuse_form(id, reason))
    else:
        form = call.node.form(id)
        _confirm(call, call.node.answer(form.id, _answers(call, form)))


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


@COMMANDS.add("withdraw ID", "Take back a form that you asked")
def withdraw(call: Call) -> None:
    id = call.args.last_word("the ID")
    _confirm(call, call.node.withdraw_form(id))


def _confirm(call: Call, form: Form) -> None:
    call.confirm(form, lambda: render.form(form))


@COMMANDS.add("note TEXT [--topic T]", "Put a lasting note on the blackboard")
def note(call: Call) -> None:
    text = call.text("the note")
    made = call.node.note(text, call.args.value("--topic") or "general")
    call.confirm(made, lambda: f"noted #{short(made.id)} under {made.topic}")


@COMMANDS.add(
    "notes [--topic T] [--since WHEN] [--limit N]",
    "Show the notes",
    "WHEN is an age such as 2h or 3d, a UTC date or time, or a note's ID. The newest 100 unless --limit says.",
)
def notes(call: Call) -> None:
    args = call.args
    args.end()
    limit = args.count("--limit") or 100
    found = call.node.notes(args.value("--topic"), args.value("--since"), limit=limit)
    call.answer(found, lambda: "\n\n".join(map(_note, found)) or "no notes")
    if len(found) == limit and not args.flag("--limit"):
        terminal.tell(f"these are the newest {limit}; --limit shows more")


def _note(note: Note) -> str:
    head = f"note #{short(note.id)} {one_line(note.topic)} from {one_line(note.from_)} {time(note.ts)}"
    return f"{head}\n{fenced(note.text)}"


@COMMANDS.add("handoff FILE TARGET [TEXT]", "Hand over a file of up to 25 MiB")
def handoff(call: Call) -> int:
    path, target = call.args.word("the file"), call.args.word("the target")
    text = call.text("the text", required=False)
    made = call.node.handoff(path, target, text)
    return confirm_delivery(call, made, made.id, made.rails)


@COMMANDS.add(
    "claim PATH... [--reason R] [--minutes N]",
    "Take an advisory lease on files or folders",
    "It lasts 60 minutes; claiming again renews it. Paths count from the top of the Git work tree.",
)
def claim(call: Call) -> None:
    args = call.args
    if not args.words:
        raise args.error("the path is missing")
    reason, minutes = args.value("--reason") or "", args.number("--minutes")
    made = call.node.claim(_paths(args), reason=reason, minutes=60 if minutes is None else minutes)
    call.confirm(made, lambda: "\n".join(map(render.claim, made)))


@COMMANDS.add("release [PATH]...", "End your claims on these paths, or all")
def release(call: Call) -> None:
    ended = call.node.release(_paths(call.args))
    lines = [f"released {one_line(each.path, 1000)}" for each in ended]
    call.confirm(ended, lambda: "\n".join(lines) or "you held no such claim")


@COMMANDS.add("claims", "List the claims")
def claims(call: Call) -> None:
    call.args.end()
    found = call.node.claims()
    call.answer(found, lambda: "\n".join(map(render.claim, found)) or "no claims")


def _paths(args: Arguments) -> list[str]:
    """As the shell means them: from the current folder. An empty one is left for the node to refuse."""
    return [os.path.abspath(word) if word.strip() else word for word in args.words]
