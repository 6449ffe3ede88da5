"""Finding Syncthing, and taking it into use."""

from __future__ import annotations

import os

from twinrail.fleet import own_files, sync_config, sync_link, sync_status
from twinrail.fleet.roster import card_path
from twinrail.fleet.sync_api import Api, ApiError
from twinrail.node.results.operations import Syncthing
from twinrail.node.site import Site
from twinrail.protocol.errors import BadInput, NotFound
from twinrail.rails.loose import text_at
from twinrail.system.files import describe


def find(site: Site) -> Syncthing | None:
    link = sync_link.current(site.settings, site.state) if site.has_folder else None
    if link:
        return Syncthing(link.api, link.folder, in_use=True)
    try:
        config = _config(site, None) if site.has_folder else None
    except BadInput:
        return None
    found = config and sync_config.holding(config.folders.items(), site.folder.path)
    return Syncthing(config.api, found[0], in_use=False) if config and found else None


def use(site: Site, home: str | None, folder: str | None) -> Syncthing:
    if not site.has_folder:
        raise BadInput("there is no bus folder for Syncthing to carry; give one with --bus")
    settings, known = site.settings, sync_link.current(site.settings, site.state)
    if home or not (known and known.key and (settings.sync_api or folder)):
        config = _config(site, home)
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
        link = sync_status.locate(caller, link, settings, site.state)[0]
    except ApiError as error:
        fault = sync_status.api_fault(error, caller, site.me)
        raise BadInput(f"{fault.what}; {fault.fix}") from None
    except BadInput as error:
        raise BadInput(f"{error}; add it there and try again, or give its id with --syncthing-folder") from None
    sync_link.save(site.state, link)
    site.bus.note_sync("")
    publish_device(site, device_id)
    site.scans.ask([card_path(site.me), own_files.presence_path(site.me)])
    return Syncthing(link.api, link.folder, in_use=True)


def forget(site: Site) -> None:
    sync_link.forget(site.state)
    site.bus.note_sync("")
    publish_device(site, "")


def publish_device(site: Site, device_id: str) -> None:
    """The card is how a peer's monitor knows which of Syncthing's devices this machine is."""
    card = own_files.own_card(site.fleet())
    if card.get("deviceID", "") != device_id and site.folder.fault() is None:
        try:
            own_files.write_card(site.files, site.folder, site.me, {**card, "deviceID": device_id})
        except OSError as error:
            site.warn(f"cannot write this machine's card in {site.folder.path} ({describe(error)})")
        site.scans.ask([card_path(site.me)])


def _config(site: Site, home: str | None) -> sync_config.Config:
    """An old installation may have left its settings behind, so those that hold the bus folder come first."""
    places = [home] if home else sync_config.usual_places(os.environ)
    found: list[sync_config.Config] = []
    slips = []
    for place in places:
        try:
            found += filter(None, [sync_config.read(site.files, place)])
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
    return min(found, key=lambda config: not sync_config.holding(config.folders.items(), site.folder.path))
