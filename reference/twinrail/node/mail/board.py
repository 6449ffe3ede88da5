"""Reading the board. Each new entry becomes an event of this machine, marked with the name that its file bears."""

from __future__ import annotations

import zlib

from twinrail.protocol import topics
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import MAX_TEXT_BYTES, MESSAGES, Draft, legacy_draft
from twinrail.protocol.filing import entry_marker
from twinrail.protocol.mail import board
from twinrail.protocol.mail.letters import author
from twinrail.protocol.names import ALL, is_name, machine_of
from twinrail.protocol.secrets import redact
from twinrail.protocol.tasks import state as task
from twinrail.system.files import decode, describe, wide_encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Sequence
    from typing import Any

    from twinrail.node.context import Context
    from twinrail.protocol.events import Event

_NOTE = "board-read"
_MAX_FILE_BYTES = 256 * 1024 * 1024
_MAX_CHARS = MAX_TEXT_BYTES // 4
_SETTLED_AFTER_S = 5.0


def take_in(context: Context, names: Sequence[str]) -> None:
    """`names` are the files at the top of the bus folder. The note only saves work: the events say what is known."""
    note, spellings = context.state.load(_NOTE), {name.lower(): name for name in names}
    for name, stream, sender in _mine(context, names):
        offset = spellings.get(board.offset_name(context.machine, stream, sender).lower())
        last = note[name] if isinstance(note.get(name), dict) else {}
        try:
            stamps = [
                list(context.files.stamp(context.folder.join(each)) or ()) for each in filter(None, (name, offset))
            ]
            if stamps[0] and (last.get("stamps") != stamps or last.get("waits")):
                note[name] = _File(context, name, stream, sender, stamps, last).take_in(offset)
                context.state.jot(_NOTE, note)
        except OSError as error:
            context.warn(f"cannot read {context.folder.join(name)} ({describe(error)}); its mail waits")
        except BadInput as error:
            context.warn(f"{error}. Until then, the mail in {name} waits")


