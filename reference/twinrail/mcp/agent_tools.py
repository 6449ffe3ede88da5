"""The tools. Agents pay for this list on every turn, so it is kept within 6,000 characters.

None does what is the human's to do, and none runs a command that its caller chose: a host's permissions and sandbox
guard its shell, and would not see that.
"""

from __future__ import annotations

import inspect
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from twinrail.mcp.calls import (
    FLAG,
    MAX_RESULT_CHARS,
    MAX_WAIT_S,
    NUMBER,
    OBJECTS,
    TEXT,
    TEXTS,
    WHOLE,
    Caller,
    Tool,
    ToolCall,
    ToolFunction,
    choice,
    need,
    pages,
    shortened,
)
from twinrail.mcp.rpc import Json
from twinrail.node.browse.views import Transcript
from twinrail.node.decisions.views import Decision
from twinrail.node.mail.views import Message
from twinrail.node.rooms.views import Note
from twinrail.node.tasks.views import Task
from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.names import ALL
from twinrail.protocol.tasks.state import OPEN
from twinrail.protocol.text import fenced, is_file_name, one_line, printable, short
from twinrail.system.files import path_within
from twinrail.text import guide, render

PAGE_MESSAGES = 20
PAGE_CHARS = 12_000
_ALWAYS_WHOLE_CHARS = 300

_NO_DEFAULT = inspect.Parameter.empty

TOOLS: dict[str, Tool] = {}


def _tool(description: str, **schemas: Json) -> Callable[[ToolFunction], ToolFunction]:
    """Lists a function under its own name. An argument is required if it has no default."""

    def register(function: ToolFunction) -> ToolFunction:
        parameters = inspect.signature(function).parameters
        required = [name for name in schemas if name in parameters and parameters[name].default is _NO_DEFAULT]
        TOOLS[function.__name__] = Tool(function.__name__, description, function, schemas, required)
        return function

    return register


@_tool("Message an agent, MACHINE, @capability, #channel or ALL", to=TEXT, text=TEXT)
def say(call: ToolCall, to: str, text: str) -> str:
    sent = call.node.send(to, text)
    return _delivery(sent.id, sent.rails)


def _delivery(id: str, rails: Mapping[str, str]) -> str:
    if "ok" in rails.values():
        return f"sent #{short(id)}"
    return f"queued #{short(id)}: every rail is down. It goes out when one returns, so do not send it again"


@_tool(
    f"Wait up to timeout seconds (max {MAX_WAIT_S:.0f}) for mail or duties. peek previews", timeout=NUMBER, peek=FLAG
)
def listen(call: ToolCall, timeout: float = MAX_WAIT_S, peek: bool = False) -> str | None:
    """The reply is written inside `show`, so mail stays unread unless that succeeds."""
    if peek:
        return render.peek(call.node.peek(pending=True))
    if call.exchange.batched:
        raise BadInput("listen cannot be part of a batch; call it alone")
    with call.caller.wait():
        call.node.watch(
            min(timeout, MAX_WAIT_S),
            show=lambda page: call.answer(_page(page, page.more)),
            limit=PAGE_MESSAGES,
            max_chars=PAGE_CHARS,
            until=call.exchange.waiting,
            pending=True,
        )
    if call.exchange.answered or call.exchange.abandoned():
        return None
    owed = len(call.node.pending())
    return "no new mail" + (f"; tasks or decisions that await you: {owed}, see status()" if owed else "")


def _page(mail: Sequence[Message], more: int) -> str:
    """Every message of the page appears. One that is too long for any host says where its rest is."""
    texts = [render.messages([each]) for each in mail]
    room = MAX_RESULT_CHARS - (_ALWAYS_WHOLE_CHARS + 10) * PAGE_MESSAGES
    share = min(1.0, room / max(1, sum(map(len, texts))))
    parts = [
        shortened(text, _ALWAYS_WHOLE_CHARS + int(len(text) * share), f'status("{short(each.id)}") shows it in pages')
        for each, text in zip(mail, texts)
    ]
    return "\n\n".join([*parts, *([f"{more} more unread; listen again"] if more else [])])


