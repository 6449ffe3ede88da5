"""`setup`: what goes into each of a host's files, and making those edits, all or none, so that they can be undone."""

from __future__ import annotations

import base64
import codecs
import os
import re
import shlex
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any

from twinrail.hosts.edits import (
    SERVED,
    Edit,
    GuardEntries,
    HookEntries,
    MarkedBlock,
    OwnFile,
    ScriptLine,
    ServerEntry,
    ServerTable,
    Several,
)
from twinrail.hosts.hook_io import NOT_THE_USER, WAIT_S
from twinrail.hosts.json_text import JsonText
from twinrail.hosts.table import BLOCKING, CLAUDE, FAILED, HOSTS, STOP, VARIABLES, WORKING, Host, Wake, host_named
from twinrail.protocol.errors import BadInput, StorageError
from twinrail.protocol.record import Record, plain
from twinrail.system.files import Files, describe, path_within, wide_encoding
from twinrail.system.local_state import DurableFile, State, expect
from twinrail.system.work_tree import git_output
from twinrail.text import guide

_HOOK_TIMEOUT_S = 20
GUARD_WAIT_S = 90
_GUARD_SPARE_S = 30
"""From the end of the guard's wait to the host's timeout."""
_WAIT_TIMEOUT_S = int(WAIT_S) + 60
_POWERSHELL_QUOTE = re.compile("['\\u2018-\\u201b]")
"""A typographic quote ends a text there too."""
# Gemini expands a reference's value once more, which would cut the `$1` out of a command.
_REFERENCES = {name: f"${{{name}:-}}" for name in VARIABLES if not name.endswith(("_CMD", "_COMMAND"))}
MAX_FILE_BYTES = 1024 * 1024
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def plan(
    name: str, command: Sequence[str], agent: str, project: str | None, guard: bool = False, wait_s: int | None = None
) -> list[Edit]:
    """One edit for each file, the server's first.

    `command` starts twinrail. `project` is None where the files must not name a folder of this machine.
    """
    host = host_named(name)
    server = _server(host, command, agent, project)
    guarding = guard_entries(host, command, agent, shared=project is None, wanted=guard, wait_s=wait_s)
    hooks = Several(host.hooks.file, (_hooks(host, command, agent), guarding))
    settings = [Several(server.path, (server, hooks))] if server.path == hooks.path else [server, hooks]
    if host.guide.head:
        return [*settings, OwnFile(host.guide.file, host.guide.head.format(about=guide.WHEN), guide.SNIPPET)]
    return [*settings, MarkedBlock(host.guide.file, guide.SNIPPET)]


def _server(host: Host, command: Sequence[str], agent: str, project: str | None) -> Edit:
    server = host.server
    folder = server.project.format(folder=project or "")
    entry = {"command": command[0], "args": [*command[1:], "mcp", *(("--project", folder) if folder else ())]}
    named = {"env": {"TWINRAIL_AGENT": agent}} if agent else {}
    if server.forwards == "names":
        return ServerTable(server.file, {**entry, **named}, VARIABLES)
    return ServerEntry(server.file, {**entry, **named}, {**server.keys, **_references(host)})


def _references(host: Host) -> dict[str, Any]:
    """The host fills them in when it starts, so no value is written down."""
    return {"env": _REFERENCES} if host.server.forwards == "references" else {}


def _handler(host: Host, line: str, timeout_s: int) -> dict[str, Any]:
    limit = {host.hooks.timeout_key: timeout_s * host.hooks.units_per_s}
    return {"type": "command", "command": line, **limit, **_references(host)}


