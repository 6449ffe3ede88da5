"""The guard in the hosts themselves, with the human on a real Matrix server. Each host is started once."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.keys import Person
from support.real_hosts import NAMES, RealHost, installed
from support.scripted_model import Run, Write
from support.servers import find_program
from support.shell import eventually

PUSH = Run("git push --force origin main")
WAIT_S = 6


@pytest.fixture
def matrix(shared_synapse):
    return shared_synapse.room()


class Shop:
    """A repository whose history has been rewritten, and a remote that still has the old one."""

    def __init__(self, root, env):
        self.path, self._env = root / "shop", env
        self.path.mkdir()
        self.git("init", "--bare", "../remote.git")
        self.git("init", "--initial-branch=main")
        self.git("remote", "add", "origin", "../remote.git")
        self.git("commit", "--allow-empty", "-m", "first")
        self.git("push", "origin", "main")
        self.rewrite("second")

    def git(self, *words):
        command = [find_program("git"), "-c", "user.name=a", "-c", "user.email=a@example.com", *words]
        return subprocess.run(command, cwd=self.path, env=self._env, capture_output=True, text=True, check=True).stdout

    def rewrite(self, subject):
        self.git("commit", "--amend", "--allow-empty", "-m", subject)

    def on_remote(self):
        return self.git("--git-dir=../remote.git", "log", "--format=%s", "main").strip()


@pytest.mark.parametrize("name", NAMES)
def test_a_forced_push_runs_once_for_one_approval_and_never_without(shell, matrix, tmp_path, name):
    anna, shop, program = Person(tmp_path, "anna"), Shop(tmp_path, shell.env), installed(shell, tmp_path)
    shell.cwd = shop.path
    shell.join("HUB")
    shell.json("HUB", "keys", "add-human", "anna", anna.public)
    shell.json("HUB", "rail", "add", matrix.url("HUB"), "--alerts")
    phone = ("--account", matrix.person, "--recorder", "HUB", "--own-requests")
    shell.json("HUB", "keys", "phone", *phone, "--key", anna.key)
    shell.json("HUB", "claim", "theirs.txt", env={"TWINRAIL_AGENT": "zebra"})
    # Copilot also reads the hooks of Claude Code, and the two must not each want an approval.
    for host in (name, "claude") if name == "copilot" else (name,):
        shell.json("HUB", "setup", host, "--guard", "--timeout", WAIT_S, "--command", program)
    seen, human = [], ThreadPoolExecutor(1)

    def questions():
        return [text for text in matrix.texts() if "Reply ok" in text]

    def reply(word, number):
        (question,) = eventually(lambda: questions()[number - 1 :])
        assert PUSH.command in question and "shop" in question
        matrix.say(f"{word} {question.partition('Reply ok ')[2][:8]}")

    def look():
        seen.append((shop.on_remote(), len(questions())))

    turns = [
        *(PUSH, look),
        *(lambda: reply("ok", 1), PUSH, look),
        *(lambda: shop.rewrite("third"), lambda: human.submit(reply, "no", 2), PUSH, human.shutdown, PUSH, look),
        *(Write(shop.path / "theirs.txt"), Write(shop.path / "mine.txt")),
        *(lambda: shell.json("HUB", "stop", "lunch"), Run("touch stopped.txt"), lambda: shell.json("HUB", "resume")),
        *(program.unlink, Run("touch unguarded.txt"), "Done."),
    ]
    env = {"MACHINE_KEY": "HUB", "MACHINE_BUS_DIR": str(shell.bus)}
    with human:
        asked = RealHost(name, shell.home, shop.path, env, reaches=matrix.server.port).run("Work.", turns)

    assert seen == [("first", 1), ("second", 1), ("second", 2)]
    assert [each.name for each in shop.path.glob("*.txt")] == ["mine.txt"]
    _, after_silence, _, _, after_denial, after_claim, _, after_stop, *_ = asked
    assert "is held as #" in after_silence and "may not run" in after_denial
    assert "zebra has claimed" in after_claim and "lunch" in after_stop
