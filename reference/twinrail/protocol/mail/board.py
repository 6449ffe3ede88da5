"""The board: classic mail, in Markdown files that anybody can read and write.

An entry in `inbox-HUB__from-PHONE.md` starts with a header, which one written by hand may leave out:

    ## MSG from PHONE -> HUB  (2026-07-11 03:30:00)  #1a2b3c4d

A task is posted as `TASK: ...` once it may start. The board cannot ACK, so the task moves on like any that gets no
answer, and the board cannot hold one that has a review or details.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from twinrail.protocol.errors import BadInput
from twinrail.protocol.event_types import Addressed, Msg, Post, ResultEvent, Speech, TaskEvent
from twinrail.protocol.events import MAX_TEXT_BYTES, Draft, Event, format_time
from twinrail.protocol.mail.handoff import file_of
from twinrail.protocol.names import ALL, BOARD_PREFIX, machine_name, machine_of
from twinrail.protocol.record import Record
from twinrail.protocol.tasks.state import SENT, TaskState
from twinrail.protocol.text import one_line, printable
from twinrail.quick import sha256

TASK_MARK = "TASK:"
_MAX_CHARS = MAX_TEXT_BYTES // 4
# The patterns are compiled on first use, which for most commands is never.
_TASK_COPY = r"\n\(twinrail task #\S+\)$"
_FILE = r"(?i)inbox-(.+?)__from-(.+)\.md"
_OFFSET = r"(?i)\.read-(.+?)__(.+)__src-(.+)"
# Editors and chat programs put in no-break spaces. A repeated group would take 120 bytes of memory for each.
_GAP = rb"[ \t\xc2\xa0]"
_HEADER = rb"(?im)^(?:\xef\xbb\xbf)?##%b*MSG%b+from%b[^\n]*" % (_GAP, _GAP, _GAP)
_LONE_CR = rb"\r(?!\n)"
_LIKE_HEADER = r"(?i)#(?=\s*MSG\b)"


class BoardFile(Record):
    name: str
    stream: str
    """A machine, `ALL`, or `CAP-` and a capability."""
    sender: str

    @property
    def capability(self) -> str:
        return self.stream[4:].lower() if self.stream.startswith("CAP-") else ""

    def is_for(self, machine: str, capabilities: Collection[str]) -> bool:
        """Nobody gets their own broadcast."""
        broadcast = self.stream == ALL or self.capability in capabilities
        return self.stream == machine or (broadcast and self.sender != machine)

    def offset_name(self, reader: str) -> str:
        """Where a classic reader keeps how far it has read."""
        return f".read-{reader}__{self.stream}__src-{self.sender}"


class BoardEntry(Record):
    offset: int
    header: bytes
    body: bytes


def file_name(stream: str, sender: str) -> str:
    return f"{BOARD_PREFIX}{stream}__from-{sender}.md"


def parse_name(name: str) -> BoardFile | None:
    """None for any other file, and for a sync tool's conflict copy."""
    match = re.fullmatch(_FILE, name) if name.lower().startswith(BOARD_PREFIX) else None
    sender = _machine(match[2]) if match else None
    return BoardFile(name, match[1].upper(), sender) if match and sender else None


def writer_of(name: str) -> str | None:
    """Who wrote this classic file, if it is one."""
    if name[:6].lower() == ".read-" and (match := re.fullmatch(_OFFSET, name)):
        return _machine(match[1])
    file = parse_name(name)
    return file.sender if file else None


def _machine(text: str) -> str | None:
    try:
        return machine_name(text)
    except BadInput:
        return None


# Reading


def split(data: bytes, start: int) -> list[BoardEntry]:
    """The entries from `start` on. Text before the first header is an entry with none."""
    data = re.sub(_LONE_CR, b"\n", data)
    headers = list(re.compile(_HEADER).finditer(data, start))
    ends = [*(match.start() for match in headers), len(data)]
    entries = [
        BoardEntry(match.start(), match[0].strip(), data[match.end() : end]) for match, end in zip(headers, ends[1:])
    ]
    return [BoardEntry(start, b"", data[start : ends[0]]), *entries]


