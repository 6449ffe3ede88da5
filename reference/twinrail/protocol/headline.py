"""The one line that people read for an event: who, to whom, what, and the id."""

from __future__ import annotations

from twinrail.protocol import decision as d
from twinrail.protocol.decision_headline import describe
from twinrail.protocol.events import DECISIONS
from twinrail.protocol.names import ALL, HUMAN, inbox
from twinrail.protocol.text import HEADLINE_CHARS, one_line, short

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.events import Event


def needs_human(event: Event) -> bool:
    return event.type in ("ESCALATE", "FORM") or (event.type == "NOTICE" and event.flag("human"))


def headline(ledger: str, event: Event) -> str:
    """Empty for bookkeeping, which nobody wants to read."""
    what = describe(event) if ledger == DECISIONS else _message(event)
    if not what:
        return ""
    to = HUMAN if needs_human(event) else event.text("to") or ", ".join(event.texts("to")) or ALL
    topic = d.proposal_id(event) if ledger == DECISIONS else event.text("topic") or event.id
    return f"{one_line(inbox(event.actor, event.text('agent')))} -> {one_line(to)}: {what} #{short(topic)}"


def _message(event: Event) -> str:
    text = one_line(event.text("text"), HEADLINE_CHARS)
    if "origin" in event.fields:
        return ""
    if event.type in ("MSG", "NOTICE", "LOST"):
        return f"HANDOFF {text}" if "file" in event.fields else text
    if event.type == "FORM":
        return f"ASKS {text} (see `twinrail forms`)"
    if event.type in ("STOP", "RESUME", "ANSWER"):
        return f"{event.type} {text}".rstrip()
    if event.type == "FLOOR":
        return one_line(f"FLOOR {event.text('action')} {event.text('holder')} {text}", HEADLINE_CHARS)
    if event.type == "ACK":
        return "" if event.flag("renewal") else "ACK"
    if event.type == "RESULT":
        return f"RESULT ({'late, ' if event.flag('late') else ''}{'failed' if event.flag('failed') else 'done'}) {text}"
    if event.type == "MOVE":
        return f'MOVE "{one_line(event.text("subject"))}": {text}'
    return f"{event.type} {text}" if event.type in ("TASK", "REMIND", "DECLINE") else ""
