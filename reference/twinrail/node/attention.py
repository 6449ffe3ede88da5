"""The human's part of a tick."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.node.results.operations import Action
    from twinrail.node.site import Site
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
