"""The `twinrail` command, run by this file's path. That needs no PATH, PYTHONPATH or install, so schedulers use it."""

import os
import sys

if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [os.path.dirname(os.path.dirname(here)), *(path for path in sys.path if path != here)]
    from twinrail.cli.main import run

    run()
