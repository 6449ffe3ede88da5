"""A fleet's own terms and exemptions: reading their file, and finding them in a text of any language.

In the file, commas, semicolons and tabs part terms, unless they are quoted, and a list's bullets are passed over. In a
text, width, accents and invisible characters make no difference.

The guard's hook imports this, so it needs none of the tripwire's tables.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence

from twinrail.protocol.record import Record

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
_QUOTES = {'"': '"', "'": "'", "`": "`", "\u201c": "\u201d", "\u2018": "\u2019", "\u201e": "\u201c", "\u00ab": "\u00bb"}
_SEPARATORS = ",;\t\u3001\uff0c\uff1b"
_BULLETS = ("-", "*", "+", ">", "\u2022", "\u2013", "\u2014", "[]", "[x]")
_NOTE_MARKS = (" - ", " -- ", " \u2013 ", " \u2014 ", ": ", " = ", " (", "//", "/*", "#", " or ", " and ")
_PATTERN_MARKS = ("|", "\\b", "\\d", "\\s", "\\w", ".*", ".+", "^", "[", "{", "?")
_MAX_TERM_WORDS = 6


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


class UnclearLine(Record):
    number: int
    text: str
    problem: str
    """What is wrong, and how to mend it."""


class Terms(Record):
    watched: Sequence[str] = ()
    exempt: Sequence[str] = ()
    unclear: Sequence[UnclearLine] = ()


def parse_terms(text: str) -> Terms:
    """Reads `tier_tripwire.txt`. An unclear term is watched as it stands, and an unclear exemption exempts nothing."""
    watched: list[str] = []
    exempt: list[str] = []
    unclear: list[UnclearLine] = []
    for number, line in enumerate(text.replace("\ufeff", "").splitlines(), 1):
        entry = _without_bullet(line)
        is_exemption = entry.startswith("!")
        items = list(_items(entry.removeprefix("!")))
        terms = [term for term, _ in items]
        problem = next((problem for _, problem in items if problem), "")
        if is_exemption and (len(terms) != 1 or terms[0].strip("*") != terms[0]):
            problem = "an exemption is one whole phrase with no * at its ends; put it in quotes if it has a comma"
        if problem:
            unclear.append(UnclearLine(number, line.strip(), problem))
        if not is_exemption:
            watched += terms
        elif not problem:
            exempt += terms
    return Terms(watched, exempt, unclear)


def _without_bullet(line: str) -> str:
    """`line` without `- `, `1. ` or `- [ ] `, and nothing at all for a rule such as `-----`."""
    line = line.strip().replace("[ ]", "[]", 1)
    if len(line) > 2 and not line.strip("-=_*~`"):
        return ""
    for _ in range(2):
        first, *rest = line.split(None, 1) or [""]
        if rest and (first in _BULLETS or (first[-1] in ".)" and first.strip("(.)").isdigit())):
            line = rest[0]
    return line


def _items(line: str) -> Iterator[tuple[str, str]]:
    """Each term of a line up to its comment, with what is unclear about it."""
    at = 0
    while at < len(line) and line[at] != "#":
        if line[at].isspace() or line[at] in _SEPARATORS:
            at += 1
            continue
        end = at
        while end < len(line) and line[end] not in _SEPARATORS and not _starts_comment(line, end):
            end += 1
        close = line.find(_QUOTES[line[at]], at + 1) if line[at] in _QUOTES else -1
        if close > at + 1 and line[close + 1 : close + 80].lstrip(" ")[:1] in f"{_SEPARATORS}#{''.join(_QUOTES)}":
            yield line[at + 1 : close], ""
            at = close + 1
        else:
            term = line[at:end].strip()
            yield term.removesuffix(".") or term, _problem(term)
            at = end


def _starts_comment(line: str, at: int) -> bool:
    """The `#` of `C#` and of `team#ops` does not."""
    if line[at] != "#":
        return False
    after_one_letter = not line[max(0, at - 2) : at - 1].isalnum()
    return line[at - 1].isspace() or (not line[at + 1 : at + 2].strip() and not after_one_letter)


def _problem(term: str) -> str:
    if "\ufffd" in term or "\0" in term:
        return "it has characters that could not be read; save the file as UTF-8"
    if term[0] in _QUOTES or term[-1] == '"':
        return "its quotes do not enclose a whole term; close them, or leave them out"
    if any(mark in term for mark in _PATTERN_MARKS) or "*" in term.strip("*"):
        return "it looks like a pattern, and only a * at either end is one; put it in quotes if it is meant as it is"
    noted = any(mark in term.replace("://", "").replace("# ", "").rstrip("#") for mark in _NOTE_MARKS)
    if noted or term.endswith(":") or len(term.split()) > _MAX_TERM_WORDS:
        return "it looks like more than a term; start a note with ` # `, or put the term in quotes"
    if not tokens_of(readings(term)[0].strip("*")):
        return "it holds no word; remove it"
    return ""
