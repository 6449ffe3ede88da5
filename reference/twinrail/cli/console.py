"""`twinrail console`."""

from __future__ import annotations

import os

from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.cli.human import pen
from twinrail.console import server
from twinrail.console.desk import Desk
from twinrail.console.news import News
from twinrail.node.context import refuse_agent
from twinrail.node.node import Node
from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.text import one_line


def console(call: Call) -> None:
    call.args.end()
    port = call.args.number("--port")
    if port is not None and not (port == int(port) and port < 65536):
        raise call.args.error("--port takes a whole number from 0 to 65535")
    node, signing = call.node, pen(call)
    refuse_agent(node.settings.agent)
    if signing["key"] is not None:
        _check_key(node, signing["key"])
    news = News(node, terminal.warn)
    with server.listen(Desk(node, news, **signing), None if port is None else int(port)) as listening:
        call.answer({"url": listening.url}, lambda: listening.url)
        terminal.tell(f"the console of {node.name} is at that URL; keep it to yourself. Ctrl-C ends it")
        with news:
            listening.serve_forever()


def _check_key(node: Node, path: str) -> None:
    """A slip should show now, and not at the first approval."""
    if not os.path.isfile(os.path.expanduser(path)):
        raise BadInput(f"there is no key file {one_line(path, 300)}; check the path")
    if node.outlook().gate == "unsigned":
        raise Refused("no-human", "no human key is registered; leave --key out, or run `twinrail keys add-human`")
