"""Asking `git` which code a folder holds."""

from __future__ import annotations

import os
from collections.abc import Callable

from twinrail.protocol.content import redact
from twinrail.protocol.projects import Code
from twinrail.protocol.text import one_line
from twinrail.system.processes import Child

TIMEOUT_S = 10.0
# Untracked files count whatever the user's settings say, and no file monitor is left running.
_STATUS = (
    *("--no-optional-locks", "-c", "core.fsmonitor=", "status"),
    *("--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=normal"),
)
_OF_ANOTHER_TREE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
"""A Git hook's environment names the repository that ran it."""


def read_code(folder: str, warn: Callable[[str], None]) -> Code | None:
    """None without git, or with a warning if it gives no answer."""
    env = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_TREE}
    env["GIT_TERMINAL_PROMPT"] = "0"
    try:
        with Child(["git", "-C", folder, *_STATUS], env=env, merge_stderr=False) as git:
            status = git.wait(TIMEOUT_S)
            if status == 0:
                return _parse(next(git.output(), b"").decode(errors="replace"))
            cause = git.tail(1000, errors=True).decode(errors="replace") if status else f"no answer in {TIMEOUT_S:g} s"
    except OSError:
        return None
    warn(f"the commit is not recorded, since `git status` failed: {one_line(cause)}")
    return None


def _parse(start: str) -> Code | None:
    """The headers come first, and any other line is a changed file."""
    lines = start.rstrip("\n").split("\n")
    headers = dict(line[2:].partition(" ")[::2] for line in lines if line.startswith("# "))
    commit, branch = headers.get("branch.oid", ""), headers.get("branch.head", "")
    return Code.of(
        {
            "commit": "" if commit == "(initial)" else commit,
            "branch": "" if branch == "(detached)" else redact(branch)[0],
            "dirty": len(headers) < len(lines),
        }
    )
