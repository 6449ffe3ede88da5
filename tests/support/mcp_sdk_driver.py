"""Runs under the official MCP SDK's own interpreter: one client, ordered about in JSON lines on standard input."""

import asyncio
import json
import sys

import httpx2
from mcp.client.streamable_http import streamable_http_client

from mcp import Client, StdioServerParameters


def report(**fields):
    print(json.dumps(fields), flush=True)


async def carry_out(client, order):
    try:
        result = await (client.call_tool(order["tool"], order["arguments"]) if order["tool"] else client.list_tools())
        report(n=order["n"], result=result.model_dump(mode="json", by_alias=True, exclude_unset=True))
    except asyncio.CancelledError:
        report(n=order["n"], error="cancelled")
    except Exception as error:
        report(n=order["n"], error=repr(error))


async def main(mode, server):
    if "url" in server:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {server['token']}"}, timeout=90, trust_env=False)
        target = streamable_http_client(server["url"], http_client=http)
    else:
        target = StdioServerParameters(**server)
    async with Client(target, mode=mode) as client:
        report(n=0, result=client.protocol_version)
        running = {}
        while line := await asyncio.to_thread(sys.stdin.readline):
            order = json.loads(line)
            if "cancel" in order:
                running[order["cancel"]].cancel()
            else:
                running[order["n"]] = asyncio.create_task(carry_out(client, order))


asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
