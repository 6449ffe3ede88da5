"""Whatever a client sends, each request gets one well-formed answer, and never the one for a crash."""

import io
import json
import random

import pytest

from twinrail import Settings
from twinrail.mcp import rpc
from twinrail.mcp.agent_tools import TOOLS
from twinrail.mcp.calls import Caller
from twinrail.mcp.stdio import StdioServer

WORDS = [
    "",
    " ",
    "HUB",
    "api",
    "ALL",
    "#room",
    "@gpu",
    "HUB/",
    "../x",
    "a\0b",
    "\ud800",
    "é\u2028",
    "-1",
    "[",
    "x" * 5000,
]
ODD = [None, True, 0, -1, 1.5, 1e300, 10**30, [], {}, [[]], [None], [{}], {"name": {}}, [{"name": 1, "type": []}]]
SCRAPS = [b"{", b"}", b"[", b'"', b"\\", b",", b"\0", b"\xff", b"null", b"NaN", b"1e999", b"9" * 5000, b"\\ud800"]


def request(rng, number):
    tool = TOOLS[rng.choice([name for name in TOOLS if name != "listen"])]  # The end of the input cancels a listen.
    arguments = {
        name: rng.choice(
            ODD if rng.random() < 0.1 else schema.get("enum", WORDS if schema["type"] == "string" else ODD)
        )
        for name, schema in tool.parameters.items()
        if name in tool.required or rng.random() < 0.4
    }
    arguments.pop("wait", None)
    return {
        "jsonrpc": "2.0",
        "id": number,
        "method": "tools/call",
        "params": {"name": tool.name, "arguments": arguments},
    }


def answers(tmp_path, lines):
    log, sink = [], io.BytesIO()
    caller = Caller(Settings("HUB", tmp_path / "bus", tmp_path / "state", "api"), str(tmp_path), log.append)
    for line in lines:
        StdioServer(caller, io.BytesIO(line), sink).run()
    caller.close()
    assert not [each for each in log if "Traceback" in each]
    replies = [json.loads(line) for line in sink.getvalue().decode("ascii").splitlines()]
    replies = [each for reply in replies for each in (reply if isinstance(reply, list) else [reply])]
    assert all(set(each) in ({"jsonrpc", "id", "result"}, {"jsonrpc", "id", "error"}) for each in replies)
    return replies


@pytest.mark.parametrize("seed", range(3))
def test_odd_arguments(tmp_path, seed):
    rng = random.Random(seed)
    sent = [request(rng, number) for number in range(300)]
    replies = answers(tmp_path, [json.dumps(each).encode() for each in sent])
    assert [each["id"] for each in replies if "result" in each] == [each["id"] for each in sent]
    assert {each["result"]["isError"] for each in replies} == {True, False}


@pytest.mark.parametrize("seed", range(3))
def test_odd_envelopes_and_damaged_bytes(tmp_path, seed):
    rng, lines = random.Random(seed), []
    for number in range(1000):
        method = rng.choice(
            ["initialize", "ping", "tools/list", "tools/call", "server/discover", "notifications/cancelled"]
        )
        meta = {"io.modelcontextprotocol/protocolVersion": rng.choice([*ODD, "2026-07-28"])}
        params = {
            "name": "whoami",
            "arguments": {},
            "requestId": 1,
            "protocolVersion": "",
            "_meta": rng.choice([meta, {}]),
        }
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        part = rng.choice([message, params])
        part[rng.choice(list(part))] = rng.choice([*ODD, *WORDS])
        line = bytearray(json.dumps(rng.choice([message, message, [message, rng.choice(ODD)]])).encode())
        for _ in range(rng.choice([0, 0, 1, 3])):
            at = rng.randrange(len(line))
            line[at : at + rng.randrange(4)] = rng.choice(SCRAPS)
        lines.append(bytes(line))
    codes = {each["error"]["code"] for each in answers(tmp_path, lines) if "error" in each}
    assert codes >= {rpc.PARSE_ERROR, rpc.INVALID_REQUEST, rpc.INVALID_PARAMS} and rpc.INTERNAL_ERROR not in codes
