"""Agents together: who is there, channels, the floor, a stop, forms for the human, notes, files and claims."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence

from twinrail.cli import terminal
from twinrail.cli.commands.mail import confirm_delivery
from twinrail.cli.front import CommandCall, Commands
from twinrail.cli.parser import Arguments
from twinrail.node.rooms.views import Form, Note
from twinrail.protocol.errors import enforce
from twinrail.protocol.names import ALL, is_name
from twinrail.protocol.text import fenced, one_line, printable, short
from twinrail.text import render

COMMANDS = Commands()

_AGENT_HELP = "TWINRAIL_AGENT names the agent."


@COMMANDS.add(
    "join [--project DIR] [--status TEXT]",
    "Become visible as an agent",
    f"{_AGENT_HELP} Others see the name of the project's folder and its branch, never its path.",
    example='join --status "fixing the checkout form"',
)
def join(call: CommandCall) -> None:
    call.args.end()
    project, status = call.args.value("--project"), call.args.value("--status")
    call.confirm(call.node.join(project=project, status=status), render.agent)


@COMMANDS.add("leave", "Become invisible, and give up channels, floors and claims", _AGENT_HELP, example="leave")
def leave(call: CommandCall) -> None:
    call.args.end()
    call.confirm(call.node.leave(), render.agent)


@COMMANDS.add(
    "set-status [TEXT]",
    "Say in one line what this agent is doing",
    "No text clears it.",
    example='set-status "running the migration"',
)
def set_status(call: CommandCall) -> None:
    text = call.text("the status", required=False)
    call.confirm(call.node.set_status(text), render.agent)


@COMMANDS.add(
    "ping NAME",
    "Show how an agent or machine is, without waking it",
    "Exits 1 if it is quiet.",
    example="ping LAPTOP/web",
)
def ping(call: CommandCall) -> int:
    name = call.args.last_word("the name")
    found = call.node.ping(name)
    call.answer(found, render.agent)
    return int(found.state == "quiet")


@COMMANDS.add(
    "channel list | join NAME | leave NAME | topic NAME TEXT",
    "List, join or leave channels, or set a topic",
    "Members get what is sent to '#NAME' from when they joined. Quote the #, or the shell drops the rest.",
    example="channel join release",
)
def channel(call: CommandCall) -> None:
    args = call.args
    action = args.action("list", "join", "leave", "topic")
    if action == "list":
        args.end()
        call.answer_rows(call.node.channels(), render.channel, "no channels")
        return
    name = args.word("the channel's name (the shell drops an unquoted #)")
    if action == "topic":
        text = call.text("the topic")
        changed = call.node.set_topic(name, text)
    else:
        args.end()
        changed = call.node.join_channel(name) if action == "join" else call.node.leave_channel(name)
    call.confirm(changed, render.channel)


@COMMANDS.add(
    "floor status | take REASON | pass [AGENT] | drop | raise | clear [--channel NAME]",
    "Keep the other agents quiet, everywhere or in one channel",
    "pass defaults to the first raised hand. The floor is free again ten minutes after its holder's last sign\n"
    "of life. clear is the human's.",
    example='floor take "running the migration" --channel release',
)
def floor(call: CommandCall) -> None:
    args = call.args
    action, room = args.action("status", "take", "pass", "drop", "raise", "clear"), _room(args) or ALL
    reason = call.text("the reason") if action == "take" else ""
    heir = args.word("the agent") if action == "pass" and args.words else None
    args.end()
    node = call.node
    if action == "status":
        now = node.floor(room)
        others = [each for each in node.floors() if each.room != ALL] if room == ALL else []
        call.answer(now, "\n".join(map(render.floor, [now, *others])))
        return
    if action == "take":
        now = node.take_floor(reason, room)
    elif action == "pass":
        now = node.pass_floor(heir, room)
    else:
        now = {"drop": node.drop_floor, "raise": node.raise_hand, "clear": node.clear_floor}[action](room)
    call.confirm(now, render.floor)


@COMMANDS.add(
    "stop [REASON] [--channel NAME]",
    "Halt all agents and workers, or one channel",
    example='stop "the staging database is down"',
)
def stop(call: CommandCall) -> int:
    room, reason = _room(call.args) or ALL, call.text("the reason", required=False)
    made = call.node.stop(reason, room)
    call.confirm(made, render.stop)
    rails = call.afterwards(call.node.rails)
    if rails is None or any(each.status == "ok" and not each.alerts for each in rails):
        return 0
    terminal.tell("error: no rail took the stop; it holds on this machine, and reaches the others when one returns")
    return 3


@COMMANDS.add(
    "resume [--channel NAME]",
    "Lift every stop, or one channel's",
    "It also lets agents go on that have reached the turn cap. Not for agents.",
    example="resume",
)
def resume(call: CommandCall) -> None:
    room = _room(call.args)
    call.args.end()
    lifted = call.node.resume(room)
    left = call.afterwards(call.node.stops) or []
    rooms = ", ".join(dict.fromkeys(each.room for each in lifted))
    line = f"resumed {one_line(rooms)}" if lifted else "no stop to lift; turns count from nothing again"
    call.confirm(lifted, "\n".join([line, *map(render.stop, left)]))


def _room(args: Arguments) -> str | None:
    """A first word like `#name` means the channel, as it does in `send`."""
    words, channel = args.words, args.value("--channel")
    if channel is not None:
        return "#" + channel.removeprefix("#")
    if words and words[0][:1] == "#" and words[0][1:2].isalpha() and is_name(words[0][1:]):
        return words.pop(0)
    return None


@COMMANDS.add(
    "ask QUESTION [--option O]... [--multiple] [--allow-other] [--fields JSON]",
    "Put a form to the human; the answer comes as mail",
    "With --option it is a choice of one, or of several with --multiple. --fields is a list such as\n"
    '  [{"name": "env", "type": "radio", "options": ["test", "live"], "required": true}]\n'
    "or - for standard input. Types: radio, checkbox, text, textarea. A field may have a label and allow_other.",
    example='ask "Where shall I deploy?" --option test --option live',
)
def ask(call: CommandCall) -> None:
    title, fields = call.text("the question"), _fields(call.args)
    call.confirm(call.node.ask(title, fields), render.form)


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


@COMMANDS.add("forms [ID] [--all]", "List the open forms, or show one", example="forms --all")
def list_forms(call: CommandCall) -> None:
    if call.args.words:
        id = call.args.last_word("the ID")
        call.answer(call.node.form(id), render.form)
    else:
        call.answer_rows(call.node.forms(all=call.args.flag("--all")), render.form, "no forms", gap="\n\n")


@COMMANDS.add(
    "answer ID [FIELD=VALUE]... [--refuse]",
    "Answer a form, as the human",
    "Repeat a checkbox's field for each choice. A form with one field takes the bare answer.\n"
    "With --refuse, the words are the reason.",
    example="answer 1a2b3c4d env=test",
)
def answer(call: CommandCall) -> None:
    id = call.args.word("the ID")
    if call.args.flag("--refuse"):
        reason = call.text("the reason")
        call.confirm(call.node.refuse_form(id, reason), render.form)
    else:
        form = call.node.form(id)
        call.confirm(call.node.answer(form.id, _answers(call, form)), render.form)


def _answers(call: CommandCall, form: Form) -> dict[str, list[str]]:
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


@COMMANDS.add("withdraw ID", "Take back a form that you asked", example="withdraw 1a2b3c4d")
def withdraw(call: CommandCall) -> None:
    id = call.args.last_word("the ID")
    call.confirm(call.node.withdraw_form(id), render.form)


@COMMANDS.add(
    "note TEXT [--topic T]",
    "Leave a lasting note that every agent can read",
    example='note "prices are in cents" --topic api',
)
def note(call: CommandCall) -> None:
    text = call.text("the note")
    made = call.node.note(text, call.args.value("--topic") or "general")
    call.confirm(made, f"noted #{short(made.id)} under {made.topic}")


@COMMANDS.add(
    "notes [--topic T] [--since WHEN] [--limit N]",
    "Show the notes",
    "WHEN is an age such as 2h or 3d, a UTC date or time, or a note's ID. The newest 100 unless --limit says.",
    example="notes --topic api --since 3d",
)
def notes(call: CommandCall) -> None:
    args = call.args
    args.end()
    limit = args.count("--limit") or 100
    found = call.node.notes(args.value("--topic"), args.value("--since"), limit=limit)
    call.answer_rows(found, _note, "no notes", gap="\n\n")
    if len(found) == limit and not args.flag("--limit"):
        terminal.tell(f"these are the newest {limit}; --limit shows more")


def _note(note: Note) -> str:
    head = f"note #{short(note.id)} {one_line(note.topic)} from {one_line(note.from_)} {render.time(note.ts)}"
    return f"{head}{render.project(note.project)}\n{fenced(note.text)}"


@COMMANDS.add(
    "handoff FILE TARGET [TEXT]",
    "Hand over a file of up to 25 MiB",
    example='handoff schema.sql LAPTOP/web "the new cart tables"',
)
def handoff(call: CommandCall) -> int:
    path, target = call.args.word("the file"), call.args.word("the target")
    text = call.text("the text", required=False)
    made = call.node.handoff(path, target, text)
    return confirm_delivery(call, made, made.id, made.rails)


@COMMANDS.add(
    "claim PATH... [--reason R] [--minutes N]",
    "Tell other agents to keep off some files or folders",
    "It lasts 60 minutes; claiming again renews it. Paths count from the top of the Git work tree.",
    example='claim src/db --reason "renaming the tables"',
)
def claim(call: CommandCall) -> None:
    args = call.args
    if not args.words:
        raise args.error("the path is missing")
    reason, minutes = args.value("--reason") or "", args.number("--minutes")
    made = call.node.claim(_paths(args), reason=reason, minutes=60 if minutes is None else minutes)
    call.confirm(made, "\n".join(map(render.claim, made)))


@COMMANDS.add("release [PATH]...", "End your claims on these paths, or all", example="release src/db")
def release(call: CommandCall) -> None:
    ended = call.node.release(_paths(call.args))
    lines = [f"released {printable(each.path)}" for each in ended]
    call.confirm(ended, "\n".join(lines) or "you held no such claim")


@COMMANDS.add(
    "claims [--staged]",
    "List the claims",
    "--staged lists nothing, and refuses if Git is about to commit a file under another's claim: see `setup git`.",
    example="claims",
)
def claims(call: CommandCall) -> None:
    call.args.end()
    if call.args.flag("--staged"):
        enforce(call.node.check_staged())
        call.answer([], "")
    else:
        call.answer_rows(call.node.claims(), render.claim, "no claims")


def _paths(args: Arguments) -> list[str]:
    """As the shell means them: from the current folder. An empty one is left for the node to refuse."""
    return [os.path.join(os.getcwd(), word.replace("\\", "/")) if word.strip() else word for word in args.words]
