"""What Syncthing says of itself, of the bus folder and of its peers: in its settings file, and through its API."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Collection, Mapping
from xml.etree import ElementTree

from twinrail.fleet.settings import Settings
from twinrail.fleet.shared_files import CARDS, PRESENCE
from twinrail.fleet.syncthing.api import NO_ANSWER, ApiError, SyncthingApi
from twinrail.fleet.syncthing.link import Link, OpenApi, current_link, innermost_folder, locate
from twinrail.ledger.logs.shards import ledger_folder
from twinrail.protocol.errors import BadInput, DamagedState, NotFound, Problem, StorageError, as_problem
from twinrail.protocol.events import LEDGERS
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.system.files import Files, decode, describe
from twinrail.system.json_input import at, int_at, list_at, text_at
from twinrail.system.local_state import State
from twinrail.system.user_folders import home

MAX_CONFIG_BYTES = 8 << 20
CALL_S = 5.0
# With these, twinrail cannot see into Syncthing or a few files are held up, but the folder may well be syncing.
STILL_SYNCING = ("sync-key", "sync-api", "sync-files")
_EVERY_ADDRESS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}
_SETTLE_S = 2.0
_NOT_FOUND = 404


class Config(Record):
    path: str
    api: str
    key: str
    folders: Mapping[str, str]
    """Each folder's path, by id."""


class Device(Record):
    connected: bool
    paused: bool
    need: int
    """How much of the folder it has yet to fetch: bytes and items added up, to tell progress by."""


class Status(Record):
    fault: Problem | None = None
    device_id: str = ""
    devices: Mapping[str, Device] = {}
    """Those that the folder is shared with, by id."""


def find_config(files: Files, bus_dir: str, place: str | None) -> Config:
    """In `place`, or in the usual ones. An old installation may have left its own, so the bus folder's comes first."""
    places = [place] if place else usual_places(os.environ)
    found: list[Config] = []
    slips = []
    for each in places:
        try:
            found += filter(None, [read_config(files, each)])
        except BadInput as error:
            slips.append(error)
    if found:
        return min(found, key=lambda config: not innermost_folder(config.folders.items(), bus_dir))
    if slips:
        raise slips[0]
    raise NotFound(
        f"Syncthing's config.xml is not in {' or '.join(places)}; "
        "give its folder with --syncthing-home, or set SYNC_API and SYNC_APIKEY"
    )


def usual_places(env: Mapping[str, str]) -> list[str]:
    user = home(env)
    if sys.platform == "win32":
        places = [os.path.join(env.get("LOCALAPPDATA") or os.path.join(user, "AppData", "Local"), "Syncthing")]
    elif sys.platform == "darwin":
        places = [os.path.join(user, "Library", "Application Support", "Syncthing")]
    else:
        bases = (env.get("XDG_CONFIG_HOME"), f"{user}/.config", env.get("XDG_STATE_HOME"), f"{user}/.local/state")
        places = [os.path.join(base, "syncthing") for base in bases if base]
    return [place for place in (env.get("STHOMEDIR"), env.get("STCONFDIR"), *places) if place]


def read_config(files: Files, place: str) -> Config | None:
    """`place` is `config.xml` or its folder. None if it is not there. Raises `BadInput`."""
    path = os.path.abspath(os.path.expanduser(place))
    path = path if path.lower().endswith(".xml") else os.path.join(path, "config.xml")
    try:
        root = ElementTree.fromstring(decode(files.read(path, 0, MAX_CONFIG_BYTES)).lstrip())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise BadInput(f"cannot read {path} ({describe(error)}); set SYNC_API and SYNC_APIKEY instead") from None
    except (ElementTree.ParseError, ValueError) as error:
        raise BadInput(f"{path} is not Syncthing's settings ({error}); set SYNC_API and SYNC_APIKEY instead") from None
    gui, address = root.find("gui"), root.findtext("gui/address", "").strip()
    host, _, port = address.rpartition(":")
    if gui is None or gui.get("enabled") == "false" or not port.isdigit():
        raise BadInput(f"{path} gives Syncthing's API no TCP address; turn its GUI on, at 127.0.0.1 and a port")
    api = f"{'https' if gui.get('tls') == 'true' else 'http'}://{_EVERY_ADDRESS.get(host, host)}:{port}/rest"
    folders = {folder.get("id", ""): folder.get("path", "") for folder in root.findall("folder")}
    return Config(path, api, gui.findtext("apikey", "").strip(), folders)


def survey(settings: Settings, state: State, open_api: OpenApi, watched: Collection[str]) -> Status:
    """Empty if no Syncthing is in use. `watched` are the devices whose progress is wanted."""
    try:
        link = current_link(settings, state)
        return _survey(open_api(link.api, link.key, CALL_S), link, settings, state, watched) if link else Status()
    except (StorageError, DamagedState) as error:
        return Status(as_problem(error).replace(kind="sync-api"))
    except BadInput as error:
        return Status(Problem("sync-api", f"{settings.machine} cannot call Syncthing", str(error)))


