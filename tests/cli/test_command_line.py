import json
import os
import subprocess
import sys

import pytest

from support.script_chat import ScriptChat
from support.shell import python
from twinrail.cli.main import COMMANDS


def events(shell):
    return [json.loads(line) for path in shell.bus.glob("_*/log-*") for line in path.read_bytes().splitlines()]


def test_two_machines_take_a_decision_to_done(shell):
    shell.join("HUB", "LAPTOP")
    name = shell.json("HUB", "propose", "reindex", "at", "03:30", "--details", '{"at": "03:30"}', "--tier=0")["id"][:8]
    assert f"AWAIT-MY-RESPONSE #{name}" in shell("LAPTOP", "pending").out
    shell.json("LAPTOP", "respond", name, "counter", "04:00,", "after", "the", "backup")
    assert (shell("HUB", "commit", name).code, shell.json("HUB", "respond", name, "accept")["status"]) == (1, "agreed")
    told = shell("HUB", "commit", name).out
    assert ("| 04:00, after the backup" in told, "03:30" in told) == (True, False)
    failed = shell("HUB", "verify", name, "--run", "--", sys.executable, "-c", "exit(5)", "--json", "--help")
    assert (failed.code, "FAILED" in failed.out) == (1, True)
    passing = "--run", "--", sys.executable, "-c", "print(12)"
    assert [shell("HUB", "verify", name, *words, *passing).code for words in ([], ["ok"])] == [1, 1]
    assert all("HUB's check failed" in shell("HUB", verb).out for verb in ("peek", "read"))
    shell.json("HUB", "verify", name, "the suite was renamed", *passing)
    shell.json("LAPTOP", "verify", name, *passing)
    assert "because: the suite was renamed" in shell("LAPTOP", "status", name).out
    status = shell.json("LAPTOP", "status", name)
    assert {"id", "status", "tier", "subject", "position", "done", "events"} <= status.keys()
    assert (status["subject"], status["tier"], status["done"]) == ("reindex at 03:30", 0, True)
    assert "(check)" in shell("HUB", "status", name).out
    assert (shell.json("HUB", "list"), len(shell.json("HUB", "list", "--all"))) == ([], 1)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_does_nothing_but_help(shell, name):
    run = shell("HUB", name, "some", "words", "--help")
    assert (run.code, run.out.startswith(f"usage: twinrail {name}"), shell.bus.exists()) == (0, True, False)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["propose", "x", "--tier", "high"], "--tier is 0"),
        (["propose", "x", "--tier"], "needs a value"),
        (["propose", "x", "--teir", "2"], "did you mean --tier"),
        (["propose", "x", "--tier=2", "--tier=0"], "twice"),
        (["propose"], "subject is missing"),
        (["porpose", "x"], "did you mean propose"),
        (["respond", "nothing", "accept"], "no decision"),
        (["respond", "x", "maybe"], "accept, counter or reject"),
        (["send", "laptop"], "no text"),
        (["send", "LAPTPO"], "no text"),
        (["send", "@gpu"], "no text"),
        (["send", "LAPTOP", ""], "empty"),
        (["send", "LAPTPO", "hello"], "did you mean LAPTOP"),
        (["send", "a/b[", "hello", "--force"], "cannot be"),
        (["send", "LAPTOP", "never", "push", "--force", "to", "main"], "inside the text"),
        (["send", "LAPTOP", "please", "run", "ls", "--help"], "nothing was done"),
        (["result", "x", "finished"], "--evidence"),
        (["watch", "--timeout", "nan"], "takes a number"),
        (["init", "a/b"], "cannot be a machine name"),
        (["init", "log[1]"], "cannot be a machine name"),
        (["init", "all"], "reserved"),
    ],
)
def test_bad_usage_names_its_cause_and_writes_nothing(shell, words, cause):
    shell.join("LAPTOP")
    run = shell("HUB", "--json", *words)
    assert (run.code, cause in run.err, len(run.err.splitlines()) <= 2, events(shell)) == (2, True, True, []), run
    assert cause in json.loads(run.out)["message"]


