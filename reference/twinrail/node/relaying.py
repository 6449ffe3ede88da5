"""Alerts that no channel of their own machine will post: it has none, or has lost its place in its journal."""

from __future__ import annotations

from twinrail.fleet.installation import has_twin
from twinrail.node import episodes
from twinrail.node.results.operations import Action
from twinrail.protocol import topics
from twinrail.protocol.decision import RIVALS
from twinrail.protocol.events import MESSAGES, Draft, format_time
from twinrail.protocol.headline import headline, needs_human
from twinrail.protocol.text import HEADLINE_CHARS, one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.site import Site
    from twinrail.protocol.events import Event
    from twinrail.rails.outbox import Outbox

_RECALLED_ALERTS = 20
_NOTICES_PER_TICK = 5
_LEAD = "passed on: "


def leave_new(site: Site, outbox: Outbox) -> None:
    """For a machine with no alert channel: the alerts that this tick is writing."""
    for ledger, events in list(outbox.events.items()):
        _leave(site, outbox, ledger, [event for event in events if _said_once(event)], doubtful=False)


def leave_stretch(
    site: Site, fleet: Fleet, outbox: Outbox, log: str, events: Iterable[tuple[Event, int]], *, first: bool
) -> bool:
    """The alerts in a part of the journal or the recovered log. False if it is too early to say.

    Of the `first` part of a journal, as of all that was recovered, nothing says whether it went out.
    """
    ledger, _, kind = log.partition(".")
    forged = site.ledgers[ledger].distrusted(site.me)
    alerts = [event for event, _ in events if _said_once(event) and not forged(event)]
    if kind == "journal":
        _leave(site, outbox, ledger, [event for event in alerts if event.type != "FORM"], doubtful=first)
    elif has_twin(fleet):
        # What a twin writes is recovered too, and the twin posts it.
        return False
    else:
        _leave(site, outbox, ledger, alerts, doubtful=True)
    return True


def pass_on(site: Site, outbox: Outbox | None, unheard: Sequence[tuple[str, list[Event]]]) -> list[Action]:
    """Oldest first, as many in a notice as a chat line holds. It names their topics, which closes them."""
    room = HEADLINE_CHARS - len(_LEAD)
    notices: list[dict[str, str]] = []
    for topic, events in sorted(unheard, key=lambda row: (min(event.time_s for event in row[1]), row[0])):
        line = one_line(min(event.text("line") for event in events), room - 10)
        if not notices or sum(len(each) + 6 for each in (*notices[-1].values(), line)) > room:
            if len(notices) == _NOTICES_PER_TICK:
                break
            notices.append({})
        notices[-1][topic] = line
    for lines in notices:
        if outbox:
            text = _LEAD + "\n".join(lines.values())
            outbox.add(
                MESSAGES, Draft("NOTICE", {"topic": site.new_id(), "topics": [*lines], "human": True, "text": text})
            )
    return [Action(topic, "alert", line) for lines in notices for topic, line in lines.items()]


def _said_once(event: Event) -> bool:
    """`asks` comes back to an open question anyway, and news of an outage does not keep."""
    if event.type == "ESCALATE":
        return event.flag("committed") and event.text("cause") != RIVALS
    outage = "rail" in event.fields or any(topic.startswith(episodes.MARKER) for topic in event.texts("topics"))
    return needs_human(event) and not outage


def _leave(site: Site, outbox: Outbox, ledger: str, alerts: Sequence[Event], *, doubtful: bool) -> None:
    alerts = alerts[-_RECALLED_ALERTS:] if doubtful else alerts
    named = {f"{topics.UNHEARD_MARKER}{event.hash[:16]}": event for event in alerts}
    known = site.messages.load(list(named)) if named else {}
    for topic, event in named.items():
        if topic not in known:
            remark = f"(perhaps a repeat, from {format_time(event.time_s)[:10]}) " if doubtful else ""
            outbox.add(MESSAGES, Draft("UNHEARD", {"topic": topic, "line": remark + headline(ledger, event)}))
