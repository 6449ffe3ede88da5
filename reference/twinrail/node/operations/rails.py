"""Adding, removing, listing and testing rails."""

from __future__ import annotations

import re

from twinrail.node.context import Context
from twinrail.node.operations.views import RailStatus
from twinrail.protocol.errors import BadInput, NotFound, Undelivered
from twinrail.protocol.names import is_name
from twinrail.protocol.text import one_line
from twinrail.rails import registry as saved
from twinrail.rails.health import FOLDER
from twinrail.rails.urls import masked, open_rail


def statuses(context: Context) -> list[RailStatus]:
    outages, urls = context.bus.outages(), saved.saved_urls(context.state)
    fault = (context.folder.fault() or outages.get(FOLDER, "")) if context.folder.shared else ""
    status, behind = ("down", context.bus.folder_behind()) if fault else ("ok" if context.folder.shared else "off", 0)
    found = [RailStatus(FOLDER, "", status, fault, True, False, behind)]
    for cursor in context.bus.cursors:
        name = cursor.rail.name
        url, reason = masked(urls[name][0]) if name in urls else "", outages.get(name, "")
        found.append(
            RailStatus(
                name, url, "down" if reason else "ok", reason, cursor.rail.two_way, cursor.alerts, cursor.behind()
            )
        )
    return found


def add(context: Context, url: str, name: str | None, alerts: bool) -> RailStatus:
    if context.settings.folder_only:
        raise BadInput("CONSENSUS_NO_BUS switches the other rails off; unset it to add one")
    name = (name or open_rail(url).name + ("-alerts" if alerts else "")).lower()
    if not is_name(name) or name in (FOLDER, saved.CHAT, saved.ALERT):
        raise BadInput(f"'{one_line(name, 40)}' cannot name a rail; use letters, digits and '-', and no built-in name")
    rail = open_rail(url, name=name, two_way=not alerts)
    for other, (other_url, _) in saved.saved_urls(context.state).items():
        if other != name and _telegram_bot(url) and _telegram_bot(url) == _telegram_bot(other_url):
            raise BadInput(
                f"the {other} rail uses this Telegram bot, and two rails would discard each other's updates; "
                "make another bot with BotFather"
            )
    fault = context.bus.probe([rail], context.presence.beacon()[0])[name]
    rail.close()
    if fault:
        raise Undelivered(f"the {name} rail does not work, so it was not added: {fault}")
    with context.state.lock:
        urls = saved.saved_urls(context.state)
        saved.save_urls(context.state, {**urls, name: (url.strip(), alerts)})
    # With a new token for the same room, the rail keeps its place and sends what it still owes.
    elsewhere = name in urls and (masked(urls[name][0]), urls[name][1]) != (masked(url), alerts)
    context.bus.reopen(name if elsewhere else None)
    _catch_up(context, [name])
    return next(each for each in statuses(context) if each.name == name)


def remove(context: Context, name: str) -> None:
    name = name.lower()
    with context.state.lock:
        urls = saved.saved_urls(context.state)
        if name not in urls:
            raise NotFound(f"no saved rail is called '{one_line(name, 40)}'; there are: {', '.join(urls) or 'none'}")
        saved.save_urls(context.state, {other: entry for other, entry in urls.items() if other != name})
    context.bus.reopen(name)


def test(context: Context, name: str | None) -> list[RailStatus]:
    names = [each.name for each in statuses(context)]
    if name is not None and name.lower() not in names:
        raise NotFound(f"no rail is called '{one_line(name, 40)}'; there are: {', '.join(names)}")
    names = names if name is None else [name.lower()]
    faults = context.bus.probe(
        [each.rail for each in context.bus.cursors if each.rail.name in names], context.presence.beacon()[0]
    )
    _catch_up(context, [each for each, fault in faults.items() if not fault])
    return [
        each.replace(status="down", reason=faults[each.name]) if faults.get(each.name) else each
        for each in statuses(context)
        if each.name in names
    ]


def _telegram_bot(url: str) -> str:
    """The bot's number, which stays when its token is renewed."""
    found = re.match(r"[\s\ufeff]*tgram://(?:bot)?([0-9]+)", url, re.IGNORECASE)
    return found[1] if found else ""


def _catch_up(context: Context, working: list[str]) -> None:
    for cursor in context.bus.cursors:
        if cursor.rail.name in working:
            cursor.forgive()
    context.writer.catch_up()
    if any(name in working for name in context.bus.outages()):
        context.receiver.listen()
