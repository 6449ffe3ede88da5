"""Sending mail, and who a target stands for. A name that reaches nobody is refused, not reported as sent."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from twinrail.fleet.fleet import FleetView
from twinrail.ledger.ledger import Ledger
from twinrail.node.context import Context
from twinrail.node.mail import handoff
from twinrail.node.mail.board import Board
from twinrail.node.mail.views import Handoff, Sent
from twinrail.node.rooms import directory
from twinrail.node.rooms.pace import Rate, next_turn
from twinrail.node.transaction import Transaction
from twinrail.protocol.errors import BadInput, NotFound, enforce
from twinrail.protocol.event_types import Msg
from twinrail.protocol.events import MESSAGES
from twinrail.protocol.mail.handoff import check_way, pack
from twinrail.protocol.names import ALL, address, is_broadcast, is_group, machine_of
from twinrail.protocol.projects import check_upgraded
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line, suggestion
from twinrail.system.files import path_within

_RECENT_S = 1.0


class Audience(Record):
    to: str
    """The target in full."""
    names: Sequence[str]
    """The inboxes that it stands for."""
    board: Sequence[str]
    """Those of their machines that read the board instead."""
    project: str = ""
    """The one that a broadcast is kept within."""


class _Lookup(Record):
    """A target's audience, and what it was found in."""

    audience: Audience
    fleet: FleetView
    readers: Sequence[str]
    """The machines that read the board."""


Recent = dict[str, _Lookup]
"""By target. All are from one reading of the fleet's files, which serves a burst of sends whoever they are for."""


def send(context: Context, recent: Recent, messages: Iterable[tuple[str, str]], force: bool, human: bool) -> list[Sent]:
    if human:
        context.refuse_agents()
    drafts = []
    for target, text in messages:
        to, cleaned = address(target), context.clean(text, "the message")
        drafts.append(_message(context, _audience(context, recent, to, force), cleaned, human=human))
    if context.agent:
        context.vacate_seats()
    with Rate(context.state) as rate, context.write(*_ledgers_to_read(context, human)) as tx:
        tx.add(*_paced(tx, rate, drafts))
    return [Sent(event.id, tx.rails) for event in tx.events]


def hand_over(context: Context, path: str | os.PathLike[str], target: str, text: str) -> Handoff:
    data = handoff.read(context.files, os.fspath(path))
    if (path_within(os.fspath(path), context.state.folder) or "").startswith("key-"):
        raise BadInput("that is this machine's private key; for another machine, run `twinrail keys init` there")
    # Dated by the latest clock in the fleet, so that it is not swept at once when a slow one here is set right.
    fleet = context.fleet()
    stored_s = max([fleet.now_s, *map(fleet.shown_s, fleet.presence)])
    handed = pack(os.path.basename(path), data, context.machine, stored_s)
    text = context.clean(text, "the message", required=False) or handed.name
    by_folder, rails = context.folder.shared and not context.folder.fault(), context.bus.full_rails
    if by_folder and fleet.members.keys() <= fleet.folder_presence.keys():
        rails = []
    enforce(check_way(by_folder=by_folder, by_rail=bool(rails)))
    audience = _audience(context, {}, address(target), force=False)
    draft = _message(context, audience, text, file=handed.description())
    if context.agent:
        context.vacate_seats()
    with Rate(context.state) as rate, context.write(*_ledgers_to_read(context, human=False)) as tx:
        (event,) = tx.add(*_paced(tx, rate, [draft]))
        places = [context.folder.join(handed.path)] if by_folder else []
        for place in places + ([handoff.kept_path(context.state, handed.path)] if rails else []):
            handoff.store(context.files, place, data)
    with context.writer.after_storing():
        handoff.remember(context.state, handed, event)
        context.scans.ask([handed.path])
        handoff.upload(fleet, rails, handed.path)
    if kinds := handoff.secrets_in(data):
        stored = " and ".join([*places, *(f"the {rail.name} rail" for rail in rails)])
        context.warn(f"{handed.name} seems to hold a secret ({kinds}) and went as it is, to {stored}")
    return Handoff(event.id, audience.to, handed.name, handed.size_bytes, handed.sha256, tx.rails)


