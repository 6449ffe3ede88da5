"""Agents, floors, forms, claims and the transcript as text."""

from __future__ import annotations

from twinrail.protocol.text import fenced, one_line, short
from twinrail.text.parts import sender, time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.browse.views import Said, Transcript
    from twinrail.node.mail.views import Stop
    from twinrail.node.rooms.views import Agent, Channel, Claim, Floor, Form
    from twinrail.protocol.rooms.forms import Field


def agent(agent: Agent) -> str:
    if not agent.joined:
        return f"{agent.name}  not joined"
    state = f"quiet since {time(agent.last_seen)}" if agent.state == "quiet" and agent.last_seen else agent.state
    place = f"{agent.folder} ({agent.branch})" if agent.branch else agent.folder
    parts = (agent.name, state, place, " ".join(agent.channels), agent.status and f'"{agent.status}"')
    return "  ".join(one_line(part, 400) for part in parts if part)


def channel(channel: Channel) -> str:
    head = one_line(f"{channel.name}: {', '.join(channel.members) or 'no members'}", 2000)
    return f"{head}\n{fenced(channel.topic)}" if channel.topic else head


def floor(floor: Floor) -> str:
    if floor.holder is None:
        return f"the floor of {one_line(floor.room)} is free"
    head = one_line(f"{floor.holder} holds the floor of {floor.room} until {time(floor.expires or '')}")
    hands = [f"hands: {one_line(', '.join(floor.hands), 2000)}"] if floor.hands else []
    return "\n".join([head, fenced(floor.reason), *hands])


def stop(stop: Stop) -> str:
    head = f"[STOPPED] {one_line(stop.room)} by {one_line(stop.by)} {time(stop.ts)}"
    return f"{head}\n{fenced(stop.reason)}" if stop.reason else head


def form(form: Form) -> str:
    askers = one_line(", ".join(form.askers) or "nobody")
    lines = [f"[{form.status.upper()}] #{short(form.id)} from {askers} {time(form.ts)}", fenced(form.title)]
    for field in form.fields:
        lines += _field(field)
        if answer := (form.answers or {}).get(field.name):
            lines += ["answered:", fenced(answer if isinstance(answer, str) else "\n".join(answer))]
    return "\n".join([*lines, *(["reason:", fenced(form.reason)] if form.reason else [])])


def _field(field: Field) -> list[str]:
    traits = [field.type, *["required"] * field.required, *["or any other answer"] * field.allow_other]
    label = [] if field.label == field.name else [fenced(field.label)]
    return [f"{field.name} ({', '.join(traits)})", *label, *(fenced(f"- {option}") for option in field.options)]


def claim(claim: Claim) -> str:
    why = f'  "{one_line(claim.reason)}"' if claim.reason else ""
    return f"{one_line(claim.path, 1000)}  {one_line(claim.holder)}  until {time(claim.expires)}{why}"


def said(said: Said) -> str:
    who = sender(said.from_, said.unverified)
    state = ", ".join(f"{one_line(each.to)} {each.status}" for each in said.receipts) or said.status
    return f"{said.kind} #{short(said.id)} {who} -> {one_line(said.to)} {time(said.ts)} [{state}]\n{fenced(said.text)}"


def transcript(page: Transcript) -> str:
    """Oldest first, so that the newest is next to the prompt."""
    return "\n\n".join(map(said, reversed(page.entries))) or "nothing was said"
