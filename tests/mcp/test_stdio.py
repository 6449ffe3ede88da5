import json
import subprocess
import sys

import pytest

from support.mcp_clients import MODERN, text_of
from support.shell import Run, eventually


def meta(version):
    return {"_meta": {"io.modelcontextprotocol/protocolVersion": version}}


def call(number, tool, **arguments):
    message = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    return json.dumps(message).encode() + b"\n"


def unread(shell, agent="api"):
    return [each["text"] for each in shell.json("HUB", "read", "--peek", env={"TWINRAIL_AGENT": agent})]


def test_each_revision_is_answered_in_its_own_way(hosts):
    api = hosts.bare("HUB", "api")
    for offer in ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"):
        assert api.ask("initialize", protocolVersion=offer)["result"]["protocolVersion"] == offer
    assert api.ask("initialize", protocolVersion=MODERN)["result"]["protocolVersion"] == "2025-11-25"
    assert api.ask("ping")["result"] == {}
    assert api.ask("server/discover", **meta(MODERN))["result"]["supportedVersions"] == [MODERN]
    listing = api.ask("tools/list", **meta(MODERN))
    assert (listing["result"]["resultType"], listing["result"]["ttlMs"]) == ("complete", 0)
    assert len(json.dumps(listing)) <= 6000
    error = api.ask("tools/list", **meta("2099-01-01"))["error"]
    assert (error["code"], error["data"]["requested"], MODERN in error["data"]["supported"]) == (
        -32022,
        "2099-01-01",
        True,
    )
    assert api.ask("resources/list")["error"]["code"] == -32601


def test_bad_lines_are_answered_and_the_server_goes_on(hosts):
    api = hosts.bare("HUB", "api")
    for line in (
        b"{nope",
        b"\xff\xfe",
        b"[" * 100_000,
        b"x" * 5_000_000,
        b"[]",
        b"7",
        b"",
        b'{"jsonrpc":"2.0","method":"x"}',
    ):
        api.write(line + b"\r\n")
    api.write(b'\xef\xbb\xbf{"jsonrpc": "2.0", "id": "last", "method": "ping"}\r\n')
    assert api.reply("last")["result"] == {}
    assert [each["error"]["code"] for each in api.heard[:-1]] == [-32700] * 3 + [-32600] * 3


def test_a_batch_gets_one_reply_and_cannot_take_mail(shell, hosts):
    shell.json("HUB", "send", "HUB/api", "hello")
    api = hosts.bare("HUB", "api")
    api.write([json.loads(call(1, "whoami")), {"jsonrpc": "2.0", "method": "x"}, json.loads(call(2, "listen")), 5])
    ((first, second, third),) = eventually(lambda: api.heard)
    assert "HUB/api" in text_of(first["result"]) and second["result"]["isError"] and third["error"]["code"] == -32600
    assert unread(shell) == ["hello"]


def test_a_waiting_listen_holds_up_nothing_and_a_cancelled_one_takes_nothing(shell, hosts):
    api, web = hosts.bare("HUB", "api"), hosts.bare("HUB", "web")
    api("join")
    waiting = api.begin("listen")
    assert "HUB/api" in api("peers") and not api.replies(waiting)
    api.cancel(waiting)
    api.ask("ping")
    web("say", to="api", text="one")
    assert api.close() == 0
    assert not api.replies(waiting) and unread(shell) == ["one"]


def test_too_many_waiting_calls_are_refused_and_each_message_is_shown_once(shell, hosts):
    api = hosts.bare("HUB", "api")
    waiting = [api.begin("listen") for _ in range(9)]
    (refusal,) = eventually(lambda: api.heard)  # A slow call lets the next by, so any one may come ninth.
    assert refusal["result"]["isError"] and text_of(refusal["result"]).startswith("busy:")
    waiting.remove(refusal["id"])
    shell.json("HUB", "send", "HUB/api", "one")
    eventually(lambda: not unread(shell))
    assert api.close() == 0
    assert sum(len(api.replies(number)) for number in waiting) == 1


def test_mail_stays_unread_when_the_host_has_stopped_reading(shell, hosts):
    shell.json("HUB", "send", "HUB/api", "one")
    command, options = hosts.server("HUB", "api")
    with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1, **options) as server:
        server.stdout.close()
        server.stdin.write(call(1, "listen"))
        server.stdin.flush()
        server.stdin.write(call(2, "note", text="still here"))
        server.stdin.flush()
        eventually(lambda: shell.json("HUB", "notes"))
        server.stdin.close()
        assert (server.wait(40), server.stderr.read()) == (0, b"")
    assert unread(shell) == ["one"]


def test_piped_calls_take_effect_in_order_and_are_all_answered(shell):
    lines = b"".join(call(n, "note", text=f"step {n}") for n in range(8))
    # After this long a slow call lets the next by.
    code = "from twinrail.mcp import stdio; stdio._TURN_WAIT_S = 60; from twinrail.cli.main import run; run()"
    command = [sys.executable, "-S", "-c", code, "mcp"]
    env = {**shell.env, "MACHINE_KEY": "HUB", "TWINRAIL_AGENT": "api"}
    run = Run(subprocess.run(command, env=env, input=lines, capture_output=True, timeout=60))
    assert [json.loads(line)["id"] for line in run.out.splitlines()] == list(range(8))
    assert [each["text"] for each in shell.json("HUB", "notes")] == [f"step {n}" for n in range(8)]


@pytest.mark.parametrize(
    ("folder", "env", "name"),
    [("My App (old)", {}, "my-app-old"), ("api", {"TWINRAIL_AGENT": "Tester"}, "tester"), ("項目", {}, "agent-")],
)
def test_the_name_comes_from_the_environment_or_the_folder_and_survives_a_restart(hosts, folder, env, name):
    first = hosts.bare("HUB", folder, env=env)
    said = first("join").split(".")[0]
    assert said.startswith(f"You are HUB/{name}")
    assert "no argument 'agent'" in first.refused("join", agent="other")
    first.close()
    again = hosts.bare("HUB", folder, env=env)("whoami")
    assert again.split()[0] == said.split()[-1] and folder in again and "code" not in again
