"""A small Git project, and the two commands that stand in for agents in it: `shop.py build` and `shop.py review`.

A step's first word names the file that it writes.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

BUILD, REVIEW = ([sys.executable, "-S", __file__, role] for role in ("build", "review"))


def git(folder: Path, *words: str) -> str:
    """With none of the user's own settings or hooks."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    command = ["git", "-c", "user.name=demo", "-c", "user.email=demo@example.invalid", *words]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True, timeout=60).stdout


def clones(root: Path, project: str, *machines: str) -> list[Path]:
    """One for each machine, of a new repository whose tasks are all to be reviewed."""
    origin, found = root / f"{project}.git", [root / f"{project}-{name}" for name in machines]
    git(root, "init", "--bare", "--initial-branch=main", str(origin))
    git(root, "clone", str(origin), str(found[0]))
    _push(found[0], ".twinrail.json", json.dumps({"project": project, "review": "any"}))
    for folder in found[1:]:
        git(root, "clone", str(origin), str(folder))
    return found


def pushed(root: Path, project: str) -> list[str]:
    """The file of each step's commit, oldest first."""
    return git(root / f"{project}.git", "log", "--reverse", "--format=%s").split()[1:]


def _push(folder: Path, name: str, text: str) -> None:
    (folder / name).write_text(text)
    git(folder, "add", name)
    git(folder, "commit", "--message", name)
    git(folder, "push", "origin", "HEAD:main")


def _build(name: str) -> None:
    """It leaves the api unfinished until a review says so."""
    git(Path(), "pull", "--ff-only", "origin", "main")
    _push(Path(), name, "TODO" if name == "api" and not os.environ["TWINRAIL_TASK_FEEDBACK"] else "ready")
    print(f"pushed {name}")


def _review(name: str) -> None:
    git(Path(), "fetch")
    git(Path(), "checkout", "--detach", os.environ["TWINRAIL_TASK_COMMIT"])
    if "TODO" in Path(name).read_text():
        sys.exit(f"{name} still has a TODO")


if __name__ == "__main__":
    {"build": _build, "review": _review}[sys.argv[1]](input().split()[0].rstrip(":"))
