"""One run of one command: its arguments, its node, and its way of answering."""

from __future__ import annotations

import json

from twinrail.cli import terminal
from twinrail.fleet.settings import Settings
from twinrail.node.node import Node
from twinrail.protocol.record import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from twinrail.cli.arguments import Arguments


class Call:
    def __init__(self, args: Arguments, program: str, term_files: Sequence[str]) -> None:
        self.args, self.program = args, program
        self.as_json = args.flag("--json")
        self.answered = False
        self._term_files = term_files
        self._node: Node | None = None

    @property
    def base(self) -> Node:
        """Made on first use, so that bad usage touches nothing."""
        return self._node or self.open_base()

    node = base

    def open_base(self, env: Mapping[str, str] | None = None) -> Node:
        settings = Settings.from_env(env).replace(term_files=self._term_files)
        self._node = Node(settings, on_warning=terminal.warn, on_progress=terminal.Progress())
        return self._node

    def open_node(self, env: Mapping[str, str]) -> Node:
        self.open_base(env)
        return self.node

    def text(self, what: str, *, required: bool = True) -> str:
        """All the remaining words, so that none is dropped for want of quotes; `-` alone reads standard input."""
        words = self.args.rest()
        if len(words) > 1 and self.args.trails("--force"):
            terminal.warn("--force is taken as an option; if it belongs to the text, quote the text")
        if required and not words:
            raise self.args.error(f"{what} is missing")
        return terminal.read_text() if words == ["-"] else " ".join(words)

    def answer(self, value: object, text: Callable[[], str]) -> None:
        self.answered = True
        output = json.dumps(plain(value)) if self.as_json else text()
        if output:
            terminal.write(output)

    def close(self) -> None:
        if self._node:
            self._node.close()
