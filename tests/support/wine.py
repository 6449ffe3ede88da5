"""The CPython for Windows, under Wine, as `.ci/install-wine` leaves them."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from support.servers import MissingProgram
from support.shell import REFERENCE, Shell

TOOLS = Path(os.environ.get("TWINRAIL_CI_TOOLS") or Path.home() / ".cache/twinrail-ci").resolve()
PYTHON, PREFIX = TOOLS / "windows-python", TOOLS / "wine-prefix"


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    """Give its programs pipes for their output: with a file, Python fails to start."""

    def __init__(self, program):
        self.program, self.python = program, [program, str(PYTHON / "python.exe")]
        self.env = {
            "PATH": os.defpath,
            "LC_ALL": "C.UTF-8",  # For arguments and file names. The code page inside stays 1252.
            "WINEPREFIX": str(PREFIX),
            "WINEDEBUG": "-all",
            # With Wine's own C runtime, a lock that is held fails with errno 0.
            # Every stat asks the mount manager for the drive's serial number, which doubles its cost.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,mountmgr.sys=;ucrtbase=n,b",
            "WINEPATH": f"{windows_path(PYTHON)};{windows_path(PYTHON / 'Library/bin')}",
        }

    def run(self, *arguments, cwd, **variables):
        command, env = [*self.python, *map(str, arguments)], {**self.env, **variables}
        return subprocess.run(command, cwd=cwd, env=env, input=b"", stdout=-1, stderr=subprocess.STDOUT, timeout=900)


@contextlib.contextmanager
def running_wine():
    """Wine's services keep the output of its first program open, and end after its last. An idle one is both."""
    program = shutil.which("wine")
    if not program or not (PREFIX / ".installed").exists():
        raise MissingProgram("Wine and the CPython for Windows are not installed; run .ci/install-wine")
    wine = Wine(program)
    idle = [*wine.python, "-S", "-c", "import sys; print(flush=True); sys.stdin.read()"]
    with subprocess.Popen(idle, env=wine.env, stdin=-1, stdout=-1, stderr=subprocess.STDOUT) as first:
        first.stdout.readline()
        yield wine


class WindowsShell(Shell):
    """As `shell`, with the same bus folder. Like a user's, its Python is not in UTF-8 mode."""

    def __init__(self, root, wine):
        super().__init__(root)
        self._wine, self.preload = wine, False
        folders = {"PYTHONPATH": REFERENCE, "MACHINE_BUS_DIR": self.bus, "TWINRAIL_STATE_DIR": root / "Zoë's état 日本"}
        self.env = {**wine.env, **{name: windows_path(path) for name, path in folders.items()}}

    def _command(self, *arguments):
        (_, *words), env = super()._command(*arguments)
        return [*self._wine.python, *words], env
