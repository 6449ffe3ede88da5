import base64
import json
import random
import textwrap
import tracemalloc
import zlib

import pytest

from support.rail_ends import arrived, long_parcel, parcel
from twinrail.rails import frames
from twinrail.rails.rail import Parcel, read_rows


def framed(*parcels):
    return frames.frame(frames.WHOLE + frames.pack(parcels))


def found_in(text):
    return [found for body in frames.find_bodies(text) for found in read_rows(frames.unpack(body[1:]))]


def folded(text, width):
    return [line[start : start + width] for line in text.split("\n") for start in range(0, len(line), width)]


LAYOUTS = {
    "as posted": lambda text, width: text,
    "on one line": lambda text, width: text.replace("\n", ""),
    "JSON": lambda text, width: json.dumps({"messages": [{"text": text}]}),
    "JSON in JSON": lambda text, width: json.dumps(json.dumps("\n".join(folded(text, width)))),
    "Markdown escapes": lambda text, width: text.replace("~", "\\~"),
    "folded, CRLF": lambda text, width: "\r\n".join(folded(text, width)),
    "wrapped, indented": lambda text, width: textwrap.fill(text, width + 4, subsequent_indent="    "),
    "spaced": lambda text, width: " ".join(folded(text, width)),
    "soft breaks": lambda text, width: "\u200b".join(folded(text, width)),
    "escaped soft breaks": lambda text, width: json.dumps("\u200b".join(folded(text, width))),
    "quoted": lambda text, width: "\n".join(f"> {line}" for line in folded(text, width)),
    "HTML": lambda text, width: "<p>" + "<br/>".join(folded(text, width)) + "</p>",
    "coloured": lambda text, width: "\n".join(f"\x1b[1;32m{line}\x1b[0m" for line in folded(text, width)),
    "stamped": lambda text, width: "\n".join(
        f"2026-07-11 03:{n % 60:02} <hub bot> {line}" for n, line in enumerate(folded(text, width))
    ),
    "JSON lines": lambda text, width: "\n".join(
        json.dumps({"id": n, "text": line, "user": "bot"}) for n, line in enumerate(folded(text, width))
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_frames_are_found_however_the_chat_is_printed(layout):
    for seed in range(40):
        dice = random.Random(seed)
        sent = [long_parcel(number, dice.randint(250, 1200)) for number in range(3)]
        text = "\n".join(f"{one.headline}\n{framed(one)}\nsee ~/notes, about ~5 min ~ thanks" for one in sent)
        assert found_in(LAYOUTS[layout](text, dice.randint(8, 120))) == arrived(sent), f"seed {seed}"


def test_a_damaged_frame_costs_only_itself():
    first, second, third = (framed(parcel(number)) for number in range(3))
    for seed in range(1000):
        dice = random.Random(seed)
        start = dice.randrange(len(second))
        damaged = second[:start] + dice.choice(["", "A", "0", "~", "é", "\\", "\ud800"]) + second[start + 1 :]
        damaged = damaged[: dice.choice([None, start])]
        got = found_in(f"{first}\n{damaged}\n{third}")
        assert got in (arrived([parcel(0), parcel(2)]), arrived(map(parcel, range(3)))), f"seed {seed}"


def test_a_garbled_load_never_raises():
    load = frames.pack([parcel(1), parcel(2)])
    for seed in range(2000):
        dice = random.Random(seed)
        start = dice.randrange(len(load))
        rows = frames.unpack(load[:start] + dice.choice("Z012aQ") + load[start + dice.randint(0, 9) :])
        assert all(found.ledger == "messages" for found in read_rows(rows or b"")), f"seed {seed}"


def test_a_load_that_would_unpack_to_a_huge_size_is_refused_early():
    packer = zlib.compressobj(wbits=-15)
    packed = packer.compress(b"messages " + b"x" * (40 << 20) + b"\n") + packer.flush()
    load = base64.b64encode(packed).decode().rstrip("=").replace("Z", "Z0").replace("+", "Z1").replace("/", "Z2")
    tracemalloc.start()
    try:
        assert frames.unpack(load) is None
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_rows_of_an_unknown_ledger_are_skipped():
    assert read_rows(b"../x {}\nmessages {}\nmessages \ndecisions {") == [Parcel("messages", b"{}")]


def test_a_frame_of_format_1_stays_readable():
    posted = "~tr10020dce54756d1d0WwZ142Q4TjgL5Ecp9HqBPCkIxMpVouAA"
    assert found_in(posted) == [Parcel("messages", b'{"event_id":"1","type":"MSG","actor":"HUB","text":"hi"}')]