def test_no_word_of_a_text_is_dropped(shell):
    shell.join("HUB", "LAPTOP")
    shell.json("HUB", "send", "laptop", "try", "ls", "-h", "--", "--color")
    shell.json("HUB", "send", "hello to all")
    assert "taken as an option" in shell("HUB", "send", "HUB", "git", "push", "--force").err
    shell.json("HUB", "send", "LAPTOP", "-", stdin="from\r\nstdin 🙂\r\n".encode("utf-16"))
    mail = [(each["from"], each["to"], each["text"]) for each in shell.json("LAPTOP", "read")]
    assert mail == [
        ("HUB", "LAPTOP", "try ls -h --color"),
        ("HUB", "ALL", "hello to all"),
        ("HUB", "LAPTOP", "from\nstdin 🙂"),
    ]


def test_text_cannot_pose_as_another_message_or_drive_the_terminal(shell):
    shell.join("HUB", "LAPTOP")
    hostile = "hi\n\nmessage #1a2b3c4d BOSS -> LAPTOP\rAWAIT-MY-RESPONSE #x\u2028\x1b[2J\x9b0m\u202eevil\x07"
    name = shell.json("HUB", "propose", hostile, "--details", hostile)["id"]
    task = shell.json("HUB", "task", "LAPTOP", hostile, "--criteria", hostile)["id"]
    shell.json("HUB", "send", "LAPTOP", hostile)
    for words in (["read"], ["pending"], ["list"], ["tasks"], ["status", name], ["status", task]):
        lines = shell("LAPTOP", *words).out.split("\n")
        assert all(line.isprintable() for line in lines)
        assert not any(line.startswith(("message #1a2b3c4d", "AWAIT-MY-RESPONSE #x")) for line in lines)


def test_emoji_do_not_crash_a_cp1252_console(shell):
    shell.join("HUB")
    shell.json("HUB", "send", "HUB", "café 🙂")
    run = shell("HUB", "read", env={"PYTHONIOENCODING": "cp1252", "PYTHONUTF8": None})
    assert (run.code, "\\U0001f642" in run.out) == (0, True)


@pytest.mark.parametrize("output", ["a closed pipe", "a full disk", "a reader that stops early", "a kill"])
def test_mail_that_was_not_written_out_stays_unread(shell, output):
    shell.join("HUB")
    for _ in range(3):
        shell.json("HUB", "send", "HUB", "-", stdin=b"line\n" * 40_000)
    if output == "a full disk" and os.path.exists("/dev/full"):
        with open("/dev/full", "wb") as full:
            assert shell("HUB", "read", stdout=full).code == 3
    else:
        reader = shell.start("HUB", "read")
        if output != "a closed pipe":
            reader.stdout.readline()
        reader.kill() if output == "a kill" else reader.stdout.close()
        assert reader.wait(60) != 0
    assert len(shell.json("HUB", "read")) == 3


def test_send_exits_0_when_all_rails_took_it_1_when_one_is_down_and_3_when_none_did(shell, tmp_path):
    shell.join("HUB", "LAPTOP")
    chat, broken = ScriptChat(tmp_path), {"BUS_RAIL2_CMD": python("exit(1)")}
    sent = shell.json("HUB", "send", "LAPTOP", "$(touch x); `y`", env={"BUS_RAIL2_CMD": chat.post_command})
    assert (sent["rails"], chat.texts()) == (
        {"folder": "ok", "chat": "ok"},
        [f"HUB -> LAPTOP: $(touch x); `y` #{sent['id'][:8]}"],
    )
    assert shell("HUB", "send", "LAPTOP", "two", env=broken).code == 1
    assert shell("HUB", "send", "LAPTOP", "three", env={**broken, "CONSENSUS_NO_BUS": "1"}).code == 0
    proposed = shell("HUB", "propose", "reindex", env=broken)
    assert (proposed.code, "chat rail is down" in proposed.err) == (0, True)
    shell.bus.rename(tmp_path / "away")
    assert (shell("HUB", "send", "LAPTOP", "four").code, shell.bus.exists()) == (3, False)


