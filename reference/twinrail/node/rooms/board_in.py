"""Reading the board. Each new entry becomes an event of this machine, marked with the name that its file bears."""

from __future__ import annotations

import zlib

from twinrail.node.rooms.acting import act
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import MAX_TEXT_BYTES, Draft
from twinrail.protocol.mail_topics import entry_marker
from twinrail.protocol.names import ALL
from twinrail.protocol.rooms import board
from twinrail.protocol.secrets import redact
from twinrail.system.encodings import decode, wide_encoding
from twinrail.system.files import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from twinrail.node.site import Site

_NOTE = "board-read"
_MAX_FILE_BYTES = 256 * 1024 * 1024
_MAX_CHARS = MAX_TEXT_BYTES // 4
_SETTLED_AFTER_S = 5.0


def take_in(site: Site, names: Sequence[str]) -> None:
    """`names` are the files at the top of the bus folder. The note only saves work: the events say what is known."""
    note, spellings = site.state.load(_NOTE), {name.lower(): name for name in names}
    for name, stream, sender in _mine(site, names):
        offset = spellings.get(board.offset_name(site.me, stream, sender).lower())
        last = note[name] if isinstance(note.get(name), dict) else {}
        try:
            stamps = [list(site.files.stamp(site.folder.join(each)) or ()) for each in filter(None, (name, offset))]
            if stamps[0] and (last.get("stamps") != stamps or last.get("waits")):
                note[name] = _File(site, name, stream, sender, stamps, last).take_in(offset)
                site.state.jot(_NOTE, note)
        except OSError as error:
            site.warn(f"cannot read {site.folder.join(name)} ({describe(error)}); its mail waits")
        except BadInput as error:
            site.warn(f"{error}. Until then, the mail in {name} waits")


def _mine(site: Site, names: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    capabilities = None
    for name in sorted(names):
        stream, sender = board.parse_name(name) or ("", "")
        if stream.startswith("CAP-") and capabilities is None:
            try:
                capabilities = site.fleet().members[site.me].capabilities
            except BadInput:
                continue  # Whoever reads mail is warned of it.
        held = stream.startswith("CAP-") and stream[4:].lower() in (capabilities or ())
        if stream == site.me or ((stream == ALL or held) and sender != site.me):
            yield name, stream, sender


class _File:
    def __init__(
        self, site: Site, name: str, stream: str, sender: str, stamps: list[list[int]], last: dict[str, Any]
    ) -> None:
        self._site, self._name, self._stream, self._sender = site, name, stream, sender
        self._stamps, self._last = stamps, last

    def take_in(self, offset_file: str | None) -> dict[str, object]:
        """Returns what to remember of the file."""
        site, last = self._site, self._last
        data, start = self._content(offset_file)
        known = last.get("at")
        if isinstance(known, int) and known > start and zlib.crc32(data[:known]) == last.get("crc"):
            start = known
        entries = board.split(data, start)
        at, _, tail = entries[-1]
        seen_s = last.get("seen_s") if last.get("stamps") == self._stamps else None
        seen_s = seen_s if isinstance(seen_s, float) and seen_s <= site.clock() else site.clock()
        # A message that is still arriving is completed later. Half a task must not be started.
        torn = not tail.endswith(b"\n") and bool(board.task_in(decode(tail)))
        waits = torn and site.clock() - seen_s < _SETTLED_AFTER_S
        if waits:
            site.warn(f"the last task in {self._name} has no line ending; it is read once the file has rested for 5 s")
        act(site, lambda _: self._drafts(entries[: -1 if waits else None]), quiet=True, look=False)
        return {"stamps": self._stamps, "at": at, "crc": zlib.crc32(data[:at]), "seen_s": seen_s, "waits": waits}

    def _content(self, offset_file: str | None) -> tuple[bytes, int]:
        """The file, converted if it is UTF-16, and where the part begins that classic has not read."""
        site = self._site
        if self._stamps[0][0] > _MAX_FILE_BYTES:
            raise BadInput(f"{self._name} is over {_MAX_FILE_BYTES >> 20} MiB; move its old part elsewhere")
        data, offset = site.files.read(site.folder.join(self._name), 0, self._stamps[0][0]), "0"
        if offset_file:
            offset = decode(site.files.read(site.folder.join(offset_file), 0, 100)).strip() or "0"
            if not (offset.isascii() and offset.isdigit()):
                raise BadInput(f"{site.folder.join(offset_file)} does not hold a byte offset; correct or delete it")
        wide = wide_encoding(data)
        whole, read = (part.decode(wide, "replace").encode() if wide else part for part in (data, data[: int(offset)]))
        return whole, len(read)

    def _drafts(self, entries: Sequence[tuple[int, bytes, bytes]]) -> Iterator[Draft]:
        site, done = self._site, set()
        for _, header, body in entries:
            text = redact(decode(body[: 2 * MAX_TEXT_BYTES]).strip())[0]
            key = board.digest(f"{self._stream} {self._sender} {decode(header)}")
            if not text or board.is_task_copy(text) or (key, text) in done:
                continue
            done.add((key, text))
            marker = entry_marker(site.me, key)
            if new := board.unseen(text, site.messages.load([marker]).get(marker, [])):
                known = {"entry": key, "chars": len(text), "digest": board.digest(text)}
                yield self._draft(new, {"to": site.me, "origin": self._sender, **known})

    def _draft(self, text: str, fields: dict[str, object]) -> Draft:
        if len(text) > _MAX_CHARS:
            return Draft("MSG", {**fields, "text": f"{text[:_MAX_CHARS]}\n(cut short; the rest is in {self._name})"})
        if task := board.task_in(text):
            policy = self._site.fleet().policy
            terms = {"candidates": [self._site.me], "ack_min": policy.ack_min, "lease_min": policy.lease_min}
            return Draft("TASK", {**fields, "text": task, **terms})
        return Draft("MSG", {**fields, "text": text})
