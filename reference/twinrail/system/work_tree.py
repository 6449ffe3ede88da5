"""Asking `git` about a folder: which code it holds, and what is about to be committed."""

from __future__ import annotations

import os
from collections.abc import Callable

from twinrail.protocol.content import redact
from twinrail.protocol.errors import BadInput
from twinrail.protocol.projects import Code
from twinrail.protocol.text import one_line
from twinrail.system.files import describe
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
            cause = git.error_text() if status else f"no answer in {TIMEOUT_S:g} s"
    except OSError:
        return None
    warn(f"the commit is not recorded, since `git status` failed: {one_line(cause)}")
    return None


def staged_paths(folder: str) -> list[str]:
    """In full. A renamed file counts under both its names."""
    top = git_output(folder, "rev-parse", "--show-toplevel").removesuffix("\n")
    names = git_output(folder, "diff", "--cached", "--name-only", "--no-renames", "--no-relative", "-z")
    return [os.path.join(top, name) for name in names.split("\0") if name]


def git_output(folder: str, *words: str) -> str:
    """It keeps a Git hook's variables, which name the index that is being committed. Raises `BadInput`."""
    try:
        with Child(["git", *words], cwd=folder, merge_stderr=False) as git:
            if git.wait(TIMEOUT_S) == 0:
                return os.fsdecode(b"".join(git.output()))
            cause = git.error_text() or f"no answer in {TIMEOUT_S:g} s"
    except OSError as error:
        cause = describe(error)
    raise BadInput(f"`git {words[0]}` failed in {folder} ({one_line(cause)}); run this in a Git work tree")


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