@_tool("Call first: become visible, get the rules", section=choice(*guide.SECTIONS))
def join(call: ToolCall, section: str = "") -> str:
    if section:
        return f"twinrail protocol {guide.VERSION}, {section}\n{guide.SECTIONS[section]}"
    me = call.node.join()
    mail = call.afterwards(lambda: call.node.peek(pending=True))
    return f"You are {me.name}. Unread: {mail.count if mail else 'not known'}.\n{guide.PROTOCOL}"


@_tool("Become invisible")
def leave(call: ToolCall) -> str:
    return f"{call.node.leave().name} has left"


@_tool("Your name and state")
def whoami(call: ToolCall) -> str:
    return render.agent(call.node.whoami())


@_tool("Set your status line", text=TEXT)
def set_status(call: ToolCall, text: str) -> str:
    return render.agent(call.node.set_status(text))


@_tool("List machines and agents")
def peers(call: ToolCall) -> str:
    lines = []
    for peer in call.node.peers():
        lines.append(" ".join([peer.name, "live" if peer.live else "silent", *(f"@{x}" for x in peer.capabilities)]))
        lines += map(render.agent, peer.agents)
    return "\n".join(lines)


@_tool("A peer's state, without waking it", name=TEXT)
def ping(call: ToolCall, name: str) -> str:
    return render.agent(call.node.ping(name))


@_tool("Opt-in groups", action=choice("join", "leave", "topic", "list"), name=TEXT, text=TEXT)
def channel(call: ToolCall, action: str, name: str = "", text: str = "") -> str:
    node = call.node
    if action == "list":
        return "\n".join(map(render.channel, node.channels())) or "no channels"
    need(name, "name", action)
    if action == "topic":
        return render.channel(node.set_topic(name, text))
    if action == "leave":
        return render.channel(node.leave_channel(name))
    return render.channel(node.join_channel(name))


@_tool(
    "Be the only speaker in a room (#channel or ALL). text: why",
    action=choice("take", "pass", "drop", "raise", "status"),
    room=TEXT,
    text=TEXT,
    to=TEXT,
)
def floor(call: ToolCall, action: str, room: str = "", text: str = "", to: str = "") -> str:
    node = call.node
    if action == "status" and not room:
        return "\n".join(map(render.floor, node.floors())) or "nobody holds a floor"
    room = room or ALL
    if action == "take":
        return render.floor(node.take_floor(need(text, "text", action), room))
    if action == "pass":
        return render.floor(node.pass_floor(to or None, room))
    return render.floor({"drop": node.drop_floor, "raise": node.raise_hand, "status": node.floor}[action](room))


@_tool(
    "Ask the human. command: may I run this? No arguments: list open questions",
    title=TEXT,
    fields=OBJECTS,
    withdraw=TEXT,
    command=TEXT,
)
def ask(call: ToolCall, title: str = "", fields: Sequence[Json] = (), withdraw: str = "", command: str = "") -> str:
    if sum(map(bool, (title or fields, withdraw, command))) > 1:
        raise BadInput(f"{'withdraw' if withdraw else 'command'} goes alone")
    if command:
        clearance = call.node.guard(command, timeout_s=0)
        if clearance.status == "waiting":
            return f"held as #{short(clearance.id)}: do not run it. listen for the human's answer, then ask again"
        return render.clearance(clearance)
    if withdraw:
        return render.form(call.node.withdraw_form(withdraw))
    if not title and not fields:
        return "\n".join(map(render.form, call.node.forms())) or "no open questions"
    form = call.node.ask(need(title, "title", "ask"), fields)
    return f"asked #{short(form.id)}; the human's answer will come through listen"


