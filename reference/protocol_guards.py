#!/usr/bin/env python3
"""The guards, to import, or to try with `protocol_guards.py selftest`. It runs with nothing installed."""

import sys

from twinrail.cli.classic_selftests import PROTOCOL_GUARDS
from twinrail.fleet.settings import current_folder
from twinrail.node.guard.place import place_of
from twinrail.protocol.decisions.probes import ignored_events, is_done, is_rubber_stamp, is_split_brain, risk_tracks
from twinrail.protocol.guard import risks
from twinrail.system.files import Files

__all__ = ["command_risks", "ignored_events", "is_done", "is_rubber_stamp", "is_split_brain", "risk_tracks"]


def command_risks(command: str) -> list[str]:
    """Why the guard would hold the command in this folder, as `guard --check` says. It knows no fleet's terms."""
    return risks.command_risks(command, place_of(Files(), current_folder(), None))


if __name__ == "__main__":
    PROTOCOL_GUARDS.exit(sys.argv[1:])
