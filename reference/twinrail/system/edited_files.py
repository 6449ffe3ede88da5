"""Files that people edit: finding and reading one, whatever has been done to it, and naming each slip in its JSON.

A stray lies in the wrong folder, has a doubled or missing ending, or is a conflict copy. It may only make a guard
stricter. A file that is evicted, unreadable, rich text or empty counts as it was last read, since some sync tools evict
by emptying. A backup does not count. docs/SETTINGS.md says what its owner sees.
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
from twinrail.system.files import KEEP_DOWNLOADED, Files, decode, describe, remedy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")
    Warn = Callable[[str], None]

MAX_FILE_BYTES = 1024 * 1024
EMPTY = "empty-file"
PUT_ASIDE = "put-aside"
_MAX_FOLDERS = 100
_PLACEHOLDER_ENDINGS = (".icloud", ".nextcloud", ".owncloud", ".rsls", ".cloud")
_ENDINGS = ("txt", "text", "json", "jsonc", "json5", "md", "csv", "rtf", "doc", "docx", "odt", "gdoc")
_BACKUP = ("bak", "backup", "old", "orig")
_NOT_MEANT = ("off", "disabled", "example", "sample", "template", "schema")
_SCRATCH = ("swp", "swo", "tmp")
_DOCUMENT_STARTS = (b"{\\rtf", b"PK\x03\x04")
_MAX_DEPTH = 100


class Sought(Record):
    """One of the files that people edit."""

    path: str
    """Relative to the root, with `/`."""
    of_strays: str
    """What becomes of a stray: a file that looks like it."""
    entries: Callable[[str], Collection[str]]
    """What a text holds that concerns this fleet. It tells a misplaced file from another one of the same name."""


class Backup(Record):
    """A file such as `NAME.bak`. Its owner may have meant to switch the real one off, or an editor may have died."""

    path: str
    text: str
    instead_of: str

    def problem(self, outcome: str) -> Problem:
        what = f"{self.instead_of} is missing and {printable(self.path)} is only a backup, so {outcome}"
        return Problem(PUT_ASIDE, what, f"rename it back, or to {self.instead_of}.off if it is meant to be off")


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

    unread: Problem | None = None
    """Set if there is more than could be read, whatever stands in for it."""
    backups: Sequence[Backup] = ()
    """Only while the file itself is missing."""

    @property
    def is_gone(self) -> bool:
        """Without a trace, as when it was deleted."""
        return not (self.current or self.problems or self.backups)

    def checked(self, warn: Callable[[str], None]) -> EditedFile:
        """For what depends on the file. Raises `SettingsSlip` if that cannot go on."""
        for problem in self.problems:
            if problem is not self.lacking:
                warn(f"{problem.what}; {problem.fix}")
        if self.lacking:
            raise SettingsSlip(f"{self.lacking.what}; {self.lacking.fix}")
        return self


class _Strays(Record, frozen=False):
    texts: dict[str, str]
    problems: list[Problem]
    unread: Problem | None
    """Of the first that could not be read."""


class Finder:
    """The names in some folders under `root` at one moment. Paths within it use `/`, and "" is the root itself."""

    def __init__(self, files: Files, root: str, folders: Iterable[str], above: Sequence[str] = ()) -> None:
        """The folders `above` are somebody else's and may be huge, so they are never listed."""
        self._files, self._root, self._above = files, root, above
        self.names = {folder: self._list(folder) for folder in folders}
        """None for a folder that cannot be listed."""

    def widen(self) -> None:
        """Also look in the folders that people have made in the root."""
        others = [name for name in self.names[""] or () if "." not in name and not name.startswith("_")]
        self.names.update({name: self._list(name) for name in others[:_MAX_FOLDERS] if name not in self.names})

    def find(self, sought: Sought, last: str, besides: Collection[str] = ()) -> EditedFile:
        """`last` is what the file last held. `besides` are no strays."""
        folder, _, name = sought.path.rpartition("/")
        near = self._near(name)
        own = self._own_name(folder, name, near[folder])
        path = self._join(folder, own or name)
        text, fault = read_edited(self._files, path) if own else ("", None)
        others = [
            each for each in (*self._lookalikes(name, near), *self._misplaced_above(sought, text)) if each != path
        ]
        strays = self._read_strays(sought, others, besides)
        if own and not fault:
            return EditedFile(path, text, True, strays.texts, strays.problems, lacking=None, unread=strays.unread)

        if fault and last:
            kind = "not-downloaded" if fault.kind == EMPTY else fault.kind
            fault = Problem(kind, f"{fault.what}, so what it last held still counts", fault.fix)
        problems = [*strays.problems, fault] if fault else strays.problems
        if fault and text:  # It is cut off.
            return EditedFile(path, last, False, {path: text, **strays.texts}, problems, lacking=fault, unread=fault)

        unreadable = fault if fault and fault.kind != EMPTY else strays.unread
        backups = [] if own else [each for each in self._backups(sought, near[folder]) if each.path not in strays.texts]
        return EditedFile(
            path,
            text=last if problems else "",
            current=False,
            doubtful=strays.texts,
            problems=problems,
            lacking=None if last else unreadable,
            unread=fault or strays.unread,
            backups=backups,
        )

    def _own_name(self, folder: str, name: str, near: Sequence[str]) -> str | None:
        """As it is spelled here: exactly, else in another case, else as a placeholder. None if it is missing."""
        if self.names[folder] is None:
            return name
        own = [each for each in near if original_name(each).lower() == name.lower()]
        return min(own, key=lambda each: (each != name, original_name(each) != each), default=None)

    def _read_strays(self, sought: Sought, paths: Sequence[str], besides: Collection[str]) -> _Strays:
        strays = _Strays({}, [], None)
        for path in paths:
            if not os.path.isdir(path) and os.path.realpath(path) not in besides:
                strays.texts[path], fault = read_edited(self._files, path)
                unread = fault if fault and fault.kind != EMPTY else None
                strays.problems.append(unread or _stray_problem(path, sought, self._root))
                strays.unread = strays.unread or unread
        return strays

    def _near(self, name: str) -> dict[str, list[str]]:
        """In each folder, the few names that hold this one's first word. The others may be hundreds of shards."""
        word = _stem(name).partition("_")[0]
        return {folder: [each for each in names or () if word in each.lower()] for folder, names in self.names.items()}

    def _lookalikes(self, name: str, near: Mapping[str, Sequence[str]]) -> list[str]:
        return [self._join(folder, each) for folder in near for each in near[folder] if _looks_like(each, _stem(name))]

    def _misplaced_above(self, sought: Sought, text: str) -> list[str]:
        """Only if it holds what the real file, with this `text`, does not. One beside another root is that root's."""
        name = sought.path.rpartition("/")[2]
        for folder in self._above:
            for each in dict.fromkeys((name, name.lower(), f"{name}.txt")):
                there = self._text_if_any(path := os.path.join(folder, each))
                if there and set(sought.entries(there)) - set(sought.entries(text)):
                    is_root = any(os.path.isdir(os.path.join(folder, own)) for own in self.names if own[:1] == "_")
                    return [] if is_root else [path]
        return []

    def _text_if_any(self, path: str) -> str:
        try:
            return read_edited(self._files, path)[0] if self._files.stamp(path) else ""
        except OSError:
            return ""

    def _backups(self, sought: Sought, names: Sequence[str]) -> Iterator[Backup]:
        folder, _, name = sought.path.rpartition("/")
        for path in (self._join(folder, each) for each in names if _is_backup(each, name.lower())):
            text, _ = read_edited(self._files, path)
            if sought.entries(text):
                yield Backup(path, text, sought.path)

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
        return "", Problem("not-downloaded", f"{shown} is not downloaded", KEEP_DOWNLOADED)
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
        what = f"cannot read {shown} ({describe(error)})"
        return "", Problem("unreadable", what, remedy(what, "download it, or fix its permissions"))
    if not (data or stamp[0]):
        what = f"{shown} is empty, as some sync tools leave a file that is not downloaded"
        return "", Problem(EMPTY, what, "download it, or delete it if it is meant to hold nothing")
    if not data.strip(b"\0"):
        return "", Problem("not-downloaded", f"{shown} is not downloaded", KEEP_DOWNLOADED)
    if data.startswith(_DOCUMENT_STARTS):
        return "", Problem("unreadable", f"{shown} is a word processor's document", "save it as plain text")
    if len(data) > MAX_FILE_BYTES:
        whole_lines = decode(data[:MAX_FILE_BYTES]).rpartition("\n")[0] + "\n"
        return whole_lines, Problem("settings", f"{shown} is over 1 MiB and cannot be read to its end", "shorten it")
    return decode(data), None


