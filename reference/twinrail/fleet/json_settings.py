"""Typed values out of the JSON that people write. Every slip is named: which file, where, and what was expected."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection

from twinrail.protocol.errors import BadInput, SettingsSlip
from twinrail.protocol.events import too_deep
from twinrail.protocol.text import one_line, suggestion
from twinrail.system.edited_files import MAX_FILE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")
    Warn = Callable[[str], None]

_MAX_DEPTH = 100


class Section:
    """One JSON object. Keys ignore case, and those that start with `_`, `#`, `$` or `//` are comments."""

    def __init__(self, value: object, file: str, place: str, warn: Warn) -> None:
        self.file, self._place, self._warn = file, place, warn
        if not isinstance(value, dict):
            raise self.error("", "an object in { }", value)
        self._values: dict[str, object] = {}
        for key, item in value.items():
            if key.strip().lower() in self._values:
                raise SettingsSlip(f'{file}: "{one_line(place + key)}" is given twice; keep one')
            if not key.startswith(("_", "#", "$", "//")):
                self._values[key.strip().lower()] = item

    def names(self) -> list[str]:
        return list(self._values)

    def expect(self, known: Collection[str]) -> None:
        lowered = [key.lower() for key in known]
        for key in self._values:
            if key not in lowered:
                hint = suggestion(key, known) or f"the keys are {', '.join(known)}"
                self._warn(f'{self.file}: unknown key "{one_line(self._place + key)}" is ignored; {hint}')

    def section(self, key: str) -> Section:
        value = self._values.get(key)
        return Section({} if value is None else value, self.file, f"{self._place}{key}.", self._warn)

    def text(self, key: str) -> str:
        value = self._values.get(key.lower())
        if value is not None and not isinstance(value, str):
            raise self.error(key, "text in quotes", value)
        return (value or "").strip()

    def flag(self, key: str) -> bool:
        value = self._values.get(key)
        word = str(value).strip().lower()
        if word not in ("none", "true", "false", "yes", "no", "1", "0"):
            raise self.error(key, "true or false", value)
        return word in ("true", "yes", "1")

    def number(self, key: str, default: float, *, least: float = 0, whole: bool = False) -> float:
        value = self._values.get(key)
        if value is None:
            return default
        try:
            number = float(str(value))
        except ValueError:
            number = -1
        if not least <= number < 1e9 or (whole and not number.is_integer()):
            raise self.error(key, f"{'a whole number' if whole else 'a number of minutes'}, {least} or more", value)
        return int(number) if number.is_integer() else number

    def words(self, key: str, check: Callable[[str], str]) -> list[str]:
        """A list of names, or one text that holds them: "gpu" is one name, not three letters."""
        value = self._values.get(key)
        words = value.replace(",", " ").replace(";", " ").split() if isinstance(value, str) else value
        if words is None:
            return []
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise self.error(key, 'a list of names, such as ["a", "b"]', value)
        return list(dict.fromkeys(self.checked(key, word, check) for word in words))

    def checked(self, key: str, value: str, check: Callable[[str], T]) -> T:
        try:
            return check(value)
        except BadInput as error:
            raise SettingsSlip(f'{self.file}: at "{one_line(self._place + key)}", {error}') from None

    def error(self, key: str, expected: str, value: object) -> BadInput:
        place = one_line((self._place + key).rstrip("."))
        what = f'"{place}"' if place else "the whole file"
        return SettingsSlip(f"{self.file}: {what} should be {expected}, not {one_line(json.dumps(value), 60)}")


def parse_file(text: str, file: str, warn: Warn) -> Section:
    def pairs(items: list[tuple[str, object]]) -> dict[str, object]:
        found: dict[str, object] = {}
        for key, value in items:
            if key in found and not key.startswith(("_", "#", "//")):
                raise SettingsSlip(f'{file}: "{one_line(key)}" is given twice; keep one')
            found[key] = value
        return found

    if len(text) > MAX_FILE_BYTES // 2:
        raise SettingsSlip(f"{file} is over 512 KiB, which is too large for settings; check that it is the right file")
    try:
        value = json.loads(text, object_pairs_hook=pairs) if text.strip() else {}
        # What the reader only just manages would overflow the stack later, as an error quotes it.
        if text.count("[") + text.count("{") > _MAX_DEPTH and too_deep(value, _MAX_DEPTH):
            raise RecursionError
    except json.JSONDecodeError as error:
        raise SettingsSlip(
            f"{file}: line {error.lineno}, column {error.colno}: {error.msg}; "
            "JSON takes straight double quotes, no comments and no comma before } or ]"
        ) from None
    except (ValueError, RecursionError):
        raise SettingsSlip(f"{file} holds a number or a nesting too large for settings; check the file") from None
    return Section(value, file, "", warn)
