#!/usr/bin/env python3
"""Decisions across machines: the classic command line. It runs with nothing installed; see `--help`."""

from twinrail.cli.classic import CONSENSUS, launch

if __name__ == "__main__":
    launch(CONSENSUS, __file__)
