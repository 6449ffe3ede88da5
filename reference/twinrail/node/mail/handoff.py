"""The way of a handed-over file: from the sender's disk, through the bus folder, into the receiver's local inbox."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import partial

from twinrail.fleet.fleet import Fleet
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.shards import BusFolder
from twinrail.node.mail.views import Message, message_view
from twinrail.node.rooms import directory
from twinrail.protocol.content import redact
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.events import Event, strings
from twinrail.protocol.mail.handoff import FOLDER, KEEP_S, MAX_BYTES, Parcel, parcel_of, stored_at_s
from twinrail.protocol.mail.letters import Letter, is_delivered
from twinrail.protocol.text import one_line, short
from twinrail.system.files import Files, decode, describe
from twinrail.system.state import CacheFile, State

_SCANNED_BYTES = 256 * 1024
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


def store(files: Files, folder: BusFolder, parcel: Parcel, data: bytes) -> None:
    path = folder.join(parcel.path)
    try:
        files.make_folder(os.path.dirname(path))
        files.replace(path, data, durable=True)
    except OSError as error:
        raise StorageError(f"cannot write {path} ({describe(error)}), so nothing was sent") from None


def receive(fleet: Fleet, folder: BusFolder, agent: str, letter: Letter) -> Message | None:
    """The message with a checked copy of its file, or None while the file is not whole."""
    event, message = letter.event, message_view(letter)
    parcel, files = parcel_of(event), fleet.state.files
    if parcel is None:
        return message.replace(text=f"{message.text}\n(its file is not described properly; ask for it again)")
    inbox = f"agent-{agent}" if agent else "machine"
    path = os.path.join(fleet.state.path("inbox"), inbox, event.hash[:12], parcel.name)
    if _whole(files, path, parcel) is not None:
        return message.replace(file=path)
    data = _whole(files, folder.join(parcel.path), parcel)
    if data is None:
        is_old = fleet.sightings.event_age_s(event) > KEEP_S and fleet.witnessed_s() - event.time_s > KEEP_S
        if is_old and fleet.sightings.known_s(parcel.path) > _LATE_S:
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


def _whole(files: Files, path: str, parcel: Parcel) -> bytes | None:
    try:
        stamp = files.stamp(path)
        data = files.read(path, 0, parcel.size_bytes) if stamp and stamp[0] == parcel.size_bytes else None
    except OSError:
        return None
    return data if data is not None and parcel.holds(data) else None


def remember(state: State, parcel: Parcel, message: Event) -> None:
    """So that `sweep` need not search the ledger. Only once the message is stored, or the file would wait for ever."""
    with state.lock:
        known = _messages_file(state).read()
        _messages_file(state).write({**known, parcel.path: [*known.get(parcel.path, ()), message.id]})


def sweep(fleet: Fleet, folder: BusFolder, messages: Ledger) -> None:
    """Remove this machine's own files from the bus folder once they have had their time, and have been fetched."""
    stored = {f"{FOLDER}/{name}": at_s for name in folder.names(FOLDER) if (at_s := stored_at_s(name, fleet.machine))}
    old = [path for path, at_s in stored.items() if _has_had_its_time(fleet, path, at_s)]
    ids = _message_ids(fleet.state, messages, stored) if old else {}
    absent_from = partial(directory.absent_from, messages, fleet)
    for path in old:
        topics = messages.load(ids[path])
        sent = [event for topic, events in topics.items() for event in events if event.id == topic]
        delivered = (is_delivered(each, topics[each.id], fleet.machines_in, absent_from) for each in sent)
        if len(topics) == len(ids[path]) and all(delivered):
            try:
                fleet.state.files.remove(folder.join(path))
            except OSError as error:
                fleet.warn(f"cannot remove the old handoff {os.path.basename(path)} ({describe(error)})")


def _has_had_its_time(fleet: Fleet, path: str, stored_s: float) -> bool:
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
                if (parcel := parcel_of(event)) and parcel.path in unknown:
                    ids[parcel.path].append(event.id)
        if ids != known:
            _messages_file(state).write(ids)
    return ids


def _messages_file(state: State) -> CacheFile[dict[str, list[str]]]:
    return CacheFile(state, "handoffs", lambda stored: {path: list(strings(ids)) for path, ids in stored.items()})