def _mine(context: Context, names: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    capabilities = None
    for name in sorted(names):
        stream, sender = board.parse_name(name) or ("", "")
        if stream.startswith("CAP-") and capabilities is None:
            try:
                capabilities = context.fleet().members[context.machine].capabilities
            except BadInput:
                continue  # Whoever reads mail is warned of it.
        held = stream.startswith("CAP-") and stream[4:].lower() in (capabilities or ())
        if stream == context.machine or ((stream == ALL or held) and sender != context.machine):
            yield name, stream, sender


class _File:
    def __init__(
        self, context: Context, name: str, stream: str, sender: str, stamps: list[list[int]], last: dict[str, Any]
    ) -> None:
        self._context, self._name, self._stream, self._sender = context, name, stream, sender
        self._stamps, self._last = stamps, last

    def take_in(self, offset_file: str | None) -> dict[str, object]:
        """Returns what to remember of the file."""
        context, last = self._context, self._last
        data, start = self._content(offset_file)
        known = last.get("at")
        if isinstance(known, int) and known > start and zlib.crc32(data[:known]) == last.get("crc"):
            start = known
        entries = board.split(data, start)
        at, _, tail = entries[-1]
        seen_s = last.get("seen_s") if last.get("stamps") == self._stamps else None
        seen_s = seen_s if isinstance(seen_s, float) and seen_s <= context.clock() else context.clock()
        # A message that is still arriving is completed later. Half a task must not be started.
        torn = not tail.endswith(b"\n") and bool(board.task_in(decode(tail)))
        waits = torn and context.clock() - seen_s < _SETTLED_AFTER_S
        if waits:
            context.warn(
                f"the last task in {self._name} has no line ending; it is read once the file has rested for 5 s"
            )
        with context.write(MESSAGES, fresh=True, quiet=True) as tx:
            tx.add(*self._drafts(entries[: -1 if waits else None]))
        return {"stamps": self._stamps, "at": at, "crc": zlib.crc32(data[:at]), "seen_s": seen_s, "waits": waits}

    def _content(self, offset_file: str | None) -> tuple[bytes, int]:
        """The file, converted if it is UTF-16, and where the part begins that classic has not read."""
        context = self._context
        if self._stamps[0][0] > _MAX_FILE_BYTES:
            raise BadInput(f"{self._name} is over {_MAX_FILE_BYTES >> 20} MiB; move its old part elsewhere")
        data, offset = context.files.read(context.folder.join(self._name), 0, self._stamps[0][0]), "0"
        if offset_file:
            offset = decode(context.files.read(context.folder.join(offset_file), 0, 100)).strip() or "0"
            if not (offset.isascii() and offset.isdigit()):
                raise BadInput(f"{context.folder.join(offset_file)} does not hold a byte offset; correct or delete it")
        wide = wide_encoding(data)
        whole, read = (part.decode(wide, "replace").encode() if wide else part for part in (data, data[: int(offset)]))
        return whole, len(read)

    def _drafts(self, entries: Sequence[tuple[int, bytes, bytes]]) -> Iterator[Draft]:
        context, done = self._context, set()
        for _, header, body in entries:
            text = redact(decode(body[: 2 * MAX_TEXT_BYTES]).strip())[0]
            key = board.digest(f"{self._stream} {self._sender} {decode(header)}")
            if not text or board.is_task_copy(text) or (key, text) in done:
                continue
            done.add((key, text))
            marker = entry_marker(context.machine, key)
            if new := board.unseen(text, context.messages.load([marker]).get(marker, [])):
                known = {"entry": key, "chars": len(text), "digest": board.digest(text)}
                yield self._draft(new, {"to": context.machine, "origin": self._sender, **known})

    def _draft(self, text: str, fields: dict[str, object]) -> Draft:
        if len(text) > _MAX_CHARS:
            return legacy_draft(
                "MSG", {**fields, "text": f"{text[:_MAX_CHARS]}\n(cut short; the rest is in {self._name})"}
            )
        if task := board.task_in(text):
            policy = self._context.fleet().policy
            terms = {"candidates": [self._context.machine], "ack_min": policy.ack_min, "lease_min": policy.lease_min}
            return legacy_draft("TASK", {**fields, "text": task, **terms})
        return legacy_draft("MSG", {**fields, "text": text})


_POSTED = "board-posted"
_MAX_BEHIND = 1_000_000
_MAX_READ_BYTES = 256 * 1024 * 1024


def post(context: Context) -> bool:
    """Catch up, as a rail does. False if something has to wait for the next send or tick."""
    with context.state.lock:
        context.messages.refresh()
        posted = context.state.load(_POSTED).get("n")
        events = context.messages.newest(
            topics.POSTS + context.machine, _MAX_BEHIND, above=posted if type(posted) is int else 0
        )
        if not events:
            return True
        fault = context.folder.fault() if context.folder.shared else "there is no bus folder"
        if fault is None:
            readers = {name for event in events for name in event.texts("board") if is_name(name)}
            faults = [_append(context, name, events[::-1]) for name in sorted(readers)]
            fault = next(filter(None, faults), None)
        if fault:
            context.warn(f"mail for the board waits: {fault}")
            return False
        context.state.jot(_POSTED, {"n": events[0].n})
    context.scans.ask([board.file_name(name, context.machine) for name in readers])
    return True


def task_posts(context: Context, events: Sequence[Event], readers: Collection[str]) -> list[Draft]:
    """What puts one of this machine's tasks on the board, when the turn comes to somebody who reads there."""
    state = task.fold(events)
    if state is None or state.status != task.SENT or state.task.actor != context.machine:
        return []
    holder = machine_of(state.holder or "")
    if holder not in readers or any(each.type == "POST" and holder in each.texts("board") for each in events):
        return []
    return [legacy_draft("POST", {"topic": state.id, "board": [holder], "text": board.task_copy(state.task)}, events)]


def _append(context: Context, reader: str, events: Sequence[Event]) -> str | None:
    """The file itself says what it holds, so neither a crash nor a lost state repeats an entry."""
    path = context.folder.join(board.file_name(reader, context.machine))
    try:
        stamp = context.files.stamp(path)
        before = (
            context.files.read(path, max(0, stamp[0] - _MAX_READ_BYTES), min(stamp[0], _MAX_READ_BYTES))
            if stamp
            else b""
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
            context.files.append(path, ("\n" + new if unended else new).encode(codec), durable=True)
    except OSError as error:
        return f"cannot write {path} ({describe(error)})"
    return None


def _text(event: Event) -> str:
    lines = [event.text]
    if event.type == "RESULT":
        lines = [
            f"RESULT ({'failed' if event.flag('failed') else 'done'}): {lines[0]}",
            f"evidence: {event.legacy_text('evidence')}",
        ]
    if "file" in event.fields:
        from twinrail.protocol.mail import handoff

        if parcel := handoff.parcel_of(event):
            lines.append(f"(file {parcel.name}: {handoff.FOLDER}/{parcel.stored}, SHA-256 {parcel.sha256})")
    if event.agent:
        lines.append(f"(written by {author(event)})")
    return "\n".join(lines)
