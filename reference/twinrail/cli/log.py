"""`twinrail log`."""

from __future__ import annotations

import json

from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.cli.choices import count_of
from twinrail.cli.text.rooms import said


def log(call: Call) -> None:
    conversation = call.text("the conversation", required=False) or None
    limit = count_of(call.args, "--limit") or 50
    if not call.args.flag("--follow"):
        entries = call.node.transcript(conversation, limit=limit).entries[::-1]
        call.answer(entries, lambda: "\n\n".join(map(said, entries)) or "nothing was said")
        return
    for entries in call.node.follow(conversation, last=limit):
        for entry in entries:
            call.answered = True
            terminal.write(json.dumps(entry.to_json()) if call.as_json else f"{said(entry)}\n")
