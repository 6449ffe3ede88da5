"""MCP: JSON-RPC lines through the real pipe, and tool arguments through the real tools."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from fuzzer import machine
from fuzzer.case import bomb
from fuzzer.target import MIB, Target, require
from twinrail.mcp import rpc, server
from twinrail.mcp.agent_tools import TOOLS
from twinrail.mcp.calls import Caller
from twinrail.mcp.stdio import StdioServer

_EXAMPLES = {"string": "HUB", "number": 0, "integer": 1, "boolean": False, "object": {"name": "a"}}


def lines(data: bytes) -> None:
    """The input ends at once, which cancels any call that would wait. Replies go to a file, so as not to be weighed."""
    log: list[str] = []
    caller = Caller(machine.settings("HUB", "api"), os.getcwd(), log.append)
    with closing(caller), open("replies", "w+b") as sink:
        StdioServer(caller, io.BytesIO(data), sink).run()
        sink.seek(0)
        for reply in (json.loads(line.decode("ascii")) for line in sink):
            for each in reply if isinstance(reply, list) else [reply]:
                require(set(each) - {"result", "error"} == {"jsonrpc", "id"} and len(each) == 3, "a reply is malformed")
    for each in log:
        require("Traceback" not in each, each[-290:])


def calls(data: bytes) -> None:
    """Each line is the `params` of a call, on a machine of its own."""
    machine.lay_out({})
    lines(b"".join(b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":%s}\n' % x for x in data.split(b"\n", 20)))


def line_seeds() -> list[str]:
    meta = {f"{server.META}protocolVersion": server.MODERN[0], f"{server.META}clientCapabilities": {}}
    params = {"protocolVersion": "2025-06-18", "requestId": 1, "name": "none", "arguments": {}}
    methods = ("initialize", "ping", "server/discover", "notifications/cancelled", "tools/call")
    plain = [{"jsonrpc": "2.0", "id": 1, "method": method, "params": params} for method in methods]
    modern = [{**each, "params": {**params, "_meta": meta}} for each in plain]
    return [json.dumps(each) for each in (*plain, *modern, plain[:3], {"jsonrpc": "2.0", "id": 1, "result": {}})]


def call_seeds() -> list[str]:
    return [
        json.dumps({"name": name, "arguments": {key: _example(x, at) for key, x in tool.parameters.items()}})
        for name, tool in TOOLS.items()
        for at in range(max((len(each.get("enum", "x")) for each in tool.parameters.values()), default=1))
    ]


def _example(schema: Mapping[str, Any], at: int) -> object:
    if "enum" in schema:
        return schema["enum"][at % len(schema["enum"])]
    return [_example(schema["items"], at)] if schema["type"] == "array" else _EXAMPLES[schema["type"]]


_PING = '{"jsonrpc":"2.0","id":1,"method":"ping"'

TARGETS = (
    Target(
        "mcp",
        lines,
        line_seeds,
        words=["id", "params", "error", "_meta"],
        bombs=(bomb("", "["), bomb(_PING + ',"a":"', "x", '"}'), bomb("[", _PING + "},", "1]"), bomb("", " ")),
        bomb_bytes=rpc.MAX_MESSAGE_BYTES + MIB,
    ),
    Target("mcp-tools", calls, call_seeds, words=["#room", "@gpu", "ALL"], share=0.1, memory_floor_bytes=2 * MIB),
)
