"""What every route works with: the node, the human's key, and the request's values."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from twinrail.console.news import News
from twinrail.node.node import Node
from twinrail.protocol.errors import BadInput


class Desk:
    def __init__(self, node: Node, news: News, key: str | None = None, prompt: bool = False) -> None:
        """`prompt` lets ssh-keygen ask for the key's passphrase on the console's terminal."""
        self.node, self.news, self.key, self.prompt = node, news, key, prompt


class Given:
    """A query's parameters, or a body's members."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self.values = values

    def text(self, name: str) -> str:
        value = self.values.get(name, "")
        if not isinstance(value, str):
            raise BadInput(f"{name} is text; send a string")
        try:
            value.encode()
        except UnicodeEncodeError:
            raise BadInput(f"{name} holds half of a character; send valid Unicode") from None
        return value

    def needed(self, name: str) -> str:
        if not self.text(name).strip():
            raise BadInput(f"the {name} is missing; give one")
        return self.text(name)


Route = Callable[[Desk, Given], object]
