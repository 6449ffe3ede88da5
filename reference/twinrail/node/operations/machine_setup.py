"""Setting a machine up: joining the fleet, taking Syncthing into use, and scheduling the monitor."""

from __future__ import annotations

import os
from collections.abc import Collection

from twinrail.fleet import scheduling
from twinrail.fleet.own_files import own_card, write_card
from twinrail.fleet.scheduling import EVERY_MIN, entry_for, scheduler_name
from twinrail.fleet.settings import Settings
from twinrail.fleet.shared_files import CARDS, card_path, presence_path
from twinrail.fleet.syncthing.api import ApiError
from twinrail.fleet.syncthing.link import Link, current_link, innermost_folder, link_file, locate
from twinrail.fleet.syncthing.status import CALL_S, api_fault, find_config
from twinrail.node.context import Context
from twinrail.node.operations import moving
from twinrail.node.operations.views import Schedule, Syncthing
from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import strings
from twinrail.protocol.names import capability_name
from twinrail.rails.registry import open_syncthing
from twinrail.system.files import describe
from twinrail.system.json_input import text_at
from twinrail.system.local_state import State


def init(context: Context, capabilities: Collection[str], drop: Collection[str], sleeper: bool | None) -> list[str]:
    added, dropped = ([capability_name(name) for name in names_in(given)] for given in (capabilities, drop))
    moving.follow_move(context)
    joined = f"{context.machine}.JSON" in map(str.upper, context.folder.names(CARDS))
    moving.warn_of_left_behind(context, starting=not joined)
    try:
        context.folder.create()
        card = own_card(context.fleet())
        earlier = card.get("capabilities")
        earlier = earlier.replace(",", " ").split() if isinstance(earlier, str) else strings(earlier)
        card["capabilities"] = [name for name in dict.fromkeys([*earlier, *added]) if name not in dropped]
        if sleeper is not None:
            card["sleeper"] = sleeper
        write_card(context.files, context.folder, context.machine, card)
    except OSError as error:
        cause = f"{context.folder.path} ({describe(error)})"
        raise BadInput(f"cannot write to {cause}; choose another with --bus") from None
    context.scans.ask([card_path(context.machine)])
    context.settings.save(context.files)
    fleet = context.fleet()
    context.presence.show()
    context.writer.catch_up()
    # What arrives from now on cannot pass for older than this.
    with context.writer.after_storing(), context.state.lock:
        for ledger in (context.messages, context.decisions):
            context.receiver.take_in(ledger)
            ledger.close()  # The first message still catches up with what the sync brings meanwhile.
    if (keyring := context.ledgers.keyring) and (refusal := keyring.check_member(context.machine)):
        context.warn(str(refusal))
    return fleet.members[context.machine].capabilities


def find_syncthing(context: Context) -> Syncthing | None:
    if not context.folder.shared:
        return None
    if link := current_link(context.settings, context.state):
        return Syncthing(link.api, link.folder, in_use=True)
    try:
        config = find_config(context.files, context.folder.path, None)
    except BadInput:
        return None
    found = innermost_folder(config.folders.items(), context.folder.path)
    return Syncthing(config.api, found[0], in_use=False) if found else None


def use_syncthing(context: Context, home: str | None, folder: str | None) -> Syncthing:
    if not context.folder.shared:
        raise BadInput("there is no bus folder for Syncthing to carry; give one with --bus")
    link = _link_to_try(context.settings, context.state, home, folder)
    api = open_syncthing(link.api, link.key, CALL_S)
    try:
        device_id = text_at(api.get("system/status"), "myID")
        link, _ = locate(api, link, context.settings, context.state)
    except ApiError as error:
        fault = api_fault(error, api, context.machine)
        raise BadInput(f"{fault.what}; {fault.fix}") from None
    except BadInput as error:
        raise BadInput(f"{error}; add it there and try again, or give its id with --syncthing-folder") from None
    link_file(context.state).write(link)
    context.bus.record_sync("")
    publish_device(context, device_id)
    context.scans.ask([card_path(context.machine), presence_path(context.machine)])
    return Syncthing(link.api, link.folder, in_use=True)


def forget_syncthing(context: Context) -> None:
    link_file(context.state).remove()
    context.bus.record_sync("")
    publish_device(context, "")


def publish_device(context: Context, device_id: str) -> None:
    """The card is how a peer's monitor knows which of Syncthing's devices this machine is."""
    card = own_card(context.fleet())
    if card.get("deviceID", "") != device_id and context.folder.fault() is None:
        try:
            write_card(context.files, context.folder, context.machine, {**card, "deviceID": device_id})
        except OSError as error:
            context.warn(f"cannot write this machine's card in {context.folder.path} ({describe(error)})")
        context.scans.ask([card_path(context.machine)])


def schedule(
    context: Context, install: bool, using: str | None, every_min: float | None, keep: Collection[str], follow: bool
) -> Schedule:
    """The settings are saved even when the entry is only shown, since it may be pasted."""
    file = scheduling.job_file(context.state)
    earlier = file.read()
    installed = earlier.installed
    follow = follow or bool(installed and installed.follow and not using)
    usual = installed.using if installed and not (follow and installed.using == "cron") else None
    using = scheduler_name(using or usual, follow=follow)
    if every_min is None:
        every_min = installed.every_min if installed else EVERY_MIN
    entry = entry_for(using, context.state, every_min, follow=follow)
    text = entry.text()
    saved = scheduling.Job(
        scheduling.job_variables(context.settings, names_in(keep), earlier.variables), os.getcwd(), installed
    )
    file.write(saved)
    running = scheduling.follower_lock(context.state).is_taken()
    if install:
        entry.install()
        file.write(saved.replace(installed=scheduling.Installed(using, int(every_min), context.clock(), follow)))
        if installed and installed.using != using:
            entry_for(installed.using, context.state).remove()
    return Schedule(using, text, int(every_min), file.path, install, follow, running)


def unschedule(context: Context, using: str | None) -> bool:
    installed = scheduling.job_file(context.state).read().installed
    using = scheduler_name(using or (installed.using if installed else None))
    removed = entry_for(using, context.state).remove()
    if not installed or installed.using == using:
        scheduling.forget_job(context.state)
    return removed


def move_schedule(old: Context, new: Context) -> None:
    """For a renamed machine, whose new name has a copy of the old one's saved settings."""
    saved = scheduling.job_file(old.state).read()
    if saved.variables:
        schedule(new, saved.installed is not None, None, None, (), False)
    if saved.installed:
        unschedule(old, None)


def _link_to_try(settings: Settings, state: State, home: str | None, folder: str | None) -> Link:
    known = current_link(settings, state)
    if known and known.key and (settings.sync_api or folder) and not home:
        link = known
    else:
        config = find_config(state.files, os.fspath(settings.bus_dir), home)
        api = settings.sync_api.rstrip("/") or config.api
        if api != config.api and not settings.sync_apikey:
            raise BadInput(f"SYNC_API is not the address in {config.path}, so its key is not used; set SYNC_APIKEY")
        link = Link(api, settings.sync_apikey or config.key)
    folder = folder or (known.folder if known and known.chosen else "")
    return link.replace(folder=folder, chosen=bool(folder), confirmed=True)


def names_in(given: Collection[str]) -> Collection[str]:
    """One name is not a collection of letters."""
    return [given] if isinstance(given, str) else given
