"""Once a verb has returned, its tool says so, since a retry would do it all twice."""

import io
import json
from contextlib import closing

import pytest

from support.mcp_clients import text_of
from twinrail import Node, Settings, StorageError
from twinrail.mcp.calls import Caller
from twinrail.mcp.stdio import StdioServer


@pytest.mark.parametrize(
    ("tool", "arguments", "failing", "start"),
    [
        ("task", {"to": "HUB", "text": "count the words", "wait": 5}, "wait", "[SENT] #"),
        ("join", {}, "peek", "You are HUB/api."),
    ],
)
def test_a_tool_succeeds_though_its_next_step_fails(monkeypatch, tmp_path, tool, arguments, failing, start):
    def fail(*_, **__):
        raise StorageError("the disk is full")

    monkeypatch.setattr(Node, failing, fail)
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    settings, replies = Settings("HUB", tmp_path / "bus", tmp_path / "state", "api"), io.BytesIO()
    with closing(Caller(settings, str(tmp_path), print)) as caller:
        StdioServer(caller, io.BytesIO(json.dumps(request).encode()), replies).run()
    result = json.loads(replies.getvalue())["result"]
    assert not result["isError"] and text_of(result).startswith(start) and "the disk is full" in text_of(result)
