"""Files that people edit: finding one whatever an editor or a sync tool did to it, and typed values out of its JSON.

Every slip is named: which file, where, and what was expected.
"""

from __future__ import annotations

import errno
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from twinrail.protocol.errors import BadInput, Problem, SettingsSlip
from twinrail.protocol.events import too_deep
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line, printable, suggestion
from twinrail.system.files import Files, decode, describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")
    Warn = Callable[[str], None]

MAX_FILE_BYTES = 1024 * 1024
EMPTY = "empty-file"
_MAX_DEPTH = 100
_MAX_FOLDERS = 100
_PLACEHOLDER_ENDINGS = (".icloud", ".nextcloud", ".owncloud", ".rsls", ".cloud")
_ENDINGS = ("txt", "text", "json", "jsonc", "json5", "md", "csv", "rtf", "doc", "docx", "odt", "gdoc")
_PUT_ASIDE = ("bak", "backup", "old", "orig", "off", "disabled", "example", "sample", "template", "schema")
_DOWNLOAD = "keep its folder downloaded at all times"


class EditedFile(Record):
    path: str
    text: str
    """All of it, or else what it last held."""
    current: bool
    """False if `text` is what it last held."""
    doubtful: Mapping[str, str]
    """By path: what was found under another name, in another folder, or cut off. It may only make a guard stricter."""
    problems: Sequence[Problem]
    lacking: Problem | None
    """Set if there is more than could be read, and no earlier text stands in for it."""

    def checked(self, warn: Warn) -> EditedFile:
        """For what depends on the file. Raises `SettingsSlip` if that cannot go on."""
        for problem in self.problems:
            if problem is not self.lacking:
                warn(f"{problem.what}; {problem.fix}")
        if self.lacking:
            raise SettingsSlip(f"{self.lacking.what}; {self.lacking.fix}")
        return self


class Finder:
    """The names in some folders under `root` at one moment. Paths within it use `/`, and "" is the root itself."""

    def __init__(self, files: Files, root: str, folders: Iterable[str]) -> None:
        self._files, self._root = files, root
        self.names = {folder: self._list(folder) for folder in folders}
        """None for a folder that cannot be listed."""

    def widen(self) -> None:
        """Also look in the folders that people have made in the root."""
        others = [name for name in self.names[""] or () if "." not in name and not name.startswith("_")]
        self.names.update({name: self._list(name) for name in others[:_MAX_FOLDERS] if name not in self.names})

    def find(self, relative: str, last: str, of_strays: str, besides: Collection[str] = ()) -> EditedFile:
        """`last` is what the file last held. `of_strays` says what becomes of a stray: a file that looks like it.

        A file that is gone without a trace was deleted on purpose, and holds nothing. `besides` are no strays.
        """
        folder, _, name = relative.rpartition("/")
        names = self.names[folder]
        own = [name] if names is None else [each for each in names if original_name(each).lower() == name.lower()]
        own.sort(key=lambda each: (each != name, original_name(each) != each))
        path = self._join(folder, own[0] if own else name)
        text, fault = read_edited(self._files, path) if own else ("", None)
        doubtful, problems, hidden = {path: text} if fault and text else {}, [], None
        for stray in self._lookalikes(name):
            if stray != path and not os.path.isdir(stray) and os.path.realpath(stray) not in besides:
                doubtful[stray], unread = read_edited(self._files, stray)
                unread = unread if unread and unread.kind != EMPTY else None
                problems.append(unread or _stray_problem(stray, relative, of_strays))
                hidden = hidden or unread
        if own and not fault:
            return EditedFile(path, text, True, doubtful, problems, None)
        if fault and last:
            kind = "not-downloaded" if fault.kind == EMPTY else fault.kind
            fault = Problem(kind, f"{fault.what}, so what it last held still counts", fault.fix)
        if fault:
            problems.append(fault)
        if path in doubtful:
            return EditedFile(path, last, False, doubtful, problems, fault)
        lacking = None if last else fault if fault and fault.kind != EMPTY else hidden
        return EditedFile(path, last if problems else "", False, doubtful, problems, lacking)

    def _lookalikes(self, name: str) -> Iterator[str]:
        stem = name.lower().rpartition(".")[0] or name.lower()
        start = stem.partition("_")[0]
        for folder, names in self.names.items():
            found = (each for each in names or () if start in each.lower() and _looks_like(each, stem))
            yield from (self._join(folder, each) for each in found)

    def _list(self, folder: str) -> list[str] | None:
        try:
            return sorted(self._files.names(self._join(folder, "")) or ())
        except OSError:
            return None

    def _join(self, folder: str, name: str) -> str:
        return os.path.join(self._root, *filter(None, (*folder.split("/"), name)))


