"""Editing TOML in place. Python 3.9 cannot read TOML, so this finds where each key stands and leaves values alone."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import one_line

_ONE_LINE_STRING = r'"(?:[^"\\\r\n]|\\.)*"' + r"|'[^'\r\n]*'"
_STRING = re.compile(r'"""(?:[^\\]|\\[\s\S])*?"{3,5}' + r"|'''[\s\S]*?'{3,5}|" + _ONE_LINE_STRING)
_KEY = re.compile(rf"[ \t]*([A-Za-z0-9_-]+|{_ONE_LINE_STRING})[ \t]*")
_WORD = re.compile(r"true|false|[+-]?(?:inf|nan)|[+-]?\d[\w:.+-]*(?: \d\d:[\w:.+-]*)?", re.ASCII)
_SPACE = re.compile(r"[ \t]*")
_GAP = re.compile(r"(?:[ \t\n]+|\r\n|#[^\r\n]*)*")
_LINE_END = re.compile(r"[ \t]*(?:#[^\r\n]*)?(?:\r?\n|\Z)")
_MAX_DEPTH = 100


Key = tuple[str, ...]


@dataclass(frozen=True)
class _Statement:
    key: Key
    """In full, from the top of the file."""
    table: Key
    """The header above it; for a header, its own key."""
    start: int
    end: int
    """Past its line break."""
    value: tuple[int, int] | None
    """None for a header."""
    listed: bool = False
    """Whether it is an `[[array]]` header."""


class TomlText:
    def __init__(self, text: str, newline: str) -> None:
        self.text, self._newline = "", newline
        self._splice(0, 0, text)

    def has(self, key: Key) -> bool:
        return any(each.key[: len(key)] == key for each in self._statements)

    def written(self, key: Key) -> str:
        """A value as it stands in the file, or nothing."""
        return next((self.text[x.value[0] : x.value[1]] for x in self._statements if x.key == key and x.value), "")

    def set(self, key: Key, value: object, *, table: Key) -> None:
        """`table` is the header to add at the end of the file, if the key has none to stand under."""
        # TOML has no surrogate pairs, so what is not ASCII goes unescaped.
        literal = json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
        for each in self._statements:
            if each.key == key and each.value:
                self._splice(*each.value, literal)
                return
        headers = [x.key for x in self._statements if x.value is None and key[: len(x.key)] == x.key]
        home = max([table, *headers], key=len)
        for each in self._statements:
            inline = (each.value or each.listed) and key[: len(each.key)] == each.key
            dotted = each.value and home[: len(each.table)] == each.table != home and each.key[0] == key[0]
            if inline or (dotted and (not each.table or each.key[: len(home)] == home)):
                place = one_line(".".join(each.key), 80)
                raise BadInput(f"{place} is written in a form that cannot be added to; give it a [table] of its own")
        line = f"{'.'.join(key[len(home) :])} = {literal}{self._newline}"
        at = max((x.end for x in self._statements if x.table == home), default=len(self.text))
        if home not in headers:
            line = f"{self._newline if self.text else ''}[{'.'.join(home)}]{self._newline}{line}"
        self._splice(at, at, line if self.text[:at][-1:] in ("", "\n") else self._newline + line)

    def include(self, key: Key, names: Sequence[str], *, table: Key) -> None:
        """Adds to a list those of the plain `names` that it lacks."""
        span = next((each.value for each in self._statements if each.key == key), None)
        if span is None:
            self.set(key, list(names), table=table)
            return
        written = self.text[span[0] : span[1]]
        if not written.startswith("["):
            raise BadInput(f"{'.'.join(key)} should be a list in [ ]")
        missing = "".join(f'"{name}", ' for name in names if not re.search(f"[\"']{name}[\"']", written))
        self._splice(span[0] + 1, span[0] + 1, missing)

    def remove(self, key: Key) -> None:
        """With all that is below it. Comments on lines of their own stay."""
        text = self.text
        for each in reversed(self._statements):
            if each.key[: len(key)] == key:
                before = text[: each.start].rstrip(" \t")
                if each.value is None and before.endswith(2 * self._newline):
                    before = before.removesuffix(self._newline)
                text = before + text[each.end :]
        self._splice(0, len(self.text), text)

    def _splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]
        self._statements = list(_Scanner(self.text).statements())


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0

    def statements(self) -> Iterator[_Statement]:
        table: Key = ()
        while self._take(_GAP) is not None and self._at < len(self._text):
            start, value, listed = self._at, None, False
            if self._skip("["):
                listed = self._skip("[")
                key = table = self._key()
                self._need("]]" if listed else "]")
            else:
                own, value = self._pair(0)
                key = table + own
            if self._take(_LINE_END) is None:
                self._fail("the line should end here")
            yield _Statement(key, table, start, self._at, value, listed)

    def _pair(self, depth: int) -> tuple[Key, tuple[int, int]]:
        key = self._key()
        self._need("=")
        self._take(_SPACE)
        start = self._at
        self._value(depth)
        return key, (start, self._at)

    def _key(self) -> Key:
        parts: list[str] = []
        while not parts or self._skip("."):
            if len(parts) == _MAX_DEPTH:
                self._fail("the key has too many parts")
            part = (self._take(_KEY) or self._fail("a key is expected")).strip()
            if part[0] == '"':
                parts.append(part[1:-1].encode("ascii", "backslashreplace").decode("unicode_escape", "replace"))
            else:
                parts.append(part.strip("'"))
        return tuple(parts)

    def _value(self, depth: int) -> None:
        closer = "]" if self._skip("[") else "}" if self._skip("{") else ""
        if not closer:
            if not (self._take(_STRING) or self._take(_WORD)):
                self._fail("a value is expected")
            return
        if depth > _MAX_DEPTH:
            self._fail("it nests too deep")
        while self._take(_GAP) is not None and not self._skip(closer):
            if closer == "]":
                self._value(depth + 1)
            else:
                self._pair(depth + 1)
            self._take(_GAP)
            if not self._skip(","):
                self._need(closer)
                return

    def _take(self, pattern: re.Pattern[str]) -> str | None:
        found = pattern.match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found[0] if found else None

    def _skip(self, mark: str) -> bool:
        found = self._text.startswith(mark, self._at)
        self._at += len(mark) * found
        return found

    def _need(self, mark: str) -> None:
        if not self._skip(mark):
            self._fail(f"{mark} is expected")

    def _fail(self, problem: str) -> NoReturn:
        line = self._text.count("\n", 0, self._at) + 1
        raise BadInput(f"line {line}: {problem}")
