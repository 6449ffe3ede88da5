"""twinrail as users have it: in a clean virtual environment, with its bytecode compiled."""

from __future__ import annotations

import os
import shutil
import subprocess
import venv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import twinrail
from bench.rows import require

PROGRAMS = Path(__file__).parent / "programs"
TIMEOUT_S = 1800
FLOOR = "import json, sqlite3"
_KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH")
_ENTRY_POINT = "import re\nimport sys\nfrom twinrail.cli.main import run\nsys.exit(run())\n"


@dataclass(frozen=True)
class Run:
    time_s: float
    cpu_s: float
    peak_mb: float
    """This and `cpu_s` are 0 where the system does not tell."""
    output: str


class Install:
    """The package is copied and given the script that pip would write, so nothing is downloaded."""

    def __init__(self, folder: Path) -> None:
        venv.create(folder, symlinks=os.name != "nt")
        scripts = folder / ("Scripts" if os.name == "nt" else "bin")
        self._folder = folder
        self.env = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        self.env.update(HOME=str(folder), USERPROFILE=str(folder))
        self.python = str(scripts / "python")
        self.twinrail = [self.python, str(scripts / "twinrail")]
        site = self.run(self.python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").output.strip()
        package = Path(site, "twinrail")
        shutil.copytree(Path(twinrail.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
        self.run(self.python, "-m", "compileall", "-q", str(package))
        (scripts / "twinrail").write_text(_ENTRY_POINT)

    def run(self, *command: str, env: Mapping[str, str] | None = None, stderr: int = subprocess.PIPE) -> Run:
        """Raises `Broken` if the command fails, or warns on a standard error that was not redirected."""
        report = self._folder / "stopwatch.txt"
        done = subprocess.run(
            [self.python, "-S", str(PROGRAMS / "stopwatch.py"), str(report), str(TIMEOUT_S), *command],
            env={**self.env, **(env or {})},
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            errors="replace",
            timeout=TIMEOUT_S + 10,
        )
        require(not (done.returncode or done.stderr), f"{command[1:]} exited {done.returncode}: {done.stderr}")
        time_s, cpu_s, peak_bytes = map(float, report.read_text().split())
        return Run(time_s, cpu_s, peak_bytes / 1e6, done.stdout)

    def program(self, name: str, *arguments: str) -> Run:
        return self.run(self.python, str(PROGRAMS / f"{name}.py"), *arguments)

    def floor_s(self) -> float:
        """What any Python command that reads JSON and SQLite must take."""
        return self.run(self.python, "-c", FLOOR).time_s
