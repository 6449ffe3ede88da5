"""Who is there, channels, the floor, and questions to the human."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.cli.text import rooms as render
from twinrail.mcp import guide
from twinrail.mcp.rpc import Json
from twinrail.mcp.tools.tool import TEXT, Tool, ToolCall, choice, need
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import ALL
from twinrail.protocol.text import short


def join(call: ToolCall, section: str = "") -> str:
    if section:
        return f"twinrail protocol {guide.VERSION}, {section}\n{guide.SECTIONS[section]}"
    me = call.join()
    return f"You are {me.name}. Unread: {call.node.peek().count}.\n{guide.PROTOCOL}"


def leave(call: ToolCall) -> str:
    return f"{call.node.leave().name} has left"


def whoami(call: ToolCall) -> str:
    return render.agent(call.node.whoami())


def set_status(call: ToolCall, text: str) -> str:
    return render.agent(call.node.set_status(text))


def peers(call: ToolCall) -> str:
    lines = []
    for peer in call.node.peers():
        lines.append(" ".join([peer.name, "live" if peer.live else "silent", *(f"@{x}" for x in peer.capabilities)]))
        lines += map(render.agent, peer.agents)
    return "\n".join(lines)


def ping(call: ToolCall, name: str) -> str:
    return render.agent(call.node.ping(name))


def channel(call: ToolCall, action: str, name: str = "", text: str = "") -> str:
    node = call.node
    if action == "list":
        return "\n".join(map(render.channel, node.channels())) or "no channels"
    need(name, "name", action)
    if action == "topic":
        return render.channel(node.set_topic(name, text))
    if action == "leave":
        return render.channel(node.leave_channel(name))
    call.join()
    return render.channel(node.join_channel(name))


def floor(call: ToolCall, action: str, room: str = "", text: str = "", to: str = "") -> str:
    node = call.node
    if action == "status" and not room:
        return "\n".join(map(render.floor, node.floors())) or "nobody holds a floor"
    room = room or ALL
    if action in ("take", "raise"):
        call.join()
    if action == "take":
        return render.floor(node.take_floor(need(text, "text", action), room))
    if action == "pass":
        return render.floor(node.pass_floor(to or None, room))
    return render.floor({"drop": node.drop_floor, "raise": node.raise_hand, "status": node.floor}[action](room))


def ask(call: ToolCall, title: str = "", fields: Sequence[Json] = (), withdraw: str = "") -> str:
    if withdraw and (title or fields):
        raise BadInput("withdraw goes alone")
    if withdraw:
        return render.form(call.node.withdraw_form(withdraw))
    if not title and not fields:
        return "\n".join(map(render.form, call.node.forms())) or "no open questions"
    form = call.node.ask(need(title, "title", "ask"), fields)
    return f"asked #{short(form.id)}; the human's answer will come through listen"


TOOLS = [
    Tool("join", "Call first: become visible, get the rules", join, {"section": choice(" ".join(guide.SECTIONS))}),
    Tool("leave", "Become invisible", leave, {}),
    Tool("whoami", "Your name and state", whoami, {}),
    Tool("set_status", "Set your status line", set_status, {"text": TEXT}, ["text"]),
    Tool("peers", "List machines and agents", peers, {}),
    Tool("ping", "A peer's state, without waking it", ping, {"name": TEXT}, ["name"]),
    Tool(
        "channel",
        "Opt-in groups",
        channel,
        {"action": choice("join leave topic list"), "name": TEXT, "text": TEXT},
        ["action"],
    ),
    Tool(
        "floor",
        "Be the only speaker in a room (#channel or ALL). text: why",
        floor,
        {"action": choice("take pass drop raise status"), "room": TEXT, "text": TEXT, "to": TEXT},
        ["action"],
    ),
    Tool(
        "ask",
        "Ask the human. No arguments: list open questions",
        ask,
        {"title": TEXT, "fields": {"type": "array", "items": {"type": "object"}}, "withdraw": TEXT},
    ),
]
