"""The `twinrail` command. A command's code is loaded only when it is called."""

from __future__ import annotations

import gc
import sys

from twinrail.cli import loading

# Most commands end before a collection is due at this rate, and a first read is spared thousands of them.
gc.set_threshold(50_000, 20, 100)
loading.install()

from twinrail.cli.front import Front  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from twinrail.cli.arguments import Command

# The tables in `commands/`. The search for a command stops at the table that has it, so the everyday ones come first.
_AREAS = ("mail", "decisions", "agents", "rooms", "machine", "retention", "console")


def commands() -> Iterator[Command]:
    for area in _AREAS:
        yield from __import__(f"twinrail.cli.commands.{area}", fromlist=["COMMANDS"]).COMMANDS


TWINRAIL = Front("twinrail", "Messages, tasks and verified decisions for agents on several machines.", commands)


def run() -> None:
    TWINRAIL.exit(sys.argv[1:])
