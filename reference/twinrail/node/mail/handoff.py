"""The way of a handed-over file: from the sender's disk, through the folder or a rail, into the receiver's inbox."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from functools import partial

from twinrail.fleet.fleet import FleetView
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.shards import BusFolder
from twinrail.node.mail.views import Message, message_view
from twinrail.node.rooms import directory
from twinrail.protocol.content import redact
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import Event, strings
from twinrail.protocol.mail.handoff import FOLDER, KEEP_S, MAX_BYTES, HandedFile, file_of, stored_at_s
from twinrail.protocol.mail.letters import Letter, is_delivered
from twinrail.protocol.text import one_line, short
from twinrail.rails.bus import PULL_S, TRANSFER_S, WAIT_S
from twinrail.rails.rail import FullRail, RailDown
from twinrail.system.files import Files, decode, describe
from twinrail.system.local_state import CacheFile, State

_SCANNED_BYTES = 256 * 1024
_SLOW_LINE_BYTES_PER_S = 100_000
_LATE_S = 86400.0  # A machine that has been away for long gets the message sooner than the file.


def read(files: Files, path: str) -> bytes:
    if os.path.exists(path) and not os.path.isfile(path):
        raise BadInput(f"{one_line(path)} is not a plain file; pack a folder into an archive first")
    try:
        data = files.read(path, 0, MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        why = describe(error) if isinstance(error, OSError) else error
        raise BadInput(f"cannot read {one_line(path)} ({why}); check the path") from None
    if len(data) > MAX_BYTES:
        raise BadInput(f"{one_line(path)} is over {MAX_BYTES >> 20} MiB; send a path or a link instead")
    return data


def secrets_in(data: bytes) -> str:
    """Their kinds, for a warning."""
    return ", ".join(dict.fromkeys(redact(decode(data[:_SCANNED_BYTES]))[1]))


def kept_path(state: State, path: str) -> str:
    """Where the sender keeps a file that goes by a rail, until it is swept. `path` is as within the bus folder."""
    return os.path.join(state.folder, *path.split("/"))


def store(files: Files, path: str, data: bytes) -> None:
    try:
        files.make_folder(os.path.dirname(path))
        files.replace(path, data, durable=True)
    except OSError as error:
        raise StorageError(f"cannot write {path} ({describe(error)}), so nothing was sent") from None


def upload(fleet: FleetView, rails: Sequence[FullRail], path: str) -> None:
    """Raises `OSError`."""
    for rail in rails:
        data = fleet.state.files.read(kept_path(fleet.state, path), 0, MAX_BYTES)
        try:
            rail.put_file(os.path.basename(path), data, min(WAIT_S + len(data) / _SLOW_LINE_BYTES_PER_S, TRANSFER_S))
        except RailDown as error:
            fleet.warn(f"the {rail.name} rail has not taken a handed-over file: {error}. It goes at a later tick")


def receive(
    fleet: FleetView, folder: BusFolder, rails: Sequence[FullRail], agent: str, letter: Letter
) -> Message | None:
    """The message with a checked copy of its file, or None while the file is not whole."""
    event, message = letter.event, message_view(letter)
    handed, files = file_of(event), fleet.state.files
    if handed is None:
        return message.replace(text=f"{message.text}\n(its file is not described properly; ask for it again)")
    inbox = f"agent-{agent}" if agent else "machine"
    path = os.path.join(fleet.state.path("inbox"), inbox, event.hash[:12], handed.name)
    if _whole(files, path, handed) is not None:
        return message.replace(file=path)
    data = _whole(files, folder.join(handed.path), handed)
    try:
        data = _download(rails, handed) if data is None else data
    except RailDown as error:
        fleet.warn(f"handoff #{short(event.id)} from {event.actor} waits for its file: {error}")
        return None
    if data is None:
        is_old = fleet.sightings.event_age_s(event) > KEEP_S and fleet.witnessed_s() - event.time_s > KEEP_S
        if is_old and fleet.sightings.known_s(handed.path) > _LATE_S:
            return message.replace(text=f"{message.text}\n(its file is no longer in the bus folder; ask for it again)")
        fleet.warn(f"handoff #{short(event.id)} from {event.actor} waits: its file has not arrived whole yet")
        return None
    if fleet.state.lock.failed:
        fleet.warn(f"handoff #{short(event.id)} waits: {fleet.state.folder} cannot be locked")
        return None
    try:
        files.make_folder(os.path.dirname(path), parents=True, private=True)
        files.replace(path, data, durable=True, private=True)
    except OSError as error:
        fleet.warn(f"handoff #{short(event.id)} waits: cannot write {path} ({describe(error)})")
        return None
    return message.replace(file=path)


def _download(rails: Sequence[FullRail], handed: HandedFile) -> bytes | None:
    copies = (rail.get_file(os.path.basename(handed.path), PULL_S) for rail in rails)
    return next((data for data in copies if data is not None and handed.holds(data)), None)


def _whole(files: Files, path: str, handed: HandedFile) -> bytes | None:
    try:
        stamp = files.stamp(path)
        data = files.read(path, 0, handed.size_bytes) if stamp and stamp[0] == handed.size_bytes else None
    except OSError:
        return None
    return data if data is not None and handed.holds(data) else None


def remember(state: State, handed: HandedFile, message: Event) -> None:
    """So that `sweep` need not search the ledger. Only once the message is stored, or the file would wait for ever."""
    with state.lock:
        known = _messages_file(state).read()
        _messages_file(state).write({**known, handed.path: [*known.get(handed.path, ()), message.id]})


def sweep(fleet: FleetView, folder: BusFolder, rails: Sequence[FullRail], messages: Ledger) -> None:
    """Remove this machine's own files once they have had their time and have been fetched. Send what a rail lacks."""
    held = {rail: names for rail in rails if (names := rail.file_names()) is not None}
    kept = fleet.state.files.names(kept_path(fleet.state, FOLDER)) or []
    every = {*folder.names(FOLDER), *kept, *(name for names in held.values() for name in names)}
    stored = {f"{FOLDER}/{name}": at_s for name in sorted(every) if (at_s := stored_at_s(name, fleet.machine))}
    old = [path for path, at_s in stored.items() if _has_had_its_time(fleet, path, at_s)]
    ids = _message_ids(fleet.state, messages, stored) if old else {}
    for path in old:
        if _are_delivered(fleet, messages, ids[path]):
            _remove(fleet, folder, [rail for rail in held if os.path.basename(path) in held[rail]], path)
            del stored[path]
    for name in kept:
        if (path := f"{FOLDER}/{name}") in stored:
            upload(fleet, [rail for rail in held if name not in held[rail]], path)


