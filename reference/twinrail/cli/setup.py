"""The commands that set a machine up, and say what it is."""

from __future__ import annotations

import os
import sys

from twinrail import __version__
from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.fleet.settings import Settings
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


def version(call: Call) -> None:
    call.answer({"version": __version__}, lambda: f"twinrail {__version__}")