def original_name(name: str) -> str:
    """The name of the file that a sync tool's placeholder stands for. Any other name stays as it is."""
    return name.rpartition(".")[0].removeprefix(".") if name.endswith(_PLACEHOLDER_ENDINGS) else name


def _stem(name: str) -> str:
    return name.lower().rpartition(".")[0] or name.lower()


def _looks_like(name: str, stem: str) -> bool:
    """OneDrive marks a conflict with any computer's name, so whatever stands between stem and ending counts."""
    name = original_name(name).lower().strip().removeprefix("copy of ").removeprefix(".")
    start, rest = name[: len(stem)], name[len(stem) :]
    if start.replace("-", "_").replace(" ", "_") != stem.replace("-", "_").replace(" ", "_") or rest[:1].isalnum():
        return False
    mark, _, ending = rest.rpartition(".")
    return not rest or (ending in _ENDINGS and mark.strip(" ._-()") not in _BACKUP + _NOT_MEANT)


def _is_backup(name: str, wanted: str) -> bool:
    """A script may share the stem, so it takes the whole name or a word such as `bak`."""
    name = name.lower()
    if wanted.rpartition(".")[0] not in name:
        return False
    words = set("".join(letter if letter.isalpha() else " " for letter in name).split())
    return words.isdisjoint(_NOT_MEANT + _SCRATCH) and (wanted in name or not words.isdisjoint(_BACKUP))


def _stray_problem(path: str, sought: Sought, root: str) -> Problem:
    name, wanted = os.path.basename(path).lower(), sought.path.rpartition("/")[2]
    outcome, place = sought.of_strays, f"{sought.path} in {printable(root)}"
    if len(name.partition(".")[0]) > len(wanted.partition(".")[0]) or "conflict" in name:
        what = f"{printable(path)} looks like a sync tool's conflict copy of {wanted}; {outcome}"
        return Problem("conflict-copy", what, f"merge it into {place}, then delete it")
    what = f"{printable(path)} has the wrong name or folder; {outcome}"
    return Problem("settings", what, f"move it to {place}, or merge it with the file that is there")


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


def parse_settings(text: str, file: str, warn: Warn) -> Section:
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
