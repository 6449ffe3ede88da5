"""The board's files in the bus folder: who reads there, posting to them, and making events of what they hold."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Collection, Iterator, Sequence

from twinrail.fleet.fleet import FleetView
from twinrail.fleet.shared_files import CARDS
from twinrail.ledger.ledger import Ledger
from twinrail.ledger.logs.lines import parse
from twinrail.ledger.logs.shards import BusFolder, ledger_folder, shards_among
from twinrail.node.transaction import Transaction, Writer
from twinrail.protocol import topics
from twinrail.protocol.content import redact
from twinrail.protocol.errors import BadInput, Refused, StorageError
from twinrail.protocol.event_types import TaskEvent
from twinrail.protocol.events import DECISIONS, MAX_TEXT_BYTES, MESSAGES, Draft, Event
from twinrail.protocol.filing import entry_marker
from twinrail.protocol.mail import board
from twinrail.protocol.mail.board import BoardEntry, BoardFile
from twinrail.protocol.names import is_name
from twinrail.protocol.record import Record
from twinrail.protocol.tasks.fold import fold_task
from twinrail.system.files import decode, describe, wide_encoding
from twinrail.system.local_state import CacheFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_FILE_BYTES = 256 * 1024 * 1024
_MAX_BEHIND = 1_000_000
_TAIL_BYTES = 64 * 1024
_SETTLED_AFTER_S = 5.0


class _TakenIn(Record):
    """How far one file has been taken in."""

    stamps: list[list[int]]
    """Of the file, and of classic's offset file if there is one."""
    at: int
    """Where its last entry starts, which may still grow."""
    crc: int
    """Of all before that."""
    seen_s: float
    waits: bool


