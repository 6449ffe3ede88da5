#!/usr/bin/env python3
"""Mail between machines: the classic command line. It runs with nothing installed; see `--help`."""

from twinrail.cli.classic import MACHINE_BUS, launch

if __name__ == "__main__":
    launch(MACHINE_BUS, __file__)
