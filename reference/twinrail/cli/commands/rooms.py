"""Agents together: who is there, channels, the floor, and a stop."""

from __future__ import annotations

from twinrail.cli import terminal
from twinrail.cli.arguments import Arguments
from twinrail.cli.command import Call, Commands
from twinrail.node.rooms.views import Agent
from twinrail.protocol.names import ALL, is_name
from twinrail.protocol.text import one_line
from twinrail.text import rooms as render

COMMANDS = Commands()

_AGENT_HELP = "TWINRAIL_AGENT names the agent."


@COMMANDS.add(
    "join [--project DIR] [--status TEXT]",
    "Become visible as an agent",
    f"{_AGENT_HELP} Others see the name of the project's folder and its branch, never its path.",
)
def join(call: Call) -> None:
    call.args.end()
    _confirm(call, call.node.join(project=call.args.value("--project"), status=call.args.value("--status")))


@COMMANDS.add("leave", "Become invisible, and give up channels, floors and claims", _AGENT_HELP)
def leave(call: Call) -> None:
    call.args.end()
    _confirm(call, call.node.leave())


@COMMANDS.add("set-status [TEXT]", "Say in one line what this agent is doing", "No text clears it.")
def set_status(call: Call) -> None:
    text = call.text("the status", required=False)
    _confirm(call, call.node.set_status(text))


def _confirm(call: Call, agent: Agent) -> None:
    call.confirm(agent, lambda: render.agent(agent))


@COMMANDS.add("ping NAME", "Show how an agent or machine is, without waking it", "Exits 1 if it is quiet.")
def ping(call: Call) -> int:
    name = call.args.last_word("the name")
    found = call.node.ping(name)
    call.answer(found, lambda: render.agent(found))
    return int(found.state == "quiet")


@COMMANDS.add(
    "channel list | join NAME | leave NAME | topic NAME TEXT",
    "List, join or leave channels, or set a topic",
    "Members get what is sent to '#NAME' from when they joined. Quote the #, or the shell drops the rest.",
)
def channel(call: Call) -> None:
    args = call.args
    action = args.action("list", "join", "leave", "topic")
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
    call.confirm(changed, lambda: render.channel(changed))


@COMMANDS.add(
    "floor status | take REASON | pass [AGENT] | drop | raise | clear [--channel NAME]",
    "Keep the other agents quiet, everywhere or in one channel",
    "pass defaults to the first raised hand. The floor is free again ten minutes after its holder's last sign\n"
    "of life. clear is the human's.",
)
def floor(call: Call) -> None:
    args = call.args
    action, room = args.action("status", "take", "pass", "drop", "raise", "clear"), _room(args) or ALL
    reason = call.text("the reason") if action == "take" else ""
    heir = args.word("the agent") if action == "pass" and args.words else None
    args.end()
    node = call.node
    if action == "status":
        now = node.floor(room)
        others = [each for each in node.floors() if each.room != ALL] if room == ALL else []
        call.answer(now, lambda: "\n".join(map(render.floor, [now, *others])))
        return
    if action == "take":
        now = node.take_floor(reason, room)
    elif action == "pass":
        now = node.pass_floor(heir, room)
    else:
        now = {"drop": node.drop_floor, "raise": node.raise_hand, "clear": node.clear_floor}[action](room)
    call.confirm(now, lambda: render.floor(now))


@COMMANDS.add("stop [REASON] [--channel NAME]", "Halt all agents and workers, or one channel")
def stop(call: Call) -> int:
    room, reason = _room(call.args) or ALL, call.text("the reason", required=False)
    made = call.node.stop(reason, room)
    call.confirm(made, lambda: render.stop(made))
    rails = call.afterwards(call.node.rails)
    if rails is None or any(each.status == "ok" and not each.alerts for each in rails):
        return 0
    terminal.tell("error: no rail took the stop; it holds on this machine, and reaches the others when one returns")
    return 3


@COMMANDS.add(
    "resume [--channel NAME]",
    "Lift every stop, or one channel's",
    "It also lets agents go on that have reached the turn cap. Not for agents.",
)
def resume(call: Call) -> None:
    room = _room(call.args)
    call.args.end()
    lifted = call.node.resume(room)
    left = call.afterwards(call.node.stops) or []
    rooms = ", ".join(dict.fromkeys(each.room for each in lifted))
    line = f"resumed {one_line(rooms)}" if lifted else "no stop to lift; turns count from nothing again"
    call.confirm(lifted, lambda: "\n".join([line, *map(render.stop, left)]))


def _room(args: Arguments) -> str | None:
    """A first word like `#name` means the channel, as it does in `send`."""
    words, channel = args.words, args.value("--channel")
    if channel is not None:
        return "#" + channel.removeprefix("#")
    if words and words[0][:1] == "#" and words[0][1:2].isalpha() and is_name(words[0][1:]):
        return words.pop(0)
    return None
