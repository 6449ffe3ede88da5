"""Letting another program take this process's place, with its terminal, its signals and its exit code."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence

if sys.platform == "win32":
    import shutil

    from twinrail.system.process_group import ProcessGroup

    _CODE_TO_CMD = frozenset('"%!^&|<>\r\n')

    def become(argv: Sequence[str]) -> int:
        """Windows cannot replace a process, so this one waits. Raises `OSError` if the program cannot be run."""
        # Windows ignores dots and spaces at the end of a file name.
        is_batch = (shutil.which(argv[0]) or argv[0]).lower().rstrip(". ").endswith((".bat", ".cmd"))
        if is_batch and (found := _CODE_TO_CMD.intersection("".join(argv))):
            raise OSError(f"it is a batch file, so cmd.exe would read {min(found)!r} in its arguments as code")
        signal.signal(signal.SIGINT, lambda *_: None)  # A Ctrl-C reaches the program too, and is its to answer.
        group = ProcessGroup(argv, tethered=True)
        code = group.process.wait()
        group.release()
        return code - 2**32 if code >= 2**31 else code  # Windows reports it unsigned, and `exit` takes it signed.

else:

    def become(argv: Sequence[str]) -> int:
        """Raises `OSError` if the program cannot be run."""
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvp(argv[0], list(argv))
