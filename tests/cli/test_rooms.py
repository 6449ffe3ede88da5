"""Agents and their human at the command line."""

import json
import re
import shlex
from pathlib import Path

from support.shell import ROOT, eventually, python

API, WEB = {"TWINRAIL_AGENT": "api"}, {"TWINRAIL_AGENT": "web"}


def test_the_commands_of_the_guide_run(shell, monkeypatch):
    monkeypatch.chdir(shell.home)
    (shell.home / "schema.sql").write_text("create table carts (id int);")
    shell.join("HUB")
    guide = (ROOT / "docs" / "how-to" / "talk-to-agents.md").read_text("utf-8")
    blocks = re.findall(r"^```console\n(.*?)^```", guide, re.M | re.S)
    lines = [line[2:] for block in blocks for line in block.splitlines() if line.startswith("$ ")]
    assert len(lines) > 20
    for line in lines:
        words = shlex.split(line, comments=True)
        start = words.index("twinrail")
        words = [shell.json("HUB", "forms")[0]["id"] if word == "FORM" else word for word in words]
        run = shell("HUB", *words[start + 1 :], env=dict(word.split("=") for word in words[:start]))
        assert run.code == 0, (line, run)


def test_a_waiting_agent_hears_a_stop_and_a_refusal_carries_its_facts(shell):
    shell.join("HUB", "LAPTOP")
    shell.json("LAPTOP", "join", env=WEB)
    watcher = shell.start("LAPTOP", "watch", "--json", env=WEB)
    eventually(lambda: shell.json("HUB", "ping", "web")["state"] == "idle")
    shell.json("HUB", "stop", "wrong", "branch")
    assert [x["kind"] for x in json.loads(watcher.communicate(timeout=30)[0])] == ["stop"]
    refused = shell("LAPTOP", "send", "HUB", "hello", "--json", env=WEB)
    assert (refused.code, json.loads(refused.out)["reason"]) == (1, "wrong branch")
    assert shell("LAPTOP", "resume", env=WEB).code == 1


def test_a_waiting_machine_wakes_for_the_board_and_for_a_file(shell):
    shell.join("HUB", "LAPTOP")
    watcher = shell.start("HUB", "watch")
    (shell.bus / "inbox-HUB__from-PHONE.md").write_text("call me\n")
    assert b"PHONE (unverified)" in watcher.communicate(timeout=30)[0]
    shell.json("HUB", "handoff", __file__, "LAPTOP")
    assert Path(shell.json("LAPTOP", "watch")[0]["file"]).read_bytes() == Path(__file__).read_bytes()


def test_the_human_answers_in_plain_words(shell):
    shell.join("HUB")
    fields = '[{"name": "steps", "type": "checkbox", "options": ["a, b", "c"]}, {"name": "why", "type": "text"}]'
    form = shell.json("HUB", "ask", "How?", "--fields", fields, env=API)
    assert shell("HUB", "answer", form["id"], "stpes=c").code == 2
    answered = shell.json("HUB", "answer", form["id"], "steps=a, b", "steps=c", "why=it", "is", "safe")
    assert answered["answers"] == {"steps": ["a, b", "c"], "why": "it is safe"}
    form = shell.json("HUB", "ask", "Which?", "--option", "red, dark", "--option", "blue", env=API)
    assert shell.json("HUB", "answer", form["id"], "Red,", "dark")["answers"] == {"answer": "red, dark"}


def test_a_fresh_agent_starts_only_from_local_settings_and_for_a_trusted_machine(shell):
    shell.join("HUB", "LAPTOP", "NAS")
    command = python("import os, sys; print(os.environ['TWINRAIL_AGENT'], os.listdir(), sys.stdin.read())")
    (shell.home / "project").mkdir()
    (shell.home / "project" / "here").touch()
    add = ("launcher", "add", "helper", "--exec", command, "--trust", "HUB,LAPTOP", "--project", shell.home / "project")
    assert shell("LAPTOP", *add, env=WEB).code == 1
    shell.json("LAPTOP", *add)
    jobs = [
        shell.json(sender, "task", "LAPTOP", "review it", "--new", name)["id"]
        for sender, name in (("HUB", "helper"), ("NAS", "helper"), ("HUB", "sh"))
    ]
    assert (
        shell.json("LAPTOP", "work", "--once", "--exec", command, "--trust", "ALL", env={"TWINRAIL_AGENT": "helper"})
        == []
    )
    shell.json("LAPTOP", "tick")
    result = eventually(lambda: shell.json("HUB", "status", jobs[0])["result"])
    assert re.fullmatch(r"helper-[0-9a-f]{8} \['here'\] review it", result["text"])
    assert [shell.json("HUB", "status", job)["status"] for job in jobs[1:]] == ["unavailable"] * 2
    assert "launcher add" in shell("LAPTOP", "task", "--new", "hepler", "a slip").err
    local = shell.json("LAPTOP", "task", "--new", "helper", "and this", "--wait", "--timeout", 60)
    assert local["result"]["text"].split()[0] != result["text"].split()[0]
