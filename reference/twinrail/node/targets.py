"""Who a target stands for. A name that reaches nobody is refused, not reported as sent."""

from __future__ import annotations

from twinrail.fleet.json_file import suggestion
from twinrail.protocol.errors import NotFound
from twinrail.protocol.names import ALL, machine_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.node.site import Site


def recipients(fleet: Fleet, target: str) -> list[str]:
    if target == ALL:
        return [name for name in fleet.members if name != fleet.me]
    if target.startswith("@"):
        return fleet.holders(target[1:])
    return [target] if machine_of(target) in fleet.members else []


def resolve(site: Site, target: str, *, force: bool) -> list[str]:
    """The ledgers and the other rails are read only for a target that the fleet's files do not know."""
    found = recipients(site.fleet(), target)
    if found or target == ALL:
        return found
    site.look()
    return known(site.fleet(), target, force=force)


def known(fleet: Fleet, target: str, *, force: bool) -> list[str]:
    found = recipients(fleet, target)
    if found or force:
        return found or ([] if target == ALL or target.startswith("@") else [target])
    if target == ALL:
        raise NotFound("no other machine is known here; run `twinrail init` on one, and wait for the sync")
    if target.startswith("@"):
        names = sorted({f"@{each}" for member in fleet.members.values() for each in member.capabilities})
        problem, way_out = f"no machine has the capability {target}", "`twinrail init --capability` adds one"
    else:
        names = list(fleet.members)
        problem, way_out = f"no machine is called {machine_of(target)}", "--force sends to one that has not synced yet"
    hint = suggestion(machine_of(target), names) or f"known here: {', '.join(names[:20]) or 'none'}."
    raise NotFound(f"{problem}; {hint} {way_out[0].upper()}{way_out[1:]}")
