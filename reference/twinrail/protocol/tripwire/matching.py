"""Finding terms in a text, in any language, whatever its width, accents and invisible characters.

The guard's hook imports this, so it needs none of the tripwire's tables.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence

# Cyrillic and Greek letters that pass for Latin ones.
_LOOKALIKES = str.maketrans(
    "авеѕіјкмнорстухԁԝһӏАВЕЅІЈКМНОРСТУХαεικνορτυΑΒΕΖΗΙΚΜΝΟΡΤΥΧı",
    "abesijkmhopctyxdwhlABESIJKMHOPCTYXaeikvoptuABEZHIKMNOPTYXi",
)
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u2800"
_INVISIBLE = "\0"
_CONTROLS = dict.fromkeys((*range(9), *range(14, 28), 127), _INVISIBLE)
# Each ending, with what the bare word may have had in its place.
_ENDINGS = {"s": ("",), "es": ("",), "ies": ("y",), "ied": ("y",), "ed": ("e", ""), "ing": ("e", "")}


class Piece:
    """A run of characters, and where it lies in the text. There can be one for each character, hence the slots."""

    __slots__ = ("end", "start", "text")

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text, self.start, self.end = text, start, end


def readings(text: str) -> list[str]:
    """`text` in plain letters. An invisible character may split a word or join two, so it is read both ways."""
    text = text.translate(_CONTROLS)
    if not text.isascii():
        # One character at a time, since normalising a long run of accents takes quadratic time.
        text = text.translate({ord(char): _plain(char) for char in set(text)})
    if _INVISIBLE in text:
        return [text.replace(_INVISIBLE, ""), text.replace(_INVISIBLE, " ")]
    return [text]


def _plain(char: str) -> str:
    category = unicodedata.category(char)
    if category == "Cf" or char in _BLANK_LETTERS:
        return _INVISIBLE
    if category == "Pd" or char == "\u2212":
        return "-"
    if category == "Sc":
        return unicodedata.normalize("NFKC", char)
    if char in "\u2018\u2019\u201c\u201d":
        return "'"
    parts = unicodedata.normalize("NFKD", char)
    if len(parts) > 4:
        # A few signs stand for whole phrases, and would multiply the work.
        return char
    return "".join(part for part in parts if unicodedata.category(part)[0] != "M" or _is_vowel_sign(part))


def _is_vowel_sign(mark: str) -> bool:
    """In South Asian scripts and kana a mark changes the word, so it is not dropped like an accent."""
    return "\u0900" <= mark < "\u1ab0" or mark in "\u3099\u309a"


def as_latin(text: str) -> str:
    return text if text.isascii() else text.translate(_LOOKALIKES)


def pieces(text: str, spaced: str, offset: int = 0) -> Iterator[Piece]:
    """Each run between the spaces of `spaced`, which is `text` with spaces put in or put in place of characters."""
    at = 0
    for run in spaced.split():
        start = text.index(run, at)
        at = start + len(run)
        yield Piece(run, offset + start, offset + at)


def split_camel_case(piece: Piece) -> list[Piece]:
    """`dropAPIKeys2` as `drop`, `API`, `Keys2`."""
    word = piece.text
    if word.islower() or word.isupper() or word[1:].islower():
        return [piece]
    spaced = "".join(f" {char}" if _starts_part(word, at) else char for at, char in enumerate(word))
    return list(pieces(word, spaced, piece.start))


def _starts_part(word: str, at: int) -> bool:
    goes_on = word[at + 1 : at + 2].islower() and word[at + 1 : at + 3] != "s"
    return word[at].isupper() and (goes_on or not word[at - 1].isupper())


def stems(word: str) -> list[str]:
    """`word`, then every bare word that it could be a regular English inflection of."""
    found = [word]
    for ending, originals in _ENDINGS.items():
        if word.endswith(ending) and len(word) > len(ending) + 1:
            stem = word[: -len(ending)]
            if ending == "es" and stem[-1] not in "sxzho":
                continue
            found += [stem + original for original in originals if len(stem + original) > 2 or ending == "s"]
            if ending in ("ed", "ing") and stem[-1] == stem[-2]:
                found.append(stem[:-1])
    return found


def terms_named(text: str, terms: Sequence[str], *, loosely: bool) -> Iterator[Piece]:
    """Each term, wherever it stands in one of the `readings` of a text. A `*` at a term's end stands for any letters.

    `loosely` also takes endings and the parts of camelCase names. In scripts without spaces a term matches anywhere.
    """
    if terms:
        occurrences = _Occurrences(text, loosely=loosely)
        yield from (found for term in terms for found in occurrences.of(term, wildcards=True))


def without(text: str, exempt: Sequence[str]) -> str:
    """`text` with spaces in place of its exempt phrases. Only what is left blank here is exempt."""
    if not exempt:
        return text
    chars, occurrences = list(text), _Occurrences(text, loosely=False)
    for phrase in exempt:
        for found in occurrences.of(phrase, wildcards=False):
            chars[found.start : found.end] = " " * (found.end - found.start)
    return "".join(chars)


class _Occurrences:
    """Where the words of one text stand, so that each term costs a look-up and not a pass over the text."""

    def __init__(self, text: str, *, loosely: bool) -> None:
        self._loosely = loosely
        whole = tokens_of(text)
        split = [part for piece in whole for part in split_camel_case(piece)] if loosely else whole
        # The gap keeps a phrase from running out of one reading into the other.
        self._pieces = whole if len(split) == len(whole) else [*whole, Piece(" ", 0, 0), *split]
        by_text: dict[str, list[int]] = {}
        for at, piece in enumerate(self._pieces):
            by_text.setdefault(piece.text, []).append(at)
        self._places: dict[str, set[int]] = {}
        for word, places in by_text.items():
            for form in self._forms(word):
                self._places.setdefault(form, set()).update(places)

    def of(self, term: str, *, wildcards: bool) -> Iterator[Piece]:
        plain = readings(term)[0].strip()
        wanted = [piece.text for piece in tokens_of(plain.strip("*") if wildcards else plain)]
        starts: set[int] = set()
        for offset, word in enumerate(wanted):
            forms = self._forms(word)
            any_start = wildcards and offset == 0 and plain.startswith("*")
            any_end = wildcards and offset == len(wanted) - 1 and plain.endswith("*")
            if any_start or any_end:
                part = f"{'' if any_start else ' '}{word.casefold()}{'' if any_end else ' '}"
                forms |= {form for form in self._places if part in f" {form} "}
            here = {at - offset for form in forms for at in self._places.get(form, ())}
            starts = starts & here if offset else here
            if not starts:
                return
        for at in sorted(starts):
            yield Piece(term.strip(), self._pieces[at].start, self._pieces[at + len(wanted) - 1].end)

    def _forms(self, piece: str) -> set[str]:
        word, latin = piece.casefold(), as_latin(piece).casefold()
        if not self._loosely:
            return {word}
        forms = {*stems(word), *stems(latin)}
        if word.endswith("ion") and len(word) > 6:
            forms |= {word[:-3], word[:-3] + "e"}
        if min(word) >= "\u0370":
            # The endings of other alphabets are not known, so their last letters may differ.
            forms |= {word[:-cut] for cut in (1, 2, 3) if len(word) - cut >= 2 + cut}
        return forms


def tokens_of(text: str) -> list[Piece]:
    """Words, punctuation marks, and single characters of scripts without spaces. `_` and `-` count as spaces."""
    apart = {ord(char): f" {char} " for char in set(text) if not char.isalnum() or _is_unspaced(char)}
    return list(pieces(text, text.translate({**apart, ord("_"): " ", ord("-"): " "})))


def _is_unspaced(char: str) -> bool:
    """Thai to Khmer, and Chinese, Japanese and Korean."""
    return "\u0e00" <= char < "\u1800" or "\u2e80" <= char < "\ud800" or char >= "\U00020000"
