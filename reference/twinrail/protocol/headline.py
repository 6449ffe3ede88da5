"""The one line that people read for an event: who, to whom, what, and the id."""

from __future__ import annotations

from twinrail.protocol import decision as d
from twinrail.protocol.events import DECISIONS
from twinrail.protocol.names import ALL, HUMAN, inbox
from twinrail.protocol.text import one_line, shell_word, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.events import Event

MAX_TEXT_CHARS = 600


def needs_human(event: Event) -> bool:
    return event.type == "ESCALATE" or (event.type == "NOTICE" and event.flag("human"))


def headline(ledger: str, event: Event) -> str:
    """Empty for bookkeeping, which nobody wants to read."""
    what = _decision(event) if ledger == DECISIONS else _message(event)
    if not what:
        return ""
    to = HUMAN if needs_human(event) else event.text("to") or ", ".join(event.texts("to")) or ALL
    topic = d.proposal_id(event) if ledger == DECISIONS else event.text("topic") or event.id
    return f"{one_line(inbox(event.actor, event.text('agent')))} -> {one_line(to)}: {what} #{short(topic)}"


def _decision(event: Event) -> str:
    subject = f'"{one_line(event.text("subject"), MAX_TEXT_CHARS)}"'
    said = one_line(event.text("text") or event.text("proof"), MAX_TEXT_CHARS)
    if event.type == "PROPOSE":
        return f"PROPOSE tier {d.tier_of(event)} {subject}"
    if event.type == "ESCALATE":
        return question(event)
    kind = "DENIED by the human" if event.flag("human") else "SETTLED by the human" if event.text("stands") else ""
    return f"{kind or event.type}{' (override)' if event.flag('override') else ''} {subject}{said and ': '}{said}"


def question(event: Event) -> str:
    """An escalation that can be answered without opening anything else: what, who, why, and how."""
    name = shell_word(short(d.proposal_id(event)))
    if event.text("cause") == d.RIVALS:
        how = f"Name the one that stands: twinrail settle {name} MACHINE"
    elif event.flag("committed"):
        how = f"It is already committed; see: twinrail status {name}"
    else:
        # Naming the position keeps a yes from reaching a counter that came after the question.
        yes = f"twinrail approve {name} REASON --position {shell_word(event.text('position')[:8])}"
        how = f"Yes: {yes}. No: twinrail deny {name} REASON"
    subject, proposal = one_line(event.text("subject")), one_line(event.text("proposal"), 720)
    what = f'"{proposal}"' if proposal.startswith(subject.removesuffix("...")) else f'"{proposal}" (on "{subject}")'
    return f"ESCALATE {event.text('author')} proposes {what}. Why you: {one_line(event.text('text'), 500)}. {how}"


def _message(event: Event) -> str:
    text = one_line(event.text("text"), MAX_TEXT_CHARS)
    if event.type in ("MSG", "NOTICE"):
        return text
    if event.type == "ACK":
        return "" if event.flag("renewal") else "ACK"
    if event.type == "RESULT":
        return f"RESULT ({'late, ' if event.flag('late') else ''}{'failed' if event.flag('failed') else 'done'}) {text}"
    if event.type == "MOVE":
        return f'MOVE "{one_line(event.text("subject"))}": {text}'
    return f"{event.type} {text}" if event.type in ("TASK", "REMIND", "DECLINE") else ""
