"""The folder that an agent works in. Git's own files are read, since starting `git` would cost more than a verb."""

from __future__ import annotations

import os

from twinrail.node.site import Site
from twinrail.system.encodings import decode

_MAX_BYTES = 4096


def root(site: Site, folder: str) -> str | None:
    """The top of the Git work tree that holds `folder`."""
    folder = os.path.abspath(folder)
    try:
        while site.files.stamp(os.path.join(folder, ".git")) is None:
            folder, below = os.path.split(folder)
            if not below:
                return None
    except OSError:
        return None
    return folder


def branch(site: Site, folder: str) -> str:
    """The start of the commit's hash if no branch is checked out; empty outside Git."""
    top = root(site, folder)
    if top is None:
        return ""
    git = os.path.join(top, ".git")
    link = _first_line(site, git)
    if link.startswith("gitdir:"):
        git = os.path.join(top, link.removeprefix("gitdir:").strip())
    head = _first_line(site, os.path.join(git, "HEAD"))
    return head.removeprefix("ref:").strip().removeprefix("refs/heads/") if head.startswith("ref:") else head[:8]


def _first_line(site: Site, path: str) -> str:
    try:
        return decode(site.files.read(path, 0, _MAX_BYTES)).partition("\n")[0].strip()
    except (OSError, ValueError):
        return ""
