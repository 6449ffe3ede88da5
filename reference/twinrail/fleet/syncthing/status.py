"""What Syncthing says of itself, of the bus folder and of its peers."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Mapping

from twinrail.fleet.settings import Settings
from twinrail.fleet.shared_files import CARDS, PRESENCE
from twinrail.fleet.syncthing import config as sync_config
from twinrail.fleet.syncthing import link as sync_link
from twinrail.fleet.syncthing.api import NO_ANSWER, Api, ApiError
from twinrail.fleet.syncthing.link import Link
from twinrail.ledger.logs.shards import ledger_folder
from twinrail.protocol.errors import BadInput, Problem
from twinrail.protocol.events import LEDGERS
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.system.json_input import at, int_at, list_at, text_at
from twinrail.system.state import State

CALL_S = 5.0
_SETTLE_S = 2.0
_NOT_FOUND = 404
# With these, twinrail cannot see into Syncthing or a few files are held up, but the folder may well be syncing.
STILL_SYNCING = ("sync-key", "sync-api", "sync-files")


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


def locate(api: Api, link: Link, settings: Settings, state: State) -> tuple[Link, object]:
    """The link with its folder as Syncthing has it now, and that folder's settings. Raises `BadInput` without one."""
    reply = api.get("config/folders")
    folders = {text_at(folder, "id"): folder for folder in (reply if isinstance(reply, list) else ())}
    paths = [(name, text_at(each, "path")) for name, each in folders.items() if name == link.folder or not link.chosen]
    name, prefix = sync_config.holding(paths, os.fspath(settings.bus_dir)) or (link.folder if link.chosen else "", "")
    if not name or name not in folders:
        wanted = f"with the id '{one_line(link.folder, 64)}'" if link.chosen else f"that holds {settings.bus_dir}"
        raise BadInput(f"Syncthing has no folder {wanted}")
    found = link.replace(folder=name, prefix=prefix)
    if found != link:
        sync_link.save(state, found)
    return found, folders[name]


def survey(link: Link, settings: Settings, state: State, watched: Collection[str]) -> Status:
    """`watched` are the devices whose progress is wanted."""
    me = settings.machine
    try:
        api = Api(link, CALL_S)
    except BadInput as error:
        return Status(Problem("sync-api", f"{me} cannot call Syncthing", str(error)))
    try:
        connections, own_id = at(api.get("system/connections"), "connections"), _own_id(api)
        if not isinstance(connections, dict):
            raise ApiError(200, "its reply lists no connections")
        try:
            link, folder = locate(api, link, settings, state)
        except BadInput as error:
            fix = "add the bus folder in Syncthing; if it goes by another path there, run "
            return Status(Problem("sync-no-folder", f"on {me}, {error}", fix + "`twinrail init --syncthing-folder ID`"))
        except ApiError as error:
            if error.status != _NOT_FOUND:
                raise
            # Before 1.12 Syncthing had no such call, and connections are all that can be known.
            return Status(None, own_id, {name: _device(each, 0) for name, each in connections.items()})
        fault, devices, deadline = _folder_fault(api, link, folder, me), {}, time.monotonic() + _SETTLE_S
        for name in (text_at(each, "deviceID") for each in list_at(folder, "devices")):
            asked = name in watched and not fault and at(connections, name, "connected")
            devices[name] = _device(connections.get(name), _need(api, link, name, deadline) if asked else 0)
        return Status(fault, own_id, devices)
    except ApiError as error:
        return Status(api_fault(error, api, me))


def _own_id(api: Api) -> str:
    try:
        return text_at(api.get("system/status"), "myID")
    except ApiError as error:
        if error.status != _NOT_FOUND:
            raise
        return ""


def _device(connection: object, need: int) -> Device:
    return Device(at(connection, "connected") is True, at(connection, "paused") is True, need)


def api_fault(error: ApiError, api: Api, me: str) -> Problem:
    again = "run `twinrail init --syncthing` again, or correct"
    if error.status == NO_ANSWER:
        what = f"Syncthing on {me} is down: no answer from {api.server} ({error})"
        return Problem("sync-down", what, f"start or restart Syncthing on {me}; if it has moved, {again} SYNC_API")
    if error.status in (401, 403):
        return Problem("sync-key", f"Syncthing on {me} refuses the API key", f"{again} SYNC_APIKEY")
    what = f"on {me}, {api.server} does not answer as Syncthing's API does ({error.status}: {error})"
    return Problem("sync-api", what, f"{again} SYNC_API, which ends in /rest and needs https if Syncthing's GUI does")


def _folder_fault(api: Api, link: Link, folder: object, me: str) -> Problem | None:
    where = f"Syncthing's folder '{one_line(link.folder, 64)}' on {me}"
    if at(folder, "paused"):
        return Problem("sync-paused", f"{where} is paused", "resume it in Syncthing")
    if text_at(folder, "type") not in ("", "sendreceive"):
        what = f"{where} syncs one way only ({one_line(text_at(folder, 'type'), 30)})"
        return Problem("sync-one-way", what, "set its type to Send & Receive")
    try:
        # Syncthing notices a lost marker only when it scans. This also makes up for any scan that a write missed.
        api.scan(link, [*map(ledger_folder, LEDGERS), CARDS, PRESENCE], wait=True)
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


def _need(api: Api, link: Link, device: str, deadline: float) -> int:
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
