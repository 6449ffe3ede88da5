"""Getting questions to the human, and their replies back."""

from __future__ import annotations

from twinrail.protocol.topics import UNHEARD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.ledger.log import Log
    from twinrail.node.results.operations import Action
    from twinrail.node.site import Site
    from twinrail.protocol.events import Draft
    from twinrail.rails.outbox import Outbox

_HANDED_OVER = "handed-over"
_LOOK_BACK_BYTES = 256 * 1024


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
    return actions


def hand_over(site: Site, fleet: Fleet, outbox: Outbox) -> None:
    """Leave this machine's alerts that no channel of its own will post for the tick of a machine that has one.

    They are looked for in the logs, so that a crash cannot come between an alert and this. Call it last.
    """
    mute, written = not site.bus.will_alert(), sum(map(len, outbox.events.values()))
    logs = {f"{name}.recovered": ledger.recovered for name, ledger in site.ledgers.items()}
    logs.update({f"{name}.journal": ledger.journal for name, ledger in site.ledgers.items()})
    ends = {name: log.end() for name, log in logs.items() if log.size()}
    before = site.state.load(_HANDED_OVER) if ends else {}
    for name, end in ends.items():
        noted = before.get(name)
        start = noted if type(noted) is int and noted <= end else max(0, end - _LOOK_BACK_BYTES)
        if start < end and (mute or name.endswith("recovered")) and _may_hold_alerts(logs[name], start, end):
            from twinrail.node import relaying

            if not relaying.leave_stretch(site, fleet, outbox, name, logs[name].after(start, end), first=not before):
                ends[name] = start
    if mute and written:
        from twinrail.node import relaying

        relaying.leave_new(site, outbox)
    if ends != before and written == sum(map(len, outbox.events.values())):
        site.state.jot(_HANDED_OVER, ends)


def _may_hold_alerts(log: Log, start: int, end: int) -> bool:
    """Spares most ticks the parsing."""
    data = log.files.read(log.path, start, min(end - start, _LOOK_BACK_BYTES))
    return end - start > len(data) or any(sign in data for sign in (b'"human":', b'"committed":', b'"FORM"'))


def for_sending(site: Site, draft: Draft) -> Draft:
    """A question from a machine with no alert channel says so, and the tick of one that has one passes it on."""
    if draft.type != "ESCALATE" or site.bus.will_alert():
        return draft
    return draft.replace(fields={**draft.fields, "unheard": True})
