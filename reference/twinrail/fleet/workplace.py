"""The folder that a caller works in: the Git work tree around it, and the project that `.twinrail.json` names."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from twinrail.protocol.errors import SettingsSlip
from twinrail.protocol.names import ANY, capability_name, machine_name, project_name
from twinrail.protocol.projects import Project
from twinrail.protocol.text import printable
from twinrail.system import edited_files
from twinrail.system.files import Files

PROJECT_FILE = ".twinrail.json"


class Workplace:
    """Each question reads the disk again, since a server outlives a checkout."""

    def __init__(self, files: Files, folder: str, agent: str, warn: Callable[[str], None]) -> None:
        self._files, self.folder, self.agent, self._warn = files, folder, agent, warn

    def project(self) -> Project:
        """That of the nearest file. Raises `SettingsSlip` if it cannot be understood."""
        for folder in self._upwards():
            path = os.path.join(folder, PROJECT_FILE)
            text, fault = edited_files.read_edited(self._files, path)
            if fault:
                raise SettingsSlip(f"{fault.what}; {fault.fix}")
            if text:
                return _parse(text, printable(path), self._warn)
        return Project()

    def within(self) -> str:
        """The project that limits what this caller gets. The human sees all, wherever they stand."""
        return self.project().name if self.agent else ""

    def in_work_tree(self) -> bool:
        return any(map(self._is_top, self._upwards()))

    def _upwards(self) -> Iterator[str]:
        """To the top of the work tree, or with none, to the root."""
        folder = self.folder
        yield folder
        while not self._is_top(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
            yield folder

    def _is_top(self, folder: str) -> bool:
        """In a linked work tree and in a submodule, `.git` is a file."""
        try:
            return self._files.stamp(os.path.join(folder, ".git")) is not None
        except OSError:
            return False


def _parse(text: str, file: str, warn: Callable[[str], None]) -> Project:
    section = edited_files.parse_file(text, file, warn)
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
