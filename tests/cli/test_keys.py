"""Keys and the gate, as a person meets them at a terminal."""

import os
import select
import subprocess
import sys

import pytest

from support.keys import Person
from support.servers import find_program
from support.ssh_agent import ssh_agent

PASSPHRASE = "correct horse"
posix_only = pytest.mark.posix(reason="it needs a pseudo-terminal or a Unix socket")


@pytest.fixture
def waiting(shell, tmp_path):
    """A human whose key has a passphrase, and a decision that waits for them."""
    anna = Person(tmp_path, "anna", passphrase=PASSPHRASE)
    shell.join("HUB")
    shell.json("HUB", "keys", "add-human", "anna", anna.public)
    return anna, shell.json("HUB", "propose", "Pay the invoice", "--details", '{"eur": 120}')["id"]


def test_nothing_prompts_without_a_terminal(shell, waiting, tmp_path):
    anna, name = waiting
    askpass = tmp_path / "askpass"
    askpass.write_text(f"#!/bin/sh\necho {PASSPHRASE}\n")
    askpass.chmod(0o755)
    env = {"SSH_ASKPASS": askpass, "SSH_ASKPASS_REQUIRE": "force", "DISPLAY": ":none"}
    run = shell("HUB", "approve", name, "ours", "--key", anna.key, env=env, stdin=PASSPHRASE.encode())
    assert (run.code, "needs a terminal or ssh-agent" in run.err) == (2, True)
    assert (shell("HUB", "approve", name, "ours").code, len(shell.json("HUB", "asks"))) == (1, 1)


@posix_only
def test_at_a_terminal_the_position_is_shown_then_the_passphrase_is_asked_and_nobody_is_held_up(shell, waiting):
    anna, name = waiting
    ours, theirs = os.openpty()
    own_terminal = "import fcntl, termios, twinrail.cli.main as m; fcntl.ioctl(0, termios.TIOCSCTTY, 0); m.run()"
    command = [sys.executable, "-S", "-c", own_terminal]
    command += ["approve", name, "ours", "--key", str(anna.key)]
    env, streams = {**shell.env, "MACHINE_KEY": "HUB"}, dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, env=env, start_new_session=True, **streams) as process:
        try:
            shown = b""
            while b"passphrase" not in shown:
                assert select.select([ours], [], [], 60)[0], shown
                shown += os.read(ours, 4096)
            assert b"Pay the invoice" in shown and b'"eur": 120' in shown
            assert shell("HUB", "send", "ALL", "the lock is free").code == 0
            os.write(ours, PASSPHRASE.encode() + b"\n")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours), os.close(theirs)
    assert "approved by anna, signed" in shell("HUB", "status", name).out


@posix_only
def test_a_key_in_an_agent_signs_without_its_file(shell, tmp_path):
    anna = Person(tmp_path, "anna")
    shell.join("HUB")
    shell.json("HUB", "keys", "add-human", "anna", anna.public)
    name = shell.json("HUB", "propose", "Pay the invoice")["id"]
    with ssh_agent() as socket:
        env = {"SSH_AUTH_SOCK": socket}
        subprocess.run([find_program("ssh-add"), "-q", anna.key], env=env, check=True, timeout=60)
        anna.key.unlink()
        assert shell.json("HUB", "approve", name, "ours", "--key", anna.public, env=env)["answer"]["how"] == "signed"


@pytest.mark.parametrize("form", ["utf-16", "authorized_keys", "RFC4716"])
def test_a_public_key_is_read_as_people_save_it(shell, tmp_path, form):
    anna = Person(tmp_path, "anna")
    text = anna.public.read_text()
    exported = subprocess.run(["ssh-keygen", "-e", "-f", anna.public], capture_output=True, check=True).stdout
    saved = {"utf-16": text.replace("\n", "\r\n").encode("utf-16"), "authorized_keys": f"# me\nno-pty {text}".encode()}
    anna.public.write_bytes(saved.get(form, exported))
    assert shell.json("HUB", "keys", "add-human", "anna", anna.public)["humans"][0]["fingerprint"] == anna.fingerprint


def test_fleet_sign_makes_a_key_and_its_audit_exits_1_at_an_edit(shell):
    find_program("ssh-keygen")
    shell.join("HUB", "LAPTOP")

    def fleet_sign(*words):
        return shell("HUB", *words, program="fleet_sign.py")

    assert [fleet_sign(word).code for word in ("pub", "init", "init", "selftest")] == [1, 0, 0, 0]
    assert fleet_sign("pub").out == (shell.bus / "_engine/signers/HUB.pub").read_text()
    name = shell.json("HUB", "send", "LAPTOP", "hello")["id"]
    assert fleet_sign("audit").code == 0
    shard = shell.bus / "_messages/log-HUB.jsonl"
    shard.write_bytes(shard.read_bytes().replace(b"hello", b"hullo"))
    run = shell("LAPTOP", "audit")
    assert (run.code, f"log-HUB.jsonl line 2, event {name}: bad signature" in run.out) == (1, True)


def test_ssh_keygen_is_found_through_its_setting(shell, tmp_path):
    missing = shell("HUB", "keys", "init", env={"SSH_KEYGEN": tmp_path / "nowhere"})
    assert (missing.code, "set SSH_KEYGEN" in missing.err) == (2, True)
    env = {"SSH_KEYGEN": find_program("ssh-keygen"), "PATH": tmp_path}
    assert shell.json("HUB", "keys", "init", env=env)["status"] == "signing"


@pytest.mark.parametrize(
    "words", [["rotat"], ["revoke"], ["init", "--key", "x"], ["phone"], ["add-human", "a", "nowhere"]]
)
def test_bad_usage_is_explained(shell, words):
    assert shell("HUB", "keys", *words).code == 2


def modules_loaded(shell, *words):
    run = shell("HUB", *words, env={"PYTHONPROFILEIMPORTTIME": "1"})
    names = {line.rpartition("|")[2].strip() for line in run.err.splitlines()}
    assert "twinrail.node.context" in names
    return names


def test_a_fleet_without_keys_loads_none_of_their_code(shell):
    shell.join("HUB")
    for words in (["propose", "pay", "--tier", "2"], ["send", "ALL", "hi"], ["pending"], ["read"], ["tick"], ["asks"]):
        loaded = modules_loaded(shell, *words)
        assert not [name for name in loaded if {"keys", "trust", "subprocess"}.intersection(name.split("."))], words


def test_a_signed_read_with_nothing_to_check_cannot_start_a_process(shell):
    find_program("ssh-keygen")
    shell.json("HUB", "keys", "init")
    shell.json("HUB", "send", "ALL", "hi")
    for command in ("read", "pending"):
        loaded = modules_loaded(shell, command)
        assert ("twinrail.ledger.trust.trust" in loaded, "subprocess" in loaded) == (True, False)
