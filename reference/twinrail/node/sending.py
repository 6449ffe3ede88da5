"""The way of a message: who it is for, an agent's guards, the ledger, and the board."""

from __future__ import annotations

from twinrail.node import targets
from twinrail.protocol.events import MESSAGES, Draft
from twinrail.protocol.names import inbox, is_group, machine_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from twinrail.node.site import Site
    from twinrail.rails.outbox import Outbox


class Audience:
    __slots__ = ("board", "recipients", "to")

    def __init__(self, to: str, recipients: list[str], board: list[str]) -> None:
        self.to, self.recipients, self.board = to, recipients, board


def audience(site: Site, target: str, *, force: bool) -> Audience:
    to, found, board = targets.resolve(site, target, force=force)
    if to[0] == "#":
        return Audience(to, [name for name in found if name != inbox(site.me, site.agent)], [])
    others = [name for name in found if name != site.me] if is_group(to) else []
    return Audience(to, others, [machine_of(name) for name in found if machine_of(name) in board])


def message(site: Site, audience: Audience, text: str, **more: object) -> Draft:
    fields = {"to": audience.to, "text": text, "agent": site.agent, "recipients": audience.recipients, **more}
    if audience.board:
        fields["board"] = audience.board
    return Draft("MSG", fields)


def send(site: Site, drafts: Sequence[Draft], *, look: bool = False, ready: Callable[[], None] | None = None) -> Outbox:
    """`ready` is called once the guards are passed. A script's message touches no index, except for the board."""
    if site.agent:
        from twinrail.node.rooms import gate, pulse

    def compose(outbox: Outbox) -> None:
        if site.agent and drafts:
            site.messages.refresh()
            turn = gate.speak(site, outbox, [draft.fields["to"] for draft in drafts])
            for draft in drafts:
                draft.fields["turn"] = turn
        if ready:
            ready()
        for draft in drafts:
            outbox.add(MESSAGES, draft)

    # A key that does not count may have been trusted since the last look.
    if look or site.agent or ((book := site.keys()) and book.lacks_own_key()):
        site.look(site.messages)
    outbox = site.send(compose)
    if any("board" in draft.fields for draft in drafts):
        from twinrail.node.rooms import board_out

        outbox.rails = {**outbox.rails, "board": "ok" if board_out.post(site) else "down"}
    if site.agent:
        pulse.beat(site)
    return outbox