def _hooks(host: Host, command: Sequence[str], agent: str) -> Edit:
    # Claude Code's hooks name no host, which an older twinrail would not know, and find the agent in `.mcp.json`.
    words, agent = ("hook", "") if host is CLAUDE else (f"hook --host {host.name}", agent)
    # A line with no quote suits both Git Bash and PowerShell.
    powershell = sys.platform == "win32" and (host.hooks.powershell or "'" in _line(command, words, agent, False))
    hook, keys = _line(command, words, agent, powershell), _in_powershell(host) if powershell else {}
    handlers = {event.name: [{**_handler(host, _harmless(hook), _HOOK_TIMEOUT_S), **keys}] for event in host.events}
    if host.hooks.served:
        asked = {
            **SERVED,
            "input": {x: f"${{{x}}}" for x in ("hook_event_name", "agent_id")},
            "timeout": _HOOK_TIMEOUT_S,
        }
        handlers.update({event.name: [asked] for event in host.events if event.moment == WORKING})
    if host.wake:
        (stop,) = (event.name for event in host.events if event.moment == STOP)
        waiting = _handler(host, _waking(f"{hook} --wait", host.wake), _WAIT_TIMEOUT_S)
        handlers[stop].append({**waiting, **keys, host.wake.background_key: True})
    return HookEntries(host.hooks.file, handlers, host.hooks.grouped)


def guard_entries(
    host: Host, command: Sequence[str], agent: str, *, shared: bool, wanted: bool, wait_s: int | None = None
) -> GuardEntries:
    guard = host.guard
    tools = {guard.event: (*guard.shells, *guard.editors)}
    if guard.shell_event:
        tools = {guard.shell_event: (), guard.event: tuple(guard.editors)}

    def entries(written_s: int | None) -> dict[str, dict[str, Any]]:
        limit_s = next(each for each in (wait_s, written_s, GUARD_WAIT_S) if each is not None)
        words = f"guard --hook {host.name} --timeout {limit_s}"
        line, keys = _guard_line(host, command, words, "" if host is CLAUDE else agent, shared)
        handler = {**_handler(host, line, limit_s + _GUARD_SPARE_S), **guard.fail_closed, **keys}
        entry = {"hooks": [handler]} if host.hooks.grouped else handler
        return {event: {"matcher": "|".join(names), **entry} if names else entry for event, names in tools.items()}

    return GuardEntries(host.hooks.file, entries, host.hooks.grouped, wanted, shlex.join(command))


def _guard_line(host: Host, command: Sequence[str], words: str, agent: str, shared: bool) -> tuple[str, dict[str, str]]:
    """With the keys that its handler needs. Where the shell is known, a twinrail that cannot start blocks by itself."""
    line = _line(command, words, agent, powershell=False)
    suits_every_shell = not agent and "'" not in line
    if suits_every_shell and (shared or (sys.platform == "win32" and not host.hooks.powershell)):
        return line, {}
    if sys.platform != "win32":
        return f"{line} || exit {BLOCKING}", {}
    line = f"{_line(command, words, agent, powershell=True)}; if (-not $?) {{ exit {BLOCKING} }}"
    return line, _in_powershell(host)


def _in_powershell(host: Host) -> dict[str, str]:
    """A host that takes Git Bash where it finds one has to be told."""
    return {} if host.hooks.powershell else {"shell": "powershell"}


def commit_hook(command: Sequence[str], file: str) -> Edit:
    """Git runs its hooks in a POSIX shell on every platform."""
    return ScriptLine(file, _line(command, "claims --staged || exit 1", "", powershell=False))


def _line(command: Sequence[str], words: str, agent: str, powershell: bool) -> str:
    """`powershell` says whether that runs it on Windows."""
    if sys.platform == "win32" and powershell:
        program = " ".join("'" + _POWERSHELL_QUOTE.sub(r"\g<0>\g<0>", word) + "'" for word in command)
        named = f"$env:TWINRAIL_AGENT='{agent}'; " if agent else ""
        return f"{named}& {program} {words}"
    # In a POSIX shell on Windows, a backslash would escape.
    program = shlex.join(word.replace("\\", "/") if sys.platform == "win32" else word for word in command)
    return f"TWINRAIL_AGENT={agent} {program} {words}" if agent else f"{program} {words}"


def _harmless(line: str) -> str:
    """A twinrail that is gone, is older or cannot start ends with a code that would block. PowerShell 5 has no `||`."""
    return f"{line}; exit 0" if sys.platform == "win32" else f"{line} || exit {FAILED}"


