#!/usr/bin/env python3
"""Mail between machines: the classic command line. It runs with nothing installed; see `--help`."""

from twinrail.cli.classic import launch

if __name__ == "__main__":
    launch("machine_bus", __file__)
