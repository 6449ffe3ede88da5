"""The machine's part of a post, which follows the lines for people.

Parcels are packed into a *load*. A load travels in one *frame*, or in pieces, one to a frame. A frame is a tilde
and then letters and digits alone, which no chat service takes for markup, a link or a command. Pieces are put
together across calls, in the rail's memo.

Format 1:

    frame   `~tr1`, the body's length (4 hex digits), the body's digest, the body
    digest  the first 12 hex digits of SHA-256
    body    `W` and a load; or `P`, the load's digest, this piece's offset and the load's length (6 hex digits each),
            the piece
    load    rows, in raw DEFLATE with the dictionary `_COMMON_WORDS`, then base64 without padding, in which `Z`, `+`
            and `/` are written `Z0`, `Z1` and `Z2`
    row     `decisions`, `messages` or `presence`, a space, the event's line, a line feed

On Matrix the frame is the content key `twinrail.frame`, which is also the event type of a post with nothing for
people. On Slack it is `frame` in the metadata's payload. A NATS message is plain rows, or one frame with a piece.
"""

from __future__ import annotations

import binascii
import hashlib
import re
import time
import zlib
from collections.abc import Iterable, Iterator

from twinrail.rails.rail import MAX_LINE_BYTES, Memo, Parcel, read_rows, row

MAX_ROWS_BYTES = MAX_LINE_BYTES + 64
MAX_LOAD_CHARS = 2 * MAX_ROWS_BYTES

DIGEST_CHARS = 12
HEAD_CHARS = len("~tr1") + 4 + DIGEST_CHARS
MAX_BODY_CHARS = 0xFFFF
WHOLE = "W"
"""Starts the body of a frame that holds a whole load."""

# Part of the format: a load that was packed with other words cannot be read.
_COMMON_WORDS = (
    b'"capabilities":[],"candidates":["criteria":"scope":"evidence":"epoch":"quorum":"voters":["owner":"agent":"'
    b'"arbiter_order":["round_cap":"timeout_min":"rules":{"position":"proof":"details":"risk_tier":"subject":"'
    b"HUMAN_APPROVED ESCALATE VERIFY COMMIT REJECT ACCEPT COUNTER PROPOSE RESULT TASK NOTICE ACK READ MSG "
    b'presence {"decisions {"proposal_id":"messages {"event_id":"","type":"","actor":"","ts":"2027-01-01T00:00:00.'
    b'000000Z","v":1,"seq":1,"n":1,"prev":"","topics":{"topic":"","to":"","text":"","sig":"'
)

_HEAD = re.compile(rf"tr1([0-9a-f]{{4}})([0-9a-f]{{{DIGEST_CHARS}}})")
_RUN = re.compile(r"[A-Za-z0-9]+")
_COLOUR = re.compile(r"(?:\x1b|\\u001[bB])\[[0-9;]{0,40}[A-Za-z]|<wbr ?/?>")
_LINE_BREAK = re.compile(r"[\r\n]|\\[rn]|\\u000[aAdD]|<br ?/?>|&#1[03];")
_OTHER_ESCAPE = re.compile(r"\\t|\\u[0-9a-fA-F]{4}|&#?[A-Za-z0-9]{1,8};")
_MAX_PREFIX_WORDS = 24

MAX_OPEN_LOADS = 64
MAX_HELD_CHARS = 4 * MAX_LOAD_CHARS
MAX_HELD_S = 7 * 24 * 3600
MAX_HAUL_BYTES = 8 << 20

_PIECE = re.compile(rf"P([0-9a-f]{{{DIGEST_CHARS}}})([0-9a-f]{{6}})([0-9a-f]{{6}})(.+)")
_PIECE_HEAD_CHARS = 1 + DIGEST_CHARS + 6 + 6
# What a piece costs in the memo beyond its text, so that a flood of tiny ones is bounded too.
_PIECE_COST_CHARS = 64


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_CHARS]


def pack(parcels: Iterable[Parcel]) -> str:
    """The load for parcels whose rows take at most `MAX_ROWS_BYTES`."""
    packer = zlib.compressobj(wbits=-15, zdict=_COMMON_WORDS)
    packed = packer.compress(b"".join(map(row, parcels))) + packer.flush()
    text = binascii.b2a_base64(packed, newline=False).decode().rstrip("=")
    return text.replace("Z", "Z0").replace("+", "Z1").replace("/", "Z2")


def unpack(load: str) -> bytes | None:
    """The rows in a load. None if it is damaged, or would grow beyond what `pack` takes."""
    text = load.replace("Z2", "/").replace("Z1", "+").replace("Z0", "Z")
    unpacker = zlib.decompressobj(wbits=-15, zdict=_COMMON_WORDS)
    try:
        rows = unpacker.decompress(binascii.a2b_base64(text + "=" * (-len(text) % 4)), MAX_ROWS_BYTES)
    except (ValueError, zlib.error):
        return None
    return rows if unpacker.eof else None


def frame(body: str) -> str:
    return f"~tr1{len(body):04x}{digest(body)}{body}"


