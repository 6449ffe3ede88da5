"""The agents' part of a tick."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.node.results.operations import Action
    from twinrail.node.site import Site
    from twinrail.rails.outbox import Outbox


def chase(site: Site, fleet: Fleet, outbox: Outbox | None, speaks: bool) -> list[Action]:
    """Runs under the state lock. Without an outbox it writes nothing. `speaks` says that this tick calls the human."""
    return []
