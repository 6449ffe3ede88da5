#!/usr/bin/env python3
"""One pass of the monitor: the classic command line. It runs with nothing installed; see `--help`."""

from twinrail.cli.classic import SYNC_MONITOR, launch

if __name__ == "__main__":
    launch(SYNC_MONITOR, __file__)
