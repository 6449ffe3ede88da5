"""What comes off a chat: frames in a post, what a frame with a good checksum holds, and the services' replies."""

from __future__ import annotations

import io
import json
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from unittest import mock

from fuzzer.case import bomb
from fuzzer.stories import line
from fuzzer.target import MIB, Target, require, text_of
from twinrail import Parcel, RailDown
from twinrail.rails import defusing, frames
from twinrail.rails.rail import MAX_LINE_BYTES
from twinrail.rails.registry import open_rail

_PARCEL = Parcel("messages", line("MSG", to="ALL", text=" ".join(map(str, range(60)))).strip().encode(), "HUB: hi")
_BODY = frames.WHOLE + frames.pack([_PARCEL])
_FRAME = frames.frame(_BODY)
_URLS = {
    "matrix": "matrix://token@localhost/!room:localhost",
    "ntfy": "ntfy://localhost/topic",
    "telegram": "tgram://1:token/-5?api=http://localhost",
    "slack": "slack://xoxb-1/C1?api=http://localhost",
    "discord": "discord://token/1?api=http://localhost",
}


def post(data: bytes) -> None:
    _take_in(list(frames.find_bodies(text_of(data))))


def post_seeds() -> list[str]:
    wrapped = textwrap.wrap(_FRAME, 50)
    prefixed = "\n".join(f"12:00 <bot> {each}" for each in wrapped)
    return [f"hi\n{_FRAME}", prefixed, json.dumps(prefixed)[1:-1], "\x1b[0m<br>".join(wrapped)]


def bodies(data: bytes) -> None:
    """Anybody in the room can make a checksum, so each line is taken as the body of an intact frame."""
    _take_in([each for each in data.decode("ascii", "ignore").split("\n") if each.isalnum()])


def body_seeds() -> list[str]:
    cutter = frames.Cutter(_PARCEL)
    cut: list[str] = []
    memo: dict[str, Any] = {}
    while not cut or not cutter.mark_sent(memo, cut[-1]):
        cut.append(cutter.next_frame(memo, 100))
    return [_BODY, "\n".join(each[frames.HEAD_CHARS :] for each in cut)]


def _take_in(found: Sequence[str]) -> None:
    memo: dict[str, Any] = {}
    for page in (found[::2], found[1::2]):
        frames.take_in(memo, page)
        frames.hand_out(memo)
        memo = json.loads(json.dumps(memo))


def headline(data: bytes) -> None:
    safe = defusing.defused(defusing.one_line(text_of(data)))
    require(len(safe.encode().splitlines()) <= 1 and not list(frames.find_bodies(safe)), "it passes for a post")


class _Response(io.BytesIO):
    length = 0

    def __init__(self, body: bytes, status: int) -> None:
        super().__init__(body)
        self.status, self.headers = status, {"Retry-After": "1"}


def replies(data: bytes) -> None:
    """The first line names the service, and the rest is its reply to every request."""
    service, _, body = data.partition(b"\n")
    rail = open_rail(_URLS.get(text_of(service), _URLS["ntfy"]))
    pulled: dict[str, Any] = {}
    for status in (200, 200, 400, 429):
        reply = mock.patch(
            "urllib.request.OpenerDirector.open", lambda *_, status=status, **__: _Response(body, status)
        )
        with reply:
            with suppress(RailDown):
                rail.push([_PARCEL], {}, 60)
            with suppress(RailDown):
                memo = json.loads(json.dumps(pulled))
                rail.pull(memo, 60)
                pulled = json.loads(json.dumps(memo, allow_nan=False))


def reply_seeds() -> list[str]:
    said = {"msgtype": "m.text", "body": "> asked\nok 1a2b3c4d", "m.relates_to": {"m.in_reply_to": {"event_id": "$0"}}}
    talk = {"type": "m.room.message", "event_id": "$1", "sender": "@a:b", "origin_server_ts": 1, "content": said}
    telegram = {"message_id": 1, "date": 1, "chat": {"id": -5}, "from": {"id": 2, "is_bot": False}, "text": "ok"}
    slack = {"ts": "1.000001", "bot_id": "B", "metadata": {"event_payload": {"frame": _FRAME}}}
    discord = {"id": "7", "type": 0, "author": {"id": "1", "bot": True}, "content": _FRAME}
    answers = {
        "matrix": {"event_id": "$2", "start": "a", "end": "b", "chunk": [talk], "retry_after_ms": 5},
        "ntfy": {"id": "a", "event": "message", "message": _FRAME, "error": ""},
        "telegram": {"ok": True, "result": [{"update_id": 1, "message": telegram}], "parameters": {"retry_after": 1}},
        "slack": {"ok": True, "message": slack, "messages": [slack, {"ts": "2.000001", "user": "U", "text": "ok"}]},
        "discord": [discord, {**discord, "id": "8", "author": {"id": "2"}}],
    }
    return [f"{name}\n{json.dumps(answer)}" for name, answer in answers.items()]


def headline_seeds() -> list[str]:
    return [f"HUB -> @gpu: /run <@a> [x](y) ||z|| \\x7e %7e &#1; ~/a {_FRAME} #1a2b"]


_ZEROS = frames.WHOLE + frames.pack([Parcel("messages", b"0" * MAX_LINE_BYTES)])
_CRUMBS = frames.WHOLE + frames.pack([Parcel("messages", b"0")] * (MAX_LINE_BYTES // 11))

TARGETS = (
    Target(
        "frames",
        post,
        post_seeds,
        words=["~tr1", "ffff", "<br>", "<wbr>", "\\n", "&#10;", "\x1b[", "&amp;"],
        bombs=(bomb("", "~tr1"), bomb("", "~tr1" + "f" * 20), bomb("~tr1", "a b\n"), bomb("~t", "\x1b[1;")),
    ),
    Target(
        "pieces",
        bodies,
        body_seeds,
        words=["P", "W", "Z0", "Z1", "Z2", "ffffff", "000000"],
        bombs=(bomb("", _ZEROS + "\n"), bomb(_CRUMBS), bomb("", "P@N@" + "0" * 18 + "1fffffx\n")),
        # A page may unpack to 8 MiB, and to one more load of tiny parcels.
        memory_floor_bytes=40 * MIB,
    ),
    Target("headlines", headline, headline_seeds, bombs=(bomb("", "/a"), bomb("/", "a", "/"), bomb("a -> @", "a"))),
    Target(
        "chat-replies",
        replies,
        reply_seeds,
        words=["error", "room_id", "migrate_to_chat_id", "response_metadata", "retry_after", "attachments", "flags"],
        bombs=(bomb("slack\n", "["), bomb("discord\n[", '{"id":"@N@"},', "{}]"), bomb("ntfy\n", '{"id":"a"}\n')),
        bomb_bytes=MIB // 16,
        share=0.3,
    ),
)
