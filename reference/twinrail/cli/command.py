"""A command, and one call of it: its arguments, its node, and its ways of answering."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence

from twinrail.cli import terminal
from twinrail.cli.arguments import Arguments
from twinrail.fleet.settings import Settings
from twinrail.node.node import Node
from twinrail.protocol.errors import TwinrailError
from twinrail.protocol.record import Record, plain
from twinrail.text.parts import failed_afterwards

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")
    Handler = Callable[["Call"], "int | None"]

# Help that the commands of several features share.
TARGET_HELP = (
    "TARGET is MACHINE, MACHINE/agent, an agent's name, @capability, '#channel' or ALL.\n"
    "--force sends to a machine that has not synced yet."
)
KEY_HELP = "--key is a registered human's private SSH key, or its .pub file if ssh-agent holds the private half."


class Command(Record):
    usage: str
    """The name, then the grammar that `Arguments` follows."""
    summary: str
    handler: Handler
    """Returns the exit code, or nothing for 0."""
    notes: str = ""

    @property
    def name(self) -> str:
        return self.usage.partition(" ")[0]


class Commands(dict[str, Command]):
    """By name."""

    @classmethod
    def of(cls, *commands: Command) -> Commands:
        """Of two with one name, the later counts."""
        return cls((each.name, each) for each in commands)

    def add(self, usage: str, summary: str, notes: str = "") -> Callable[[Handler], Handler]:
        """Decorates the handler."""

        def register(handler: Handler) -> Handler:
            command = Command(usage, summary, handler, notes)
            self[command.name] = command
            return handler

        return register


class Call:
    def __init__(self, args: Arguments, program: str, term_files: Sequence[str]) -> None:
        self.args, self.program = args, program
        self.as_json = args.flag("--json")
        self.answered = False
        self._term_files = term_files
        self._node: Node | None = None

    @property
    def node(self) -> Node:
        """Made on first use, so that bad usage touches nothing."""
        return self._node or self.open_node()

    def open_node(
        self, env: Mapping[str, str] | None = None, on_warning: Callable[[str], None] = terminal.warn
    ) -> Node:
        settings = Settings.from_env(env).replace(term_files=self._term_files)
        self._node = Node(settings, on_warning=on_warning, on_progress=terminal.Progress())
        return self._node

    def text(self, what: str, *, required: bool = True) -> str:
        """All the remaining words, so that none is dropped for want of quotes; `-` alone reads standard input."""
        words = self.args.rest()
        if len(words) > 1 and self.args.trails("--force"):
            terminal.warn("--force is taken as an option; if it belongs to the text, quote the text")
        if required and not words:
            raise self.args.error(f"{what} is missing")
        return terminal.read_text() if words == ["-"] else " ".join(words)

    def answer(self, value: object, text: Callable[[], str], write: Callable[[str], None] = terminal.write) -> None:
        """Print `value` under --json, and else `text()`."""
        self.answered = True
        if output := json.dumps(plain(value)) if self.as_json else text():
            write(output)

    def confirm(self, value: object, text: Callable[[], str]) -> None:
        """As `answer`, for a verb that has taken effect. To fail now would invite a retry, and a second event."""
        self.answer(value, text, terminal.write_or_tell)

    def afterwards(self, step: Callable[[], T]) -> T | None:
        """A step that follows a verb which has taken effect. If it fails there is a warning, and no result."""
        try:
            return step()
        except (TwinrailError, OSError) as error:
            terminal.warn(failed_afterwards(error))
            return None

    def close(self) -> None:
        if self._node:
            self.afterwards(self._node.close)