def find_bodies(text: str) -> Iterator[str]:
    """The body of every intact frame in `text`, however a chat or its reader has laid that text out."""
    for rest in text.split("~")[1:]:
        # A headline keeps its tilde only before these, so they never start a frame.
        if len(rest) < HEAD_CHARS or rest[0] in "/0123456789":
            continue
        for reading in _readings(rest):
            head = _HEAD.match(reading)
            if head:
                body = reading[head.end() : head.end() + int(head[1], 16)]
                if body.isascii() and body.isalnum() and digest(body) == head[2]:
                    yield body
                    break


def _readings(rest: str) -> Iterator[str]:
    """What the text after a tilde may have been before it was wrapped. The checksum picks the right one."""
    yield rest
    plain = _COLOUR.sub("", rest[: 8 * MAX_BODY_CHARS])
    first, *others = (_RUN.findall(_OTHER_ESCAPE.sub(" ", line)) for line in _LINE_BREAK.split(plain))
    start = first[0] if first else ""
    if not "tr1".startswith(start[:3]):
        return
    yield "".join(word for words in (first, *others) for word in words)
    # Each wrapped line has the same time, name or JSON keys in front, so our part is the same word of each.
    for column in range(_MAX_PREFIX_WORDS + 1):
        others = [words for words in others if len(words) > column]
        if others:
            yield start + "".join(words[column] for words in others)


class Cutter:
    """The pieces of one long parcel. The memo holds how much of it is out."""

    def __init__(self, parcel: Parcel) -> None:
        self.parcel = parcel
        self._load = pack([parcel])
        self._name = digest(self._load)

    def sent_chars(self, memo: Memo) -> int:
        name, sent_chars = memo.get("cut", ("", 0))
        return int(sent_chars) if name == self._name else 0

    def next_frame(self, memo: Memo, room_chars: int) -> str:
        start = self.sent_chars(memo)
        piece = self._load[start : start + room_chars - HEAD_CHARS - _PIECE_HEAD_CHARS]
        return frame(f"P{self._name}{start:06x}{len(self._load):06x}{piece}")

    def mark_sent(self, memo: Memo, sent: str) -> int:
        """Record that this frame is out, and return how many parcels that completes: 0 or 1."""
        sent_chars = self.sent_chars(memo) + len(sent) - HEAD_CHARS - _PIECE_HEAD_CHARS
        if sent_chars < len(self._load):
            memo["cut"] = [self._name, sent_chars]
            return 0
        memo.pop("cut", None)
        return 1


def take_in(memo: Memo, bodies: Iterable[str]) -> None:
    """Queue the loads that these frames hold or complete. Pieces may come in any order, and more than once."""
    held: Memo = memo.pop("pieces", {})
    loads: list[str] = memo.pop("loads", [])
    now_s = time.time()
    touched = set()
    for body in bodies:
        piece = _PIECE.fullmatch(body)
        if piece:
            name, start, total, text = piece.groups()
            if int(start, 16) + len(text) <= int(total, 16) <= MAX_LOAD_CHARS:
                entry = held.setdefault(name + total, {"parts": {}})
                entry["parts"][start] = max(entry["parts"].get(start, ""), text, key=len)
                entry["time_s"] = now_s
                touched.add(name + total)
        elif body.startswith(WHOLE):
            loads.append(body[1:])
    for key in [key for key in held if key in touched]:
        load = _joined(held[key]["parts"])
        if len(load) == int(key[DIGEST_CHARS:], 16):
            del held[key]
            if key.startswith(digest(load)):
                loads.append(load)
    held = _freshest(held, now_s)
    memo.update({key: value for key, value in (("pieces", held), ("loads", loads)) if value})


def waiting(memo: Memo) -> bool:
    """Loads from an earlier page are still to be handed out, so no new page should be read."""
    return "loads" in memo


def hand_out(memo: Memo) -> list[Parcel]:
    """Unpack queued loads, up to a limit, since a page of small posts can unpack to a thousand times its size."""
    loads: list[str] = memo.pop("loads", [])
    parcels: list[Parcel] = []
    spent_bytes = 0
    for index, load in enumerate(loads):
        if spent_bytes >= MAX_HAUL_BYTES:
            memo["loads"] = loads[index:]
            break
        rows = unpack(load)
        found = read_rows(rows or b"")
        # A parcel takes a few hundred bytes of memory however short its line is.
        spent_bytes += MAX_ROWS_BYTES if rows is None else len(rows) + 256 * len(found)
        parcels += found
    return parcels


def _joined(parts: dict[str, str]) -> str:
    """The text up to the first gap. Parts overlap when a sender started over with another post size."""
    texts = []
    size_chars = 0
    for start, text in sorted(parts.items()):
        overlap = size_chars - int(start, 16)
        if overlap < 0:
            break
        texts.append(text[overlap:])
        size_chars += len(texts[-1])
    return "".join(texts)


def _freshest(held: Memo, now_s: float) -> Memo:
    kept: Memo = {}
    room_chars = MAX_HELD_CHARS
    for key, entry in sorted(held.items(), key=lambda item: -item[1]["time_s"]):
        size_chars = sum(len(text) + _PIECE_COST_CHARS for text in entry["parts"].values())
        if size_chars <= room_chars and len(kept) < MAX_OPEN_LOADS and now_s - entry["time_s"] < MAX_HELD_S:
            kept[key] = entry
            room_chars -= size_chars
    return kept
