"""Finding Syncthing, and taking it into use."""

from __future__ import annotations

import os

from twinrail.fleet import own_files
from twinrail.fleet.roster import card_path
from twinrail.fleet.syncthing import config as sync_config
from twinrail.fleet.syncthing import link as sync_link
from twinrail.fleet.syncthing import status as sync_status
from twinrail.fleet.syncthing.api import Api, ApiError
from twinrail.node.context import Context
from twinrail.node.operations.views import Syncthing
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.system.files import describe
from twinrail.system.json_input import text_at


def find(context: Context) -> Syncthing | None:
    link = sync_link.current(context.settings, context.state) if context.folder.shared else None
    if link:
        return Syncthing(link.api, link.folder, in_use=True)
    try:
        config = _config(context, None) if context.folder.shared else None
    except BadInput:
        return None
    found = config and sync_config.holding(config.folders.items(), context.folder.path)
    return Syncthing(config.api, found[0], in_use=False) if config and found else None


def use(context: Context, home: str | None, folder: str | None) -> Syncthing:
    if not context.folder.shared:
        raise BadInput("there is no bus folder for Syncthing to carry; give one with --bus")
    settings, known = context.settings, sync_link.current(context.settings, context.state)
    if home or not (known and known.key and (settings.sync_api or folder)):
        config = _config(context, home)
        api = settings.sync_api.rstrip("/") or config.api
        if api != config.api and not settings.sync_apikey:
            raise BadInput(f"SYNC_API is not the address in {config.path}, so its key is not used; set SYNC_APIKEY")
        link = sync_link.Link(api, settings.sync_apikey or config.key)
    else:
        assert known
        link = known
    folder = folder or (known.folder if known and known.chosen else "")
    link = link.replace(folder=folder, chosen=bool(folder), confirmed=True)
    caller = Api(link, sync_status.CALL_S)
    try:
        device_id = text_at(caller.get("system/status"), "myID")
        link = sync_status.locate(caller, link, settings, context.state)[0]
    except ApiError as error:
        fault = sync_status.api_fault(error, caller, context.machine)
        raise BadInput(f"{fault.what}; {fault.fix}") from None
    except BadInput as error:
        raise BadInput(f"{error}; add it there and try again, or give its id with --syncthing-folder") from None
    sync_link.save(context.state, link)
    context.bus.note_sync("")
    publish_device(context, device_id)
    context.scans.ask([card_path(context.machine), own_files.presence_path(context.machine)])
    return Syncthing(link.api, link.folder, in_use=True)


def forget(context: Context) -> None:
    sync_link.forget(context.state)
    context.bus.note_sync("")
    publish_device(context, "")


def publish_device(context: Context, device_id: str) -> None:
    """The card is how a peer's monitor knows which of Syncthing's devices this machine is."""
    card = own_files.own_card(context.fleet())
    if card.get("deviceID", "") != device_id and context.folder.fault() is None:
        try:
            own_files.write_card(context.files, context.folder, context.machine, {**card, "deviceID": device_id})
        except OSError as error:
            context.warn(f"cannot write this machine's card in {context.folder.path} ({describe(error)})")
        context.scans.ask([card_path(context.machine)])


def _config(context: Context, home: str | None) -> sync_config.Config:
    """An old installation may have left its settings behind, so those that hold the bus folder come first."""
    places = [home] if home else sync_config.usual_places(os.environ)
    found: list[sync_config.Config] = []
    slips = []
    for place in places:
        try:
            found += filter(None, [sync_config.read(context.files, place)])
        except BadInput as error:
            slips.append(error)
    if not found:
        raise (
            slips[0]
            if slips
            else NotFound(
                f"Syncthing's config.xml is not in {' or '.join(places)}; "
                "give its folder with --syncthing-home, or set SYNC_API and SYNC_APIKEY"
            )
        )
    return min(found, key=lambda config: not sync_config.holding(config.folders.items(), context.folder.path))
