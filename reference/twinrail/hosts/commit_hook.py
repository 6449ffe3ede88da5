"""The Git hook that refuses a commit of files under another's claim."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence

from twinrail.hosts.setup import Change, ProjectFiles
from twinrail.hosts.setup_plan import commit_hook
from twinrail.protocol.errors import BadInput
from twinrail.system.files import path_within
from twinrail.system.work_tree import git_output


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
