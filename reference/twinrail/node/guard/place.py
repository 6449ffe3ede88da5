"""What the rules need to know of where a command runs. It opens no ledger, takes no lock and writes nothing."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Sequence

from twinrail.fleet.settings import NO_FOLDER, Settings, bus_folder, local_states
from twinrail.fleet.shared_files import TERMS, SharedFiles, last_read
from twinrail.fleet.workplace import work_tree_top
from twinrail.node.decisions.tripwire import terms_in
from twinrail.protocol.errors import SettingsSlip, TwinrailError
from twinrail.protocol.guard.risks import Place
from twinrail.protocol.tripwire.terms import parse_terms
from twinrail.system.files import Files
from twinrail.system.local_state import ReadOnlyState
from twinrail.system.user_folders import home, state_dir_in

_TEMPORARY_VARIABLES = ("TMPDIR", "TEMP", "TMP")


def place_of(files: Files, folder: str, settings: Settings, warn: Callable[[str], None]) -> Place:
    """Terms that cannot be read are not taken for none."""
    shared = "" if settings.bus_dir == NO_FOLDER else os.fspath(settings.bus_dir)
    place = _place(files, folder, os.fspath(settings.state_dir)).replace(shared=shared)
    try:
        state = ReadOnlyState(files, settings.local_folder)
        terms = terms_in(SharedFiles(state, bus_folder(settings, state, warn), warn).terms(settings.term_files), warn)
    except SettingsSlip as error:
        warn(f"a command that could name one of the fleet's terms is held: {error}")
        return place.replace(lacks_terms=True)
    except (TwinrailError, OSError) as error:
        return _instead(files, folder, error, warn)
    return place.replace(terms=terms.watched, exempt=terms.exempt)


def place_by_environment(folder: str, warn: Callable[[str], None]) -> Place:
    try:
        settings = Settings.from_env().replace(agent="").checked()
    except (TwinrailError, OSError) as error:
        return _instead(Files(), folder, error, warn)
    return place_of(Files(), folder, settings, warn)


def place_as_last_read(files: Files, folder: str) -> Place:
    """With the terms of every fleet that this machine has been in. It needs no settings and no bus folder."""
    place = _place(files, folder, state_dir_in(os.environ))
    texts = (last_read(each.state).get(TERMS, "") for each in local_states(files, place.state))
    return place.replace(terms=[term for text in texts for term in parse_terms(text).watched])


def expanded(paths: Sequence[str]) -> list[str]:
    """`rm *.log` touches the logs, and not all that is beside them."""
    return [each for path in paths for each in (glob.glob(path) if {"*", "?"} & set(path) else [path])]


def _instead(files: Files, folder: str, error: Exception, warn: Callable[[str], None]) -> Place:
    warn(f"the command is judged by the fleet's terms as they were last read: {error}")
    return place_as_last_read(files, folder)


def _place(files: Files, folder: str, state_dir: str) -> Place:
    folder, env = os.path.realpath(folder), os.environ
    temporary = [os.path.realpath(env[name]) for name in _TEMPORARY_VARIABLES if env.get(name)]
    return Place(folder, work_tree_top(files, folder) or "", home(env), temporary, state_dir)
