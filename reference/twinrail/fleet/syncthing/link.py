"""Which Syncthing this machine may call, and asking it to send a file on at once."""

from __future__ import annotations

import time

from twinrail.protocol.errors import TwinrailError
from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from twinrail.fleet.settings import Settings
    from twinrail.system.state import State

_NOTE = "syncthing"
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


def current(settings: Settings, state: State) -> Link | None:
    """There is no default address, and a saved key goes to no address but its own."""
    note = state.load(_NOTE)
    try:
        saved = Link(**note) if note else None
    except TypeError:
        saved = None
    api = settings.sync_api.rstrip("/")
    if saved and (saved.api == api if api else saved.confirmed):
        return saved.replace(key=settings.sync_apikey or saved.key)
    return Link(api, settings.sync_apikey) if api else None


def save(state: State, link: Link) -> None:
    state.save(_NOTE, (link if link.confirmed else link.replace(key="")).to_json())


def forget(state: State) -> None:
    state.files.remove(state.path(f"{_NOTE}.json"))


class Scans:
    """Syncthing's own watcher waits 10 s before it sends a change. A scan that fails costs only that wait."""

    def __init__(self, settings: Settings, state: State) -> None:
        self._settings, self._state = settings, state
        self._resume_at = 0.0
        self._second, self._asked = 0, 0

    def ask(self, paths: Collection[str]) -> None:
        """`paths` are relative to the bus folder. Never call this while holding the state lock."""
        now = time.monotonic()
        link = current(self._settings, self._state) if now >= self._resume_at else None
        if link is None:
            return
        from twinrail.fleet.syncthing.api import Api, ApiError

        self._second, self._asked = int(now), self._asked + 1 if int(now) == self._second else 1
        try:
            api = Api(link, _SCAN_S)
            if not link.folder:
                from twinrail.fleet.syncthing.status import locate

                link = locate(api, link, self._settings, self._state)[0]
            # A command does not wait for the answer. A burst does, or it would pile scans up without limit.
            api.scan(link, paths, wait=self._asked > _UNANSWERED_PER_SECOND)
        except (ApiError, TwinrailError):
            # The monitor is what reports a sick Syncthing, once and not at each write. One that hangs is left alone.
            if time.monotonic() - now >= _SCAN_S:
                self._resume_at = time.monotonic() + _REST_AFTER_HANG_S
