"""A hook that ends early, and the one that the server answers, say what the full hook would."""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import nullcontext

import pytest

from support.shell import eventually
from twinrail.hosts import hook_io
from twinrail.hosts.hooks import Hooks, ServedHook
from twinrail.hosts.quiet import gist
from twinrail.hosts.table import CLAUDE, HOSTS
from twinrail.system import looks
from twinrail.system.files import Files, looking

AFTER_A_TOOL = {"hook_event_name": "PostToolUse", "session_id": "c1"}


@pytest.mark.parametrize("seed", range(2))
def test_a_look_that_holds_hides_no_news(fleet, seed, monkeypatch):
    monkeypatch.setattr(looks, "_TICK_S", 0.0)
    hub, pi = fleet("HUB", "PI")
    dice, agent, event = random.Random(seed), fleet.node("HUB", agent="api"), hook_io.parse(CLAUDE, _json())
    agent.join()

    def board():
        with (hub.folder / "inbox-HUB__PI.md").open("a") as file:
            file.write(f"\n## MSG 2026-01-01T00:00:00Z from PI\nnumber {dice.random()}\n")

    def hear():
        fleet.sync()

    steps = [
        *(hear, hear, board, agent.read, lambda: agent.read(pending=True), lambda: agent.set_activity("idle")),
        lambda: pi.send("HUB/api", f"number {dice.random()}"),
        lambda: hub.send("HUB/api", f"number {dice.random()}"),
        lambda: pi.propose(f"keep {dice.randrange(10**6)} builds"),
        lambda: pi.task("HUB/api", "second", after=[pi.task("HUB/api", f"first {dice.random()}").id]),
        lambda: (hub.stop("lunch"), ask(), hub.resume()),
    ]
    last, answers = looks.Look(0.0, 0.0), []

    def ask():
        nonlocal last
        for _ in range(3):
            held = not last.has_changed() and fleet.now_s < last.until_s
            with looking(60) as look:
                notice = Hooks(agent).notice_for(event)
            assert not (held and notice)
            assert not (held and look.has_changed()), "the full hook had something to write"
            answers.append((held, bool(notice)))
            last = looks.Look(0.0, 0.0) if notice else look

    for _ in range(25):
        dice.choice(steps)()
        ask()
    assert answers.count((True, False)) > 10 and answers.count((False, True)) > 1


def _json(**more):
    return json.dumps({**AFTER_A_TOOL, **more}).encode()


def _settled_look(path):
    def look():
        with looking(60) as made:
            Files().read(str(path), 0, 9)
        return made.holds() and made

    return eventually(look)


def test_a_file_that_is_swapped_with_its_size_and_time_kept_shows(tmp_path):
    path, other = tmp_path / "shard", tmp_path / "other"
    path.write_text("one")
    look = _settled_look(path)
    other.write_text("two")
    os.utime(other, ns=(0, path.stat().st_mtime_ns))
    other.replace(path)
    assert not look.holds()


def test_a_file_that_could_change_again_under_the_same_stamp_is_not_trusted(tmp_path, monkeypatch):
    path, second = tmp_path / "shard", 1_700_000_000
    monkeypatch.setattr(time, "time", lambda: second + 1.5)
    path.write_text("one")
    os.utime(path, (second, second))
    with looking(60) as look:
        Files().read(str(path), 0, 9)
    assert not look.holds() and not look.has_changed()


def test_the_gist_holds_each_field_that_a_host_is_read_by():
    for host in HOSTS.values():
        given = dict.fromkeys((host.input.conversation, host.input.folder, host.input.continued), "x")
        assert gist(json.dumps(given).encode()) == given


def test_a_hook_with_nothing_new_loads_no_node_until_mail_or_a_variable_comes(shell, tmp_path, spy):
    shell.join("HUB")
    code = spy("twinrail.protocol.errors")  # Any part of the protocol loads it.

    def hook(**more):
        env = {**shell.env, "MACHINE_KEY": "HUB", "TWINRAIL_AGENT": "api", **more}
        command, given = [sys.executable, "-S", "-c", code, "hook"], _json(tool_response=random.random())
        done = subprocess.run(command, env=env, cwd=tmp_path, input=given, capture_output=True, check=True, timeout=60)
        return done.stdout + done.stderr

    eventually(lambda: not hook())
    assert hook(CONSENSUS_NO_BUS="1") == b"1" + os.linesep.encode()
    for record in shell.home.rglob("quiet/*"):
        record.write_text("[0, 1e99, 7]")
    assert hook().strip() == b"1"
    eventually(lambda: not hook())
    shell.json("HUB", "send", "HUB/api", "one")
    assert b"1 message is waiting" in hook()


def test_the_server_tells_of_each_message_once_and_not_to_a_subagent(fleet):
    (hub,) = fleet("HUB")
    agent = fleet.node("HUB", agent="api")
    hook = ServedHook(lambda: nullcontext((agent, [])))
    assert hook(AFTER_A_TOOL) == ""
    hub.send("HUB/api", "one")
    assert hook({**AFTER_A_TOOL, "agent_id": "helper"}) == ""
    assert "1 message is waiting" in hook({**AFTER_A_TOOL, "agent_id": ""})
    assert hook(AFTER_A_TOOL) == ""
    hub.send("HUB/api", "two")
    assert "2 messages are waiting" in hook({**AFTER_A_TOOL, "agent_id": "${agent_id}"})


def test_setup_puts_the_servers_hook_in_the_place_of_the_command_and_takes_it_out(shell, tmp_path):
    shell.join("HUB")
    path, own = tmp_path / ".claude/settings.json", {"hooks": [{"type": "mcp_tool", "server": "x", "tool": "hook"}]}
    path.parent.mkdir()
    old = {"hooks": [{"type": "command", "command": "twinrail hook || exit 1"}]}
    path.write_text(json.dumps({"hooks": {"PostToolUse": [old, own]}}))
    for _ in range(2):
        shell.json("HUB", "setup", "claude", "--project", tmp_path)
        kept, ours = json.loads(path.read_text())["hooks"]["PostToolUse"]
        assert kept == own and [(x["type"], x["server"]) for x in ours["hooks"]] == [("mcp_tool", "twinrail")]
    path.write_text(json.dumps({**json.loads(path.read_text()), "model": "mine"}))
    shell.json("HUB", "setup", "claude", "--project", tmp_path, "--undo")
    assert json.loads(path.read_text()) == {"hooks": {"PostToolUse": [own]}, "model": "mine"}
