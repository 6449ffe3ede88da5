"""Getting questions to the human, and their replies back."""

from __future__ import annotations

from twinrail.protocol.topics import UNHEARD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.node.results.operations import Action
    from twinrail.node.site import Site
    from twinrail.protocol.events import Draft
    from twinrail.rails.outbox import Outbox

_RECALLED = "recalled"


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
    if speaks and site.bus.has_alerts():
        from twinrail.node import relaying
        from twinrail.node.rooms import form_alerts

        actions += form_alerts.pass_on(site, outbox)
        if unheard := list(site.messages.select(UNHEARD, only_open=True)):
            actions += relaying.pass_on(site, outbox, unheard)
    if outbox:
        _recall(site, fleet, outbox)
    return actions


def _recall(site: Site, fleet: Fleet, outbox: Outbox) -> None:
    """Events in this machine's name that it did not write come from a lost local state, unless it has a twin."""
    ends = {name: size for name, ledger in site.ledgers.items() if (size := ledger.recovered.size())}
    if ends and ends != (starts := site.state.load(_RECALLED)):
        from twinrail.fleet.installation import has_twin
        from twinrail.node import relaying

        for name, end in () if has_twin(fleet) else ends.items():
            relaying.recall(site, outbox, name, start if type(start := starts.get(name)) is int else 0, end)
        # Only once nothing is left to store, so that a crash cannot come between the two.
        if not outbox.events:
            site.state.jot(_RECALLED, ends)


def hand_over(site: Site, outbox: Outbox) -> None:
    """Call it last, once all that may need the human is in the outbox."""
    kinds = {event.type for events in outbox.events.values() for event in events}
    if kinds & {"ESCALATE", "NOTICE"} and not site.bus.will_alert():
        from twinrail.node import relaying

        relaying.hand_over(site, outbox)


def for_sending(site: Site, draft: Draft) -> Draft:
    """A question from a machine with no alert channel says so, and the tick of one that has one passes it on."""
    if draft.type != "ESCALATE" or site.bus.will_alert():
        return draft
    return draft.replace(fields={**draft.fields, "unheard": True})
