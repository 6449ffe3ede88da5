"""What comes off a rail."""

from __future__ import annotations

from twinrail.fleet import presence
from twinrail.ledger.lines import parse
from twinrail.node.signs import keep as keep_signs
from twinrail.protocol.events import DECISIONS, MESSAGES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.site import Site
    from twinrail.protocol.events import Event
    from twinrail.rails.rail import Haul, Rail


def keep(site: Site, rail: Rail, haul: Haul) -> None:
    """What comes off a rail passes the same checks as what comes from the folder."""
    events: dict[str, list[Event]] = {}
    signs = []
    for parcel in haul.parcels:
        if parcel.ledger in site.ledgers:
            event, damage = parse(parcel.line) if b"\n" not in parcel.line else (None, None)
            if event and not damage:
                events.setdefault(parcel.ledger, []).append(event)
            else:
                site.warn(f"an event from the {rail.name} rail is skipped: {damage or 'it is not one line'}")
        elif sign := presence.parse(parcel.line.decode(errors="replace")):
            signs.append(sign)
    for name in (MESSAGES, DECISIONS):
        if name in events:
            site.ledgers[name].refresh(events[name])
    if haul.talk and site.records_replies():
        from twinrail.node import replies

        replies.keep(site, site.book().keyring, haul.talk)
    if signs:
        keep_signs(site, signs)