def read_edited(files: Files, path: str) -> tuple[str, Problem | None]:
    """As much of the text as can be had, and why that may not be all."""
    folder, name = os.path.split(path)
    shown = printable(os.path.join(folder, original_name(name)))
    if original_name(name) != name:
        return "", Problem("not-downloaded", f"{shown} is not downloaded", _DOWNLOAD)
    try:
        stamp = files.stamp(path)
        if stamp is None:
            raise FileNotFoundError(errno.ENOENT, "it is a link to nothing")
        data = files.read(path, 0, min(stamp[0], MAX_FILE_BYTES) + 1)
        if len(data) > stamp[0]:  # It has grown meanwhile.
            data = files.read(path, 0, MAX_FILE_BYTES + 1)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not os.path.islink(path):
            return "", None
        return "", Problem(
            "unreadable", f"cannot read {shown} ({describe(error)})", "download it, or fix its permissions"
        )
    if not (data or stamp[0]):
        what = f"{shown} is empty, as some sync tools leave a file that is not downloaded"
        return "", Problem(EMPTY, what, "download it, or delete it if it is meant to hold nothing")
    if not data.strip(b"\0"):
        return "", Problem("not-downloaded", f"{shown} is not downloaded", _DOWNLOAD)
    if len(data) > MAX_FILE_BYTES:
        whole_lines = decode(data[:MAX_FILE_BYTES]).rpartition("\n")[0] + "\n"
        return whole_lines, Problem("settings", f"{shown} is over 1 MiB and cannot be read to its end", "shorten it")
    return decode(data), None


def original_name(name: str) -> str:
    """The name of the file that a sync tool's placeholder stands for. Any other name stays as it is."""
    return name.rpartition(".")[0].removeprefix(".") if name.endswith(_PLACEHOLDER_ENDINGS) else name


def _looks_like(name: str, stem: str) -> bool:
    """OneDrive marks a conflict with any computer's name, so whatever stands between stem and ending counts."""
    name = original_name(name).lower().strip().removeprefix("copy of ").removeprefix(".")
    start, rest = name[: len(stem)], name[len(stem) :]
    if start.replace("-", "_").replace(" ", "_") != stem.replace("-", "_").replace(" ", "_") or rest[:1].isalnum():
        return False
    mark, _, ending = rest.rpartition(".")
    return not rest or (ending in _ENDINGS and mark.strip(" ._-()") not in _PUT_ASIDE)


def _stray_problem(path: str, relative: str, outcome: str) -> Problem:
    name, wanted = os.path.basename(path).lower(), relative.rpartition("/")[2]
    if len(name.partition(".")[0]) > len(wanted.partition(".")[0]) or "conflict" in name:
        what = f"{printable(path)} looks like a sync tool's conflict copy of {wanted}; {outcome}"
        return Problem("conflict-copy", what, f"merge it into {relative}, then delete it")
    what = f"{printable(path)} has the wrong name or folder; {outcome}"
    return Problem("settings", what, f"move it to {relative}, or merge it with the file that is there")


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
