"""Real Git work trees, and machines that look as if they ran an older twinrail."""

import json
import os
import subprocess

_IDENTITY = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always")


def git(folder, *words):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    run = subprocess.run(["git", *_IDENTITY, *map(str, words)], cwd=folder, env=env, capture_output=True, check=True)
    return run.stdout.decode().strip()


def repository(folder, **settings):
    """With one commit on `main`, which holds a `.twinrail.json` if there are settings."""
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    if settings:
        (folder / ".twinrail.json").write_text(json.dumps(settings))
    commit(folder)
    return folder


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "work")
    return git(folder, "rev-parse", "HEAD")


def project(root, name):
    """A project's folder, for a test that needs no Git."""
    (root / name).mkdir(exist_ok=True)
    (root / name / ".twinrail.json").write_text(json.dumps({"project": name}))
    return root / name


def outdate(fleet, machine):
    """Its presence as an older twinrail writes it. Anything that the machine does afterwards may undo this."""
    path = machine.folder / "_presence" / f"{machine.name}.json"
    fields = json.loads(path.read_bytes())
    fields.pop("reads", None)
    path.write_text(json.dumps(fields))
    fleet.sync()
