"""Checking what a caller wants to put into an event, and taking secrets out of it. A log cannot forget."""

from __future__ import annotations

import json
from collections.abc import Iterator

from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import MAX_DEPTH, MAX_TEXT_BYTES, too_deep
from twinrail.protocol.secrets import redact


class Content:
    """The texts of one event, which share one limit."""

    def __init__(self) -> None:
        self.secrets: list[str] = []
        """The kinds that were replaced."""
        self._size_bytes = 0

    def text(self, value: str, what: str, *, required: bool = True) -> str:
        if not isinstance(value, str):
            raise BadInput(f"{what} must be text, not {type(value).__name__}")
        if required and (not value or value.isspace()):
            raise BadInput(f"{what} is empty; say something")
        return self._redacted(self._counted(value))

    def details(self, value: object) -> object:
        if too_deep(value, MAX_DEPTH):
            raise BadInput(f"the details nest more than {MAX_DEPTH} deep; flatten them")
        if value is None or isinstance(value, str):
            return self.text(value, "the details", required=False) if value else None
        try:
            text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise BadInput(f"the details are not JSON values ({error})") from None
        return self._walk(json.loads(self._counted(text)), "")

    def _counted(self, text: str) -> str:
        if not text.isascii():
            # Bytes that were not UTF-8 become the replacement character, which shows that something was there.
            text = text[: MAX_TEXT_BYTES + 1].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        data = text[: MAX_TEXT_BYTES + 1].encode()
        self._size_bytes += len(data)
        if self._size_bytes > MAX_TEXT_BYTES:
            raise BadInput("an event holds at most 256 KiB of text; send a path or a link instead")
        return text

    def _redacted(self, text: str) -> str:
        text, kinds = redact(text)
        self.secrets += kinds
        return text

    def _walk(self, value: object, key: str) -> object:
        if isinstance(value, dict):
            return {self._redacted(name): self._walk(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._walk(item, key) for item in value]
        if not isinstance(value, str):
            return value
        # A password shows as one only beside its key.
        label, value = f'"{key}": "', self._redacted(value)
        keyed, kinds = redact(f'{label}{value}"') if key else ("", [])
        if kinds and keyed.startswith(label):
            self.secrets += kinds
            return keyed[len(label) :].removesuffix('"')
        return value


def wording(*parts: object) -> str:
    """Texts and details as plain lines, for the tripwire."""
    return "\n".join(line for part in parts for line in _lines(part, ""))


def _lines(value: object, label: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, (dict, list)):
                yield str(key)
            yield from _lines(item, f"{key}: ")
    elif isinstance(value, list):
        if all(isinstance(item, str) for item in value):
            yield label + " ".join(value)
        else:
            for item in value:
                yield from _lines(item, label)
    elif value is not None:
        yield f"{label}{value}"