def entry_key(file: BoardFile, header: str) -> str:
    return _fingerprint(f"{file.stream} {file.sender} {header}")


def task_in(text: str) -> str:
    """The task, if the text is one."""
    text = text.lstrip()
    return text[len(TASK_MARK) :].strip() if text[: len(TASK_MARK)].upper() == TASK_MARK else ""


def is_task_copy(text: str) -> bool:
    """A machine that runs twinrail has such a task in the ledger."""
    return bool(task_in(text) and re.search(_TASK_COPY, text))


def copy_in(file: BoardFile, key: str, text: str, earlier: Sequence[Event], machine: str) -> Msg | TaskEvent | None:
    """A draft for the part of an entry that no `earlier` copy holds. An entry grows when a person adds to it."""
    copies = [each for each in earlier if isinstance(each, Speech)]
    known = [each.chars for each in copies if each.chars and _fingerprint(text[: each.chars]) == each.digest]
    new = text[max(known, default=0) :].strip()
    if not new:
        return None
    if len(new) > _MAX_CHARS:
        new = f"{new[:_MAX_CHARS]}\n(cut short; the rest is in {file.name})"
    elif task := task_in(new):
        copy = TaskEvent(to=machine, origin=file.sender, entry=key, chars=len(text), digest=_fingerprint(text))
        return copy.replace(text=task, candidates=[machine])
    return Msg(to=machine, origin=file.sender, entry=key, chars=len(text), digest=_fingerprint(text), text=new)


def _fingerprint(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:24]


# Writing


def task_posts(state: TaskState, machine: str, readers: Collection[str]) -> list[Draft]:
    """What puts one of this machine's tasks on the board, when the turn comes to somebody who reads there."""
    task, holder = state.task, machine_of(state.holder or "")
    if state.status != SENT or task.actor != machine or holder not in readers:
        return []
    if any(isinstance(each, Post) and holder in each.board for each in state.events):
        return []
    terms = [f"{name}: {text}" for name, text in (("criteria", task.criteria), ("scope", task.scope)) if text]
    text = "\n".join([f"{TASK_MARK} {state.text}", *terms, f"(twinrail task #{task.id})"])
    return [Post(topic=state.id, board=[holder], text=text, follows=state.events)]


def cancel_posts(state: TaskState, reason: str) -> list[Draft]:
    """For those who were given the task on the board."""
    readers = sorted({name for each in state.events if isinstance(each, Post) for name in each.board})
    text = f"stop, this task was cancelled ({one_line(reason)}): {one_line(state.text)}"
    return [Post(topic=state.id, board=readers, text=text, follows=state.events)] if readers and state.open else []


def header(event: Event, reader: str) -> str:
    to = event.to if isinstance(event, Addressed) and (event.to == ALL or event.to.startswith("@")) else reader
    time = format_time(event.time_s)[:19].replace("T", " ")
    return f"## MSG from {event.actor} -> {one_line(to)}  ({time})  #{event.id[:8]}"


def body(event: Event) -> str:
    lines = [event.text]
    if isinstance(event, ResultEvent):
        lines = [f"RESULT ({'failed' if event.failed else 'done'}): {event.text}", f"evidence: {event.evidence}"]
    if parcel := file_of(event):
        lines.append(f"(file {parcel.name}: {parcel.path}, SHA-256 {parcel.sha256})")
    if event.agent:
        lines.append(f"(written by {event.writer})")
    return "\n".join(lines)


def entry(event: Event, reader: str, text: str) -> str:
    """Nothing in the text can pass for a header, wherever in a line a reader may look for one."""
    lines = "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
    escaped = re.sub(_LIKE_HEADER, r"#\\", lines)
    return f"\n{header(event, reader)}\n{escaped}\n"
