"""What the rules need to know of where a command runs. It opens no ledger, since every command pays for it."""

from __future__ import annotations

import os
from collections.abc import Mapping

from twinrail.fleet.settings import NO_FOLDER, Settings
from twinrail.fleet.workplace import work_tree_top
from twinrail.protocol.guard.risks import Place
from twinrail.system.files import Files
from twinrail.system.places import default_state_dir, home

_TEMPORARY_VARIABLES = ("TMPDIR", "TEMP", "TMP")


def place_of(files: Files, folder: str, settings: Settings | None, env: Mapping[str, str] = os.environ) -> Place:
    """Without the fleet's terms. `settings` is None where they cannot be read."""
    folder = os.path.realpath(folder)
    bus_dir = os.fspath(settings.bus_dir) if settings else NO_FOLDER
    return Place(
        folder=folder,
        project=work_tree_top(files, folder) or "",
        home=home(env),
        temporary=[os.path.realpath(env[name]) for name in _TEMPORARY_VARIABLES if env.get(name)],
        state=os.fspath(settings.state_dir) if settings else default_state_dir(env),
        shared="" if bus_dir == NO_FOLDER else bus_dir,
    )
