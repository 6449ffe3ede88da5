"""The commands that set a machine up."""

from __future__ import annotations

import os

from twinrail import __version__
from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.fleet.settings import Settings
from twinrail.node.results.operations import RailStatus
from twinrail.protocol.names import inbox
from twinrail.protocol.text import one_line, printable


def init(call: Call) -> None:
    args = call.args
    given = {"MACHINE_KEY": args.word("the name") if args.words else None, "MACHINE_BUS_DIR": args.value("--bus")}
    args.end()
    if any(value is not None and not value.strip() for value in given.values()):
        raise args.error("the name and the folder cannot be empty")
    node = call.open_node({**os.environ, **{name: value for name, value in given.items() if value}})
    capabilities = node.init(args.names("--capability"), drop=args.names("--drop"))
    later = Settings.from_env().checked()
    for name, differs in (
        ("MACHINE_KEY", later.machine != node.name),
        ("MACHINE_BUS_DIR", later.bus_dir != node.settings.bus_dir),
    ):
        if differs:
            terminal.warn(f"{name} is set to something else, and wins over what was saved; unset it")
    _identity(call, capabilities)


def whoami(call: Call) -> None:
    call.args.end()
    _identity(call, next(list(peer.capabilities) for peer in call.node.peers() if peer.name == call.node.name))


def _identity(call: Call, capabilities: list[str]) -> None:
    settings = call.node.settings
    value = {
        "name": settings.machine,
        "agent": settings.agent,
        "bus_dir": settings.bus_dir,
        "local_state": settings.local_folder,
        "capabilities": capabilities,
    }
    lines = [
        " ".join([inbox(settings.machine, settings.agent), *(f"@{name}" for name in capabilities)]),
        f"bus folder:  {printable(str(settings.bus_dir))}",
        f"local state: {printable(settings.local_folder)}",
    ]
    call.answer(value, lambda: "\n".join(lines))


def rail(call: Call) -> int:
    args = call.args
    action = args.word("the action").lower() if args.words else "list"
    if action not in ("add", "list", "test", "remove"):
        # It may be a URL with a token in it, so it is not repeated.
        raise args.error("the first word is add, list, test or remove")
    if action != "add" and (args.flag("--name") or args.flag("--alerts")):
        raise args.error("--name and --alerts go with add")
    if action == "add":
        url = call.text("the URL")
        added = call.node.add_rail(url, name=args.value("--name"), alerts=args.flag("--alerts"))
        call.answer(added, lambda: f"added and tested: {_row(added)}")
        return 0
    name = args.word("the rail's name") if action == "remove" or (action == "test" and args.words) else None
    args.end()
    if action == "remove":
        call.node.remove_rail(name or "")
    found = call.node.test_rails(name) if action == "test" else call.node.rails()
    call.answer(found, lambda: "\n".join(map(_row, found)))
    return int(action == "test" and any(each.status == "down" for each in found))


def _row(status: RailStatus) -> str:
    kind = "alerts" if status.alerts else "two-way" if status.two_way else "one-way"
    parts = (f"{status.name:<8}", status.status, kind, status.url, f"{status.behind} behind" if status.behind else "")
    return "  ".join(part for part in (*parts, one_line(status.reason)) if part)


def version(call: Call) -> None:
    call.answer({"version": __version__}, lambda: f"twinrail {__version__}")
