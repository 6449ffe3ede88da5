"""Who a target stands for. A name that reaches nobody is refused, not reported as sent."""

from __future__ import annotations

from collections.abc import Sequence

from twinrail.fleet.fleet import Fleet
from twinrail.ledger.ledger import Ledger
from twinrail.node.mail.board import Board
from twinrail.node.rooms import directory
from twinrail.protocol.errors import NotFound
from twinrail.protocol.names import ALL, is_group, machine_of
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line, suggestion


class Audience(Record):
    to: str
    """The target in full."""
    names: Sequence[str]
    """The inboxes that it stands for."""
    board: Sequence[str]
    """Those of their machines that read the board instead."""


def among_machines(fleet: Fleet, board: Board, target: str) -> Audience:
    """As far as the fleet's files tell, which know of no channel and no agent's bare name."""
    readers = board.readers(fleet)
    if target == ALL:
        names = [name for name in dict.fromkeys([*fleet.members, *readers]) if name != fleet.machine]
    elif target.startswith("@"):
        names = fleet.holders(target[1:])
    else:
        names = [target] if machine_of(target) in (*fleet.members, *readers) else []
    return Audience(target, names, [machine_of(name) for name in names if machine_of(name) in readers])


def resolve(fleet: Fleet, board: Board, messages: Ledger, target: str, sender: str, *, force: bool) -> Audience:
    """Any target. With `force`, one that is not known here is taken at its word."""
    if target.startswith("#"):
        members = directory.members(messages, target if force else directory.known_room(messages, target))
        return Audience(target, [name for name in members if name != sender], [])
    audience = among_machines(fleet, board, target)
    if not audience.names and (agent := complete(fleet, messages, target)) != target:
        target, audience = agent, among_machines(fleet, board, agent)
    if audience.names:
        return audience
    if not force:
        raise _unknown(fleet, messages, target)
    return Audience(target, [] if is_group(target) else [target], [])


def complete(fleet: Fleet, messages: Ledger, target: str) -> str:
    """A bare name that is no machine's may be a joined agent's."""
    if is_group(target) or "/" in target or target in fleet.members:
        return target
    return directory.agent_named(messages, target) or target


def _unknown(fleet: Fleet, messages: Ledger, target: str) -> NotFound:
    if target == ALL:
        return NotFound("no other machine is known here; run `twinrail init` on one, and wait for the sync")
    if target.startswith("@"):
        names = sorted({f"@{each}" for member in fleet.members.values() for each in member.capabilities})
        problem, way_out = f"no machine has the capability {target}", "`twinrail init --capability` adds one"
    else:
        names = [*fleet.members, *(each.agent for each in directory.joined(messages))]
        problem, way_out = f"no machine is called {machine_of(target)}", "--force sends to one that has not synced yet"
    hint = suggestion(machine_of(target), names) or f"known here: {one_line(', '.join(names[:20]), 600) or 'none'}."
    return NotFound(f"{problem}; {hint} {way_out}")
