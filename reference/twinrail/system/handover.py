"""Letting another program take this process's place, with its terminal, its signals and its exit code."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence

if sys.platform == "win32":
    import shutil
    import subprocess

    def become(argv: Sequence[str]) -> int:
        """Windows cannot replace a process, so this one waits. Raises `OSError` if the program cannot be run."""
        return subprocess.call([shutil.which(argv[0]) or argv[0], *argv[1:]])

else:

    def become(argv: Sequence[str]) -> int:
        """Raises `OSError` if the program cannot be run."""
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvp(argv[0], list(argv))