class Board:
    """Both of its files in the local state only save work: the events and the board itself say what is done."""

    def __init__(
        self,
        state: State,
        folder: BusFolder,
        messages: Ledger,
        fleet: Callable[[], FleetView],
        on_written: Callable[[Collection[str]], None],
        warn: Callable[[str], None],
    ) -> None:
        self._machine, self._lock, self._files, self._folder = messages.machine, state.lock, state.files, folder
        self._messages, self._fleet, self._on_written, self._warn = messages, fleet, on_written, warn
        self._cursors = CacheFile(state, "board-read", _parse_cursors)
        self._posted = CacheFile(state, "board-posted", lambda stored: {"n": expect(stored.get("n", 0), int)})

    def readers(self, fleet: FleetView) -> list[str]:
        """Those that `machines.json` says cannot run twinrail, and those that have written only classic files."""
        if fleet.keyring and fleet.keyring.members_only:
            return []
        names = self._folder.names
        modern = {self._machine, *fleet.presence, *(name.upper() for name, _ in fleet.shared.within(CARDS))}
        shards = [each for each in shards_among(names(ledger_folder(DECISIONS))) if each.owner not in modern]
        classic = {each.owner for each in shards if is_name(each.owner) and self._ends_classic(each.name)}
        classic |= set(filter(None, map(board.writer_of, names()))) - modern
        if classic:
            classic -= {each.owner for each in shards_among(names(ledger_folder(MESSAGES)))}
        declared = {name for name, member in fleet.members.items() if member.board}
        return sorted(name for name in (declared | classic) - {self._machine} if not fleet.is_out(name))

    def _ends_classic(self, shard: str) -> bool:
        try:
            tail = self._tail(self._folder.join(f"{ledger_folder(DECISIONS)}/{shard}"), _TAIL_BYTES)
        except OSError:
            return False
        # Only a whole event tells: the start of a half-synced line looks the same in both formats.
        events = (event for line in reversed(tail.split(b"\n")) if (event := parse(line)[0]))
        last = next(events, None)
        return last is not None and last.classic

    def _tail(self, path: str, size_bytes: int) -> bytes:
        stamp = self._files.stamp(path)
        return self._files.read(path, max(0, stamp[0] - size_bytes), min(stamp[0], size_bytes)) if stamp else b""

    # Posting

    def task_posts(self, tx: Transaction) -> list[Draft]:
        """For this machine's tasks that have moved on to somebody who reads the board."""
        holders = tx.messages.open_by_holder()
        readers = [name for name in self.readers(tx.fleet) if name in holders] if holders else []
        tasks = tx.messages.select(topics.TASK, only_open=True) if readers else ()
        return [post for _, events in tasks for post in board.task_posts(fold_task(events), tx.machine, readers)]

    def post(self) -> bool:
        """Catch up, as a rail does. False if something has to wait for the next post or tick."""
        with self._lock:
            posted = self._posted.read()["n"]
            events = self._messages.newest(topics.POSTS + self._machine, _MAX_BEHIND, above=posted)[::-1]
            if not events:
                return True
            readers = sorted({name for event in events for name in event.board if is_name(name)})
            fault = self._folder.fault() if self._folder.shared else "there is no bus folder"
            faults = [fault] if fault else [self._append(reader, events) for reader in readers]
            if fault := next(filter(None, faults), None):
                self._warn(f"mail for the board waits: {fault}")
                return False
            self._posted.write({"n": events[-1].n}, in_place=True)
        self._on_written([board.file_name(reader, self._machine) for reader in readers])
        return True

    def _append(self, reader: str, events: Sequence[Event]) -> str | None:
        """Why it failed, if it did. What the file holds is not repeated, so a crash repeats no entry."""
        path = self._folder.join(board.file_name(reader, self._machine))
        try:
            before = self._tail(path, _MAX_FILE_BYTES)
            codec = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(before[:2], wide_encoding(before))
            codec = codec or "utf-8"
            new = "".join(
                board.entry(event, reader, board.body(event))
                for event in events
                if reader in event.board and before.rfind(board.header(event, reader).encode(codec)) < 0
            )
            if new:
                unended = before and not before.endswith("\n".encode(codec))
                self._files.append(path, ("\n" + new if unended else new).encode(codec), durable=True)
        except OSError as error:
            return f"cannot write {path} ({describe(error)})"
        return None

    # Reading

    def take_in(self, writer: Writer) -> None:
        """Each new entry for this machine becomes an event of its own, marked with the name that the file bears."""
        names = self._folder.names()
        files = self._for_this_machine(names)
        # Nobody signs the board, so where only admitted keys count it is not read. `doctor` says so.
        if not files or ((trust := self._messages.trust()) and trust.keyring.members_only):
            return
        cursors, spellings = self._cursors.read(), {name.lower(): name for name in names}
        for file in files:
            offset_name = spellings.get(file.offset_name(self._machine).lower())
            try:
                if cursor := self._take_in_file(writer, file, offset_name, cursors.get(file.name)):
                    cursors[file.name] = cursor
                    self._cursors.write(cursors, in_place=True)
            except OSError as error:
                self._warn(f"cannot read {self._folder.join(file.name)} ({describe(error)}); its mail waits")
            except BadInput as error:
                self._warn(f"{error}. Until then, the mail in {file.name} waits")
            except (Refused, StorageError) as error:
                self._warn(f"some mail waits: {error}")

    def _for_this_machine(self, names: Sequence[str]) -> list[BoardFile]:
        files = list(filter(None, map(board.parse_name, sorted(names))))
        try:
            needed = any(file.capability for file in files)
            capabilities = self._fleet().members[self._machine].capabilities if needed else ()
        except BadInput:
            capabilities = ()  # Whoever reads mail is warned of it.
        return [file for file in files if file.is_for(self._machine, capabilities)]

    def _take_in_file(
        self, writer: Writer, file: BoardFile, offset_name: str | None, last: _TakenIn | None
    ) -> _TakenIn | None:
        """None if the file is as it was."""
        paths = [self._folder.join(name) for name in (file.name, offset_name) if name]
        stamps = [list(self._files.stamp(path) or ()) for path in paths]
        unchanged = last if last and last.stamps == stamps else None
        if not stamps[0] or (unchanged and not unchanged.waits):
            return None
        data, start = self._content(file.name, stamps[0][0], offset_name)
        if last and last.at > start and zlib.crc32(data[: last.at]) == last.crc:
            start = last.at
        entries, now_s = board.split(data, start), self._fleet().now_s
        seen_s = min(unchanged.seen_s, now_s) if unchanged else now_s
        # A message that is still arriving is completed later. Half a task must not be started.
        at, tail = entries[-1].offset, entries[-1].body
        waits = now_s - seen_s < _SETTLED_AFTER_S and not tail.endswith(b"\n") and bool(board.task_in(decode(tail)))
        if waits:
            self._warn(f"the last task in {file.name} has no line ending; it is read once the file has rested for 5 s")
            entries.pop()
        with writer.write(MESSAGES, fresh=True, quiet=True) as tx:
            tx.add(*_copies(tx, file, entries))
        return _TakenIn(stamps, at, zlib.crc32(data[:at]), seen_s, waits)

    def _content(self, name: str, size_bytes: int, offset_name: str | None) -> tuple[bytes, int]:
        """The file, converted if it is UTF-16, and where the part begins that classic has not read."""
        if size_bytes > _MAX_FILE_BYTES:
            raise BadInput(f"{name} is over {_MAX_FILE_BYTES >> 20} MiB; move its old part elsewhere")
        data = self._files.read(self._folder.join(name), 0, size_bytes)
        read = data[: self._offset(self._folder.join(offset_name))] if offset_name else b""
        if wide := wide_encoding(data):
            data, read = data.decode(wide, "replace").encode(), read.decode(wide, "replace").encode()
        return data, len(read)

    def _offset(self, path: str) -> int:
        offset = decode(self._files.read(path, 0, 100)).strip() or "0"
        if not (offset.isascii() and offset.isdigit()):
            raise BadInput(f"{path} does not hold a byte offset; correct or delete it")
        return int(offset)


def _copies(tx: Transaction, file: BoardFile, entries: Sequence[BoardEntry]) -> Iterator[Draft]:
    seen = set()
    for entry in entries:
        text = redact(decode(entry.body[: 2 * MAX_TEXT_BYTES]).strip())[0]
        key = board.entry_key(file, decode(entry.header))
        if not text or board.is_task_copy(text) or (key, text) in seen:
            continue
        seen.add((key, text))
        marker = entry_marker(tx.machine, key)
        copy = board.copy_in(file, key, text, tx.messages.events_of(marker), tx.machine)
        if isinstance(copy, TaskEvent):
            yield copy.replace(ack_min=tx.fleet.policy.ack_min, lease_min=tx.fleet.policy.lease_min)
        elif copy:
            yield copy


def _parse_cursors(stored: dict[str, Any]) -> dict[str, _TakenIn]:
    return {
        name: _TakenIn(
            each["stamps"], expect(each["at"], int), each["crc"], expect(each["seen_s"], float), each["waits"]
        )
        for name, each in stored.items()
    }
