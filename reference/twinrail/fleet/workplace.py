"""The folder that a caller works in: the Git work tree around it, and the project that `.twinrail.json` names."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from twinrail.protocol.errors import SettingsSlip
from twinrail.protocol.names import ANY, capability_name, machine_name, project_name
from twinrail.protocol.projects import Project
from twinrail.protocol.text import printable
from twinrail.system.edited_files import EMPTY, parse_settings, read_edited
from twinrail.system.files import Files, decode

PROJECT_FILE = ".twinrail.json"
_STRAYS = (f"{PROJECT_FILE}.txt", f".{PROJECT_FILE}.icloud")
"""What Notepad and iCloud make of it."""
_MAX_GIT_BYTES = 4096


class Workplace:
    """Each question reads the disk again, since a server outlives a checkout."""

    def __init__(self, files: Files, folder: str, agent: str, warn: Callable[[str], None]) -> None:
        self._files, self.folder, self.agent, self._warn = files, folder, agent, warn

    def project(self) -> Project:
        """That of the nearest file. Raises `SettingsSlip` if it cannot be understood."""
        for folder in self._upwards():
            path = os.path.join(folder, PROJECT_FILE)
            text, fault = read_edited(self._files, path)
            if fault and fault.kind != EMPTY:
                raise SettingsSlip(f"{fault.what}; {fault.fix}")
            if text or fault or self._holds(path):
                return _parse(text, printable(path), self._warn)
            for stray in (os.path.join(folder, name) for name in _STRAYS):
                if self._holds(stray):
                    raise SettingsSlip(f"{printable(stray)} is not read; download it, or rename it to {PROJECT_FILE}")
        return Project()

    def top(self) -> str:
        """Of the work tree, or with none, of the project. Empty if there is neither."""
        marked = (each for each in self._upwards() if self._holds(os.path.join(each, PROJECT_FILE)))
        return work_tree_top(self._files, self.folder) or next(marked, "")

    def within(self) -> str:
        """The project that limits what this caller gets. The human sees all, wherever they stand."""
        return self.project().name if self.agent else ""

    def _holds(self, path: str) -> bool:
        try:
            return self._files.stamp(path) is not None
        except OSError:
            return False

    def _upwards(self) -> Iterator[str]:
        """To the top of the work tree, or with none, to the root."""
        folder, top = self.folder, work_tree_top(self._files, self.folder)
        yield folder
        while folder not in (top, os.path.dirname(folder)):
            folder = os.path.dirname(folder)
            yield folder


def work_tree_top(files: Files, folder: str) -> str | None:
    """Of the Git work tree that holds the absolute path. In a linked work tree and a submodule, `.git` is a file."""
    try:
        while files.stamp(os.path.join(folder, ".git")) is None:
            folder, below = os.path.split(folder)
            if not below:
                return None
    except OSError:
        return None
    return folder


def branch_of(files: Files, folder: str) -> str:
    """The start of the commit's hash if no branch is checked out; empty outside Git.

    Git's own files are read, since starting `git` would cost more than a verb.
    """
    top = work_tree_top(files, os.path.realpath(folder))
    if top is None:
        return ""
    git = os.path.join(top, ".git")
    link = _first_line(files, git)
    if link.startswith("gitdir:"):
        git = os.path.join(top, link.removeprefix("gitdir:").strip())
    head = _first_line(files, os.path.join(git, "HEAD"))
    return head.removeprefix("ref:").strip().removeprefix("refs/heads/") if head.startswith("ref:") else head[:8]


def _first_line(files: Files, path: str) -> str:
    try:
        return decode(files.read(path, 0, _MAX_GIT_BYTES)).partition("\n")[0].strip()
    except (OSError, ValueError):
        return ""


def _parse(text: str, file: str, warn: Callable[[str], None]) -> Project:
    section = parse_settings(text, file, warn)
    section.expect(("project", "review"))
    name, review = section.text("project"), section.text("review")
    if not name:
        raise SettingsSlip(f'{file} names no project; write {{"project": "NAME"}} in it, or delete it')
    return Project(
        section.checked("project", name, project_name), review and section.checked("review", review, _reviewer)
    )


def _reviewer(text: str) -> str:
    if text.upper() == ANY:
        return "any"
    return "@" + capability_name(text) if text.startswith("@") else machine_name(text)
