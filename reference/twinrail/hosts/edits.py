"""The ways in which twinrail appears in a host's file. Each can be put into a text and taken out again."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from twinrail.hosts.json_text import JsonText
from twinrail.hosts.toml_text import TomlText
from twinrail.protocol.errors import BadInput

SERVER = ("mcpServers", "twinrail")
_TABLE = ("mcp_servers", "twinrail")
_NOTE = "written by `twinrail setup`, which replaces it"
_HOOK_COMMAND = re.compile(
    r"""(?:^|[\s/\\'"])twinrail(?:\.exe)?['"]? hook(?: --wait(?: --timeout[ =][\d.]+)?)?$""", re.IGNORECASE
)


@dataclass(frozen=True)
class Edit:
    """Both methods raise `BadInput` for a text that they cannot change safely."""

    path: str

    def put(self, text: str, newline: str) -> str:
        raise NotImplementedError

    def take_out(self, text: str, newline: str) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class ServerEntry(Edit):
    """Whatever else the user has put into the entry stays."""

    entry: Mapping[str, Any]

    def put(self, text: str, newline: str) -> str:
        document = JsonText(text, newline)
        old = document.get(SERVER)
        if old is not None and not self._starts_twinrail(old):
            raise BadInput('it has a server named "twinrail" that does not run `twinrail mcp`')
        for key, value in self.entry.items():
            for path, item in _leaves(key, value):
                document.set((*SERVER, *path), item)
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

    def put(self, text: str, newline: str) -> str:
        document = JsonText(text, newline)
        for event, handlers in self.handlers.items():
            found = [document.get(path)["command"].partition(" --timeout")[0] for path in self._ours(document, event)]
            if found != [handler["command"] for handler in handlers]:
                self._remove(document, event)
                document.append(("hooks", event), {"hooks": handlers})
        return document.text

    def take_out(self, text: str, newline: str) -> str:
        document = JsonText(text, newline)
        return document.text if sum(self._remove(document, event) for event in self.handlers) else text

    def _remove(self, document: JsonText, event: str) -> int:
        paths = self._ours(document, event)
        for path in reversed(paths):
            alone = len(document.get(path[:-1])) == 1
            document.remove(path[:-2] if alone else path)
        return len(paths)

    def _ours(self, document: JsonText, event: str) -> list[tuple[str | int, ...]]:
        def items(*path: str | int) -> list[tuple[str | int, ...]]:
            found = document.get(path)
            return [(*path, index) for index in range(len(found))] if isinstance(found, list) else []

        handlers = [path for group in items("hooks", event) for path in items(*group, "hooks")]
        commands = {path: str(document.get((*path, "command"))) for path in handlers}
        wanted = [handler["command"] for handler in self.handlers[event]]
        return [path for path, command in commands.items() if command in wanted or _HOOK_COMMAND.search(command)]


@dataclass(frozen=True)
class Block(Edit):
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
class ServerTable(Edit):
    """Codex's entry. As in `ServerEntry`, the user's other keys stay."""

    entry: Mapping[str, Any]

    def put(self, text: str, newline: str) -> str:
        document = TomlText(text, newline)
        if document.has(_TABLE) and not self._starts_twinrail(document):
            raise BadInput('it has a server named "twinrail" that is not a table which runs `twinrail mcp`')
        for key, value in self.entry.items():
            for path, item in _leaves(key, value):
                # What the user has added to a list of variables, or made of a limit, is theirs.
                if key in ("command", "args", "env") or not document.has((*_TABLE, key)):
                    document.set((*_TABLE, *path), item, table=_TABLE)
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


def _leaves(key: str, value: Any) -> list[tuple[tuple[str, ...], Any]]:
    return [((key, name), item) for name, item in value.items()] if isinstance(value, dict) else [((key,), value)]
