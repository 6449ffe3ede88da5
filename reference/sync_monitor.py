#!/usr/bin/env python3
"""One pass of the monitor: the classic command line. It runs with nothing installed; see `--help`."""

from twinrail.cli.classic import launch

if __name__ == "__main__":
    launch("sync_monitor", __file__)