@_tool(
    "Hand work to one holder. review: any, MACHINE or @capability. after: ids. wait: seconds",
    to=TEXT,
    text=TEXT,
    criteria=TEXT,
    scope=TEXT,
    review=TEXT,
    after=TEXTS,
    tier=WHOLE,
    queue=FLAG,
    wait=NUMBER,
    no_failover=FLAG,
    new=TEXT,
)
def task(
    call: ToolCall,
    to: str,
    text: str = "",
    wait: float = 0,
    no_failover: bool = False,
    review: str = "",
    **terms: Any,
) -> str:
    def send() -> Task:
        return call.node.task(to, text, failover=not no_failover, review=review or None, **terms)

    if not wait:
        return render.task_briefly(send())
    with call.caller.wait():
        sent, wait_s = send(), min(wait, MAX_WAIT_S)
        ended = call.afterwards(lambda: call.node.wait(sent.id, wait_s, until=call.exchange.waiting)) or sent
    if ended.status in OPEN:
        return f"{render.task_briefly(ended)}\nno result yet; the task stays open, and its result will come as mail"
    return render.task(ended)


@_tool(
    "Act on a task. verify and reject end a review",
    id=TEXT,
    action=choice("ack", "done", "failed", "decline", "verify", "reject", "cancel", "retry"),
    text=TEXT,
    evidence=TEXT,
    position=TEXT,
)
def work(call: ToolCall, id: str, action: str, text: str = "", evidence: str = "", position: str = "") -> str:
    node, seen = call.node, position or None
    if action == "ack":
        return render.task(node.ack(id, text))
    if action == "retry":
        return render.task_briefly(node.retry(id))
    if action == "verify":
        proof = need("\n".join(filter(None, (text, evidence))), "text", action)
        return _outcome(node.verify(id, proof, position=seen))
    need(text, "text", action)
    if action == "reject":
        return _outcome(node.reject(id, text, position=seen))
    if action in ("decline", "cancel"):
        return _outcome(getattr(node, action)(id, text))
    ended = node.result(id, text, evidence=evidence, failed=action == "failed")
    late = any(each.machine == node.name for each in ended.late_results)
    return render.task_briefly(ended) + ("\nthe task had moved on; your result is kept, marked late" if late else "")


@_tool(
    "Open a decision. tier: 0 local, 1 shared, 2 irreversible",
    subject=TEXT,
    details=TEXT,
    tier=WHOLE,
    owner=TEXT,
    quorum=TEXT,
    supersedes=TEXT,
)
def propose(
    call: ToolCall,
    subject: str,
    details: str = "",
    tier: int = 1,
    owner: str = "",
    quorum: str = "1",
    supersedes: str = "",
) -> str:
    made = call.node.propose(
        subject, details=details, tier=tier, owner=owner or None, quorum=quorum, supersedes=supersedes or None
    )
    return _decision(made)


@_tool(
    "Act on a decision. position: its hash as you read it",
    id=TEXT,
    action=choice("accept", "counter", "reject", "commit", "verify", "escalate", "cancel"),
    text=TEXT,
    position=TEXT,
    details=TEXT,
)
def decide(call: ToolCall, id: str, action: str, text: str = "", position: str = "", details: str = "") -> str:
    node, seen = call.node, position or None
    if details and action != "counter":
        raise BadInput("details go with a counter")
    if action == "accept":
        return _decision(node.accept(id, text, position=seen))
    if action == "reject":
        return _outcome(node.reject(id, text, position=seen))
    if action == "commit":
        committed = node.commit(id, position=seen)
        return f"{render.after_commit(committed)}\n{_decision(committed)}"
    need(text, "text", action)
    if action == "counter":
        return _decision(node.counter(id, text, details=details))
    if action == "verify":
        return _outcome(node.verify(id, text, position=seen))
    return _outcome(getattr(node, action)(id, text))


@_tool(
    "Show an id, or what awaits you. search: find words. since alone (1d): a brief",
    id=TEXT,
    search=TEXT,
    since=TEXT,
    project=TEXT,
    page=WHOLE,
)
def status(call: ToolCall, id: str = "", search: str = "", since: str = "", project: str = "", page: int = 1) -> str:
    if (id and (search or since)) or (project and not search):
        raise BadInput("give an id alone, search with or without since and project, or since alone")
    if search:
        text = _hits(call.node.search(search, since=since, project=project))
    else:
        text = _status_of(call, id) if id else render.brief(call.node.brief(since)) if since else _overview(call)
    found = pages(text, MAX_RESULT_CHARS - 100)
    if not 1 <= page <= len(found):
        raise BadInput(f"the pages are 1 to {len(found)}")
    return found[page - 1] + (f"\n[page {page} of {len(found)}]" if len(found) > 1 else "")


