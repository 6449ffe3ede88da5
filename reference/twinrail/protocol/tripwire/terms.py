"""Reading the file that lists a fleet's own terms and exemptions.

Commas, semicolons and tabs part terms, unless they are quoted, and a list's bullets are passed over.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from twinrail.protocol.record import Record
from twinrail.protocol.tripwire.matching import (
    readings,
    tokens_of,
)

_QUOTES = {'"': '"', "'": "'", "`": "`", "\u201c": "\u201d", "\u2018": "\u2019", "\u201e": "\u201c", "\u00ab": "\u00bb"}
_SEPARATORS = ",;\t\u3001\uff0c\uff1b"
_BULLETS = ("-", "*", "+", ">", "\u2022", "\u2013", "\u2014", "[]", "[x]")
_NOTE_MARKS = (" - ", " -- ", " \u2013 ", " \u2014 ", ": ", " = ", " (", "//", "/*", "#", " or ", " and ")
_PATTERN_MARKS = ("|", "\\b", "\\d", "\\s", "\\w", ".*", ".+", "^", "[", "{", "?")
_MAX_TERM_WORDS = 6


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
