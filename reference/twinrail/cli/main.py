"""The `twinrail` command. A command's code is loaded only when it is called."""

from __future__ import annotations

import sys

from twinrail.cli.commands import agents, decisions, machine, mail
from twinrail.cli.front import Front

COMMANDS = [*mail.COMMANDS, *decisions.COMMANDS, *agents.COMMANDS, *machine.COMMANDS]
TWINRAIL = Front("twinrail", "Messages, tasks and verified decisions for agents on several machines.", COMMANDS)


def run() -> None:
    TWINRAIL.exit(sys.argv[1:])