def _survey(api: SyncthingApi, link: Link, settings: Settings, state: State, watched: Collection[str]) -> Status:
    machine = settings.machine
    try:
        connections, own_id = at(api.get("system/connections"), "connections"), _own_id(api)
        if not isinstance(connections, dict):
            raise ApiError(200, "its reply lists no connections")
        try:
            link, folder = locate(api, link, settings, state)
        except BadInput as error:
            fix = "add the bus folder in Syncthing; if it goes by another path there, run "
            return Status(
                Problem("sync-no-folder", f"on {machine}, {error}", fix + "`twinrail init --syncthing-folder ID`")
            )
        except ApiError as error:
            if error.status != _NOT_FOUND:
                raise
            # Before 1.12 Syncthing had no such call, and connections are all that can be known.
            return Status(None, own_id, {name: _device(each, 0) for name, each in connections.items()})
        fault, devices, deadline = _folder_fault(api, link, folder, machine), {}, time.monotonic() + _SETTLE_S
        for name in (text_at(each, "deviceID") for each in list_at(folder, "devices")):
            asked = name in watched and not fault and at(connections, name, "connected")
            devices[name] = _device(connections.get(name), _need(api, link, name, deadline) if asked else 0)
        return Status(fault, own_id, devices)
    except ApiError as error:
        return Status(api_fault(error, api, machine))


def _own_id(api: SyncthingApi) -> str:
    try:
        return text_at(api.get("system/status"), "myID")
    except ApiError as error:
        if error.status != _NOT_FOUND:
            raise
        return ""


def _device(connection: object, need: int) -> Device:
    return Device(at(connection, "connected") is True, at(connection, "paused") is True, need)


def api_fault(error: ApiError, api: SyncthingApi, machine: str) -> Problem:
    again = "run `twinrail init --syncthing` again, or correct"
    if error.status == NO_ANSWER:
        what = f"Syncthing on {machine} is down: no answer from {api.server} ({error})"
        return Problem("sync-down", what, f"start or restart Syncthing on {machine}; if it has moved, {again} SYNC_API")
    if error.status in (401, 403):
        return Problem("sync-key", f"Syncthing on {machine} refuses the API key", f"{again} SYNC_APIKEY")
    what = f"on {machine}, {api.server} does not answer as Syncthing's API does ({error.status}: {error})"
    return Problem("sync-api", what, f"{again} SYNC_API, which ends in /rest and needs https if Syncthing's GUI does")


def _folder_fault(api: SyncthingApi, link: Link, folder: object, machine: str) -> Problem | None:
    where = f"Syncthing's folder '{one_line(link.folder, 64)}' on {machine}"
    if at(folder, "paused"):
        return Problem("sync-paused", f"{where} is paused", "resume it in Syncthing")
    if text_at(folder, "type") not in ("", "sendreceive"):
        what = f"{where} syncs one way only ({one_line(text_at(folder, 'type'), 30)})"
        return Problem("sync-one-way", what, "set its type to Send & Receive")
    try:
        # Syncthing notices a lost marker only when it scans. This also makes up for any scan that a write missed.
        link.scan(api, [*map(ledger_folder, LEDGERS), CARDS, PRESENCE], wait=True)
    except ApiError:
        pass  # The status says why, unless the scan is only queued behind a long one.
    status = api.get("db/status", folder=link.folder)
    error = one_line(text_at(status, "error") or text_at(status, "invalid"))
    if "marker missing" in error:
        fix = f"if the folder is whole, make {one_line(text_at(folder, 'markerName')) or '.stfolder'} in it again"
        return Problem("sync-marker", f"{where} has stopped, as its marker is missing", f"{fix}; else mount its disk")
    if error or text_at(status, "state") == "error":
        return Problem("sync-error", f"{where} has stopped with an error: {error}", "see the folder in Syncthing")
    if int_at(status, "errors") or int_at(status, "pullErrors"):
        failed = list_at(api.get("folder/errors", folder=link.folder), "errors")
        for each in failed:
            if text_at(each, "path").replace("\\", "/").startswith(link.prefix):
                what = f"{where} cannot sync {one_line(text_at(each, 'path'))}: {one_line(text_at(each, 'error'))}"
                return Problem("sync-files", what, "see the folder's failed items in Syncthing")
    return None


def _need(api: SyncthingApi, link: Link, device: str, deadline: float) -> int:
    """Every machine writes its presence at each pass, so files in flight get a moment to land."""
    while True:
        try:
            completion = api.get("db/completion", folder=link.folder, device=device)
        except ApiError as error:
            if error.status == NO_ANSWER:
                raise
            return 0
        need = sum(int_at(completion, name) for name in ("needBytes", "needItems", "needDeletes"))
        if not need or time.monotonic() >= deadline:
            return need
        time.sleep(0.05)
