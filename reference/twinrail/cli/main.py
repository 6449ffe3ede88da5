"""The `twinrail` command. A command's code is loaded only when it is called."""

from __future__ import annotations

import sys

from twinrail.cli import loading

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
