"""The NATS wire, and the rail's reading of JetStream's answers. The server is a string of bytes."""

from __future__ import annotations

import json
import re
from typing import Any
from unittest import mock

from fuzzer.case import bomb
from fuzzer.stories import line
from fuzzer.target import Target
from twinrail import Parcel, RailDown
from twinrail.rails import frames
from twinrail.rails.nats.wire import Connection
from twinrail.rails.rail import row
from twinrail.rails.registry import open_rail

_PARCEL = Parcel("messages", line("MSG", to="ALL", text="hi").strip().encode())
_HELLO = b'INFO {"max_payload":4096,"headers":true}\r\nPING\r\nPONG\r\n'
_INBOX = b"$IN"
"""Stands for the inbox that the client chooses."""


class _Socket:
    """Gives what it holds in pieces of changing size, and then the end of the stream."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def sendall(self, sent: bytes) -> None:
        if subscribed := re.search(rb"SUB (\S+)\.\* 1", sent):
            self._data = self._data[: self._at] + self._data[self._at :].replace(_INBOX, subscribed[1])

    def recv(self, size_bytes: int) -> bytes:
        piece = self._data[self._at : self._at + min(size_bytes, 7 + self._at // 4)]
        self._at += len(piece)
        return piece

    def setsockopt(self, *_: object) -> None:
        """Nothing is sent, so nothing can be delayed or left open."""

    settimeout = close = setsockopt


def wire(data: bytes) -> None:
    rail, memo = open_rail("nats://localhost"), dict[str, Any]()
    no_tls = mock.patch.object(Connection, "_start_tls", _refuse_tls)
    with mock.patch("socket.create_connection", lambda *_: _Socket(data)), no_tls:
        rail.push([_PARCEL], {}, 60)
        rail.pull(memo, 60)
        json.dumps(memo, allow_nan=False)


def answers(data: bytes) -> None:
    """Each line is one reply's payload, in a wire format that is in order."""
    wire(_on_the_wire(data))


def _refuse_tls(*_: object) -> None:
    raise OSError("no handshake")


def _on_the_wire(payloads: bytes) -> bytes:
    messages = [_HELLO]
    for at, each in enumerate(payloads.split(b"\n", 20)):
        head, body = b"NATS/1.0\r\nNats-Sequence: %d\r\n\r\n" % (at - 2), each + b"\n"
        messages.append(b"HMSG %s.%d 1 %d %d\r\n%s\r\n" % (_INBOX, at, len(head), len(head + body), head + body))
    return b"".join(messages)


def answer_seeds() -> list[bytes]:
    info = b'{"created":"then","state":{"messages":%d,"bytes":200,"first_seq":1,"last_seq":%d}}'
    framed = frames.frame(frames.WHOLE + frames.pack([_PARCEL])).encode()
    return [b"\n".join([b'{"stream":"twinrail","seq":1}', info % (2, 2), info % (0, 0), row(_PARCEL) + framed])]


def wire_seeds() -> list[bytes]:
    return [_on_the_wire(each) for each in answer_seeds()]


TARGETS = (
    Target(
        "nats",
        wire,
        wire_seeds,
        (RailDown,),
        words=["MSG ", "HMSG ", "-ERR 'Stale Connection'", "+OK\r\n", "PING\r\n", "NATS/1.0 503", " 404", "67108000"],
        bombs=(
            bomb("INFO ", "["),
            bomb(_HELLO, "PING\r\n"),
            bomb(_HELLO, "MSG x.@N@ 1 0\r\n\r\n"),
            bomb(_HELLO + b"MSG x 1 60000000\r\n", "x"),
        ),
    ),
    Target("jetstream", answers, answer_seeds, (RailDown,), words=["error", "err_code", "description"], share=0.5),
)
