"""The first release, taken from this repository's history, as one more machine in a `shell`'s fleet."""

import atexit
import compileall
import functools
import io
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

from support.servers import find_program
from support.shell import ROOT, Shell

COMMIT = "04de9de"


@functools.cache
def source():
    """The folder that holds its package. The test skips in a copy without that history, such as a shallow clone."""
    command = [find_program("git"), "archive", "--format=zip", COMMIT, "reference"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, timeout=60)
    if done.returncode:
        pytest.skip(f"the first release, commit {COMMIT}, is not in this copy's history")
    folder = Path(tempfile.mkdtemp(prefix="twinrail-release-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    zipfile.ZipFile(io.BytesIO(done.stdout)).extractall(folder)
    compileall.compile_dir(folder, quiet=2)
    return folder / "reference"


def release_shell(shell):
    """A shell with the same home and bus folder, whose `twinrail` is the release. The caller closes it."""
    old = Shell(shell.home.parent)
    old.preload, old.env["PYTHONPATH"] = False, str(source())
    return old
