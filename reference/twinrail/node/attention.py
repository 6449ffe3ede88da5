"""Getting questions to the human, and their replies back."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.node.results.operations import Action
    from twinrail.node.site import Site
    from twinrail.protocol.events import Draft
    from twinrail.rails.outbox import Outbox


def chase(site: Site, fleet: Fleet, outbox: Outbox | None, speaks: bool) -> list[Action]:
    """Runs under the state lock. Without an outbox it writes nothing. `speaks` says that this tick calls the human."""
    book, actions = site.keys(), []
    if book and book.keyring.grants_to(site.me):
        from twinrail.node import replies

        actions = replies.record(site, book.keyring, outbox)
    # The index does not hold what was recorded just now, so a reminder waits for the next tick.
    if speaks and not actions and site.decisions.with_the_human():
        from twinrail.node import asks

        actions = asks.remind(site, fleet, outbox)
    return actions


def for_sending(site: Site, draft: Draft) -> Draft:
    """A question from a machine with no alert channel says so, and the tick of one that has one passes it on."""
    if draft.type != "ESCALATE" or site.bus.will_alert():
        return draft
    return draft.replace(fields={**draft.fields, "unheard": True})
