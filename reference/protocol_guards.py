#!/usr/bin/env python3
"""The guards, to import, or to try with `protocol_guards.py selftest`. It runs with nothing installed."""

import sys

from twinrail.cli import terminal
from twinrail.cli.classic_selftests import PROTOCOL_GUARDS
from twinrail.fleet.settings import current_folder
from twinrail.node.guard.place import place_by_environment
from twinrail.protocol.decisions.probes import ignored_events, is_done, is_rubber_stamp, is_split_brain, risk_tracks
from twinrail.protocol.guard.redacting import shown_risks

__all__ = ["command_risks", "ignored_events", "is_done", "is_rubber_stamp", "is_split_brain", "risk_tracks"]


def command_risks(command: str) -> list[str]:
    """Why the guard would hold the command in this folder, as `guard --check` says."""
    return shown_risks(command, place_by_environment(current_folder(), terminal.warn))


if __name__ == "__main__":
    PROTOCOL_GUARDS.exit(sys.argv[1:])
