"""Claiming paths, and telling whoever lost one."""

from __future__ import annotations

import os

from twinrail.node.decisions import clean
from twinrail.node.results.rooms import Claim
from twinrail.node.rooms import gate, project
from twinrail.node.rooms.acting import act, draft, me
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.events import format_time
from twinrail.protocol.mail import author
from twinrail.protocol.rooms import claims as rules
from twinrail.protocol.rooms.pace import Held
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.node.site import Site
    from twinrail.protocol.events import Draft, Event
    from twinrail.rails.outbox import Outbox

MAX_PATHS = 100
_MAX_LIVE = 5000


def claim(site: Site, paths: Sequence[str], reason: str, minutes: float) -> list[Claim]:
    scopes, reason = _scopes(site, paths), one_line(clean(site, reason, "the reason", required=False))
    if not 0 < len(scopes) <= MAX_PATHS:
        raise BadInput(f"name 1 to {MAX_PATHS} paths; a folder covers all that is in it")
    if not 0 < minutes <= rules.MAX_LEASE_MIN:
        raise BadInput(f"a claim lasts more than 0 and at most {rules.MAX_LEASE_MIN} minutes")

    def steps(_: Outbox) -> list[Draft]:
        gate.unless_stopped(site)
        (winners, losses), now = rules.settle(live(site)), format_time(site.clock())
        own = {rules.key(each.text("path")): each for each in winners if author(each) == me(site)}
        drafts = releases(site, [own[key] for key in scopes if key in own])
        for key, path in scopes.items():
            if rival := rules.rival(winners, me(site), path):
                raise _taken(_view(rival))
            since, text = (own[key].text("since"), reason or own[key].text("text")) if key in own else (now, reason)
            drafts.append(draft(site, "CLAIM", path=path, text=text, since=since, lease_min=minutes))
        gate.spend(site)
        return losses + drafts

    return [_view(event) for event in act(site, steps) if event.type == "CLAIM"]


def release(site: Site, paths: Sequence[str]) -> list[Claim]:
    """A folder releases the claims within it."""
    scopes = _scopes(site, paths)
    found: list[Event] = []

    def steps(_: Outbox) -> list[Draft]:
        own = {each: rules.key(each.text("path")) for each in mine(site)}
        for key, path in scopes.items():
            wider = [each.text("path") for each, held in own.items() if key.startswith(held)]
            if wider and not any(held.startswith(key) for held in own.values()):
                raise NotFound(f"{path} is a part of your claim on {wider[0]}; release that, and claim the rest")
        found.extend(each for each, held in own.items() if not scopes or held.startswith(tuple(scopes)))
        return releases(site, found)

    act(site, steps)
    return sorted(map(_view, found), key=lambda each: each.path)


def listed(site: Site) -> list[Claim]:
    tell_losers(site)
    return sorted(map(_view, rules.settle(live(site))[0]), key=lambda each: (each.path, each.id))


def tell_losers(site: Site) -> None:
    if rules.settle(live(site))[1]:
        act(site, lambda _: rules.settle(live(site))[1], look=False)


def live(site: Site) -> list[Event]:
    return site.messages.newest(topics.CLAIMS, _MAX_LIVE, above=site.clock())


def mine(site: Site) -> list[Event]:
    return [each for each in live(site) if author(each) == me(site)]


def releases(site: Site, claims: Sequence[Event]) -> list[Draft]:
    return [draft(site, "RELEASE", each, topic=each.id) for each in claims]


def _scopes(site: Site, paths: Sequence[str]) -> dict[str, str]:
    """A full path within the project that this process works in becomes a relative one, as on other machines."""
    found = []
    for path in map(os.fspath, [paths] if isinstance(paths, str) else paths):
        if os.path.isabs(path):
            top = os.path.join(project.root(site, os.getcwd()) or os.getcwd(), "")
            inside = os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(top))
            path = path[len(top) :] or "." if inside else path
        found.append(rules.scope(path))
    return {rules.key(path): path for path in found}


def _taken(claim: Claim) -> Held:
    why = f' ("{one_line(claim.reason)}")' if claim.reason else ""
    message = (
        f"{one_line(claim.holder)} has claimed {one_line(claim.path)}{why} until {claim.expires[:16]}Z; "
        "work elsewhere, or ask for its release"
    )
    return Held("claimed", message, {"path": claim.path, "holder": claim.holder, "expires": claim.expires})


def _view(event: Event) -> Claim:
    return Claim(event.id, event.text("path"), author(event), event.text("text"), format_time(rules.expires_s(event)))
