"""Alerts that no channel of their own machine will post: it has none, or has lost its place in its journal."""

from __future__ import annotations

from twinrail.node import episodes
from twinrail.node.results.operations import Action
from twinrail.protocol import topics
from twinrail.protocol.events import MESSAGES, Draft
from twinrail.protocol.headline import headline, needs_human
from twinrail.protocol.mail import MAX_TOPICS_PER_EVENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.node.site import Site
    from twinrail.protocol.events import Event
    from twinrail.rails.outbox import Outbox

_RECALLED_BYTES = 256 * 1024
_RECALLED_ALERTS = 20


def hand_over(site: Site, outbox: Outbox) -> None:
    """Leave what a machine with no alert channel has just written for the tick of one that has."""
    alerts = [(ledger, event) for ledger, events in outbox.events.items() for event in events if _said_once(event)]
    _leave(site, outbox, alerts, "")


def recall(site: Site, outbox: Outbox, ledger: str, start: int, end: int) -> None:
    """Do the same for the last alerts in a stretch of the recovered log. Nothing says whether they went out."""
    log = site.ledgers[ledger].recovered
    found = [(ledger, event) for event, _ in log.after(max(start, end - _RECALLED_BYTES), end) if _said_once(event)]
    _leave(site, outbox, found[-_RECALLED_ALERTS:], f" (perhaps a repeat: {site.me} lost its local state)")


def pass_on(site: Site, outbox: Outbox | None, unheard: Sequence[tuple[str, list[Event]]]) -> list[Action]:
    """One message a tick. It names their topics, so every machine can tell that it was sent."""
    lines = {topic: min(event.text("line") for event in events) for topic, events in unheard[:MAX_TOPICS_PER_EVENT]}
    lead = f"{len(lines)} passed on (see `twinrail log`)"
    if outbox:
        text = f"{lead}: " + "\n".join(lines.values())
        outbox.add(MESSAGES, Draft("NOTICE", {"topic": site.new_id(), "topics": [*lines], "human": True, "text": text}))
    return [Action(topic, "alert", line) for topic, line in lines.items()]


def _said_once(event: Event) -> bool:
    """`asks` comes back to a decision that is not committed anyway, and news of an outage does not keep."""
    if event.type == "ESCALATE":
        return event.flag("committed")
    outage = "rail" in event.fields or any(topic.startswith(episodes.MARKER) for topic in event.texts("topics"))
    return needs_human(event) and not outage


def _leave(site: Site, outbox: Outbox, alerts: Sequence[tuple[str, Event]], remark: str) -> None:
    named = {f"{topics.UNHEARD_MARKER}{event.hash[:16]}": headline(ledger, event) for ledger, event in alerts}
    known = site.messages.load(list(named)) if named else {}
    for topic, line in named.items():
        if topic not in known:
            outbox.add(MESSAGES, Draft("UNHEARD", {"topic": topic, "line": line + remark}))
