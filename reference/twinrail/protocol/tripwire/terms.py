"""Matches the terms that a fleet adds, in any language."""

from __future__ import annotations

from twinrail.protocol.tripwire.hit import Hit
from twinrail.protocol.tripwire.spelling import as_latin, readings, split_camel_case, stems

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

# These stand between the words of a phrase as a space does. Other punctuation in a term has to be there.
_SPACES = "_-"


def term_hits(text: str, terms: Sequence[str]) -> Iterator[Hit]:
    whole = _pieces(text)
    split = [part for piece in whole for part in split_camel_case(piece)]
    for pieces in (whole, split) if split != whole else (whole,):
        places = _places(pieces)
        for term in terms:
            if _occurs(_pieces(readings(term)[0]), places):
                yield Hit("fleet", term.strip())


def _pieces(text: str) -> list[str]:
    """Words, single punctuation marks, and single characters of scripts that put no space between words."""
    apart = {ord(char): f" {char} " for char in set(text) if not char.isalnum() or _is_unspaced(char)}
    return text.translate({**apart, **dict.fromkeys(map(ord, _SPACES), " ")}).split()


def _is_unspaced(char: str) -> bool:
    """Thai to Khmer, and Chinese, Japanese and Korean."""
    return "\u0e00" <= char < "\u1800" or "\u2e80" <= char < "\ud800" or char >= "\U00020000"


def _places(pieces: list[str]) -> dict[str, set[int]]:
    """Where in the text each form of each word stands."""
    by_piece: dict[str, list[int]] = {}
    for at, piece in enumerate(pieces):
        by_piece.setdefault(piece, []).append(at)
    places: dict[str, set[int]] = {}
    for piece, found in by_piece.items():
        for form in _forms(piece):
            places.setdefault(form, set()).update(found)
    return places


def _forms(piece: str) -> set[str]:
    word = piece.casefold()
    forms = {*stems(word), *stems(as_latin(piece).casefold())}
    if word.endswith("ion") and len(word) > 6:
        forms |= {word[:-3], word[:-3] + "e"}
    if min(word) >= "\u0370":
        # The endings of other alphabets are not known, so their last letters may differ.
        forms |= {word[:-cut] for cut in (1, 2, 3) if len(word) - cut >= 2 + cut}
    return forms


def _occurs(term: list[str], places: dict[str, set[int]]) -> bool:
    starts: set[int] = set()
    for offset, piece in enumerate(term):
        here = {at - offset for form in _forms(piece) for at in places.get(form, ())}
        starts = starts & here if offset else here
        if not starts:
            break
    return bool(starts)
