"""Showing a peer's text so that it stays text."""

from __future__ import annotations

from collections.abc import Iterable
from unicodedata import category

FENCE = "| "
HEADLINE_CHARS = 600
_JOINERS = "\u200c\u200d"  # Needed to spell emoji and Persian; they move nothing on the screen.


def printable(line: str) -> str:
    """`line` with every control, line-breaking and direction-changing character spelled out."""
    if line.isprintable():
        return line
    return "".join(
        char
        if char == "\t" or char in _JOINERS or category(char) not in ("Cc", "Cf", "Cs", "Zl", "Zp")
        else char.encode("unicode_escape").decode()
        for char in line
    )


def is_file_name(text: str) -> bool:
    """Whether it is free of controls, line breaks and direction overrides. Any space or joiner is ordinary."""
    return not any(category(char) in ("Cc", "Cs", "Zl", "Zp") or "\u202a" <= char <= "\u202e" for char in text)


def one_line(text: str, limit: int = 200) -> str:
    """`text` on a single line of about `limit` characters at most."""
    line = " ".join(text.split(None, limit))
    return printable(line if len(line) <= limit else line[: limit - 3] + "...")


def fenced(text: str) -> str:
    """`text` as quoted data. Every line carries the fence, so there is no closing mark to forge."""
    return "\n".join(FENCE + printable(line) for line in text.replace("\r\n", "\n").split("\n"))


def short(identifier: str) -> str:
    """The form of an id that people read and type. One that was chosen by hand is told apart only as a whole."""
    return identifier[:8] if is_random(identifier) else printable(identifier)


def is_random(identifier: str) -> bool:
    return len(identifier) >= 16 and not identifier.strip("0123456789abcdef-")


def shell_word(text: str) -> str:
    """`text` as one word of a command that a person will paste."""
    bare = text.replace("-", "").replace("_", "").replace(".", "").replace(":", "")
    return text if bare.isalnum() else "'" + text.replace("'", "'\\''") + "'"


def minutes(seconds: float) -> str:
    """A length of time, rounded as a person would say it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.0f} h" if seconds < 172800 else f"{seconds / 86400:.0f} days"


def suggestion(word: str, known: Iterable[str], closeness: float = 0.65) -> str:
    """A question that offers the names nearest to a mistyped one, or nothing."""
    word, spellings = word.lower()[:100], {name.lower(): name for name in known if name}
    scores = [(2 * _shared_chars(name, word) / len(name + word), name) for name in spellings]
    near = [spellings[name] for score, name in sorted(scores, reverse=True)[:3] if score >= closeness]
    return f"did you mean {' or '.join(near)}?" if near else ""


def _shared_chars(one: str, other: str) -> int:
    """The longest common run, and those to either side of it: as in `difflib`, which is slow to import."""
    for size in range(min(len(one), len(other)), 0, -1):
        for start in range(len(one) - size + 1):
            before, run, after = other.partition(one[start : start + size])
            if run:
                return _shared_chars(one[:start], before) + size + _shared_chars(one[start + size :], after)
    return 0
