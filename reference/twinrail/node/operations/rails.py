"""Adding, removing, listing and testing rails."""

from __future__ import annotations

import re
from contextlib import suppress

from twinrail.node.context import Context
from twinrail.node.operations.views import RailStatus
from twinrail.protocol.errors import BadInput, DamagedState, NotFound, StorageError, Undelivered
from twinrail.protocol.names import is_name
from twinrail.protocol.text import one_line
from twinrail.rails.bus import Bus
from twinrail.rails.cursor import RailCursor
from twinrail.rails.health import FOLDER, PUSH, Health
from twinrail.rails.rail import ALERT, CHAT, FullRail
from twinrail.rails.registry import SavedRail, SavedRails, masked, open_rail, saved_rails

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.protocol.vocabulary import RailState

_LONGEST_PAUSE_S = 15.0


def statuses(context: Context) -> list[RailStatus]:
    outages, saved = context.bus.outages(), saved_rails(context.state).read().rails
    if not context.folder.shared:
        folder = RailStatus(FOLDER, "", "off", "", True, False, 0)
    elif fault := context.folder.fault() or outages.get(FOLDER, ""):
        folder = RailStatus(FOLDER, "", "down", fault, True, False, context.bus.folder_behind())
    else:
        folder = RailStatus(FOLDER, "", "ok", "", True, False, 0)
    return [folder, *(_status(x, saved.get(x.rail.name), outages.get(x.rail.name, "")) for x in context.bus.cursors)]


def add(context: Context, url: str, name: str | None, alerts: bool) -> RailStatus:
    if context.settings.folder_only:
        raise BadInput("CONSENSUS_NO_BUS switches the other rails off; unset it to add one")
    name = (name or open_rail(url).name + ("-alerts" if alerts else "")).lower()
    if not is_name(name) or name in (FOLDER, CHAT, ALERT):
        raise BadInput(f"'{one_line(name, 40)}' cannot name a rail; use letters, digits and '-', and no built-in name")
    rail, file = open_rail(url, name=name, two_way=not alerts), saved_rails(context.state)
    for other, saved in file.read().rails.items():
        if other != name and _telegram_bot(url) and _telegram_bot(url) == _telegram_bot(saved.url):
            raise BadInput(
                f"the {other} rail uses this Telegram bot, and two rails would discard each other's updates; "
                "make another bot with BotFather"
            )
    fault = context.bus.probe([rail], context.presence.beacon())[name]
    rail.close()
    if fault:
        raise Undelivered(f"the {name} rail does not work, so it was not added: {fault}")
    owed = _owed(context.bus, name)
    with context.state.lock:
        rails = file.read().rails
        file.write(SavedRails({**rails, name: SavedRail(url.strip(), alerts)}))
    # With a new token for the same room, the rail keeps its place and sends what it still owes.
    elsewhere = name in rails and (masked(rails[name].url), rails[name].alerts) != (masked(url), alerts)
    # A new full rail is given the whole journal, whatever a rail of that name was owed.
    afresh = isinstance(rail, FullRail) and (elsewhere or name not in rails)
    context.bus.reopen(name if elsewhere or afresh else None, keep_backlog=bool(owed) and not afresh)
    _catch_up(context, [name])
    unused = RailStatus(name, masked(url), "off", "this node was given rails of its own", not alerts, alerts, 0)
    return next((each for each in statuses(context) if each.name == name), unused)


def remove(context: Context, name: str) -> None:
    """With no folder, the events that it owes may have no other way, so they are kept for its successor."""
    name, file = name.lower(), saved_rails(context.state)
    owed = _owed(context.bus, name)
    with context.state.lock:
        rails = file.read().rails
        if name not in rails:
            raise NotFound(f"no saved rail is called '{one_line(name, 40)}'; there are: {', '.join(rails) or 'none'}")
        alerts = rails.pop(name).alerts
        file.write(SavedRails(rails))
    kept = bool(owed) and not (alerts or context.folder.shared)
    context.bus.reopen(name, keep_backlog=kept)
    if not owed:
        return
    if kept:
        rest = f"they go out once you run `twinrail rail add URL --name {name}`"
    elif alerts:
        rest = "`twinrail asks` lists the decisions that wait for you"
    else:
        rest = "the other machines get them through the folder"
    context.warn(f"the {name} rail had yet to post {owed} event{'s' * (owed != 1)}; {rest}")


def _owed(bus: Bus, name: str) -> int:
    return sum(_status(cursor, None, "").behind for cursor in bus.cursors if cursor.rail.name == name)


def test(context: Context, name: str | None) -> list[RailStatus]:
    names = [each.name for each in statuses(context)]
    if name is not None and name.lower() not in names:
        raise NotFound(f"no rail is called '{one_line(name, 40)}'; there are: {', '.join(names)}")
    names = names if name is None else [name.lower()]
    faults = context.bus.probe(
        [each.rail for each in context.bus.cursors if each.rail.name in names], context.presence.beacon()
    )
    _catch_up(context, [each for each, fault in faults.items() if not fault])
    return [
        each.replace(status="down", reason=faults[each.name]) if faults.get(each.name) else each
        for each in statuses(context)
        if each.name in names
    ]


def _status(cursor: RailCursor, saved: SavedRail | None, reason: str) -> RailStatus:
    try:
        behind = cursor.behind()
    except (StorageError, DamagedState) as error:
        behind, reason = 0, str(error)
    url = masked(saved.url) if saved else ""
    status: RailState = "down" if reason else "ok"
    return RailStatus(cursor.rail.name, url, status, reason, cursor.rail.two_way, cursor.alerts, behind)


def _telegram_bot(url: str) -> str:
    """The bot's number, which stays when its token is renewed."""
    found = re.match(r"[\s\ufeff]*tgram://(?:bot)?([0-9]+)", url, re.IGNORECASE)
    return found[1] if found else ""


def _catch_up(context: Context, working: list[str]) -> None:
    for cursor in context.bus.cursors:
        if cursor.rail.name in working:
            cursor.forgive()
    # Before anything is written: a machine that lost its local state goes on from its own history.
    context.receiver.transfer(*working)
    context.writer.catch_up()
    if any(name in working for name in context.bus.outages()):
        context.receiver.listen()


def catch_up(context: Context) -> None:
    """Somebody is waiting for it, so a rail that has been down for long is not left to rest for minutes."""
    health, ready = Health(context.state), set() if context.folder.fault() else {FOLDER}
    for cursor in context.bus.cursors:
        with suppress(StorageError, DamagedState):  # Its status says so.
            cursor.shorten_pause(_LONGEST_PAUSE_S)
            ready.update([] if cursor.is_resting() else [cursor.rail.name])
    # Each try also posts this machine's presence on the rails that work, so none is made in vain.
    if any(each.name in ready and (each.behind or PUSH in health.faults(each.name)) for each in statuses(context)):
        context.writer.catch_up()
