"""Making edits in a project's files, all or none, and putting back what was there."""

from __future__ import annotations

import base64
import codecs
import os
import stat
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from twinrail.mcp.hosts.edits import Edit
from twinrail.mcp.hosts.json_text import JsonText
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.record import Record
from twinrail.system.files import Files, describe, wide_encoding
from twinrail.system.state import State

MAX_FILE_BYTES = 1024 * 1024
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Change(Record):
    path: str
    action: str
    """`created`, `updated`, `removed` or `unchanged`."""


class Project:
    """The local state remembers each file as it was, so that undoing gives back the same bytes.

    A file that has been edited since, or of which nothing is remembered, loses twinrail's part alone.
    """

    def __init__(self, folder: str, state_dir: str) -> None:
        self._folder, self._files = folder, Files()
        self._state = State(self._files, os.path.join(state_dir, "setup"))
        self._note = sha256(os.fsencode(folder)).hexdigest()[:16]
        self.warnings: list[str] = []

    def apply(self, edits: Sequence[Edit], *, undo: bool) -> list[Change]:
        with self._state.lock:
            memory = self._state.load(self._note)
            steps = [self._step(edit, memory, undo) for edit in edits]
            if not undo:
                made = [each for edit in edits for each in self._folders(edit.path) if not os.path.lexists(each)]
                memory["folders"] = sorted({*memory.get("folders", ()), *made})
                self._state.save(self._note, memory, durable=True)
            self._write_all(steps)
            if undo:
                memory["folders"] = _remove_empty(memory.get("folders", []))
                self._state.save(self._note, memory)
        return [Change(edit.path, _action(old, new)) for edit, (_, old, new) in zip(edits, steps)]

    def _step(self, edit: Edit, memory: dict[str, Any], undo: bool) -> tuple[str, bytes | None, bytes | None]:
        """The file's real path, its content, and its new content. None is no file."""
        path = os.path.realpath(os.path.join(self._folder, edit.path))
        try:
            old = self._read(path)
            was = memory.pop(edit.path, {})
            untouched = old is not None and was.get("after") == sha256(old).hexdigest()
            before = None if was.get("before") is None else base64.b64decode(was["before"])
            if undo:
                return path, old, before if untouched else self._without(edit, old, before is None)
            new = self._edited(edit, old, undo=False)
            if not untouched:
                had_ours = was or new == old
                before = self._without(edit, old, before is None) if had_ours else old
        except BadInput as error:
            raise BadInput(f"{edit.path}: {error}; nothing was changed. Mend it and run this again") from None
        kept = None if before is None else base64.b64encode(before).decode()
        memory[edit.path] = {"before": kept, "after": sha256(new).hexdigest()}
        return path, old, new

    def _without(self, edit: Edit, data: bytes | None, drop_empty: bool) -> bytes | None:
        rest = None if data is None else self._edited(edit, data, undo=True)
        return None if drop_empty and rest != data and b"".join((rest or b"").split()) in (b"", b"{}") else rest

    def _edited(self, edit: Edit, data: bytes | None, *, undo: bool) -> bytes:
        """The file keeps its encoding and line ends. Bytes that are not UTF-8 pass through as they are."""
        data = data or b""
        mark = next((each for each in _MARKS if data.startswith(each)), b"")
        codec = _MARKS.get(mark) or wide_encoding(data) or "utf-8"
        errors = "surrogateescape" if codec == "utf-8" else "surrogatepass"
        try:
            text = data[len(mark) :].decode(codec, errors)
        except UnicodeDecodeError:
            raise BadInput("it starts as UTF-16 but is not") from None
        newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
        new = edit.take_out(text, newline) if undo else edit.put(text, newline)
        if not undo and codec != "utf-8":
            self.warnings.append(f"{edit.path} is UTF-16, which the host may not read; save it as UTF-8")
        if not undo and edit.path.endswith(".json") and JsonText(new, newline).relaxed:
            self.warnings.append(
                f"{edit.path} has comments or trailing commas; they are kept, but a host may refuse them"
            )
        return mark + new.encode(codec, errors)

    def _read(self, path: str) -> bytes | None:
        if not path.startswith(os.path.join(self._folder, "")):
            raise BadInput("it is a link to a file outside the project")
        if not os.path.lexists(path):
            return None
        try:
            data = self._files.read(path, 0, MAX_FILE_BYTES + 1)
        except OSError as error:
            raise BadInput(f"it cannot be read ({describe(error)})") from None
        if len(data) > MAX_FILE_BYTES:
            raise BadInput("it is over 1 MiB, which is too large for settings")
        return data

    def _folders(self, relative: str) -> list[str]:
        parts = relative.split("/")[:-1]
        return [os.path.join(self._folder, *parts[: count + 1]) for count in range(len(parts))]

    def _write_all(self, steps: Sequence[tuple[str, bytes | None, bytes | None]]) -> None:
        done: list[tuple[str, bytes | None]] = []
        for path, old, new in steps:
            try:
                if new != old:
                    self._write(path, new)
                    done.append((path, old))
            except OSError as error:
                for step in done:
                    self._write(*step)
                raise StorageError(f"cannot write {path} ({describe(error)}); no file was changed") from None

    def _write(self, path: str, data: bytes | None) -> None:
        if data is None:
            self._files.remove(path)
            return
        mode = stat.S_IMODE(os.stat(path).st_mode) if os.path.exists(path) else None
        self._files.make_folder(os.path.dirname(path), parents=True)
        self._files.replace(path, data, durable=True, private=mode is not None)
        if mode is not None:
            os.chmod(path, mode)


def _remove_empty(folders: Sequence[str]) -> list[str]:
    """Returns those that are still in use."""
    for folder in sorted(folders, reverse=True):
        if os.path.isdir(folder) and not os.path.islink(folder) and not os.listdir(folder):
            os.rmdir(folder)
    return [folder for folder in folders if os.path.isdir(folder)]


def _action(old: bytes | None, new: bytes | None) -> str:
    if old == new:
        return "unchanged"
    return "created" if old is None else "removed" if new is None else "updated"