def _hits(found: Transcript) -> str:
    return render.hits(found) + ("\n\n[older matches are left out; add a word]" if found.older else "")


def _status_of(call: ToolCall, id: str) -> str:
    found = call.node.status(id)
    return _decision(found, full=True) if isinstance(found, Decision) else render.status(found)


def _overview(call: ToolCall) -> str:
    owed = call.node.pending()
    shown = {each.id for each in owed}
    others = [render.decision_row(each, time.time()) for each in call.node.decisions() if each.id not in shown]
    others += [render.task_row(each, time.time()) for each in call.node.tasks() if each.id not in shown]
    return "\n".join([render.pending(owed), *(["also open:", *others] if others else [])])


def _outcome(found: Decision | Task) -> str:
    return _decision(found) if isinstance(found, Decision) else render.task_briefly(found)


def _decision(decision: Decision, *, full: bool = False) -> str:
    return render.decision(decision, render.next_tool(decision), full=full)


@_tool("Write on the shared blackboard", text=TEXT, topic=TEXT)
def note(call: ToolCall, text: str, topic: str = "") -> str:
    return f"noted #{short(call.node.note(text, topic or 'general').id)}"


@_tool("Read the blackboard", topic=TEXT, since=TEXT)
def notes(call: ToolCall, topic: str = "", since: str = "") -> str:
    texts = list(map(_note, call.node.notes(topic or None, since or None)))
    kept = len(texts)
    while kept > 1 and sum(len(text) + 1 for text in texts[-kept:]) > MAX_RESULT_CHARS - 100:
        kept -= 1
    lead = ["[older notes are left out; give a topic, or run `twinrail notes`]"] if kept < len(texts) else []
    return "\n".join([*lead, *texts[-kept:]]) or "no notes"


def _note(note: Note) -> str:
    head = f"note #{short(note.id)} {one_line(note.from_)} on {one_line(note.topic)} {render.time(note.ts)}"
    return f"{head}\n{fenced(note.text)}"


@_tool("Send a project file", file=TEXT, to=TEXT, text=TEXT)
def handoff(call: ToolCall, file: str, to: str, text: str = "") -> str:
    sent = call.node.handoff(_project_file(call.caller, file), to, text)
    return f"{_delivery(sent.id, sent.rails)}\n{printable(sent.name)}, {sent.size_bytes} bytes, sha256 {sent.sha256}"


def _project_file(caller: Caller, given: str) -> str:
    """The server reads outside the host's sandbox, and a peer's text can talk an agent into asking for any path."""
    if caller.project is None:
        raise Refused("no_project", "this token has no folder; the human runs `twinrail token add AGENT --project DIR`")
    if not is_file_name(given):
        raise BadInput("a file's name cannot hold control characters")
    path = os.path.realpath(os.path.join(caller.project, given))
    way = path_within(path, caller.project)
    if way is None or path_within(path, os.fspath(caller.settings.state_dir)) is not None:
        raise Refused("outside_project", f"'{one_line(given)}' is not in the project folder; only files there are sent")
    if any(part.startswith(".") for part in way.split(os.sep)):
        raise Refused("hidden_file", "hidden files and folders often hold secrets, so this tool does not send them")
    return path


@_tool(
    "Advisory lease on paths that you will write",
    action=choice("take", "release", "list"),
    paths=TEXTS,
    text=TEXT,
    minutes=NUMBER,
)
def claim(call: ToolCall, action: str, paths: Sequence[str] = (), text: str = "", minutes: float = 60) -> str:
    node = call.node
    if action == "release":
        return "released: " + (", ".join(printable(each.path) for each in node.release(paths)) or "nothing")
    found = node.claim(paths, reason=text, minutes=minutes) if action == "take" else node.claims()
    return "\n".join(map(render.claim, found)) or "no claims"
