"""Starting the operator's console."""

from __future__ import annotations

import os

from twinrail.cli import terminal
from twinrail.cli.front import CommandCall, Commands
from twinrail.console import server
from twinrail.console.routes import Backend
from twinrail.console.watcher import Warnings, Watcher
from twinrail.fleet.settings import Settings
from twinrail.node.node import Node
from twinrail.protocol.errors import BadInput, Refused, enforce
from twinrail.protocol.rooms.participants import check_human
from twinrail.protocol.text import one_line

COMMANDS = Commands()


@COMMANDS.add(
    "console [--port N] [--key FILE]",
    "Watch and steer the fleet in a browser",
    "The URL holds a token that lasts as long as this run. --port defaults to 7460, or a free one; 0 picks a\n"
    "free one. With --key, whoever has the URL can approve in your name; without, the page shows the commands.",
    example="console --port 8000",
)
def console(call: CommandCall) -> None:
    call.args.end()
    port, key, warnings = call.args.port(), call.args.value("--key"), Warnings(terminal.warn)
    node = call.open_node(on_warning=warnings.add)
    enforce(check_human(node.settings.agent))
    if key is not None:
        _check_key(node, key)

    def renewed(old: Node) -> Node:
        """`init` may have saved another name or folder."""
        saved = Settings.from_env().checked()
        is_same = (saved.machine, saved.bus_dir) == (old.name, old.settings.bus_dir)
        return old if is_same else call.open_node(on_warning=warnings.add)

    watcher = Watcher(node, warnings, renewed)
    with server.listen(Backend(watcher, key, terminal.can_prompt()), port) as listening:
        call.answer({"url": listening.url}, listening.url)
        terminal.tell(f"the console of {node.name} is at that URL; keep it to yourself. Ctrl-C ends it")
        with watcher:
            listening.serve_forever()


def _check_key(node: Node, path: str) -> None:
    """A slip should show now, and not at the first approval."""
    if not os.path.isfile(os.path.expanduser(path)):
        raise BadInput(f"there is no key file {one_line(path, 300)}; check the path")
    if node.outlook().gate == "unsigned":
        raise Refused("no-human", "no human key is registered; leave --key out, or run `twinrail keys add-human`")