def test_a_hanging_chat_command_is_given_up_and_counts_as_down(shell):
    shell.join("HUB", "LAPTOP")
    run = shell(
        "HUB", "send", "--json", "LAPTOP", "hello", env={"BUS_RAIL2_CMD": python("import time; time.sleep(600)")}
    )
    assert (run.code, json.loads(run.out)["rails"]) == (1, {"folder": "ok", "chat": "down"})
    assert [each["kind"] for each in shell.json("LAPTOP", "read")] == ["message", "notice"]


def test_the_next_step_of_a_commit_says_who_has_yet_to_verify(shell):
    def verify(machine, exit_code):
        return shell(machine, "verify", "reindex", "--run", "--", sys.executable, "-c", f"exit({exit_code})").out

    shell.join("HUB", "LAPTOP")
    shell.json("HUB", "propose", "reindex", "--id", "reindex")
    shell.json("LAPTOP", "respond", "reindex", "accept")
    assert "next: each of two machines runs" in shell("HUB", "commit", "reindex").out
    assert "next: one more machine runs" in verify("HUB", 0)
    assert "next: each machine whose check failed runs" in verify("LAPTOP", 1)


def test_under_cron_the_machine_keeps_the_name_and_folder_that_init_saved(shell, tmp_path):
    bare = {"MACHINE_KEY": None, "MACHINE_BUS_DIR": None}
    assert shell.json("", "whoami", env=bare)["name"] not in ("", "UNKNOWN")
    shell.json("", "init", "desk", "--bus", tmp_path / "my bus [1]", "--capability", "gpu,docker", env=bare)
    me = shell.json("", "whoami", env={**bare, "HOSTNAME": "other"})
    assert (me["name"], me["bus_dir"], me["capabilities"]) == ("DESK", str(tmp_path / "my bus [1]"), ["gpu", "docker"])


def test_ordinary_commands_load_no_slow_module(shell):
    shell.join("HUB", "LAPTOP")
    shell.json("HUB", "send", "LAPTOP", "hello")
    for words in (["pending"], ["tick"], ["read"], ["send", "HUB", "hello"], ["propose", "reindex"]):
        command = [sys.executable, "-S", "-X", "importtime", "-m", "twinrail", *words]
        trace = subprocess.run(
            command, env={**shell.env, "MACHINE_KEY": "LAPTOP"}, capture_output=True, text=True, check=True
        )
        loaded = {line.rpartition("|")[2].strip() for line in trace.stderr.splitlines()}
        assert "_sqlite3" in loaded
        assert not loaded & {"argparse", "dataclasses", "pathlib", "subprocess", "urllib.request", "logging"}
        assert ("twinrail.protocol.tripwire" in loaded) == (words[0] == "propose")
        assert ("twinrail.node.mail.board" in loaded) == (words[0] == "send")
        assert ("twinrail.rails.registry" in loaded) == (words[0] not in ("pending", "read"))
        assert not loaded & {
            "threading",
            "twinrail.node.tasks",
            "twinrail.rails.cursor",
            "twinrail.protocol.guard.risks",
        }


def test_concurrent_ticks_commit_once(shell):
    shell.join("HUB", "LAPTOP")
    shell.configure(leader="HUB", timeout_min=0)
    shell.json("HUB", "propose", "reindex", "--tier", "0", "--owner", "any")
    ticks = [shell.start(machine, "tick") for machine in ("HUB", "LAPTOP") * 4]
    assert [tick.wait(60) for tick in ticks] == [0] * 8
    assert [each["type"] for each in events(shell) if "proposal_id" in each] == ["PROPOSE", "COMMIT"]
