"""Editing JSON in place, so that comments, order and layout stay as their author left them."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Union

from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import one_line

Path = Sequence[Union[str, int]]

_MAX_DEPTH = 100
_GAP = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\r\n]*)?(?=[\r\n])")
_DECODER = json.JSONDecoder()


@dataclass
class _Value:
    start: int
    """Of its key, if it has one."""
    opens: int
    end: int = 0
    comma: int | None = None
    plain: Any = None
    parts: dict[str | int, _Value] = field(default_factory=dict)


class JsonText:
    """Reads comments and trailing commas too, as some hosts do; `relaxed` says whether there are any."""

    def __init__(self, text: str, newline: str) -> None:
        self._newline = newline
        self._load(text if text.strip() else "{}" + newline)

    def get(self, path: Path) -> Any:
        """None if it is not there."""
        found = self._find(path)
        return found.plain if found else None

    def set(self, path: Sequence[str], value: object) -> None:
        """Objects on the way are made as needed."""
        found, parent = self._find(path), self._find(path[:-1])
        if found:
            if found.plain != value:
                self._splice(found.opens, found.end, self._render(value, self._indent_at(found.start)))
        elif parent is None or parent.plain is None:
            self.set(path[:-1], {path[-1]: value})
        else:
            self._expect(path[:-1], parent, dict)
            self._add(parent, f"{json.dumps(path[-1])}: ", value)

    def append(self, path: Sequence[str], value: object) -> None:
        found = self._find(path)
        if found is None or found.plain is None:
            self.set(path, [value])
        else:
            self._expect(path, found, list)
            self._add(found, "", value)

    def remove(self, path: Path) -> None:
        """What it leaves empty goes too, unless that holds a comment."""
        found, parent = self._find(path), self._find(path[:-1])
        if not (found and parent):
            return
        text, parts = self.text, list(parent.parts.values())
        start = len(text[: found.start].rstrip(" \t"))
        end = found.end if found.comma is None else found.comma + 1
        if text[start - 1] == "\n" and _REST_OF_LINE.match(text, end) and text[end : end + 1] in "\r\n":
            start -= 2 if text[start - 2] == "\r" else 1
        comma = parts[-2].comma if found.comma is None and len(parts) > 1 else None
        head = text[:start] if comma is None else text[:comma] + text[comma + 1 : start]
        self._load(head + text[end:])
        parent = self._find(path[:-1])
        if parent and len(path) > 1 and not self.text[parent.opens + 1 : parent.end - 1].strip():
            self.remove(path[:-1])

    def _add(self, parent: _Value, key: str, value: object) -> None:
        text, outer = self.text, self._indent_at(parent.start)
        last = list(parent.parts.values())[-1] if parent.parts else None
        if last and "\n" not in text[parent.opens : parent.end]:
            self._splice(last.end, last.end, f", {key}{json.dumps(value)}")
            return
        indent = self._indent_at(last.start) if last else outer + self._unit()
        member = f"{self._newline}{indent}{key}{self._render(value, indent)}"
        if last is None:
            inside = text[parent.opens + 1 : parent.end - 1].rstrip()
            self._splice(parent.opens + 1, parent.end - 1, f"{inside}{member}{self._newline}{outer}")
            return
        after = last.end if last.comma is None else last.comma + 1
        rest = _REST_OF_LINE.match(text, after)
        comment = rest[0] if rest else ""
        self._splice(
            after, after + len(comment), f",{comment}{member}" if last.comma is None else f"{comment}{member},"
        )

    def _render(self, value: object, indent: str) -> str:
        return json.dumps(value, indent=self._unit()).replace("\n", self._newline + indent)

    def _unit(self) -> str:
        first = next(iter(self._root.parts.values()), None)
        return (self._indent_at(first.start) if first else "") or "  "

    def _indent_at(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _find(self, path: Path) -> _Value | None:
        found: _Value | None = self._root
        for key in path:
            found = found.parts.get(key) if found else None
        return found

    def _splice(self, start: int, end: int, new: str) -> None:
        self._load(self.text[:start] + new + self.text[end:])

    @staticmethod
    def _expect(path: Path, found: _Value, kind: type) -> None:
        if not isinstance(found.plain, kind):
            place = f'"{".".join(map(str, path))}"' if path else "the whole file"
            raise BadInput(f"{place} should be {'an object in { }' if kind is dict else 'a list in [ ]'}")

    def _load(self, text: str) -> None:
        self.text, self.relaxed = text, False
        start = self._skip(0)
        self._root = self._read(start, start, 0)
        if (end := self._skip(self._root.end)) < len(text):
            self._fail(end, "there is more after the end")
        self._expect((), self._root, dict)

    def _skip(self, position: int) -> int:
        gap = _GAP.match(self.text, position)
        assert gap
        self.relaxed |= "/" in gap[0]
        return gap.end()

    def _read(self, start: int, position: int, depth: int) -> _Value:
        text, value = self.text, _Value(start, position)
        closer = {"{": "}", "[": "]"}.get(text[position : position + 1])
        if closer is None:
            value.plain, value.end = self._scalar(position)
            return value
        if depth > _MAX_DEPTH:
            self._fail(position, "it nests too deep")
        position, part = self._skip(position + 1), None
        while not text.startswith(closer, position):
            if part and part.comma is None:
                self._fail(position, f"a comma or {closer} is missing")
            key, opens = self._key(position) if closer == "}" else (len(value.parts), position)
            if key in value.parts:
                self._fail(position, f'"{one_line(str(key), 40)}" is given twice')
            part = value.parts[key] = self._read(position, opens, depth + 1)
            position = self._skip(part.end)
            if text.startswith(",", position):
                part.comma, position = position, self._skip(position + 1)
        self.relaxed |= part is not None and part.comma is not None
        plain = {key: each.plain for key, each in value.parts.items()}
        value.plain, value.end = plain if closer == "}" else list(plain.values()), position + 1
        return value

    def _key(self, position: int) -> tuple[str | int, int]:
        if not self.text.startswith('"', position):
            self._fail(position, "a key in straight double quotes is expected")
        key, end = self._scalar(position)
        if not self.text.startswith(":", end := self._skip(end)):
            self._fail(end, "a colon is missing")
        return key, self._skip(end + 1)

    def _scalar(self, position: int) -> tuple[Any, int]:
        try:
            return _DECODER.raw_decode(self.text, position)
        except ValueError:
            self._fail(position, "a JSON value is expected")

    def _fail(self, position: int, problem: str) -> NoReturn:
        line, column = self.text.count("\n", 0, position) + 1, position - self.text.rfind("\n", 0, position)
        raise BadInput(f"line {line}, column {column}: {problem}")
