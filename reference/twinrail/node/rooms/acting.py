"""The frame of a verb in the message ledger."""

from __future__ import annotations

from twinrail.protocol import topics
from twinrail.protocol.events import MESSAGES, Draft
from twinrail.protocol.names import inbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from twinrail.node.site import Site
    from twinrail.protocol.events import Event
    from twinrail.rails.outbox import Outbox

    Steps = Callable[[Outbox], Iterable[Draft]]


def act(site: Site, steps: Steps, *, quiet: bool = False, look: bool = True) -> list[Event]:
    """Read, guard and write under one lock. The index then holds what was written."""

    def compose(outbox: Outbox) -> None:
        site.messages.refresh()
        for draft in list(steps(outbox)):
            outbox.add(MESSAGES, draft)

    if look:
        site.look(site.messages)
    events = site.send(compose, quiet=quiet).events.get(MESSAGES, [])
    if events:
        site.messages.refresh()
    return events


def draft(site: Site, kind: str, *after: Event | None, **fields: object) -> Draft:
    return Draft(kind, {"agent": site.agent, **fields}, [event for event in after if event])


def me(site: Site) -> str:
    return inbox(site.me, site.agent)


def memberships(site: Site, name: str = "") -> list[Event]:
    """The MEMBER events in force, for one inbox or all."""
    prefix = f"{topics.MEMBER}{name} " if name else topics.MEMBER
    return [event for event in site.messages.currents(prefix) if event.flag("present")]
