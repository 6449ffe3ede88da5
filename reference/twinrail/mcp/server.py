"""MCP's methods, whatever the transport.

There are two families of revisions: legacy ones agree on a version once, and modern ones name it in every request.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable

from twinrail import __version__
from twinrail.mcp import rpc
from twinrail.mcp.agent_tools import TOOLS
from twinrail.mcp.calls import Caller, ToolCall
from twinrail.mcp.rpc import Abandoned, Batch, BatchPart, Exchange, Json, Request, RpcError
from twinrail.protocol.errors import TwinrailError
from twinrail.protocol.text import one_line
from twinrail.system.files import reportable
from twinrail.text import guide

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN = ("2026-07-28",)
META = "io.modelcontextprotocol/"
_SERVER = {"name": "twinrail", "version": __version__}
_ABOUT = {"capabilities": {"tools": {}}, "instructions": guide.INSTRUCTIONS}
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


def serve(caller: Caller, message: Request | Batch, exchange: Exchange) -> None:
    """Answers a request once, unless it is abandoned. Nothing that a client sends makes this raise."""
    try:
        if isinstance(message, list):
            _serve_batch(caller, message, exchange)
        elif message.id is not None and not exchange.abandoned():
            _serve_request(caller, message, exchange)
    except Abandoned:
        pass


def _serve_batch(caller: Caller, batch: Batch, exchange: Exchange) -> None:
    replies: list[Json] = []
    for each in batch:
        if isinstance(each, RpcError):
            replies.append(each.reply())
        else:
            serve(caller, each, BatchPart(replies))
    if replies:
        exchange.send(replies)


def _serve_request(caller: Caller, request: Request, exchange: Exchange) -> None:
    try:
        _answer(caller, request, exchange)
        return
    except Abandoned:
        raise
    except RpcError as error:
        failure = error
    except Exception:
        caller.log(f"{one_line(request.method, 40)} failed: {traceback.format_exc()}")
        failure = RpcError(rpc.INTERNAL_ERROR, "twinrail failed; the server's standard error has the cause")
    if not exchange.answered:
        exchange.send(failure.reply(request.id))


def _answer(caller: Caller, request: Request, exchange: Exchange) -> None:
    modern, method = _is_modern(request), request.method

    def send(result: Json) -> None:
        extras = {"resultType": "complete", "_meta": {f"{META}serverInfo": _SERVER}} if modern else {}
        exchange.send({"jsonrpc": "2.0", "id": request.id, "result": {**result, **extras}})

    if method == "initialize":
        version = _agreed_version(request.params.get("protocolVersion"))
        send({"protocolVersion": version, "serverInfo": _SERVER, **_ABOUT})
    elif method == "server/discover":
        send({"supportedVersions": list(MODERN), **_ABOUT, **_UNCACHED})
    elif method == "ping" and not modern:
        send({})
    elif method == "tools/list":
        send({"tools": [tool.listing() for tool in TOOLS.values()], **(_UNCACHED if modern else {})})
    elif method == "tools/call":
        _call_tool(caller, request, exchange, send)
    else:
        raise RpcError(rpc.METHOD_NOT_FOUND, f"there is no method '{one_line(method, 40)}'")


def _call_tool(caller: Caller, request: Request, exchange: Exchange, send: Callable[[Json], None]) -> None:
    name, arguments = request.params.get("name"), request.params.get("arguments")
    if name == "hook" and caller.hook and isinstance(arguments, dict):
        send(_hook_result(caller.hook, arguments))
        return
    if not isinstance(name, str) or name not in TOOLS:
        raise RpcError(rpc.INVALID_PARAMS, f"there is no such tool; the tools are {', '.join(TOOLS)}")
    if arguments is not None and not isinstance(arguments, dict):
        raise RpcError(rpc.INVALID_PARAMS, "the arguments are an object")
    with caller.lend_node(_conversation(request)) as (node, warnings):
        call = ToolCall(caller, node, warnings, exchange, send)
        try:
            text = TOOLS[name].run(call, arguments or {})
        except (TwinrailError, OSError) as error:
            call.fail(reportable(error))
        else:
            if text is not None:
                call.answer(text)


def _conversation(request: Request) -> str:
    """Codex tells its servers of the conversation here alone."""
    meta = request.params.get("_meta")
    given = meta.get("threadId") if isinstance(meta, dict) else None
    return given if isinstance(given, str) else ""


def _hook_result(hook: Callable[[Json], str], arguments: Json) -> Json:
    """Its text is read as a command's output, so no warning is added to it."""
    try:
        text, failed = hook(arguments), False
    except (TwinrailError, OSError) as error:
        text, failed = one_line(str(reportable(error)), 1000), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def named_version(request: Request) -> object:
    meta = request.params.get("_meta")
    return meta.get(f"{META}protocolVersion") if isinstance(meta, dict) else None


def _is_modern(request: Request) -> bool:
    """Raises `RpcError` for a revision that is not spoken here."""
    version = named_version(request)
    if version is None or version in LEGACY or request.method == "initialize":
        return request.method == "server/discover"
    if not isinstance(version, str):
        raise RpcError(rpc.INVALID_PARAMS, "the protocol version is a string")
    if version not in MODERN:
        raise unsupported(version)
    return True


def unsupported(version: str, id: rpc.Id | None = None) -> RpcError:
    data = {"supported": [*MODERN, *reversed(LEGACY)], "requested": one_line(version, 40)}
    return RpcError(rpc.UNSUPPORTED_VERSION, "this protocol version is not supported", id=id, data=data)


def _agreed_version(offer: object) -> str:
    """The answer to `initialize`. A modern version there would break the client."""
    return str(offer) if offer in LEGACY else LEGACY[-1]
