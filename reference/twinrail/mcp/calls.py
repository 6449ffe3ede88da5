"""Calling a tool: the agent that calls, the call itself, and the check of its arguments against the tool's schema."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Optional, TypeVar

from twinrail.fleet.identity import SERVER, who_acts
from twinrail.fleet.settings import Settings
from twinrail.mcp.rpc import Exchange, Json
from twinrail.node.node import FrontNode
from twinrail.protocol.codec import STRICT_JSON
from twinrail.protocol.errors import BadInput, Refused, TwinrailError
from twinrail.protocol.text import FENCE, one_line, suggestion
from twinrail.system.files import failed_afterwards

T = TypeVar("T")

MAX_WAITING_CALLS = 8
MAX_WAIT_S = 50.0  # Some hosts give a call 60 s.
MAX_RESULT_CHARS = 20_000  # Claude Code takes 25,000 tokens, and in some scripts a character is a token.

TEXT: Json = {"type": "string"}
NUMBER: Json = {"type": "number"}
WHOLE: Json = {"type": "integer"}
FLAG: Json = {"type": "boolean"}
TEXTS: Json = {"type": "array", "items": TEXT}
OBJECTS: Json = {"type": "array", "items": {"type": "object"}}

_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "text"),
    "number": ((int, float), "a number"),
    "integer": ((int,), "a whole number"),
    "boolean": ((bool,), "true or false"),
    "array": ((list,), "a list"),
    "object": ((dict,), "an object"),
}


def choice(*words: str) -> Json:
    return {"type": "string", "enum": list(words)}


class Caller:
    """An agent that calls tools. `project` is its folder, or None if it was given none and so may send no file."""

    def __init__(self, settings: Settings, project: str | None, log: Callable[[str], None]) -> None:
        # With no folder it works in no project, wherever the server was started.
        self.settings = settings.replace(work_dir=project or os.sep).checked()
        self.project, self.log = project, log
        self._idle: dict[str, list[tuple[FrontNode, list[str]]]] = {}
        self.hook: Callable[[Json], str] | None = None
        """Answers the tool `hook`. The host calls that itself, so it is not listed and costs the model nothing."""
        self._waits = threading.BoundedSemaphore(MAX_WAITING_CALLS)

    def acting(self, conversation: str) -> Settings:
        """For one call. `conversation` is the host's id for it, if the call has one."""
        return self.settings

    def is_gone(self) -> bool:
        """Whether nobody is left to see an answer."""
        return False

    @contextmanager
    def lend_node(self, conversation: str = "") -> Iterator[tuple[FrontNode, list[str]]]:
        """A node for one call alone, with its warnings. Those that the call leaves in the list go to the log."""
        settings = self.acting(conversation)
        idle = self._idle.setdefault(settings.agent, [])
        try:
            node, warnings = idle.pop()
        except IndexError:
            warnings = []
            node = FrontNode(settings, on_warning=warnings.append)
        try:
            yield node, warnings
        finally:
            while warnings:
                self.log(warnings.pop(0))
            idle.append((node, warnings))

    @contextmanager
    def wait(self) -> Iterator[None]:
        """Calls that block are counted, so that they never use up the threads that other calls need."""
        if not self._waits.acquire(blocking=False):
            raise Refused("busy", f"{MAX_WAITING_CALLS} calls of this agent are waiting already; let one end first")
        try:
            yield
        finally:
            self._waits.release()

    def close(self) -> None:
        for idle in list(self._idle.values()):
            while idle:
                idle.pop()[0].close()


class HostedCaller(Caller):
    """The conversation whose host has started this process."""

    def __init__(self, settings: Settings, project: str, log: Callable[[str], None]) -> None:
        self._ask = partial(who_acts, settings.replace(work_dir=project), SERVER)
        self._actor = self._ask()
        super().__init__(self._actor.settings, project, log)

    def acting(self, conversation: str) -> Settings:
        self._actor = actor = self._ask(conversation=conversation)
        self.settings = actor.settings
        return actor.settings

    def is_gone(self) -> bool:
        return self._actor.is_gone()

    def close(self) -> None:
        if self.is_gone():
            with FrontNode(self.settings, on_warning=self.log) as node:
                node.leave_seat()
        super().close()


