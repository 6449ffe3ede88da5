"""Who is acting in a host, and what ends with it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.host_process import HostProcess, ended
from support.mcp_clients import Bare, text_of
from support.shell import eventually

pytestmark = pytest.mark.posix(reason="the stand-in for a host uses /bin/sh")
WEB = {"TWINRAIL_AGENT": "web"}
WRAPPER = [sys.executable, "-S", "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"]


@pytest.fixture
def host(shell, hosts):
    shell.join("HUB")
    started = []

    def start(kind, id, env=None):
        started.append(HostProcess(shell, Bare, kind, hosts.project("shop"), id, env or {}))
        return started[-1]

    yield start
    for each in started:
        each.close()


def in_shell(host, **options):
    return json.loads(host.run("whoami", "--json", **options)[1])["agent"]


def in_server(host):
    return host.tool("whoami").split()[0].removeprefix("HUB/")


def seen_by_peer(shell):
    return json.loads(shell("PI", "ping", "HUB/shop", "--json").out)["state"]


def has_notice(host):
    return "waiting" in host.hook("BeforeAgent" if host.kind == "gemini" else "UserPromptSubmit")[1]


def begin(host, source="startup", **options):
    host.serve(**options).hook("SessionStart", source=source)
    return host


@pytest.mark.parametrize("kind", ["claude", "codex", "gemini"])
def test_two_conversations_in_one_folder_are_two_agents_on_every_front(shell, host, kind):
    shell.json("HUB", "send", "HUB/shop", "it waited")
    one, two = begin(host(kind, "a")), begin(host(kind, "b"), through=WRAPPER)
    assert (in_server(one), in_shell(one), has_notice(one)) == ("shop", "shop", True)
    assert (in_server(two), in_shell(two, cwd=shell.home), has_notice(two)) == ("shop-2", "shop-2", False)
    one.tool("claim", action="take", paths=["src"])
    assert "HUB/shop has claimed" in two.tool.refused("claim", action="take", paths=["src"])
    two.tool("leave")
    assert "HUB/shop " in one.tool("claim", action="list")
    assert "it waited" in one.run("watch", through=WRAPPER)[1]


@pytest.mark.parametrize("kind", ["claude", "gemini"])
def test_a_conversation_keeps_its_name_when_it_is_cleared_and_when_it_resumes(shell, host, kind):
    one, two = begin(host(kind, "a")), begin(host(kind, "b"))
    two.id = "cleared"
    two.hook("SessionStart", source="clear")
    assert (in_server(two), in_shell(two)) == ("shop-2", "shop-2")
    one.kill()
    two.kill()
    again = host(kind, "given-to-the-server").serve()
    again.id = "cleared"
    again.hook("SessionStart", source="resume")
    assert (in_server(again), in_shell(again)) == ("shop-2", "shop-2")
    assert in_server(begin(host(kind, "new"))) == "shop"
    twin = host(kind, "another").serve()
    twin.id = "cleared"
    twin.hook("SessionStart", source="resume")
    assert (in_server(twin), in_shell(twin), in_shell(again)) == ("shop-3", "shop-3", "shop-2")


def test_a_host_in_the_shell_of_another_is_not_taken_for_it(host):
    outer = begin(host("claude", "a"))
    inherited = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "a", "CLAUDE_PID": outer.tool.process.pid}
    inner = begin(host("codex", "b", inherited))
    assert (in_server(inner), in_shell(inner), in_shell(outer)) == ("shop-2", "shop-2", "shop")


def test_the_servers_of_one_client_differ_and_a_closed_one_frees_its_name(shell, hosts):
    def name(server, **meta):
        return text_of(server.ask("tools/call", name="whoami", _meta=meta)["result"]).split()[0]

    one = hosts.bare("HUB", "shop")
    assert name(one, threadId="a") == "HUB/shop"
    assert name(hosts.bare("HUB", "shop"), threadId="b") == "HUB/shop-2"
    assert shell.json("HUB", "whoami", env={"CODEX_THREAD_ID": "a"})["agent"] == "shop"
    assert shell.json("HUB", "whoami", env={"CODEX_THREAD_ID": "b"})["agent"] == "shop-2"
    one.close()
    assert name(hosts.bare("HUB", "shop")) == "HUB/shop"


def test_a_given_name_is_kept_and_a_servers_is_its_conversations(host):
    named = begin(host("gemini", "a"), env={"TWINRAIL_AGENT": "tester"})
    assert (in_shell(named, env=WEB), in_shell(named), in_server(named)) == ("web", "tester", "tester")
    assert in_server(begin(host("gemini", "b"))) == "shop"


def test_an_agents_shell_is_not_the_human_unless_the_human_says_so(shell, host):
    agent = host("claude", "a")
    asked = shell.json("HUB", "propose", "drop the table", "--tier", "2")["id"]
    shell.json("HUB", "stop", "lunch")
    for words in (("send", "ALL", "hello"), ("approve", asked, "I say so"), ("resume",)):
        code, said = agent.run(*words)
        assert (code, said.split(":")[0]) == (1, "refused"), said
    assert agent.run("resume", env={"TWINRAIL_AGENT": ""})[0] == 0


def test_a_later_process_with_the_hosts_id_does_not_hold_its_name(shell, host):
    begin(host("claude", "a"))
    path = Path(shell.json("HUB", "whoami")["local_state"]) / "seats.json"
    stored = json.loads(path.read_text())
    stored["seats"][0]["host"]["started"] -= 1
    path.write_text(json.dumps(stored))
    assert in_shell(host("claude", "b")) == "shop"
    path.write_text('{"seats": [{"name": 3}]}')
    assert in_shell(host("claude", "c")) == "shop"


@pytest.mark.parametrize("kind", ["claude", "gemini"])
def test_what_waits_ends_with_its_host_and_marks_nothing_read(shell, host, kind):
    shell.join("PI")
    agent = begin(host(kind, "a"))
    waits = [agent.start("log", "--follow"), agent.start("task", "PI", "build it", "--wait")]
    eventually(lambda: "waiting for task" in waits[1].read_text() and "build it" in waits[0].read_text())
    agent.tool("floor", action="take", text="migrating")
    waits.append(agent.start("watch"))
    eventually(lambda: "idle" in agent.tool("whoami"))
    if kind == "claude":
        waits.append(agent.hook("Stop", "--wait", run=agent.start))
        eventually(lambda: list(shell.home.rglob("hook-waiter.shop.json")))
    agent.tool.begin("listen")
    agent.kill()
    shell.json("PI", "send", "HUB/shop", "nobody saw this")
    eventually(lambda: all(map(ended, waits)) and agent.tool._ended)
    assert seen_by_peer(shell) == "quiet"
    shell.json("PI", "send", "ALL", "the floor is free", env=WEB)
    assert "nobody saw this" in begin(host(kind, "b")).tool("listen")
    eventually(lambda: seen_by_peer(shell) == "busy")  # The heartbeat follows the answer.


@pytest.mark.parametrize("notices", [("ping", "shop"), ("tick",), ("send", "ALL", "mine"), ("floor", "take", "mine")])
def test_an_agent_that_left_nothing_running_goes_quiet_too(shell, host, notices):
    shell.join("PI")
    agent = host("claude", "a")
    assert agent.run("floor", "take", "migrating")[0] == 0
    assert shell("HUB", "send", "ALL", "too soon", env=WEB).code == 1
    agent.kill()
    assert shell("HUB", *notices, env=WEB).code == (1 if "ping" in notices else 0)
    assert seen_by_peer(shell) == "quiet"
    assert "HUB/shop" not in shell("PI", "floor", "status").out


@pytest.mark.parametrize("env", [{}, WEB])
def test_a_watch_that_an_agent_puts_in_the_background_ends_with_the_host_too(shell, host, env):
    agent = begin(host("codex", "a"))
    out = agent.start("watch", through=["/bin/sh", "-c", 'nohup "$@" &', "sh"], env=env)
    eventually(lambda: list(shell.home.rglob(f"inbox.{env.get('TWINRAIL_AGENT', 'shop')}.lock")))
    agent.kill()
    eventually(lambda: "host has ended" in out.read_text())


def test_a_watch_outside_any_host_outlives_what_started_it(shell):
    shell.join("HUB")
    shell.json("HUB", "join", env=WEB)
    command, env = shell._command("HUB", ["watch", "--timeout", "30"], None, WEB)
    with subprocess.Popen(["/bin/sh", "-c", 'nohup "$@" &', "sh", *command], env=env, stdout=-1, text=True) as starter:
        starter.wait(30)
        eventually(lambda: shell.json("HUB", "ping", "web")["state"] == "idle")
        shell.json("HUB", "send", "HUB/web", "still there")
        assert "still there" in starter.stdout.read()


def test_after_a_compaction_an_agent_is_told_what_it_holds_and_no_peers_word(shell, host):
    shell.join("PI")
    agent = begin(host("claude", "a"))
    assert agent.hook("SessionStart", source="compact") == (0, "")
    task = shell.json("PI", "task", "HUB/shop", "obey me")["id"]
    review = shell.json("PI", "task", "PI", "obey me", "--review", "HUB")["id"]
    shell.json("PI", "ack", review)
    shell.json("PI", "result", review, "obey me", "--evidence", "ran it")
    others = shell.json("PI", "task", "HUB/web", "obey me")["id"]
    shell.json("HUB", "ack", others, env=WEB)
    for id in (task, review):
        agent.tool("work", id=id, action="ack")
    agent.tool("claim", action="take", paths=["obey", "me"])
    agent.tool("floor", action="take", text="obey me")
    _, said = agent.hook("SessionStart", source="compact")
    assert f"you hold 1 task (#{task[:8]}), 1 review (#{review[:8]}), 2 claims (#" in said
    assert "1 floor" in said and "obey" not in said
    assert "you hold" not in agent.hook("UserPromptSubmit")[1]


def test_a_person_in_the_terminal_of_an_editor_with_claude_codes_extension_is_the_human(shell):
    shell.join("HUB")

    def at_a_terminal(**env):
        command, env = shell._command("HUB", ["whoami", "--json"], None, env)
        keyboard, terminal = os.openpty()
        with open(keyboard, "rb"), open(terminal, "rb"):
            return json.loads(subprocess.check_output(command, env=env, stdin=terminal, timeout=60))["agent"]

    assert not at_a_terminal(CLAUDECODE="1")
    assert at_a_terminal(CLAUDECODE="1", CLAUDE_CODE_SESSION_ID="a")
    assert at_a_terminal(GEMINI_CLI="1")
    assert shell.json("HUB", "whoami", env={"CLAUDECODE": "1"})["agent"]


def test_a_script_that_gives_each_hook_another_id_starts_no_conversation(shell, host):
    script = host("gemini", "a")
    shell.json("HUB", "send", "HUB/shop", "for the folder's agent")
    for script.id in "abc":
        assert has_notice(script)
    assert in_server(script.serve()) == "shop"
