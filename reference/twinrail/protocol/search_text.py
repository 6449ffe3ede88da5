"""What a search takes for the same text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from unicodedata import normalize

# U+0338 stays, since it tells "not equal" from "equal". So do the marks of other scripts, which make different letters.
_PASSED_OVER = re.compile(
    "[\u0300-\u0337\u0339-\u036f"  # The accents of Latin, Greek and Cyrillic.
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7"  # Hebrew points, which most writers leave out.
    "\u0640\u064b-\u0652\u0670"  # Likewise Arabic vowels, and the stroke that stretches a word.
    "\u00ad\ufe0e\ufe0f]"  # Soft hyphens and emoji selectors.
)
_NOT_STORABLE = re.compile("[\0\ud800-\udfff\ufffe\uffff]")


def folded(text: str) -> str:
    """Without case, accents or width. Turkish has four letters I, and they all become one."""
    if text.isascii():
        return text.lower().replace("\0", "\ufffd")
    bare = _PASSED_OVER.sub("", normalize("NFKD", text).casefold()).replace("\u0131", "i")
    return normalize("NFC", _NOT_STORABLE.sub("\ufffd", bare))


def words_of(query: str) -> list[str]:
    """Whatever stands between spaces. No character has a meaning of its own."""
    return list(dict.fromkeys(folded(query).split()))


def missing(words: Sequence[str], *texts: str) -> list[str]:
    """The words that none of the texts holds, not even inside a longer word."""
    whole = folded(" ".join(texts))
    return [word for word in words if word not in whole]
