"""What people read of a decision's event."""

from __future__ import annotations

from twinrail.protocol import decision as d
from twinrail.protocol.text import HEADLINE_CHARS, one_line, shell_word, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.events import Event


def describe(event: Event) -> str:
    subject = f'"{one_line(event.text("subject"), HEADLINE_CHARS)}"'
    said = one_line(event.text("text") or event.text("proof"), HEADLINE_CHARS)
    if event.type == "PROPOSE":
        return f"PROPOSE tier {d.tier_of(event)} {subject}"
    if event.type == "ESCALATE":
        return question(event)
    kind = "DENIED by the human" if event.flag("human") else "SETTLED by the human" if event.text("stands") else ""
    return f"{kind or event.type}{' (override)' if event.flag('override') else ''} {subject}{said and ': '}{said}"


def commands(topic: str, position: str, conflict: bool, needs_key: bool) -> tuple[str, str]:
    """How to say yes, and no. Naming the position keeps a yes from reaching a counter that came after the question."""
    name, key = shell_word(short(topic)), " --key FILE" if needs_key else ""
    if conflict:
        return f"twinrail settle {name} MACHINE{key}", ""
    return (
        f"twinrail approve {name} REASON --position {shell_word(position[:8])}{key}",
        f"twinrail deny {name} REASON{key}",
    )


def question(event: Event) -> str:
    """An escalation that can be answered without opening anything else: what, who, why, and how."""
    topic, conflict, code = d.proposal_id(event), event.text("cause") == d.RIVALS, one_line(event.text("reply"), 64)
    yes, no = commands(topic, event.text("position"), conflict, event.flag("needs_key"))
    if conflict:
        how = f"Name the one that stands: {yes}"
    elif event.flag("committed"):
        how = f"It is already committed; see: twinrail status {shell_word(short(topic))}"
    else:
        how = f"Reply ok {code} or no {code}. At a terminal, yes: {yes}. No: {no}" if code else f"Yes: {yes}. No: {no}"
    subject, proposal = one_line(event.text("subject")), one_line(event.text("proposal"), 720)
    what = f'"{proposal}"' if proposal.startswith(subject.removesuffix("...")) else f'"{proposal}" (on "{subject}")'
    return f"ESCALATE {event.text('author')} proposes {what}. Why you: {one_line(event.text('text'), 500)}. {how}"
