import html
import random
import re
from urllib.parse import unquote

import pytest

from support.rail_ends import parcel
from twinrail.rails import frames
from twinrail.rails.defusing import defused, one_line


@pytest.mark.parametrize(
    "line",
    [
        'HUB/coder -> LAPTOP: TASK fix test_io in ~/src/app, "today" #1a2b3c4d',
        "[twinrail] 50% done; $(date) `id` a < b && c, see https://example.org/a?b=c and /var/log/x",
        "größer 日本語 👩‍💻",
    ],
)
def test_ordinary_text_is_posted_as_it_is(line):
    assert defused(one_line(line)) == line


@pytest.mark.parametrize("start", ["/ban", "!deploy", "--output=x", "@file", "# heading", "> quote", ".op"])
def test_a_line_never_starts_like_a_command_or_an_option(start):
    assert defused(one_line(f" \u200b\n{start}")).startswith("· ")


def test_no_spelling_of_a_frame_survives_even_if_a_script_decodes_it():
    rest = frames.frame(frames.WHOLE + frames.pack([parcel(666)]))[1:]
    tildes = ["~", "~~", "%7E", "%257e", "&#126;", "&#x7e;", "\\176", "\\x7e", "\\u007e", "\\U0000007e"]
    gaps = ["", "", " ", "\n", "\\n", "\u200b", "/", "/\n", "5\n", "\x1b[0m"]
    for seed in range(500):
        dice = random.Random(seed)
        line = defused(one_line(dice.choice(gaps) + dice.choice(tildes) + dice.choice(gaps) + rest))
        unescaped = re.sub(r"\\(176|x7e|u007e|U0000007e)", "~", line)
        for text in (line, unquote(unquote(line)), html.unescape(line), unescaped, line.replace("\u200b", "")):
            assert list(frames.find_bodies(text)) == [], f"seed {seed}"


def test_a_capability_stays_whole_as_an_address_but_cannot_call_everybody():
    assert defused("HUB -> @gpu: ask @ann").startswith("HUB -> @gpu: ask @\u200b")
    assert "@everyone" not in defused("HUB -> @everyone: hello")
