"""The folder that an agent works in. Git's own files are read, since starting `git` would cost more than a verb."""

from __future__ import annotations

import os

from twinrail.node.context import Context
from twinrail.system.files import decode

_MAX_BYTES = 4096


def root(context: Context, folder: str) -> str | None:
    """The top of the Git work tree that holds `folder`."""
    folder = os.path.abspath(folder)
    try:
        while context.files.stamp(os.path.join(folder, ".git")) is None:
            folder, below = os.path.split(folder)
            if not below:
                return None
    except OSError:
        return None
    return folder


def branch(context: Context, folder: str) -> str:
    """The start of the commit's hash if no branch is checked out; empty outside Git."""
    top = root(context, folder)
    if top is None:
        return ""
    git = os.path.join(top, ".git")
    link = _first_line(context, git)
    if link.startswith("gitdir:"):
        git = os.path.join(top, link.removeprefix("gitdir:").strip())
    head = _first_line(context, os.path.join(git, "HEAD"))
    return head.removeprefix("ref:").strip().removeprefix("refs/heads/") if head.startswith("ref:") else head[:8]


def _first_line(context: Context, path: str) -> str:
    try:
        return decode(context.files.read(path, 0, _MAX_BYTES)).partition("\n")[0].strip()
    except (OSError, ValueError):
        return ""
