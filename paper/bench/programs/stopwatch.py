"""stopwatch.py REPORT TIMEOUT_S COMMAND...: run it, and write its seconds, CPU seconds and peak bytes to REPORT.

A child's peak memory starts at its parent's size, so commands are started from this small process.
"""

from __future__ import annotations

import subprocess
import sys
import threading
import time


def usage() -> tuple[float, int]:
    """CPU seconds and peak bytes: 0 where the system does not tell."""
    if sys.platform == "win32":
        return 0, 0
    import resource

    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(report: str, timeout_s: str, *command: str) -> int:
    # `wait(timeout)` polls, which would round every time up.
    limit = threading.Timer(float(timeout_s), lambda: child.kill())
    limit.daemon = True
    limit.start()
    began = time.perf_counter()
    child = subprocess.Popen(command)
    code = child.wait()
    took_s = time.perf_counter() - began
    with open(report, "w") as file:
        file.write(" ".join(map(str, (took_s, *usage()))))
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
