"""Claiming paths, and telling whoever lost one."""

from __future__ import annotations

import os

from twinrail.node.rooms import pace as gate
from twinrail.node.rooms import project
from twinrail.node.rooms.acting import act, draft, looked, me
from twinrail.node.rooms.views import Claim
from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.protocol.events import format_time
from twinrail.protocol.mail.letters import author
from twinrail.protocol.rooms import claims as rules
from twinrail.protocol.rooms.pace import Held
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.node.context import Context
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.events import Draft, Event

MAX_PATHS = 100
_MAX_LIVE = 5000


def claim(context: Context, paths: Sequence[str], reason: str, minutes: float) -> list[Claim]:
    scopes, reason = _scopes(context, paths), one_line(context.clean(reason, "the reason", required=False))
    if not 0 < len(scopes) <= MAX_PATHS:
        raise BadInput(f"name 1 to {MAX_PATHS} paths; a folder covers all that is in it")
    if not 0 < minutes <= rules.MAX_LEASE_MIN:
        raise BadInput(f"a claim lasts more than 0 and at most {rules.MAX_LEASE_MIN} minutes")

    def steps(_: Transaction) -> list[Draft]:
        gate.unless_stopped(context)
        (winners, losses), now = rules.settle(live(context)), format_time(context.clock())
        own = {rules.key(each.legacy_text("path")): each for each in winners if author(each) == me(context)}
        drafts = releases(context, [own[key] for key in scopes if key in own])
        for key, path in scopes.items():
            if rival := rules.rival(winners, me(context), path):
                raise _taken(_view(rival))
            since, text = (own[key].legacy_text("since"), reason or own[key].text) if key in own else (now, reason)
            drafts.append(draft(context, "CLAIM", path=path, text=text, since=since, lease_min=minutes))
        gate.spend(context)
        return losses + drafts

    return [_view(event) for event in act(context, steps) if event.type == "CLAIM"]


def release(context: Context, paths: Sequence[str]) -> list[Claim]:
    """A folder releases the claims within it."""
    scopes = _scopes(context, paths)
    found: list[Event] = []

    def steps(_: Transaction) -> list[Draft]:
        own = {each: rules.key(each.legacy_text("path")) for each in mine(context)}
        for key, path in scopes.items():
            wider = [each.legacy_text("path") for each, held in own.items() if key.startswith(held)]
            if wider and not any(held.startswith(key) for held in own.values()):
                raise NotFound(f"{path} is a part of your claim on {wider[0]}; release that, and claim the rest")
        found.extend(each for each, held in own.items() if not scopes or held.startswith(tuple(scopes)))
        return releases(context, found)

    act(context, steps)
    return sorted(map(_view, found), key=lambda each: each.path)


def listed(context: Context) -> list[Claim]:
    tell_losers(context)
    return sorted(map(_view, rules.settle(live(context))[0]), key=lambda each: (each.path, each.id))


def tell_losers(context: Context) -> None:
    if rules.settle(live(context))[1]:
        act(context, lambda _: rules.settle(live(context))[1], look=False)


def live(context: Context) -> list[Event]:
    return context.messages.newest(topics.CLAIMS, _MAX_LIVE, above=context.clock())


def mine(context: Context) -> list[Event]:
    return [each for each in live(context) if author(each) == me(context)]


def releases(context: Context, claims: Sequence[Event]) -> list[Draft]:
    return [draft(context, "RELEASE", each, topic=each.id) for each in claims]


def _scopes(context: Context, paths: Sequence[str]) -> dict[str, str]:
    """A full path within the project that this process works in becomes a relative one, as on other machines."""
    found = []
    for path in map(os.fspath, [paths] if isinstance(paths, str) else paths):
        if os.path.isabs(path):
            top = os.path.join(project.root(context, os.getcwd()) or os.getcwd(), "")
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
    return Claim(event.id, event.legacy_text("path"), author(event), event.text, format_time(rules.expires_s(event)))


def claims_verb(context: Context) -> list[Claim]:
    from twinrail.node.rooms import claims

    return claims.listed(looked(context))
