"""Which Syncthing this machine may call, and asking it to send a file on at once."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterable

from twinrail.fleet.settings import Settings
from twinrail.protocol.errors import BadInput, DamagedState, StorageError, TwinrailError
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.system.files import path_within
from twinrail.system.local_state import DurableFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.fleet.syncthing.api import SyncthingApi

OpenApi = Callable[[str, str, float], "SyncthingApi"]
"""Given the address, the key and the time for each call. Most commands never load the API's code."""

_SCAN_S = 0.5
_REST_AFTER_HANG_S = 10.0
_UNANSWERED_PER_SECOND = 4


class Link(Record):
    api: str
    key: str
    folder: str = ""
    """Syncthing's id for the folder that holds the bus folder. Empty until it has been looked up."""
    prefix: str = ""
    """The bus folder's place within that one: empty, or ending in `/`."""
    chosen: bool = False
    """The user named the folder, as one must where Syncthing sees other paths than we do."""
    confirmed: bool = False
    """`init` saved it, so it holds without `SYNC_API` too."""

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Link | None:
        kinds: dict[str, type[Any]] = {"chosen": bool, "confirmed": bool}
        return cls(**{key: expect(value, kinds.get(key, str)) for key, value in stored.items()}) if stored else None

    def scan(self, api: SyncthingApi, paths: Iterable[str], *, wait: bool) -> None:
        """`paths` are relative to the bus folder."""
        api.scan(self.folder, [self.prefix + path for path in paths], wait=wait)


class Scans:
    """Syncthing's own watcher waits 10 s before it sends a change. A scan that fails costs only that wait."""

    def __init__(self, settings: Settings, state: State, open_api: OpenApi, warn: Callable[[str], None]) -> None:
        self._settings, self._state, self._open_api, self._warn = settings, state, open_api, warn
        self._resume_at = 0.0
        self._second, self._asked = 0, 0

    def ask(self, paths: Collection[str]) -> None:
        """`paths` are relative to the bus folder. Never call this while holding the state lock."""
        now = time.monotonic()
        try:
            if now >= self._resume_at and (link := current_link(self._settings, self._state)):
                self._second, self._asked = int(now), self._asked + 1 if int(now) == self._second else 1
                api = self._open_api(link.api, link.key, _SCAN_S)
                link = link if link.folder else locate(api, link, self._settings, self._state)[0]
                # A command does not wait for the answer. A burst does, or it would pile scans up without limit.
                link.scan(api, paths, wait=self._asked > _UNANSWERED_PER_SECOND)
        except (StorageError, DamagedState) as error:
            self._warn(str(error))
        except TwinrailError:
            # The monitor is what reports a sick Syncthing, once and not at each write. One that hangs is left alone.
            if time.monotonic() - now >= _SCAN_S:
                self._resume_at = time.monotonic() + _REST_AFTER_HANG_S


def link_file(state: State) -> DurableFile[Link | None]:
    return DurableFile(state, "syncthing", Link.parse, "run `twinrail init --syncthing` again")


def current_link(settings: Settings, state: State) -> Link | None:
    """There is no default address, and a saved key goes to no address but its own."""
    saved, api = link_file(state).read(), settings.sync_api.rstrip("/")
    if saved and (saved.api == api if api else saved.confirmed):
        return saved.replace(key=settings.sync_apikey or saved.key)
    return Link(api, settings.sync_apikey) if api else None


def locate(api: SyncthingApi, link: Link, settings: Settings, state: State) -> tuple[Link, object]:
    """The link with its folder as Syncthing has it now, and that folder's settings. Raises `BadInput` without one."""
    folders = api.folders()
    paths = [(name, each.path) for name, each in folders.items() if name == link.folder or not link.chosen]
    name, prefix = innermost_folder(paths, os.fspath(settings.bus_dir)) or (link.folder if link.chosen else "", "")
    if not name or name not in folders:
        wanted = f"with the id '{one_line(link.folder, 64)}'" if link.chosen else f"that holds {settings.bus_dir}"
        raise BadInput(f"Syncthing has no folder {wanted}")
    found = link.replace(folder=name, prefix=prefix)
    if found != link:
        link_file(state).write(found if found.confirmed else found.replace(key=""))
    return found, folders[name].settings


def innermost_folder(folders: Iterable[tuple[str, str]], bus_dir: str) -> tuple[str, str] | None:
    """Of these (id, path) pairs, the innermost folder that holds the bus folder: its id, and the way down from it."""
    found = []
    for name, path in folders:
        try:
            way = path_within(bus_dir, os.path.expanduser(path)) if name and path else None
        except ValueError:
            continue  # A path that this system cannot spell is not the bus folder's.
        if way is not None:
            found.append((name, os.path.join(way, "").replace(os.sep, "/")))
    return min(found, key=lambda each: len(each[1]), default=None)
