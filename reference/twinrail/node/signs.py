"""Signs of life: showing this machine's, and keeping those that come over a rail."""

from __future__ import annotations

from twinrail.fleet import own_files, presence
from twinrail.fleet.fleet import HEARD_PRESENCE
from twinrail.protocol.errors import BadInput
from twinrail.protocol.rules import LEADER_DOWN_MIN
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.site import Site

_MAX_HEARD_MACHINES = 1000


def show(site: Site, fleet: Fleet, *, ticked: bool = False) -> None:
    sign = own_files.next_presence(fleet, site.warn, ticked=ticked, alerts=ticked and site.bus.has_alerts())
    if site.folder.fault() is None:
        try:
            own_files.write_own(site.files, site.folder, own_files.presence_path(site.me), sign.encode())
            site.scans.ask([own_files.presence_path(site.me)])
            return
        except OSError as error:
            site.warn(f"cannot refresh this machine's presence in {site.folder.path} ({describe(error)})")
    keep(site, [sign])


def beacon(site: Site) -> tuple[bytes, float]:
    """This machine's presence for other rails, and how often it must go out for the machine to count as live."""
    fleet = site.fleet()
    try:
        down_s = fleet.down_s
    except BadInput:
        down_s = 60 * LEADER_DOWN_MIN
    return own_files.next_presence(fleet, site.warn, ticked=False).encode(), down_s / 3


def keep(site: Site, signs: Sequence[presence.Presence]) -> None:
    with site.state.lock:
        heard = site.state.load(HEARD_PRESENCE)
        for sign in signs:
            last = presence.parse(heard.get(sign.machine, ""))
            newer = last is None or last.seen_s <= sign.seen_s or last.seen_s > site.clock()
            if newer and (last or len(heard) < _MAX_HEARD_MACHINES):
                heard[sign.machine] = sign.encode().decode()
        site.state.save(HEARD_PRESENCE, heard)
