"""Alerts that no channel of their own machine will post: it has none, or has lost its place in its journal."""

from __future__ import annotations

from twinrail.fleet.installation import has_twin
from twinrail.node import episodes
from twinrail.node.results.operations import Action
from twinrail.protocol import topics
from twinrail.protocol.decision import RIVALS
from twinrail.protocol.events import MESSAGES, Draft
from twinrail.protocol.headline import headline, needs_human
from twinrail.protocol.mail import MAX_TOPICS_PER_EVENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.site import Site
    from twinrail.protocol.events import Event
    from twinrail.rails.outbox import Outbox

_RECALLED_ALERTS = 20


def leave_new(site: Site, outbox: Outbox) -> None:
    """For a machine with no alert channel: the alerts that this tick is writing."""
    for ledger, events in list(outbox.events.items()):
        _leave(site, outbox, ledger, [event for event in events if _said_once(event)], "")


def leave_stretch(site: Site, fleet: Fleet, outbox: Outbox, log: str, events: Iterable[tuple[Event, int]]) -> bool:
    """The alerts in a part of the journal, or the last that were recovered. False if it is too early to say."""
    ledger, _, kind = log.partition(".")
    alerts = [event for event, _ in events if _said_once(event)]
    if kind == "journal":
        _leave(site, outbox, ledger, [event for event in alerts if event.type != "FORM"], "")
    elif has_twin(fleet):
        # What a twin writes is recovered too, and the twin posts it.
        return False
    else:
        _leave(site, outbox, ledger, alerts[-_RECALLED_ALERTS:], f" (perhaps a repeat: {site.me} lost its local state)")
    return True


def pass_on(site: Site, outbox: Outbox | None, unheard: Sequence[tuple[str, list[Event]]]) -> list[Action]:
    """One message a tick. It names their topics, so every machine can tell that it was sent."""
    lines = {topic: min(event.text("line") for event in events) for topic, events in unheard[:MAX_TOPICS_PER_EVENT]}
    lead = f"{len(lines)} passed on (see `twinrail log`)"
    if outbox:
        text = f"{lead}: " + "\n".join(lines.values())
        outbox.add(MESSAGES, Draft("NOTICE", {"topic": site.new_id(), "topics": [*lines], "human": True, "text": text}))
    return [Action(topic, "alert", line) for topic, line in lines.items()]


def _said_once(event: Event) -> bool:
    """`asks` comes back to an open question anyway, and news of an outage does not keep."""
    if event.type == "ESCALATE":
        return event.flag("committed") and event.text("cause") != RIVALS
    outage = "rail" in event.fields or any(topic.startswith(episodes.MARKER) for topic in event.texts("topics"))
    return needs_human(event) and not outage


def _leave(site: Site, outbox: Outbox, ledger: str, alerts: Sequence[Event], remark: str) -> None:
    named = {f"{topics.UNHEARD_MARKER}{event.hash[:16]}": headline(ledger, event) for event in alerts}
    known = site.messages.load(list(named)) if named else {}
    for topic, line in named.items():
        if topic not in known:
            outbox.add(MESSAGES, Draft("UNHEARD", {"topic": topic, "line": line + remark}))
