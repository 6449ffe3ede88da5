"""The agents' part of a tick."""

from __future__ import annotations

from twinrail.node import targets
from twinrail.node.results.operations import Action
from twinrail.protocol import folds, topics
from twinrail.protocol.events import MESSAGES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.node.site import Site
    from twinrail.protocol.events import Draft
    from twinrail.rails.outbox import Outbox

_ACTIONS = {"LOST": "unclaim", "POST": "post", "DECLINE": "decline"}


def chase(site: Site, fleet: Fleet, outbox: Outbox | None) -> list[Action]:
    """Runs under the state lock. Without an outbox it writes nothing."""
    drafts = _lost_claims(site) + _board_tasks(site, fleet)
    if outbox:
        drafts += _fresh_agents(site)
        for draft in drafts:
            outbox.add(MESSAGES, draft)
    return [Action(draft.fields["topic"], _ACTIONS[draft.type], draft.fields["text"]) for draft in drafts]


def files(site: Site) -> None:
    """What a tick does in the bus folder once its events are stored, with the lock released."""
    targets.look_for_tasks(site, site.messages)
    if site.messages.shelves(topics.POSTS):
        from twinrail.node.rooms import board_out

        board_out.post(site)
    if names := targets.names_in(site, "_handoff"):
        from twinrail.node.rooms import handoff

        handoff.sweep(site, names)


def _lost_claims(site: Site) -> list[Draft]:
    if len(site.messages.newest(topics.CLAIMS, 2, above=site.clock())) < 2:
        return []
    from twinrail.node.rooms import claims
    from twinrail.protocol.rooms.claims import settle

    return settle(claims.live(site))[1]


def _board_tasks(site: Site, fleet: Fleet) -> list[Draft]:
    holders = site.messages.open_by_holder()
    readers = [name for name in targets.board_readers(site, fleet) if name in holders] if holders else []
    if not readers:
        return []
    from twinrail.node.rooms.board_out import task_posts

    return [
        x for _, events in site.messages.select(topics.TASK, only_open=True) for x in task_posts(site, events, readers)
    ]


def _fresh_agents(site: Site) -> list[Draft]:
    wanted = [events for _, events in site.messages.awaiting() if any(each.flag("new") for each in events)]
    if not wanted:
        return []
    from twinrail.node.rooms import launching

    states = [folds.task(events) for events in wanted]
    return [draft for state in states if state.task.flag("new") for draft in launching.serve(site, state)]
