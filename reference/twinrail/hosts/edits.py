"""The ways in which twinrail appears in a host's file. Each can be put into a text and taken out again."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from twinrail.hosts.json_text import JsonText, Path
from twinrail.hosts.toml_text import TomlText
from twinrail.protocol.errors import BadInput

SERVER = ("mcpServers", "twinrail")
SERVED = {"type": "mcp_tool", "server": SERVER[1], "tool": "hook"}
"""A handler that asks the running server."""
_TABLE = ("mcp_servers", "twinrail")
_NOTE = "written by `twinrail setup`, which replaces it"
# A hook's command line, in every form that `setup` has written, and with a limit that the user has added.
_HOOK_LINE = re.compile(
    r"(?:TWINRAIL_AGENT=\S+ |\$env:TWINRAIL_AGENT=\S+ )?(?P<program>.+) hook(?: --host \w+)?"
    r"(?: --wait(?P<limit> --timeout[ =][\d.]+)?)?"
    r"(?: \|\| exit \d|; exit (?:0|\$LASTEXITCODE)| 2>&1 \| grep [^|]*\|\| exit 0)?"
)
_GUARD_LINE = re.compile(
    r"(?:(?:\$env:)?TWINRAIL_AGENT=\S+ )?(?:& )?(?P<program>.+) guard --hook \w+(?: --timeout[ =](?P<wait_s>\d+))?.*"
)
_EMPTY_SCRIPT = "#!/bin/sh\n"
_SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|da|k|z|a)?sh\b.*\n|(?!#!)")
"""Its first line. One that names no program is run by the shell too."""
_TWINRAIL = re.compile(r"""(?:^|[\s/\\'"])twinrail(?:\.exe)?['"]?$""", re.IGNORECASE)


@dataclass(frozen=True)
class Edit:
    """Both methods raise `BadInput` for a text that they cannot change safely."""

    path: str

    def put(self, text: str, newline: str) -> str:
        raise NotImplementedError

    def take_out(self, text: str, newline: str) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Several(Edit):
    parts: Sequence[Edit]

    def put(self, text: str, newline: str) -> str:
        for part in self.parts:
            text = part.put(text, newline)
        return text

    def take_out(self, text: str, newline: str) -> str:
        for part in reversed(self.parts):
            text = part.take_out(text, newline)
        return text


@dataclass(frozen=True)
class ServerEntry(Edit):
    """Whatever else the user has put into the entry stays."""

    entry: Mapping[str, Any]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Put only where the user has no value."""

    def put(self, text: str, newline: str) -> str:
        document = JsonText(text, newline)
        old = document.get(SERVER)
        if old is not None and not self._starts_twinrail(old):
            raise BadInput('it has a server named "twinrail" that does not run `twinrail mcp`')
        for path, value in _leaves(self.entry):
            document.set((*SERVER, *path), value)
        for path, value in _leaves(self.defaults):
            if document.get((*SERVER, *path)) is None:
                document.set((*SERVER, *path), value)
        return document.text

    def take_out(self, text: str, newline: str) -> str:
        document = JsonText(text, newline)
        if not self._starts_twinrail(document.get(SERVER)):
            return text
        document.remove(SERVER)
        return document.text

    @staticmethod
    def _starts_twinrail(entry: object) -> bool:
        words = entry.get("args") if isinstance(entry, dict) else None
        return isinstance(words, list) and "mcp" in words


@dataclass(frozen=True)
class HookEntries(Edit):
    handlers: Mapping[str, list[dict[str, Any]]]
    """By event."""
    grouped: bool = True

    def put(self, text: str, newline: str) -> str:
        document = JsonText(text, newline)
        if not self.grouped and document.get(("version",)) is None:
            document.set(("version",), 1)
        for event, handlers in self.handlers.items():
            found = self._ours(document, event).values()
            limit = next((line["limit"] for line in found if line and line["limit"]), "")
            wanted = [_with_limit(handler, limit) for handler in handlers]
            if [line and line[0] for line in found] != [handler.get("command") for handler in wanted]:
                _remove_handlers(document, list(self._ours(document, event)))
                for item in [{"hooks": wanted}] if self.grouped else wanted:
                    document.append(("hooks", event), item)
        return document.text

    def take_out(self, text: str, newline: str) -> str:
        document = JsonText(text, newline)
        if not (paths := [path for event in self.handlers for path in self._ours(document, event)]):
            return text
        _remove_handlers(document, paths)
        if not self.grouped and document.get(()) == {"version": 1}:
            document.remove(("version",))
        return document.text

    def _ours(self, document: JsonText, event: str) -> dict[Path, re.Match[str] | None]:
        """Each with its command line, or None if it asks the server."""
        paths = _handlers(document, event, self.grouped)
        lines = {path: _HOOK_LINE.fullmatch(str(document.get((*path, "command")))) for path in paths}
        written = (handler.get("command", "") for handlers in self.handlers.values() for handler in handlers)
        own = [line["program"] for line in map(_HOOK_LINE.fullmatch, written) if line]
        return {
            path: line
            for path, line in lines.items()
            if (line and (line["program"] in own or _TWINRAIL.search(line["program"])))
            or all(document.get((*path, key)) == value for key, value in SERVED.items())
        }


@dataclass(frozen=True)
class GuardEntries(Edit):
    """The guard's hooks. Once they are there they are kept up to date, also if they are not `wanted` again."""

    entries: Callable[[int | None], Mapping[str, dict[str, Any]]]
    """By event, given the wait that the file has now."""
    grouped: bool
    wanted: bool
    program: str
    """As this setup writes it. An earlier one is known by the name `twinrail`."""

    def put(self, text: str, newline: str) -> str:
        document = JsonText(text, newline)
        found = self.found(document)
        if not (found or self.wanted):
            return text
        entries = self.entries(next((int(line["wait_s"]) for line in found.values() if line["wait_s"]), None))
        if [document.get(path[:3]) for path in found] != list(entries.values()):
            _remove_handlers(document, list(found))
            for event, entry in entries.items():
                document.append(("hooks", event), entry)
        return document.text

    def take_out(self, text: str, newline: str) -> str:
        document = JsonText(text, newline)
        if not (found := self.found(document)):
            return text
        _remove_handlers(document, list(found))
        return document.text

    def found(self, document: JsonText) -> dict[Path, re.Match[str]]:
        """Each handler with its command line."""
        paths = [path for event in self.entries(None) for path in _handlers(document, event, self.grouped)]
        lines = {path: _GUARD_LINE.fullmatch(str(document.get((*path, "command")))) for path in paths}
        return {
            path: line
            for path, line in lines.items()
            if line and (line["program"] == self.program or _TWINRAIL.search(line["program"]))
        }


def _handlers(document: JsonText, event: str, grouped: bool) -> list[Path]:
    def items(*path: str | int) -> list[Path]:
        found = document.get(path)
        return [(*path, index) for index in range(len(found))] if isinstance(found, list) else []

    paths = items("hooks", event)
    return [path for group in paths for path in items(*group, "hooks")] if grouped else paths


def _remove_handlers(document: JsonText, paths: Sequence[Path]) -> None:
    for path in reversed(paths):
        is_alone_in_group = path[-2] == "hooks" and len(document.get(path[:-1])) == 1
        document.remove(path[:-2] if is_alone_in_group else path)


def _with_limit(handler: dict[str, Any], limit: str) -> dict[str, Any]:
    start, wait, rest = handler.get("command", "").rpartition(" --wait")
    return {**handler, "command": start + wait + limit + rest} if wait else handler


@dataclass(frozen=True)
class MarkedBlock(Edit):
    """Lines between two marks, in a Markdown file that is otherwise the user's."""

    body: str

    def put(self, text: str, newline: str) -> str:
        block = f"<!-- twinrail: begin, {_NOTE} -->\n{self.body}<!-- twinrail: end -->\n".replace("\n", newline)
        span = self._span(text)
        if span:
            return text[: span[0]] + block + text[span[1] :]
        return text + (newline * (1 if text.endswith("\n") else 2) if text else "") + block

    def take_out(self, text: str, newline: str) -> str:
        span = self._span(text)
        if not span:
            return text
        before = text[: span[0]]
        return (before.removesuffix(newline) if before.endswith(2 * newline) else before) + text[span[1] :]

    @staticmethod
    def _span(text: str) -> tuple[int, int] | None:
        marks = list(re.finditer(r"^[ \t]*<!-- twinrail: (begin|end)\b.*\n?", text, re.MULTILINE))
        if marks and [mark[1] for mark in marks] != ["begin", "end"]:
            raise BadInput("its `twinrail: begin` and `twinrail: end` lines are not one pair")
        return (marks[0].start(), marks[1].end()) if marks else None


@dataclass(frozen=True)
class ScriptLine(Edit):
    """A line in a shell script that may be the user's. It comes first, since theirs may end with `exec` or `exit`."""

    line: str

    def put(self, text: str, newline: str) -> str:
        rest = self.take_out(text, newline) or _EMPTY_SCRIPT
        if "\0" in rest or not (first := _SHELL_SCRIPT.match(rest)):
            raise BadInput(f"it is no shell script, so it has to run `{self.line}` by itself")
        return f"{first[0]}{self.line} # {_NOTE}\n{rest[first.end() :]}"

    def take_out(self, text: str, newline: str) -> str:
        rest = "".join(line for line in text.splitlines(keepends=True) if not line.rstrip().endswith(_NOTE))
        return "" if rest != text and rest == _EMPTY_SCRIPT else rest


@dataclass(frozen=True)
class ServerTable(Edit):
    """Codex's entry. As in `ServerEntry`, the user's other keys stay."""

    entry: Mapping[str, Any]
    variables: Sequence[str]
    """Codex hands a server only those that its entry names."""

    def put(self, text: str, newline: str) -> str:
        document = TomlText(text, newline)
        if document.has(_TABLE) and not self._starts_twinrail(document):
            raise BadInput('it has a server named "twinrail" that is not a table which runs `twinrail mcp`')
        for path, value in _leaves(self.entry):
            document.set((*_TABLE, *path), value, table=_TABLE)
        document.include((*_TABLE, "env_vars"), self.variables, table=_TABLE)
        return document.text

    def take_out(self, text: str, newline: str) -> str:
        document = TomlText(text, newline)
        if self._starts_twinrail(document):
            document.remove(_TABLE)
        return document.text

    @staticmethod
    def _starts_twinrail(document: TomlText) -> bool:
        return bool(re.search("[\"']mcp[\"']", document.written((*_TABLE, "args"))))


@dataclass(frozen=True)
class OwnFile(Edit):
    """A whole file. One that the user has made their own, by taking the mark out, is left alone."""

    head: str
    body: str

    def put(self, text: str, newline: str) -> str:
        if text.strip() and _NOTE not in text:
            return text
        return f"---\n{self.head}\n---\n<!-- {_NOTE}; remove this line to keep your edits -->\n\n{self.body}".replace(
            "\n", newline
        )

    def take_out(self, text: str, newline: str) -> str:
        return "" if _NOTE in text else text


def _leaves(entry: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in entry.items():
        if isinstance(value, dict):
            yield from (((key, name), item) for name, item in value.items())
        else:
            yield (key,), value