def _waking(line: str, wake: Wake) -> str:
    """A launcher that fails with the waking code would wake the agent after every turn, so only a notice may."""
    if not wake.exit_code:
        return _harmless(line)
    if sys.platform == "win32":
        # PowerShell would make every code 1. In Git Bash the variable is empty, which passes the code on too.
        return f"{line}; exit $LASTEXITCODE"
    return f"{line} 2>&1 | grep -F '{NOT_THE_USER}' >&2 && exit {wake.exit_code} || exit 0"


class Change(Record):
    path: str
    action: str
    """`created`, `updated`, `removed` or `unchanged`."""


class _Original(Record):
    before: bytes | None
    """The file without twinrail. None is no file."""
    after_sha256: str
    """Of the file as setup left it."""

    def is_of(self, data: bytes | None) -> bool:
        return data is not None and self.after_sha256 == sha256(data).hexdigest()

    def to_json(self) -> dict[str, Any]:
        before = None if self.before is None else base64.b64encode(self.before).decode()
        return {"before": before, "after": self.after_sha256}


class _UndoLog(Record):
    backups: dict[str, _Original]
    """By the file's real path within the project."""
    folders: list[str]
    """Those that setup made."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> _UndoLog:
        folders = [expect(each, str) for each in expect(stored.pop("folders", []), list)]
        backups = {}
        for path, entry in stored.items():
            before = None if entry["before"] is None else base64.b64decode(entry["before"], validate=True)
            backups[path] = _Original(before, expect(entry["after"], str))
        return cls(backups, folders)

    def to_json(self) -> dict[str, Any]:
        return {**plain(self.backups), "folders": self.folders}


class _Rewrite(Record):
    """Of one file, by its real path. None is no file."""

    path: str
    old: bytes | None
    new: bytes | None

    @property
    def action(self) -> str:
        if self.old == self.new:
            return "unchanged"
        return "created" if self.old is None else "removed" if self.new is None else "updated"


class ProjectFiles:
    """The local state remembers each file as it was, so that undoing gives back the same bytes.

    A file that has been edited since, or of which nothing is remembered, loses twinrail's part alone.
    """

    def __init__(self, folder: str, state_dir: str) -> None:
        self._folder, self._files = folder, Files()
        self._state = State(self._files, os.path.join(state_dir, "setup"))
        name, remedy = sha256(os.fsencode(folder)).hexdigest()[:16], "run this again; --undo then edits each file"
        self._undo_log = DurableFile(self._state, name, _UndoLog.parse, remedy)
        self.warnings: list[str] = []

    def apply(self, edits: Sequence[Edit], *, undo: bool) -> list[Change]:
        with self._state.lock:
            log = self._undo_log.read()
            kept = self._needed_by_others(edits) if undo else set()
            # A server's entry alone may be the user's own work. The rest shows a setup, perhaps an older twinrail's.
            was_set_up = any(map(self._holds, edits[1:] or edits))
            rewrites = [
                _Rewrite(path, None, None)
                if (path := self._real(edit)) in kept
                else self._prepare(edit, log.backups, undo, was_set_up)
                for edit in edits
            ]
            if undo:
                self._write_all(rewrites)
                self._undo_log.write(log.replace(folders=_remove_empty(log.folders)))
            else:
                made = [each for edit in edits for each in self._folders(edit.path) if not os.path.lexists(each)]
                self._undo_log.write(log.replace(folders=sorted({*log.folders, *made})))
                self._write_all(rewrites)
        return [Change(edit.path, rewrite.action) for edit, rewrite in zip(edits, rewrites)]

    def take_out(self, part: Edit) -> Change:
        """One part of a setup alone. The rest can still be undone to the byte."""
        with self._state.lock:
            log, path = self._undo_log.read(), self._real(part)
            with _naming(part):
                old = self._read(path)
                rewrite = _Rewrite(path, old, self._without(part, old, drop_empty=False))
            self._write_all([rewrite])
            backup = log.backups.get(name := self._name(path))
            if backup and backup.is_of(old) and rewrite.new is not None:
                log.backups[name] = _Original(backup.before, sha256(rewrite.new).hexdigest())
                self._undo_log.write(log)
        return Change(part.path, rewrite.action)

    def _name(self, path: str) -> str:
        return path.removeprefix(os.path.join(self._folder, "")).replace(os.sep, "/")

    def _real(self, edit: Edit) -> str:
        return os.path.realpath(os.path.join(self._folder, edit.path))

    def _needed_by_others(self, edits: Sequence[Edit]) -> set[str]:
        """The files of the other hosts that are set up. `GEMINI.md` is often a link to Codex's `AGENTS.md`."""
        plans = [plan(name, ["twinrail"], "", None) for name in HOSTS]
        others = [each for each in plans if each[0].path != edits[0].path and self._holds(each[0])]
        return {self._real(edit) for each in others for edit in each[1:]}

    def _holds(self, edit: Edit) -> bool:
        try:
            data = self._read(self._real(edit))
            return self._without(edit, data, drop_empty=False) != data
        except BadInput:
            return True  # Unreadable is not empty.

    def _prepare(self, edit: Edit, backups: dict[str, _Original], undo: bool, was_set_up: bool) -> _Rewrite:
        """Also brings `backups` up to date."""
        path = self._real(edit)
        name = self._name(path)
        under_link = backups.pop(edit.path, None)
        backup = backups.pop(name, under_link)
        before = backup.before if backup else None
        with _naming(edit):
            old = self._read(path)
            untouched = backup and backup.is_of(old)
            if undo:
                return _Rewrite(path, old, before if untouched else self._without(edit, old, before is None))
            new = self._edited(edit, old, undo=False)
            if not untouched:
                had_ours = backup or was_set_up or new == old
                before = self._without(edit, old, before is None) if had_ours else old
        backups[name] = _Original(before, sha256(new).hexdigest())
        return _Rewrite(path, old, new)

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

    def _write_all(self, rewrites: Sequence[_Rewrite]) -> None:
        needed = [each for each in rewrites if each.new != each.old]
        for count, rewrite in enumerate(needed):
            try:
                self._write(rewrite.path, rewrite.new)
            except OSError as error:
                for done in needed[:count]:
                    self._write(done.path, done.old)
                raise StorageError(f"cannot write {rewrite.path} ({describe(error)}); no file was changed") from None

    def _write(self, path: str, data: bytes | None) -> None:
        if data is None:
            self._files.remove(path)
            return
        mode = stat.S_IMODE(os.stat(path).st_mode) if os.path.exists(path) else None
        self._files.make_folder(os.path.dirname(path), parents=True)
        self._files.replace(path, data, durable=True, private=mode is not None)
        if mode is not None:
            os.chmod(path, mode)


