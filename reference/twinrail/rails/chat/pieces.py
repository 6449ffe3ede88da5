"""Cutting a load that is too long for one post, and putting loads together again, across calls."""

from __future__ import annotations

import re
import time

from twinrail.rails.chat import frames
from twinrail.rails.rail import Parcel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from twinrail.rails.rail import Memo

MAX_OPEN_LOADS = 64
MAX_HELD_CHARS = 4 * frames.MAX_LOAD_CHARS
MAX_HELD_S = 7 * 24 * 3600
MAX_HAUL_BYTES = 8 << 20

_PIECE = re.compile(rf"P([0-9a-f]{{{frames.DIGEST_CHARS}}})([0-9a-f]{{6}})([0-9a-f]{{6}})(.+)")
_PIECE_HEAD_CHARS = 1 + frames.DIGEST_CHARS + 6 + 6
# What a piece costs in the memo beyond its text, so that a flood of tiny ones is bounded too.
_PIECE_COST_CHARS = 64


class Cutter:
    """The pieces of one long parcel. The memo holds how much of it is out."""

    def __init__(self, parcel: Parcel) -> None:
        self.parcel = parcel
        self._load = frames.pack([parcel])
        self._name = frames.digest(self._load)

    def sent_chars(self, memo: Memo) -> int:
        name, sent_chars = memo.get("cut", ("", 0))
        return int(sent_chars) if name == self._name else 0

    def next_frame(self, memo: Memo, room_chars: int) -> str:
        start = self.sent_chars(memo)
        piece = self._load[start : start + room_chars - frames.HEAD_CHARS - _PIECE_HEAD_CHARS]
        return frames.frame(f"P{self._name}{start:06x}{len(self._load):06x}{piece}")

    def mark_sent(self, memo: Memo, frame: str) -> int:
        """Note that `frame` is out, and return how many parcels that completes: 0 or 1."""
        sent_chars = self.sent_chars(memo) + len(frame) - frames.HEAD_CHARS - _PIECE_HEAD_CHARS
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
            if int(start, 16) + len(text) <= int(total, 16) <= frames.MAX_LOAD_CHARS:
                entry = held.setdefault(name + total, {"parts": {}})
                entry["parts"][start] = max(entry["parts"].get(start, ""), text, key=len)
                entry["time_s"] = now_s
                touched.add(name + total)
        elif body.startswith(frames.WHOLE):
            loads.append(body[1:])
    for key in [key for key in held if key in touched]:
        load = _joined(held[key]["parts"])
        if len(load) == int(key[frames.DIGEST_CHARS :], 16):
            del held[key]
            if key.startswith(frames.digest(load)):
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
        rows = frames.unpack(load)
        found = frames.read_rows(rows or b"")
        # A parcel takes a few hundred bytes of memory however short its line is.
        spent_bytes += frames.MAX_ROWS_BYTES if rows is None else len(rows) + 256 * len(found)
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