def _are_delivered(fleet: FleetView, messages: Ledger, ids: Sequence[str]) -> bool:
    topics, absent_from = messages.load(ids), partial(directory.absent_from, messages, fleet)
    sent = [event for topic, events in topics.items() for event in events if event.id == topic]
    delivered = (is_delivered(each, topics[each.id], fleet.machines_in, absent_from, fleet.is_out) for each in sent)
    return len(topics) == len(ids) and all(delivered)


def _remove(fleet: FleetView, folder: BusFolder, rails: Sequence[FullRail], path: str) -> None:
    name = os.path.basename(path)
    try:
        for place in (folder.join(path), kept_path(fleet.state, path)):
            fleet.state.files.remove(place)
        for rail in rails:
            rail.remove_file(name, WAIT_S)
    except (OSError, RailDown) as error:
        fleet.warn(f"cannot remove the old handoff {name} ({describe(error) if isinstance(error, OSError) else error})")


def _has_had_its_time(fleet: FleetView, path: str, stored_s: float) -> bool:
    """A date counts once it has come, since it may be a right clock's that was ahead of a slow one here."""
    if stored_s > fleet.now_s:
        stored_s = fleet.now_s - fleet.sightings.age_s(f"stored:{path}", stored_s)
    return fleet.now_s - stored_s > KEEP_S and fleet.witnessed_s() - stored_s > KEEP_S


def _message_ids(state: State, messages: Ledger, paths: Collection[str]) -> dict[str, list[str]]:
    """Of the messages that hand each file over. Files that are not remembered cost one search for them all."""
    with state.lock:
        known = _messages_file(state).read()
        ids = {path: known.get(path, []) for path in paths}
        if unknown := ids.keys() - known.keys():
            for event in (event for page in messages.chain_of(messages.machine) for event in page):
                if (handed := file_of(event)) and handed.path in unknown:
                    ids[handed.path].append(event.id)
        if ids != known:
            _messages_file(state).write(ids)
    return ids


def _messages_file(state: State) -> CacheFile[dict[str, list[str]]]:
    return CacheFile(state, "handoffs", lambda stored: {path: list(strings(ids)) for path, ids in stored.items()})
