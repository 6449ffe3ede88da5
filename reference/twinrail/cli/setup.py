"""The commands that set a machine up."""

from __future__ import annotations

import os
import sys

from twinrail import __version__
from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.fleet.settings import Settings
from twinrail.node.results.operations import RailStatus
from twinrail.protocol.errors import BadInput
from twinrail.protocol.names import inbox
from twinrail.protocol.text import one_line, printable


def init(call: Call) -> None:
    args = call.args
    given = {"MACHINE_KEY": args.word("the name") if args.words else None, "MACHINE_BUS_DIR": args.value("--bus")}
    args.end()
    if any(value is not None and not value.strip() for value in given.values()):
        raise args.error("the name and the folder cannot be empty")
    wanted = any(map(args.flag, ("--syncthing", "--syncthing-home", "--syncthing-folder")))
    if (wanted and args.flag("--no-syncthing")) or (args.flag("--sleeper") and args.flag("--no-sleeper")):
        raise args.error("an option and its --no- form cannot go together")
    sleeper = True if args.flag("--sleeper") else False if args.flag("--no-sleeper") else None
    node = call.open_node({**os.environ, **{name: value for name, value in given.items() if value}})
    capabilities = node.init(args.names("--capability"), drop=args.names("--drop"), sleeper=sleeper)
    if args.flag("--no-syncthing"):
        node.forget_syncthing()
    elif wanted:
        node.use_syncthing(home=args.value("--syncthing-home"), folder=args.value("--syncthing-folder"))
    else:
        _offer_syncthing(call)
    later = Settings.from_env().checked()
    for name, differs in (
        ("MACHINE_KEY", later.machine != node.name),
        ("MACHINE_BUS_DIR", later.bus_dir != node.settings.bus_dir),
    ):
        if differs:
            terminal.warn(f"{name} is set to something else, and wins over what was saved; unset it")
    _identity(call, capabilities)


def _offer_syncthing(call: Call) -> None:
    """An address that was only found is not called without a yes."""
    found = call.node.syncthing()
    if found is None or (found.in_use and not call.node.settings.sync_api):
        return
    if not found.in_use:
        offer = f"Syncthing at {printable(found.api)} carries this folder, and sends a change at once when asked to"
        if call.as_json or not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
            terminal.tell(f"hint: {offer}; allow that with `twinrail init --syncthing`")
            return
        terminal.tell(f"{offer}. May twinrail call it? [y/N]")
        if sys.stdin.readline(100).strip().lower() not in ("y", "yes"):
            return
    try:
        call.node.use_syncthing()
    except BadInput as error:
        terminal.warn(str(error))


def whoami(call: Call) -> None:
    call.args.end()
    _identity(call, next(list(peer.capabilities) for peer in call.node.peers() if peer.name == call.node.name))


def _identity(call: Call, capabilities: list[str]) -> None:
    settings, found = call.node.settings, call.node.syncthing()
    syncthing = found if found and found.in_use else None
    value = {
        "name": settings.machine,
        "agent": settings.agent,
        "bus_dir": settings.bus_dir,
        "local_state": settings.local_folder,
        "capabilities": capabilities,
        "syncthing": syncthing,
    }
    lines = [
        " ".join([inbox(settings.machine, settings.agent), *(f"@{name}" for name in capabilities)]),
        f"bus folder:  {printable(str(settings.bus_dir))}",
        f"local state: {printable(settings.local_folder)}",
    ]
    if syncthing:
        lines.append(f"syncthing:   {printable(syncthing.api)} {one_line(syncthing.folder)}".rstrip())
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
