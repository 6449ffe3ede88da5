"""Showing a peer's text so that it stays text."""

from __future__ import annotations

FENCE = "| "
HEADLINE_CHARS = 600
_JOINERS = "\u200c\u200d"  # Needed to spell emoji and Persian; they move nothing on the screen.


def printable(line: str) -> str:
    """`line` with every control, line-breaking and direction-changing character spelled out."""
    if line.isprintable():
        return line
    from unicodedata import category

    return "".join(
        char
        if char == "\t" or char in _JOINERS or category(char) not in ("Cc", "Cf", "Cs", "Zl", "Zp")
        else char.encode("unicode_escape").decode()
        for char in line
    )


def one_line(text: str, limit: int = 200) -> str:
    """`text` on a single line of about `limit` characters at most."""
    line = " ".join(text.split(None, limit))
    return printable(line if len(line) <= limit else line[: limit - 3] + "...")


def fenced(text: str) -> str:
    """`text` as quoted data. Every line carries the fence, so there is no closing mark to forge."""
    return "\n".join(FENCE + printable(line) for line in text.replace("\r\n", "\n").split("\n"))


def short(identifier: str) -> str:
    """The form of an id that people read and type. One that was chosen by hand is told apart only as a whole."""
    random = len(identifier) >= 16 and not identifier.strip("0123456789abcdef-")
    return identifier[:8] if random else printable(identifier)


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
