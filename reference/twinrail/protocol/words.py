"""What a search takes for the same text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from unicodedata import normalize

# The accents of Latin, Greek and Cyrillic, soft hyphens and emoji selectors. U+0338 stays, since it tells "not equal"
# from "equal", and so do the marks of other scripts, which make different letters.
_PASSED_OVER = re.compile("[\u00ad\u0300-\u0337\u0339-\u036f\ufe0e\ufe0f]")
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
