"""The commands with which agents share notes, files and paths."""

from __future__ import annotations

import os
from collections.abc import Sequence

from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.cli.choices import count_of
from twinrail.cli.mail import report
from twinrail.cli.text import rooms as render
from twinrail.cli.text.parts import time
from twinrail.node.mail.views import Sent
from twinrail.node.rooms.views import Claim, Note
from twinrail.protocol.text import fenced, one_line, short


def note(call: Call) -> None:
    text = call.text("the note")
    made = call.node.note(text, call.args.value("--topic") or "general")
    call.answer(made, lambda: f"noted #{short(made.id)} under {made.topic}")


def notes(call: Call) -> None:
    args = call.args
    args.end()
    limit = count_of(args, "--limit") or 100
    found = call.node.notes(args.value("--topic"), args.value("--since"), limit=limit)
    call.answer(found, lambda: "\n\n".join(map(_note, found)) or "no notes")
    if len(found) == limit and not args.flag("--limit"):
        terminal.tell(f"these are the newest {limit}; --limit shows more")


def handoff(call: Call) -> int:
    path, target = call.args.word("the file"), call.args.word("the target")
    text = call.text("the text", required=False)
    made = call.node.handoff(path, target, text)
    return report(call, Sent(made.id, made.rails), made)


def claim(call: Call) -> None:
    args = call.args
    if not args.words:
        raise args.error("the path is missing")
    minutes = args.number("--minutes")
    made = call.node.claim(
        _paths(call), reason=args.value("--reason") or "", minutes=60 if minutes is None else minutes
    )
    _claims(call, made, "")


def release(call: Call) -> None:
    ended = call.node.release(_paths(call))
    call.answer(
        ended, lambda: "\n".join(f"released {one_line(x.path, 1000)}" for x in ended) or "you held no such claim"
    )


def claims(call: Call) -> None:
    call.args.end()
    _claims(call, call.node.claims(), "no claims")


def _paths(call: Call) -> list[str]:
    """As the shell means them: from the current folder. An empty one is left for the node to refuse."""
    return [os.path.abspath(word) if word.strip() else word for word in call.args.words]


def _claims(call: Call, found: Sequence[Claim], empty: str) -> None:
    call.answer(found, lambda: "\n".join(map(render.claim, found)) or empty)


def _note(note: Note) -> str:
    head = f"note #{short(note.id)} {one_line(note.topic)} from {one_line(note.from_)} {time(note.ts)}"
    return f"{head}\n{fenced(note.text)}"
