"""Forming a fleet as people do: at a terminal, and with tokens over nothing but Git."""

import json
import os
import select
import subprocess
from contextlib import closing

import pytest

from support.git_remote import GitFolder
from support.keys import Person
from support.release import release_shell
from support.schedulers import put_schedulers
from twinrail.cli.commands.joining import _git_url


class Computer:
    """It has a home folder of its own, and no twinrail variable set."""

    def __init__(self, shell, name):
        self.shell, self.home = shell, shell.home / name
        self.home.mkdir()
        self.env = {"HOME": self.home, "USERPROFILE": self.home, "MACHINE_BUS_DIR": None}

    def __call__(self, *words, machine=None, **options):
        return self.shell(machine, *words, env=self.env, **options)

    def json(self, *words, **options):
        return self.shell.json(None, *words, env=self.env, **options)

    def at_a_terminal(self, *words, answers):
        """Types each answer once its question has shown. Returns the exit code and the screen."""
        pty = pytest.importorskip("pty")
        command, env = self.shell._command(None, words, None, self.env)
        ours, theirs = pty.openpty()
        screen, seen = "", 0
        with subprocess.Popen(command, env=env, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            try:
                for question, answer in answers.items():
                    while question not in screen[seen:]:
                        screen += (more := _shown(ours))
                        assert more, screen
                    seen = len(screen)
                    os.write(ours, f"{answer}\n".encode())
                while more := _shown(ours):
                    screen += more
            finally:
                os.close(ours)
        return process.returncode, screen


def _shown(terminal):
    assert select.select([terminal], [], [], 60)[0], "the command waits for an answer"
    try:
        return os.read(terminal, 4096).decode()
    except OSError:
        return ""


@pytest.fixture
def remote(tmp_path):
    return GitFolder(tmp_path)


def test_three_machines_form_a_signed_fleet_through_git_and_a_made_up_fourth_counts_for_nothing(shell, remote):
    hub, laptop, pi = (Computer(shell, name) for name in ("hub", "laptop", "pi"))
    anna = Person(shell.home, "anna")
    hub.json("init", "HUB", "--bus", "none")
    hub.json("rail", "add", remote.url())
    hub.json("keys", "add-human", "anna", anna.public)
    token = hub.json("invite", "LAPTOP", "--capability", "gpu", "--key", anna.key)["token"]
    joined = laptop("init", "--invite", token)
    assert joined.code == 0 and anna.fingerprint in joined.err and "schedule --install" in joined.err
    token = hub.json("invite", "PI", "--key", anna.key)["token"]
    assert pi.json("init", "--invite", "-", stdin=token.encode())["bus_dir"] == "none"

    late, refs = Computer(shell, "late"), remote.git("for-each-ref")
    assert "used already" in late("init", "--invite", token).err
    assert not list(late.home.iterdir()) and remote.git("for-each-ref") == refs

    task = hub.json("task", "@gpu", "train the ranker", "--review", "PI")["id"]
    laptop.json("result", task, "trained", "--evidence", "loss 0.21 in run 7")
    assert pi.json("verify", task, "run 7 loads, and gives 0.21 here too")["status"] == "done"

    laptop.json("propose", "pay the invoice", "--tier", "2", "--id", "pay")
    hub.json("approve", "pay", "it is in the budget", "--key", anna.key)
    laptop.json("commit", "pay")
    laptop.json("verify", "pay", "the bank shows payment 4471")

    def desk(*words):
        return laptop(*words, machine="DESK3")

    for words in (("rail", "add", remote.url()), ("keys", "init")):
        assert desk(*words).code == 0
    made_up = desk("verify", "pay", "the ledger has line 12")
    assert made_up.code == 1 and "DESK3 is not admitted" in made_up.err
    assert not hub.json("status", "pay")["done"]
    assert [each["name"] for each in hub.json("peers")] == ["HUB", "LAPTOP", "PI"]
    assert "DESK3" in hub("doctor").out
    assert {each["kind"] for each in json.loads(pi("audit", "--json").out)["findings"]} == {"stranger"}

    pi.json("verify", "pay", "the supplier's page says paid on the 3rd")
    assert all(each.json("status", "pay")["done"] for each in (hub, laptop, pi))


def test_a_remote_that_cannot_be_reached_costs_no_token(shell, remote, tmp_path):
    hub, pi = Computer(shell, "hub"), Computer(shell, "pi")
    hub.json("init", "HUB", "--bus", "none")
    hub.json("rail", "add", remote.url())
    token = hub.json("invite", "PI")["token"]
    remote.path.rename(tmp_path / "away")
    failed = pi("init", "--invite", token)
    assert failed.code == 3 and "the token still works" in failed.err and not list(pi.home.iterdir())
    (tmp_path / "away").rename(remote.path)
    assert "has been wrapped" in pi("init", "--invite", token[:72], token[72:]).err
    assert pi.json("init", "--invite", token)["name"] == "PI"


@pytest.mark.linux(reason="the stand-in is cron's")
def test_a_first_init_at_a_terminal_walks_through_a_signed_fleet(shell, remote):
    hub, pi, anna = Computer(shell, "hub"), Computer(shell, "pi"), Person(shell.home, "anna")
    put_schedulers(shell.home / "bin")
    shell.env["PATH"] = f"{shell.home / 'bin'}{os.pathsep}{shell.env['PATH']}"
    answers = {
        "called?": "my hub",
        "cannot be a machine name": "hub",
        "Git remote": remote.path,
        "Which file": anna.key,
        "your name": "anna",
        "admit count": "",
        "scheduler": "y",
    }
    code, screen = hub.at_a_terminal("init", answers=answers)
    assert code == 0 and "installed: " in screen, screen
    keys = hub.json("keys")
    assert (keys["members_only"], keys["gate"], keys["machines"][0]["status"]) == (True, "signed", "signing")
    assert hub.at_a_terminal("init", answers={})[0] == 0

    token = hub.json("invite", "PI", "--key", anna.key)["token"]
    code, screen = pi.at_a_terminal("init", "--invite", "-", answers={"Paste": token, "scheduler": "n"})
    assert code == 0 and "schedule --install" in screen, screen


def test_init_with_a_name_asks_nothing_at_a_terminal(shell):
    code, screen = Computer(shell, "hub").at_a_terminal("init", "HUB", answers={})
    assert code == 0 and "?" not in screen


@pytest.mark.linux(reason="the stand-in is cron's")
def test_a_rename_takes_the_rail_and_the_schedule_along(shell, remote):
    hub, pi, anna = Computer(shell, "hub"), Computer(shell, "pi"), Person(shell.home, "anna")
    put_schedulers(shell.home / "bin")
    shell.env["PATH"] = f"{shell.home / 'bin'}{os.pathsep}{shell.env['PATH']}"
    hub.json("init", "HUB", "--bus", "none")
    hub.json("rail", "add", remote.url())
    hub.json("keys", "add-human", "anna", anna.public)
    pi.json("init", "--invite", hub.json("invite", "PI", "--capability", "gpu", "--key", anna.key)["token"])
    pi.json("schedule", "--install", "--using", "cron")
    task = hub.json("task", "@gpu", "train the ranker")["id"]
    renamed = pi("retire", "PI", "--to", "SHED", "--key", anna.key)
    assert "PI is now SHED" in renamed.out and renamed.err.count("warning") == 1, renamed
    table = (shell.home / "bin" / "crontab.table").read_text()
    assert "SHED-" in table and "PI-" not in table
    pi.json("result", task, "trained", "--evidence", "loss 0.21 in run 7")
    assert hub.json("status", task)["status"] == "done"
    assert [(each["name"], each["capabilities"]) for each in hub.json("peers")] == [("HUB", []), ("SHED", ["gpu"])]
    assert hub("doctor").code == pi("doctor").code == hub("audit").code == 0


def test_the_first_release_misreads_no_admission_invitation_or_retirement(shell):
    anna = Person(shell.home, "anna")
    with closing(release_shell(shell)) as old:
        shell.join("HUB")
        old.json("OLD", "init")
        old.json("OLD", "keys", "init")
        shell.json("HUB", "keys", "add-human", "anna", anna.public)
        assert "older twinrail runs on OLD" in shell("HUB", "keys", "admit", "OLD", "--key", anna.key).err
        assert "a stranger counts there" in shell("HUB", "doctor").out
        shell.json(None, "init", "--invite", shell.json("HUB", "invite", "PI", "--key", anna.key)["token"])
        shell.json("PI", "send", "OLD", "hello from the new one")
        shell.json("HUB", "propose", "reindex at 03:30", "--id", "reindex", "--quorum", "all")
        old.json("OLD", "respond", "reindex", "accept")
        shell.json("HUB", "retire", "PI", "--key", anna.key)
        mail = old("OLD", "read")
        assert "hello from the new one" in mail.out and not mail.err and old("OLD", "audit").code == 0
        shell.json("HUB", "commit", "reindex")
        seen = old("OLD", "status", "reindex", "--json")
        assert not json.loads(seen.out)["ignored"] and "upgrade" in seen.err + old("OLD", "doctor").out


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("git@example.org:anna/fleet.git", "git+ssh://git@example.org/anna/fleet.git"),
        ("anna@nas:fleet.git", "git+ssh://anna@nas/~/fleet.git"),
        ("anna@nas:~/fleet.git", "git+ssh://anna@nas/~/fleet.git"),
        ("anna@nas:/srv/fleet.git", "git+ssh://anna@nas/srv/fleet.git"),
    ],
)
def test_a_remote_in_the_form_of_scp_means_what_it_means_to_git(typed, url):
    assert _git_url(typed) == url


def test_a_token_without_its_option_is_named_and_not_repeated(shell):
    answer = Computer(shell, "pi")("init", "twinrail1_90_" + "A" * 90)
    assert answer.code == 2 and "put --invite before it" in answer.err and "AAAA" not in answer.err
