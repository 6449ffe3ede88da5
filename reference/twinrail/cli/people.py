"""The commands for who is there, channels and the transcript."""

from __future__ import annotations

from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.cli.choices import action_of, count_of
from twinrail.cli.text import rooms as render
from twinrail.node.rooms.views import Agent
from twinrail.protocol.text import shell_word


def join(call: Call) -> None:
    call.args.end()
    _show(call, call.node.join(project=call.args.value("--project"), status=call.args.value("--status")))


def leave(call: Call) -> None:
    call.args.end()
    _show(call, call.node.leave())


def set_status(call: Call) -> None:
    text = call.text("the status", required=False)
    _show(call, call.node.set_status(text))


def ping(call: Call) -> int:
    name = call.args.word("the name")
    call.args.end()
    found = call.node.ping(name)
    _show(call, found)
    return int(found.state == "quiet")


def channel(call: Call) -> None:
    args = call.args
    action = action_of(args, "list", "join", "leave", "topic")
    if action == "list":
        args.end()
        found = call.node.channels()
        call.answer(found, lambda: "\n".join(map(render.channel, found)) or "no channels")
        return
    name = args.word("the channel's name (the shell drops an unquoted #)")
    if action == "topic":
        text = call.text("the topic")
        changed = call.node.set_topic(name, text)
    else:
        args.end()
        changed = call.node.join_channel(name) if action == "join" else call.node.leave_channel(name)
    call.answer(changed, lambda: render.channel(changed))


def transcript(call: Call) -> None:
    conversation, limit = call.text("the conversation", required=False), count_of(call.args, "--limit")
    page = call.node.transcript(conversation or None, before=call.args.value("--before"), limit=limit or 50)
    call.answer(page, lambda: "\n\n".join(map(render.said, page.entries[::-1])) or "nothing was said")
    if page.older and not call.as_json:
        terminal.tell(f"for what is older, add --before {shell_word(page.older)}")


def _show(call: Call, agent: Agent) -> None:
    call.answer(agent, lambda: render.agent(agent))
