"""Writing to the board. An event names its readers there in `board`, and this copies it to a file for each."""

from __future__ import annotations

from twinrail.protocol import task, topics
from twinrail.protocol.events import Draft
from twinrail.protocol.mail import author
from twinrail.protocol.names import is_name, machine_of
from twinrail.protocol.rooms import board
from twinrail.system.encodings import wide_encoding
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from twinrail.node.site import Site
    from twinrail.protocol.events import Event

_NOTE = "board-posted"
_MAX_BEHIND = 1_000_000
_MAX_READ_BYTES = 256 * 1024 * 1024


def post(site: Site) -> bool:
    """Catch up, as a rail does. False if something has to wait for the next send or tick."""
    with site.state.lock:
        site.messages.refresh()
        posted = site.state.load(_NOTE).get("n")
        events = site.messages.newest(topics.POSTS + site.me, _MAX_BEHIND, above=posted if type(posted) is int else 0)
        if not events:
            return True
        fault = site.folder.fault() if site.has_folder else "there is no bus folder"
        if fault is None:
            readers = {name for event in events for name in event.texts("board") if is_name(name)}
            faults = [_append(site, name, events[::-1]) for name in sorted(readers)]
            fault = next(filter(None, faults), None)
        if fault:
            site.warn(f"mail for the board waits: {fault}")
            return False
        site.state.jot(_NOTE, {"n": events[0].n})
    site.scans.ask([board.file_name(name, site.me) for name in readers])
    return True


def task_posts(site: Site, events: Sequence[Event], readers: Collection[str]) -> list[Draft]:
    """What puts one of this machine's tasks on the board, when the turn comes to somebody who reads there."""
    state = task.fold(events)
    if state is None or state.status != task.SENT or state.task.actor != site.me:
        return []
    holder = machine_of(state.holder or "")
    if holder not in readers or any(each.type == "POST" and holder in each.texts("board") for each in events):
        return []
    return [Draft("POST", {"topic": state.id, "board": [holder], "text": board.task_copy(state.task)}, events)]


def _append(site: Site, reader: str, events: Sequence[Event]) -> str | None:
    """The file itself says what it holds, so neither a crash nor a lost state repeats an entry."""
    path = site.folder.join(board.file_name(reader, site.me))
    try:
        stamp = site.files.stamp(path)
        before = (
            site.files.read(path, max(0, stamp[0] - _MAX_READ_BYTES), min(stamp[0], _MAX_READ_BYTES)) if stamp else b""
        )
        wide = wide_encoding(before)
        codec = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(before[:2], wide) or "utf-8"
        new = "".join(
            board.entry(event, reader, _text(event))
            for event in events
            if reader in event.texts("board") and before.rfind(board.header(event, reader).encode(codec)) < 0
        )
        if new:
            unended = before and not before.endswith("\n".encode(codec))
            site.files.append(path, ("\n" + new if unended else new).encode(codec), durable=True)
    except OSError as error:
        return f"cannot write {path} ({describe(error)})"
    return None


def _text(event: Event) -> str:
    lines = [event.text("text")]
    if event.type == "RESULT":
        lines = [
            f"RESULT ({'failed' if event.flag('failed') else 'done'}): {lines[0]}",
            f"evidence: {event.text('evidence')}",
        ]
    if "file" in event.fields:
        from twinrail.protocol.rooms import handoff

        if parcel := handoff.parcel_of(event):
            lines.append(f"(file {parcel.name}: {handoff.FOLDER}/{parcel.stored}, SHA-256 {parcel.sha256})")
    if event.text("agent"):
        lines.append(f"(written by {author(event)})")
    return "\n".join(lines)
