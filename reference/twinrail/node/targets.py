"""Who a target stands for. A name that reaches nobody is refused, not reported as sent."""

from __future__ import annotations

from twinrail.fleet.json_file import suggestion
from twinrail.fleet.shared_files import CARDS
from twinrail.ledger.folder import ledger_folder
from twinrail.ledger.lines import parse
from twinrail.ledger.shards import shards_among
from twinrail.protocol.errors import NotFound
from twinrail.protocol.events import DECISIONS, MESSAGES
from twinrail.protocol.names import ALL, is_group, is_name, machine_of
from twinrail.protocol.text import one_line
from twinrail.protocol.topics import AGENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.ledger.ledger import Ledger
    from twinrail.node.site import Site

_TAIL_BYTES = 64 * 1024


def resolve(site: Site, target: str, *, force: bool) -> tuple[str, list[str], list[str]]:
    """The target in full, who it stands for, and who reads the board.

    The ledgers and the other rails are read only for a target that the fleet's files do not know.
    """
    if target[0] != "#":
        fleet = site.fleet()
        board = board_readers(site, fleet)
        found = _recipients(fleet, target, board)
        if found or target == ALL:
            return target, found, board
    site.look()
    return known(site, site.fleet(), target, force=force)


def known(site: Site, fleet: Fleet, target: str, *, force: bool) -> tuple[str, list[str], list[str]]:
    """As `resolve`, from what has been read."""
    if target[0] == "#":
        from twinrail.node.rooms import channels

        return target, channels.members(site, target if force else channels.known(site, target)), []
    board = board_readers(site, fleet)
    target = target if target in board else complete(site, target)
    found = _recipients(fleet, target, board)
    if not found and not force:
        raise _unknown(site, fleet, target)
    return target, found or ([] if is_group(target) else [target]), board


def complete(site: Site, target: str) -> str:
    """A bare name that is no machine's may be a joined agent's."""
    if is_group(target) or "/" in target or target in site.fleet().members:
        return target
    from twinrail.node.rooms import people

    return people.named(site, target) or target


def board_readers(site: Site, fleet: Fleet) -> list[str]:
    """Those that `machines.json` says cannot run twinrail, and those that have written only classic files."""
    found = {name for name, member in fleet.members.items() if member.board}
    modern = {site.me, *fleet.presence, *(name.upper() for name, _ in fleet.shared.within(CARDS))}
    classic = {
        shard.owner
        for shard in shards_among(names_in(site, ledger_folder(DECISIONS)))
        if shard.owner not in modern and is_name(shard.owner) and _ends_classic(site, shard.name)
    }
    if files := [name for name in names_in(site) if name.lower().startswith(("inbox-", ".read-"))]:
        from twinrail.protocol.rooms.board import writer_of

        classic.update(filter(None, map(writer_of, files)))
    if classic := classic - modern:
        found |= classic - {shard.owner for shard in shards_among(names_in(site, ledger_folder(MESSAGES)))}
    return sorted(found - {site.me})


def names_in(site: Site, relative: str = "") -> list[str]:
    """Nothing if the folder fails; that is reported where it is used as a rail."""
    try:
        return site.files.names(site.folder.join(relative)) or []
    except OSError:
        return []


def _ends_classic(site: Site, shard: str) -> bool:
    path = site.folder.join(f"{ledger_folder(DECISIONS)}/{shard}")
    try:
        size = (site.files.stamp(path) or (0, 0))[0]
        tail = site.files.read(path, max(0, size - _TAIL_BYTES), _TAIL_BYTES)
    except OSError:
        return False
    # Only a whole event tells: the start of a half-synced line looks the same in both formats.
    events = (event for line in reversed(tail.split(b"\n")) if (event := parse(line)[0]))
    last = next(events, None)
    return last is not None and last.classic


def _recipients(fleet: Fleet, target: str, board: list[str]) -> list[str]:
    if target == ALL:
        return [name for name in dict.fromkeys([*fleet.members, *board]) if name != fleet.me]
    if target.startswith("@"):
        return fleet.holders(target[1:])
    return [target] if machine_of(target) in fleet.members or machine_of(target) in board else []


def _unknown(site: Site, fleet: Fleet, target: str) -> NotFound:
    if target == ALL:
        return NotFound("no other machine is known here; run `twinrail init` on one, and wait for the sync")
    if target.startswith("@"):
        names = sorted({f"@{each}" for member in fleet.members.values() for each in member.capabilities})
        problem, way_out = f"no machine has the capability {target}", "`twinrail init --capability` adds one"
    else:
        names = [*fleet.members, *(x.text("agent") for x in site.messages.currents(AGENT) if x.flag("present"))]
        problem, way_out = f"no machine is called {machine_of(target)}", "--force sends to one that has not synced yet"
    hint = suggestion(machine_of(target), names) or f"known here: {one_line(', '.join(names[:20]), 600) or 'none'}."
    return NotFound(f"{problem}; {hint} {way_out[0].upper()}{way_out[1:]}")


def look_for_tasks(site: Site, *ledgers: Ledger) -> None:
    """As `Site.look`, and on the board too."""
    site.look(*ledgers)
    if any(name[:6].lower() == "inbox-" for name in names_in(site)):
        from twinrail.node.inbox import take_in

        take_in(site)
