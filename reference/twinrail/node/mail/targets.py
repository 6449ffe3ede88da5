"""Who a target stands for. A name that reaches nobody is refused, not reported as sent."""

from __future__ import annotations

from twinrail.fleet.shared_files import CARDS
from twinrail.ledger.logs.lines import parse
from twinrail.ledger.logs.shards import ledger_folder, shards_among
from twinrail.node.rooms import directory
from twinrail.protocol.errors import NotFound
from twinrail.protocol.events import DECISIONS, MESSAGES
from twinrail.protocol.names import ALL, is_group, is_name, machine_of
from twinrail.protocol.text import one_line, suggestion
from twinrail.protocol.topics import AGENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.fleet.fleet import Fleet
    from twinrail.ledger.ledger import Ledger
    from twinrail.node.context import Context

_TAIL_BYTES = 64 * 1024


def resolve(context: Context, target: str, *, force: bool) -> tuple[str, list[str], list[str]]:
    """The target in full, who it stands for, and who reads the board.

    The ledgers and the other rails are read only for a target that the fleet's files do not know.
    """
    if target[0] != "#":
        fleet = context.fleet()
        board = board_readers(context, fleet)
        found = _recipients(fleet, target, board)
        if found or target == ALL:
            return target, found, board
    context.refresh()
    return known(context, context.fleet(), target, force=force)


def known(context: Context, fleet: Fleet, target: str, *, force: bool) -> tuple[str, list[str], list[str]]:
    """As `resolve`, from what has been read."""
    if target[0] == "#":
        channel = target if force else directory.known_room(context.messages, target)
        return target, directory.members(context.messages, channel), []
    board = board_readers(context, fleet)
    target = target if target in board else complete(context, target)
    found = _recipients(fleet, target, board)
    if not found and not force:
        raise _unknown(context, fleet, target)
    return target, found or ([] if is_group(target) else [target]), board


def complete(context: Context, target: str) -> str:
    """A bare name that is no machine's may be a joined agent's."""
    if is_group(target) or "/" in target or target in context.fleet().members:
        return target
    return directory.agent_named(context.messages, target) or target


def board_readers(context: Context, fleet: Fleet) -> list[str]:
    """Those that `machines.json` says cannot run twinrail, and those that have written only classic files."""
    found = {name for name, member in fleet.members.items() if member.board}
    modern = {context.machine, *fleet.presence, *(name.upper() for name, _ in fleet.shared.within(CARDS))}
    classic = {
        shard.owner
        for shard in shards_among(names_in(context, ledger_folder(DECISIONS)))
        if shard.owner not in modern and is_name(shard.owner) and _ends_classic(context, shard.name)
    }
    if files := [name for name in names_in(context) if name.lower().startswith(("inbox-", ".read-"))]:
        from twinrail.protocol.mail.board import writer_of

        classic.update(filter(None, map(writer_of, files)))
    if classic := classic - modern:
        found |= classic - {shard.owner for shard in shards_among(names_in(context, ledger_folder(MESSAGES)))}
    return sorted(found - {context.machine})


def names_in(context: Context, relative: str = "") -> list[str]:
    """Nothing if the folder fails; that is reported where it is used as a rail."""
    try:
        return context.files.names(context.folder.join(relative)) or []
    except OSError:
        return []


def _ends_classic(context: Context, shard: str) -> bool:
    path = context.folder.join(f"{ledger_folder(DECISIONS)}/{shard}")
    try:
        size = (context.files.stamp(path) or (0, 0))[0]
        tail = context.files.read(path, max(0, size - _TAIL_BYTES), _TAIL_BYTES)
    except OSError:
        return False
    # Only a whole event tells: the start of a half-synced line looks the same in both formats.
    events = (event for line in reversed(tail.split(b"\n")) if (event := parse(line)[0]))
    last = next(events, None)
    return last is not None and last.classic


def _recipients(fleet: Fleet, target: str, board: list[str]) -> list[str]:
    if target == ALL:
        return [name for name in dict.fromkeys([*fleet.members, *board]) if name != fleet.machine]
    if target.startswith("@"):
        return fleet.holders(target[1:])
    return [target] if machine_of(target) in fleet.members or machine_of(target) in board else []


def _unknown(context: Context, fleet: Fleet, target: str) -> NotFound:
    if target == ALL:
        return NotFound("no other machine is known here; run `twinrail init` on one, and wait for the sync")
    if target.startswith("@"):
        names = sorted({f"@{each}" for member in fleet.members.values() for each in member.capabilities})
        problem, way_out = f"no machine has the capability {target}", "`twinrail init --capability` adds one"
    else:
        names = [*fleet.members, *(x.agent for x in context.messages.currents(AGENT) if x.flag("present"))]
        problem, way_out = f"no machine is called {machine_of(target)}", "--force sends to one that has not synced yet"
    hint = suggestion(machine_of(target), names) or f"known here: {one_line(', '.join(names[:20]), 600) or 'none'}."
    return NotFound(f"{problem}; {hint} {way_out[0].upper()}{way_out[1:]}")


def look_for_tasks(context: Context, *ledgers: Ledger) -> None:
    """As `Context.look`, and on the board too."""
    context.refresh(*(each.name for each in ledgers))
    if any(name[:6].lower() == "inbox-" for name in names_in(context)):
        from twinrail.node.mail.reading import take_in

        take_in(context)
