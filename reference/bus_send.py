#!/usr/bin/env python3
"""Send one message over every rail: the classic command line. It runs with nothing installed; see `--help`."""

from twinrail.cli.classic import BUS_SEND, launch

if __name__ == "__main__":
    launch(BUS_SEND, __file__)
