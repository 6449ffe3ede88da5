"""Notes, files and claims."""

from __future__ import annotations

import os
from collections.abc import Sequence

from twinrail.cli.text import rooms as render
from twinrail.cli.text.parts import time
from twinrail.mcp.seat import Seat
from twinrail.mcp.tools.mail import delivery
from twinrail.mcp.tools.tool import MAX_RESULT_CHARS, NUMBER, TEXT, TEXTS, Tool, ToolCall, choice
from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.text import fenced, one_line, short


def note(call: ToolCall, text: str, topic: str = "") -> str:
    return f"noted #{short(call.node.note(text, topic or 'general').id)}"


def notes(call: ToolCall, topic: str = "", since: str = "") -> str:
    texts = [
        f"note #{short(each.id)} {one_line(each.from_)} on {one_line(each.topic)} {time(each.ts)}\n{fenced(each.text)}"
        for each in call.node.notes(topic or None, since or None)
    ]
    kept = len(texts)
    while kept > 1 and sum(len(text) + 1 for text in texts[-kept:]) > MAX_RESULT_CHARS - 100:
        kept -= 1
    lead = ["[older notes are left out; give a topic, or run `twinrail notes`]"] if kept < len(texts) else []
    return "\n".join([*lead, *texts[-kept:]]) or "no notes"


def handoff(call: ToolCall, file: str, to: str, text: str = "") -> str:
    sent = call.node.handoff(_project_file(call.seat, file), to, text)
    return f"{delivery(sent.id, sent.rails)}\n{one_line(sent.name)}, {sent.size_bytes} bytes, sha256 {sent.sha256}"


def _project_file(seat: Seat, given: str) -> str:
    """The server reads outside the host's sandbox, and a peer's text can talk an agent into asking for any path."""
    if seat.project is None:
        raise Refused("no_project", "this token has no folder; the human runs `twinrail token add AGENT --project DIR`")
    if not given.isprintable():
        raise BadInput("a file's name cannot hold control characters")
    path = os.path.realpath(os.path.join(seat.project, given))
    if not _within(path, seat.project) or _within(path, os.path.realpath(seat.settings.state_dir)):
        raise Refused("outside_project", f"'{one_line(given)}' is not in the project folder; only files there are sent")
    if any(part.startswith(".") for part in path[len(seat.project) :].split(os.sep)):
        raise Refused("hidden_file", "hidden files and folders often hold secrets, so this tool does not send them")
    return path


def _within(path: str, folder: str) -> bool:
    return os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(os.path.join(folder, "")))


def claim(call: ToolCall, action: str, paths: Sequence[str] = (), text: str = "", minutes: float = 60) -> str:
    node = call.node
    if action == "release":
        return "released: " + (", ".join(one_line(each.path) for each in node.release(paths)) or "nothing")
    found = node.claim(paths, reason=text, minutes=minutes) if action == "take" else node.claims()
    return "\n".join(map(render.claim, found)) or "no claims"


TOOLS = [
    Tool("note", "Write on the shared blackboard", note, {"text": TEXT, "topic": TEXT}, ["text"]),
    Tool("notes", "Read the blackboard", notes, {"topic": TEXT, "since": TEXT}),
    Tool("handoff", "Send a project file", handoff, {"file": TEXT, "to": TEXT, "text": TEXT}, ["file", "to"]),
    Tool(
        "claim",
        "Advisory lease on paths that you will write",
        claim,
        {"action": choice("take release list"), "paths": TEXTS, "text": TEXT, "minutes": NUMBER},
        ["action"],
    ),
]
