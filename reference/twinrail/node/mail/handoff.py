"""Handing a file over: through the bus folder, into the receiver's local inbox."""

from __future__ import annotations

import os
from hashlib import sha256

from twinrail.node.context import Context
from twinrail.node.mail import sending
from twinrail.node.mail.views import Handoff, Message
from twinrail.protocol.content import Content
from twinrail.protocol.errors import BadInput, Refused, StorageError
from twinrail.protocol.events import Event
from twinrail.protocol.mail import handoff
from twinrail.protocol.names import address
from twinrail.protocol.secrets import redact
from twinrail.protocol.text import one_line, short
from twinrail.system.files import decode, describe

_SCANNED_BYTES = 256 * 1024


def send(context: Context, path: str, target: str, text: str) -> Handoff:
    content, data, name = Content(), _read(context, path), handoff.safe_name(os.path.basename(path))
    text = content.text(text, "the message", required=False) or name
    context.warn_of_secrets(content)
    if not context.folder.shared or context.folder.fault():
        raise Refused(
            "no_folder", "a file travels only through the bus folder, which is not there; send text or a link"
        )
    digest, now_s = sha256(data).hexdigest(), int(context.clock())
    relative = f"{handoff.FOLDER}/{handoff.stored_name(context.machine, now_s, digest)}"
    stored = context.folder.join(relative)

    def store() -> None:
        try:
            context.files.make_folder(os.path.dirname(stored))
            context.files.replace(stored, data, durable=True)
        except OSError as error:
            raise StorageError(f"cannot write {stored} ({describe(error)}), so nothing was sent") from None

    audience = sending.audience(context, address(target), force=False)
    file = {"name": name, "size": len(data), "sha256": digest, "stored": now_s}
    tx = sending.send(context, [sending.message(context, audience, text, file=file)], ready=store)
    context.scans.ask([relative])
    if kinds := redact(decode(data[:_SCANNED_BYTES]))[1]:
        context.warn(
            f"{name} seems to hold a secret ({', '.join(dict.fromkeys(kinds))}) and went as it is, to {stored}"
        )
    return Handoff(tx.events[0].id, audience.to, name, len(data), digest, tx.rails)


def _read(context: Context, path: str) -> bytes:
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise BadInput(f"{one_line(path)} is not a plain file; pack a folder into an archive first")
        data = context.files.read(path, 0, handoff.MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        why = describe(error) if isinstance(error, OSError) else error
        raise BadInput(f"cannot read {one_line(path)} ({why}); check the path") from None
    if len(data) > handoff.MAX_BYTES:
        raise BadInput(f"{one_line(path)} is over {handoff.MAX_BYTES >> 20} MiB; send a path or a link instead")
    return data


def receive(context: Context, event: Event, message: Message) -> Message | None:
    """The message with a checked copy of its file, or None while the file is not whole."""
    parcel = handoff.parcel_of(event)
    if parcel is None:
        return message.replace(text=f"{message.text}\n(its file is not described properly; ask for it again)")
    folder = os.path.join(
        context.state.path("inbox"), f"agent-{context.agent}" if context.agent else "machine", event.hash[:12]
    )
    path = os.path.join(folder, parcel.name)
    if _whole(context, path, parcel) is not None:
        return message.replace(file=path)
    data = _whole(context, context.folder.join(f"{handoff.FOLDER}/{parcel.stored}"), parcel)
    if data is None:
        if context.clock() - event.time_s > handoff.KEEP_S:
            return message.replace(text=f"{message.text}\n(its file is no longer in the bus folder; ask for it again)")
        context.warn(f"handoff #{short(event.id)} from {event.actor} waits: its file has not arrived whole yet")
        return None
    try:
        context.files.make_folder(folder, parents=True, private=True)
        context.files.replace(path, data, durable=True, private=True)
    except OSError as error:
        context.warn(f"handoff #{short(event.id)} waits: cannot write {path} ({describe(error)})")
        return None
    return message.replace(file=path)


def _whole(context: Context, path: str, parcel: handoff.Parcel) -> bytes | None:
    try:
        stamp = context.files.stamp(path)
        data = context.files.read(path, 0, parcel.size_bytes) if stamp and stamp[0] == parcel.size_bytes else None
    except OSError:
        return None
    return data if data is not None and sha256(data).hexdigest() == parcel.sha256 else None


def sweep(context: Context, names: list[str]) -> None:
    """Remove this machine's own files from the bus folder once they have had their time."""
    for name in names:
        stored_s = handoff.stored_at_s(name, context.machine)
        if stored_s is not None and context.clock() - stored_s > handoff.KEEP_S:
            try:
                context.files.remove(context.folder.join(f"{handoff.FOLDER}/{name}"))
            except OSError as error:
                context.warn(f"cannot remove the old handoff {name} ({describe(error)})")


def handoff_verb(context: Context, path: str | os.PathLike[str], target: str, text: str) -> Handoff:

    return send(context, os.fspath(path), target, text)
