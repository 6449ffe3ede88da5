"""The board's Markdown files: split, written, and taken in by a real node."""

from __future__ import annotations

from fuzzer import machine
from fuzzer.case import bomb
from fuzzer.stories import line
from fuzzer.target import MIB, Target, require
from twinrail.protocol.codec import parse_event
from twinrail.protocol.mail import board
from twinrail.system.files import decode

_EVENT = parse_event(line("MSG", to="ALL").strip().encode())
_WORDS = ["## MSG from ", "#", "MSG", "TASK:", "\xa0", "\n(twinrail task #", "inbox-", "__from-", "__src-"]


def entries(data: bytes) -> None:
    for entry in board.split(data, 0):
        board.is_task_copy(decode(entry.body))
    text = decode(data)
    require(len(board.split(board.entry(_EVENT, "ME", text).encode(), 0)) == 2, "a text passes for a header")
    board.writer_of(text[:255])


def inbox(data: bytes) -> None:
    machine.lay_out({"inbox-ME__from-OLD.md": data})
    with machine.node("ME") as me:
        me.read()
        me.tasks()


def seeds() -> list[bytes]:
    text = "hello\n## MSG from OLD -> ME  (2026-01-01 10:00:00)\nh\xe9llo\n\n## MSG from OLD\nTASK: build\nscope: a\n"
    names = [b"inbox-ME__from-OLD.md", b".read-ME__ALL__src-OLD"]
    return [text.encode(), text.replace("\n", "\r\n").encode("utf-16"), text.encode("cp1252"), *names]


TARGETS = (
    Target(
        "board",
        entries,
        seeds,
        words=_WORDS,
        bombs=(bomb("##", " "), bomb("", "#\n"), bomb("", "## MSG from \n"), bomb("TASK:", "\n(twinrail task #")),
    ),
    Target(
        "board-inbox",
        inbox,
        seeds,
        words=_WORDS,
        bombs=(bomb("## MSG from OLD\n", "x"), bomb("", "## MSG from OLD\n" + "word " * 200 + "@N@\n")),
        share=0.05,
        memory_floor_bytes=2 * MIB,
    ),
)
