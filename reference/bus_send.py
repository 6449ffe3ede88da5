#!/usr/bin/env python3
"""Send one message over every rail: the classic command line. It runs with nothing installed; see `--help`."""

from twinrail.cli.classic import launch

if __name__ == "__main__":
    launch("bus_send", __file__)
