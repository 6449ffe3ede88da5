#!/usr/bin/env python3
"""The guards, to import, or to try with `protocol_guards.py selftest`. It runs with nothing installed."""

import sys

from twinrail.cli.classic_selftests import PROTOCOL_GUARDS
from twinrail.protocol.decisions.probes import ignored_events, is_done, is_rubber_stamp, is_split_brain, risk_tracks
from twinrail.protocol.guard.risks import command_risks

__all__ = ["command_risks", "ignored_events", "is_done", "is_rubber_stamp", "is_split_brain", "risk_tracks"]

if __name__ == "__main__":
    PROTOCOL_GUARDS.exit(sys.argv[1:])
