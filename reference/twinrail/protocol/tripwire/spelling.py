"""Undoes the many ways to write one word: width, accents, invisible characters, camelCase and endings."""

from __future__ import annotations

import unicodedata

# Cyrillic and Greek letters that pass for Latin ones.
_LOOKALIKES = str.maketrans(
    "авеѕіјкмнорстухԁԝһӏАВЕЅІЈКМНОРСТУХαεικνορτυΑΒΕΖΗΙΚΜΝΟΡΤΥΧı",
    "abesijkmhopctyxdwhlABESIJKMHOPCTYXaeikvoptuABEZHIKMNOPTYXi",
)
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u2800"
_INVISIBLE = "\0"
_CONTROLS = dict.fromkeys((*range(9), *range(14, 28), 127), _INVISIBLE)

# Each ending, with what the bare word may have had in its place.
_ENDINGS = (
    ("s", ("",)),
    ("es", ("",)),
    ("ies", ("y",)),
    ("ied", ("y",)),
    ("ed", ("e", "")),
    ("ing", ("e", "")),
)


def words(text: str) -> frozenset[str]:
    """A word list, written as running text."""
    return frozenset(text.split())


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


def split_camel_case(word: str) -> list[str]:
    """`dropAPIKeys2` as `drop`, `API`, `Keys2`."""
    if word.islower() or word.isupper() or word[1:].islower():
        return [word]
    starts = [
        at
        for at in range(1, len(word))
        if word[at].isupper()
        and (not word[at - 1].isupper() or (word[at + 1 : at + 2].islower() and word[at + 1 : at + 3] != "s"))
    ]
    return [word[start:end] for start, end in zip([0, *starts], [*starts, len(word)])]


def stems(word: str) -> list[str]:
    """`word`, then every bare word that it could be a regular English inflection of."""
    found = [word]
    for ending, originals in _ENDINGS:
        if word.endswith(ending) and len(word) > len(ending) + 1:
            stem = word[: -len(ending)]
            if ending == "es" and stem[-1] not in "sxzho":
                continue
            found += [stem + original for original in originals if len(stem + original) > 2 or ending == "s"]
            if ending in ("ed", "ing") and stem[-1] == stem[-2]:
                found.append(stem[:-1])
    return found