class ToolCall:
    def __init__(
        self, caller: Caller, node: FrontNode, warnings: list[str], exchange: Exchange, send: Callable[[Json], None]
    ) -> None:
        self.caller, self.node, self.exchange = caller, node, exchange
        self._warnings, self._send = warnings, send

    def afterwards(self, step: Callable[[], T]) -> T | None:
        """A step that follows a verb which has taken effect. If it fails there is a warning, and no result."""
        try:
            return step()
        except (TwinrailError, OSError) as error:
            self._warnings.insert(0, failed_afterwards(error))
            return None

    def answer(self, text: str, *, failed: bool = False) -> None:
        """Text alone: a host that is also given structured content may show that instead, without the fences."""
        warnings = [f"warning: {one_line(each, 400)}" for each in self._warnings[:5]]
        del self._warnings[:5]
        text = "\n".join([shortened(text, MAX_RESULT_CHARS, "ask for less"), *warnings])
        self._send({"content": [{"type": "text", "text": text}], "isError": failed})

    def fail(self, error: TwinrailError) -> None:
        if self.exchange.answered:
            self.caller.log(str(error))
            return
        extras = f"\n{json.dumps(error.extras)}" if error.extras else ""
        self.answer(f"{error.code}: {one_line(str(error), 1000)}{extras}", failed=True)


ToolFunction = Callable[..., Optional[str]]


@dataclass(frozen=True)
class Tool:
    """`function` takes the call, then the arguments by name. It returns the text, or None if it has answered."""

    name: str
    description: str
    function: ToolFunction
    parameters: Mapping[str, Json]
    required: Sequence[str] = ()

    def listing(self) -> Json:
        schema: Json = {"type": "object", "properties": self.parameters}
        schema.update({"required": list(self.required)} if self.required else {})
        return {"name": self.name, "description": self.description, "inputSchema": schema}

    def run(self, call: ToolCall, arguments: Json) -> str | None:
        given = {name: value for name, value in arguments.items() if value is not None}
        for name in given:
            if name not in self.parameters:
                hint = suggestion(name, self.parameters) or f"it takes {', '.join(self.parameters) or 'none'}"
                raise BadInput(f"{self.name} has no argument '{one_line(name, 40)}'; {hint}")
        for name in self.required:
            if name not in given:
                raise BadInput(f"{self.name} needs the argument '{name}'")
        return self.function(call, **{name: _checked(name, x, self.parameters[name]) for name, x in given.items()})


def _checked(name: str, value: Any, schema: Json) -> object:
    """Models put numbers and lists in quotes, and give one item for a list; what they mean is plain."""
    kind = schema["type"]
    if isinstance(value, str) and kind != "string":
        try:
            decoded = STRICT_JSON.decode(value)
        except (ValueError, RecursionError):
            decoded = value
        value = [value] if kind == "array" and not isinstance(decoded, list) else decoded
    elif (kind == "string" and type(value) is int) or (kind == "integer" and type(value) is float and value % 1 == 0):
        value = str(value) if kind == "string" else int(value)
    types, what = _KINDS[kind]
    if type(value) not in types:
        raise BadInput(f"'{name}' must be {what}")
    if kind in ("number", "integer") and not 0 <= value < 1e9:
        raise BadInput(f"'{name}' must be 0 or more, and under a billion")
    if "enum" in schema:
        value = value.strip().lower()
        if value not in schema["enum"]:
            raise BadInput(f"'{name}' is one of {', '.join(schema['enum'])}")
    return [_checked(f"{name}[]", item, schema["items"]) for item in value] if kind == "array" else value


def need(value: str, name: str, action: str) -> str:
    if not value.strip():
        raise BadInput(f"{action} needs the argument '{name}'")
    return value


def pages(text: str, size: int) -> list[str]:
    """Pieces of about `size` characters. A fenced line that is cut is fenced again where it goes on."""
    found = []
    while len(text) > size:
        end = text.rfind("\n", size // 2, size + 1)
        if end >= 0:
            page, text = text[:end], text[end + 1 :]
        else:
            page, text = text[:size], FENCE + text[size:]
        found.append(page)
    return [*found, text]


def shortened(text: str, size: int, way_on: str) -> str:
    if len(text) <= size:
        return text
    return f"{pages(text[: size + 1], size - 200)[0]}\n[cut here, of {len(text):,} characters; {way_on}]"
