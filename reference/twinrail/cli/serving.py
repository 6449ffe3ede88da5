"""The MCP server's commands."""

from __future__ import annotations

import os
import signal
import sys

from twinrail.cli import terminal
from twinrail.cli.call import Call
from twinrail.fleet.settings import Settings
from twinrail.mcp import identity
from twinrail.mcp.tokens import Grant, Tokens
from twinrail.protocol.errors import BadInput
from twinrail.protocol.text import printable


def mcp(call: Call) -> None:
    args = call.args
    args.end()
    if args.flag("--http"):
        if args.flag("--project"):
            raise args.error("over HTTP each agent has its own folder: `twinrail token add AGENT --project DIR`")
        _serve_http(call)
    elif args.flag("--port"):
        raise args.error("--port goes with --http")
    else:
        _serve_stdio(identity.project_folder(args.value("--project")))


def _serve_stdio(project: str) -> None:
    from twinrail.mcp.seat import Seat
    from twinrail.mcp.stdio import Pipe

    if sys.stdin is None or sys.stdout is None:
        raise BadInput("standard input or output is closed; let an agent host start this, or give --http")
    seat = Seat(Settings.from_env().replace(agent=identity.agent_for(project)), project, terminal.warn)
    if sys.stdin.isatty():
        terminal.tell("waiting for an MCP client on standard input; `twinrail setup HOST` tells a host to start this")
    # The protocol gets a descriptor of its own, so that nothing else that prints can break into a message.
    sink = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(2, 1)
    Pipe(seat, sys.stdin.buffer, sink).run()
    seat.close()


def _serve_http(call: Call) -> None:
    from twinrail.mcp.loopback import PORT, Loopback

    port = call.args.number("--port")
    if port is not None and (port > 65535 or port % 1):
        raise call.args.error("--port is a whole number up to 65535")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Loopback(Settings.from_env(), PORT if port is None else int(port), terminal.warn) as server:
        call.answer({"url": server.url}, lambda: server.url)
        if not server.tokens.grants():
            terminal.warn("no agent has a token yet; run `twinrail token add AGENT`")
        server.serve_forever()


def token(call: Call) -> None:
    args = call.args
    action = args.word("the action").lower() if args.words else "list"
    if action not in ("add", "list", "remove"):
        raise args.error("the first word is add, list or remove")
    if action != "add" and args.flag("--project"):
        raise args.error("--project goes with add")
    agent, folder = "" if action == "list" else args.word("the agent's name"), args.value("--project")
    args.end()
    tokens = Tokens(Settings.from_env())
    if action == "add":
        grant, secret = tokens.add(agent, None if folder is None else identity.project_folder(folder))
        call.answer({**grant.to_json(), "token": secret}, lambda: secret)
        return
    if action == "remove":
        tokens.remove(agent)
    grants = tokens.grants()
    call.answer(grants, lambda: "\n".join(map(_row, grants)) or "no tokens")


def _row(grant: Grant) -> str:
    return f"{grant.agent}  {printable(grant.project or 'no folder')}"
