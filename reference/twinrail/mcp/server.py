"""MCP's methods, whatever the transport."""

from __future__ import annotations

import traceback

from twinrail import __version__
from twinrail.mcp import guide, revisions, rpc
from twinrail.mcp.exchange import BatchPart, Exchange, Gone
from twinrail.mcp.rpc import Batch, Fault, Json, Request
from twinrail.mcp.seat import Seat
from twinrail.mcp.tools import TOOLS
from twinrail.mcp.tools.tool import ToolCall
from twinrail.protocol.errors import StorageError, TwinrailError
from twinrail.protocol.text import one_line
from twinrail.system.files import describe

_SERVER = {"name": "twinrail", "version": __version__}
_ABOUT = {"capabilities": {"tools": {}}, "instructions": guide.INSTRUCTIONS}
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


def serve(seat: Seat, message: Request | Batch, exchange: Exchange) -> None:
    """Answers a request once, unless it is abandoned. Nothing that a client sends makes this raise."""
    try:
        if isinstance(message, list):
            _serve_batch(seat, message, exchange)
        elif message.id is not None and not exchange.abandoned():
            _serve_request(seat, message, exchange)
    except Gone:
        pass


def _serve_batch(seat: Seat, batch: Batch, exchange: Exchange) -> None:
    replies: list[Json] = []
    for each in batch:
        if isinstance(each, Fault):
            replies.append(each.reply())
        else:
            serve(seat, each, BatchPart(replies))
    if replies:
        exchange.send(replies)


def _serve_request(seat: Seat, request: Request, exchange: Exchange) -> None:
    try:
        _answer(seat, request, exchange)
        return
    except Gone:
        raise
    except Fault as error:
        fault = error
    except Exception:
        seat.log(f"{one_line(request.method, 40)} failed: {traceback.format_exc()}")
        fault = Fault(rpc.INTERNAL_ERROR, "twinrail failed; the server's standard error has the cause")
    if not exchange.answered:
        exchange.send(fault.reply(request.id))


def _answer(seat: Seat, request: Request, exchange: Exchange) -> None:
    modern, method = revisions.is_modern(request), request.method

    def send(result: Json) -> None:
        extras = {"resultType": "complete", "_meta": {f"{revisions.META}serverInfo": _SERVER}} if modern else {}
        exchange.send({"jsonrpc": "2.0", "id": request.id, "result": {**result, **extras}})

    if method == "initialize":
        version = revisions.agreed(request.params.get("protocolVersion"))
        send({"protocolVersion": version, "serverInfo": _SERVER, **_ABOUT})
    elif method == "server/discover":
        send({"supportedVersions": list(revisions.MODERN), **_ABOUT, **_UNCACHED})
    elif method == "ping" and not modern:
        send({})
    elif method == "tools/list":
        send({"tools": [tool.listing() for tool in TOOLS.values()], **(_UNCACHED if modern else {})})
    elif method == "tools/call":
        name, arguments = request.params.get("name"), request.params.get("arguments")
        if not isinstance(name, str) or name not in TOOLS:
            raise Fault(rpc.INVALID_PARAMS, f"there is no such tool; the tools are {', '.join(TOOLS)}")
        if arguments is not None and not isinstance(arguments, dict):
            raise Fault(rpc.INVALID_PARAMS, "the arguments are an object")
        with seat.node() as (node, warnings):
            _run(name, arguments or {}, ToolCall(seat, node, warnings, exchange, send))
    else:
        raise Fault(rpc.METHOD_NOT_FOUND, f"there is no method '{one_line(method, 40)}'")


def _run(name: str, arguments: Json, call: ToolCall) -> None:
    try:
        text = TOOLS[name].run(call, arguments)
    except TwinrailError as error:
        call.fail(error)
    except OSError as error:
        call.fail(StorageError(f"cannot use {error.filename or 'a file'}: {describe(error)}"))
    else:
        if text is not None:
            call.answer(text)
