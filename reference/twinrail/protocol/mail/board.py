"""The board: classic mail, in Markdown files that anybody can read and write."""

from __future__ import annotations

import re
from hashlib import sha256

from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import Event, format_time
from twinrail.protocol.names import machine_name
from twinrail.protocol.text import one_line, printable

TASK_MARK = "TASK:"
_TASK_COPY = re.compile(r"\n\(twinrail task #\S+\)$")
_FILE = re.compile(r"inbox-(.+?)__from-(.+)\.md", re.IGNORECASE)
_OFFSET = re.compile(r"\.read-(.+?)__(.+)__src-(.+)", re.IGNORECASE)
# Editors and chat programs put in no-break spaces. A repeated group would take 120 bytes of memory for each.
_GAP = rb"[ \t\xc2\xa0]"
_HEADER = re.compile(rb"(?im)^(?:\xef\xbb\xbf)?##%b*MSG%b+from%b[^\n]*" % (_GAP, _GAP, _GAP))
_LONE_CR = re.compile(rb"\r(?!\n)")
_LIKE_HEADER = re.compile(r"#(?=\s*MSG\b)", re.IGNORECASE)


def file_name(stream: str, sender: str) -> str:
    return f"inbox-{stream}__from-{sender}.md"


def offset_name(reader: str, stream: str, sender: str) -> str:
    return f".read-{reader}__{stream}__src-{sender}"


def parse_name(name: str) -> tuple[str, str] | None:
    """A board file's stream and sender. A sync tool's conflict copy has none."""
    match = _FILE.fullmatch(name)
    sender = _machine(match[2]) if match else None
    return (match[1].upper(), sender) if match and sender else None


def writer_of(name: str) -> str | None:
    """Who wrote this classic file, if it is one."""
    if match := _OFFSET.fullmatch(name):
        return _machine(match[1])
    parsed = parse_name(name)
    return parsed[1] if parsed else None


def _machine(text: str) -> str | None:
    try:
        return machine_name(text)
    except BadInput:
        return None


def split(data: bytes, start: int) -> list[tuple[int, bytes, bytes]]:
    """Offset, header and text of each entry from `start` on. Text before the first header is an entry with none."""
    data = _LONE_CR.sub(b"\n", data)
    headers = list(_HEADER.finditer(data, start))
    ends = [*(match.start() for match in headers), len(data)]
    entries = [(match.start(), match[0].strip(), data[match.end() : end]) for match, end in zip(headers, ends[1:])]
    return [(start, b"", data[start : ends[0]]), *entries]


def digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:24]


def unseen(text: str, earlier: list[Event]) -> str:
    """The part of an entry that none of the events made from it holds. An entry grows when a person adds to it."""
    known = [size for x in earlier if (size := x.whole("chars")) and digest(text[:size]) == x.legacy_text("digest")]
    return text[max(known, default=0) :].strip()


def task_in(text: str) -> str:
    """The task, if the text is one."""
    text = text.lstrip()
    return text[len(TASK_MARK) :].strip() if text[: len(TASK_MARK)].upper() == TASK_MARK else ""


def task_copy(task: Event) -> str:
    terms = [f"{name}: {task.legacy_text(name)}" for name in ("criteria", "scope") if task.legacy_text(name)]
    return "\n".join([f"{TASK_MARK} {task.text}", *terms, f"(twinrail task #{task.id})"])


def is_task_copy(text: str) -> bool:
    """A machine that runs twinrail has such a task in the ledger."""
    return bool(task_in(text) and _TASK_COPY.search(text))


def header(event: Event, reader: str) -> str:
    to = event.legacy_text("to") if event.legacy_text("to")[:1] == "@" or event.legacy_text("to") == "ALL" else reader
    time = format_time(event.time_s)[:19].replace("T", " ")
    return f"## MSG from {event.actor} -> {one_line(to)}  ({time})  #{event.id[:8]}"


def entry(event: Event, reader: str, text: str) -> str:
    """Nothing in the text can pass for a header, wherever in a line a reader may look for one."""
    lines = "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
    body = _LIKE_HEADER.sub(r"#\\", lines)
    return f"\n{header(event, reader)}\n{body}\n"
