#!/usr/bin/env python3
"""This machine's key: the classic command line. It runs with nothing installed; see `--help`."""

import sys

from twinrail.cli.classic_selftests import FLEET_SIGN

if __name__ == "__main__":
    FLEET_SIGN.exit(sys.argv[1:])