@contextmanager
def _naming(edit: Edit) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{edit.path}: {error}; nothing was changed. Mend it and run this again") from None


def _remove_empty(folders: Sequence[str]) -> list[str]:
    """Returns those that are still in use."""
    for folder in sorted(folders, reverse=True):
        if os.path.isdir(folder) and not os.path.islink(folder) and not os.listdir(folder):
            os.rmdir(folder)
    return [folder for folder in folders if os.path.isdir(folder)]


def set_up_commit_hook(folder: str, state_dir: str, command: Sequence[str], *, undo: bool) -> list[Change]:
    path = _hook_file(folder)
    if not undo and os.path.exists(path) and not os.access(path, os.X_OK):
        raise BadInput(
            f"{path} is switched off, since it is not executable; make it so or remove it, and run this again"
        )
    hooks, name = os.path.split(path)
    (change,) = ProjectFiles(hooks, state_dir).apply([commit_hook(command, name)], undo=undo)
    if change.action == "created":
        os.chmod(path, os.stat(path).st_mode | stat.S_IXUSR)
    return [change.replace(path=os.path.relpath(path, folder))]


def _hook_file(folder: str) -> str:
    asked = git_output(folder, "rev-parse", "--show-toplevel", "--git-common-dir", "--git-path", "hooks/pre-commit")
    top, common, path = (os.path.realpath(os.path.join(folder, each)) for each in asked.splitlines())
    if path_within(path, top) is None and path_within(path, common) is None:
        raise BadInput(f"{path} may serve other repositories too; add `twinrail claims --staged` there by hand")
    return path