def _audience(context: Context, recent: Recent, target: str, force: bool) -> Audience:
    """The ledgers and the other rails are read only for a target that the fleet's files do not know."""
    context.ledgers.trust()  # Strangers and retired machines have files too, and only the keys tell them apart.
    last = _last_lookup(context, recent, target)
    if last and last.audience.to == target:
        return last.audience
    if not target.startswith("#"):
        fleet = last.fleet if last else context.fleet()
        readers = last.readers if last else context.board.readers(fleet)
        audience = among_machines(fleet, readers, target)
        if audience.names or target == ALL:
            recent[target] = found = _Lookup(_within_project(context, fleet, audience, force), fleet, readers)
            return found.audience
        recent.clear()
    context.refresh()
    audience = resolve(fleet := context.fleet(), context.board, context.messages, target, context.inbox, force=force)
    return _within_project(context, fleet, audience, force)


def _last_lookup(context: Context, recent: Recent, target: str) -> _Lookup | None:
    """That of this target, or else of any. All are forgotten after a moment, and at once when the keys change."""
    last = recent.get(target) or next(iter(recent.copy().values()), None)
    if last and last.fleet.keyring is context.ledgers.keyring and 0 <= context.clock() - last.fleet.now_s < _RECENT_S:
        return last
    recent.clear()
    return None


def _within_project(context: Context, fleet: FleetView, audience: Audience, force: bool) -> Audience:
    """A broadcast belongs to its sender's project, and so is not for the machines that would skip it."""
    if not (is_broadcast(audience.to) and (project := context.project.name)):
        return audience
    skipping = [name for name in audience.names if name in fleet.outdated]
    names = [name for name in audience.names if name not in skipping]
    if not (names or force or audience.to == ALL):
        enforce(check_upgraded(skipping, f"write to {audience.to}"))
    if skipping:
        fleet.warn(f"{', '.join(skipping)} cannot read a project's broadcast; upgrade twinrail there, or write to it")
    return audience.replace(names=names, project=project)


def _message(context: Context, audience: Audience, text: str, *, human: bool = False, file: object = None) -> Msg:
    to, known = audience.to, audience.names if is_group(audience.to) else ()
    recipients = [name for name in known if name != context.machine or to.startswith("#")]
    return Msg(
        to=to,
        text=text,
        agent=context.agent,
        recipients=recipients,
        human=human,
        file=file,
        board=audience.board,
        project=audience.project,
    )


def _ledgers_to_read(context: Context, human: bool) -> tuple[str, ...]:
    """An agent keeps pace, the human follows what was said, and a key that did not count may be trusted by now."""
    needed = human or context.agent or ((trust := context.ledgers.trust()) and trust.lacks_own_key())
    return (MESSAGES,) if needed else ()


def _paced(tx: Transaction, rate: Rate, drafts: Sequence[Msg]) -> Sequence[Msg]:
    """With their turn, if an agent speaks and may."""
    if not (tx.agent and drafts):
        return drafts
    turn = next_turn(tx, [draft.to for draft in drafts])
    rate.spend(tx, len(drafts))
    return [draft.replace(turn=turn) for draft in drafts]


def among_machines(fleet: FleetView, readers: Sequence[str], target: str) -> Audience:
    """As far as the fleet's files tell, which know of no channel and no agent's bare name."""
    if target == ALL:
        names = [name for name in dict.fromkeys([*fleet.members, *readers]) if name != fleet.machine]
    elif target.startswith("@"):
        names = fleet.holders(target[1:])
    else:
        names = [target] if machine_of(target) in (*fleet.members, *readers) else []
    return Audience(target, names, [machine_of(name) for name in names if machine_of(name) in readers])


def resolve(fleet: FleetView, board: Board, messages: Ledger, target: str, sender: str, *, force: bool) -> Audience:
    """Any target. With `force`, one that is not known here is taken at its word."""
    if target.startswith("#"):
        members = directory.members(messages, target if force else directory.known_room(messages, target))
        return Audience(target, [name for name in members if name != sender], [])
    readers = board.readers(fleet)
    audience = among_machines(fleet, readers, target)
    if not audience.names and (agent := complete(fleet, messages, target)) != target:
        target, audience = agent, among_machines(fleet, readers, agent)
    if audience.names:
        return audience
    fleet.refuse_retired(machine_of(target))
    if not force:
        raise _unknown(fleet, messages, target)
    return Audience(target, [] if is_group(target) else [target], [])


def complete(fleet: FleetView, messages: Ledger, target: str) -> str:
    """A bare name that is no machine's may be a joined agent's."""
    if is_group(target) or "/" in target or target in fleet.members:
        return target
    return directory.agent_named(messages, target) or target


def _unknown(fleet: FleetView, messages: Ledger, target: str) -> NotFound:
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
