"""`twinrail guard` as people and scripts use it."""

import json
import sys

import pytest

from twinrail.fleet.shared_files import TERMS

HELD = ("sh", "-c", "echo ran; exit 7; git push --force nowhere")
"""It is held for its last command, which is never reached."""


def held(shell, machine="HUB", *command):
    run = shell(machine, "guard", "--timeout", "0", "--json", "--", *(command or HELD))
    assert run.code == 1, run
    return json.loads(run.out)


def test_one_machine_needs_no_setup_and_the_refusal_says_how_to_answer(shell):
    refusal = shell(None, "guard", "--timeout", "0", "--", *HELD)
    assert (refusal.code, refusal.out) == (1, "")
    answer = refusal.err.partition("a terminal of their own: twinrail ")[2].splitlines()[0].split()
    assert shell(None, *answer, env={"CODEX_THREAD_ID": "1"}).code == 1
    assert "the same command passes once" in shell(None, *answer).out
    run = shell(None, "guard", "--", *HELD)
    assert (run.code, run.out, held(shell, None)["status"]) == (7, "ran\n", "waiting")


@pytest.mark.parametrize(("verb", "code", "output"), [("approve", 7, b"ran"), ("deny", 1, b"")])
def test_a_waiting_command_goes_on_with_the_answer(shell, verb, code, output):
    shell.join("HUB", "LAPTOP")
    waiting = shell.start("LAPTOP", "guard", "--", *HELD)
    assert b"held as #" in waiting.stderr.readline()
    shell.json("HUB", verb, shell.json("HUB", "asks")[0]["id"], "I have looked")
    assert (waiting.wait(60), waiting.stdout.read().strip()) == (code, output)
    assert (b"I have looked" in waiting.stderr.read()) == (verb == "deny")


def test_a_harmless_command_gets_its_words_and_its_input(shell):
    code = "import sys; print(sys.argv[1:], input())"
    run = shell("HUB", "guard", "--", sys.executable, "-c", code, "--json", "a b", stdin=b"typed")
    assert (run.code, run.out) == (0, "['--json', 'a b'] typed\n")
    assert shell("HUB", "guard", "--", "no-such-program").code == 127


@pytest.mark.parametrize("words", [[], ["--"], ["echo", "--json"], ["--check", "ls", "x"]])
def test_bad_usage_runs_nothing(shell, words):
    assert shell("HUB", "guard", *words).code == 2


def test_a_check_writes_nothing(shell):
    assert shell.json("HUB", "guard", "--check", "git status") == {"held": False, "risks": []}
    found = shell.json("HUB", "guard", "--check", "git push --force")
    assert (found["held"], len(found["risks"])) == (True, 1)
    assert (list(shell.home.iterdir()), shell.bus.exists()) == ([], False)


@pytest.mark.parametrize("variable", ["TWINRAIL_STATE_DIR", "TWINRAIL_AGENT"])
def test_with_no_ledger_harmless_commands_pass_and_dangerous_ones_do_not(shell, variable):
    (shell.home / "file").write_text("")
    shell.env.update({variable: str(shell.home / "file")})
    assert shell("HUB", "guard", "--", sys.executable, "-c", "print(1)").out == "1\n"
    assert held(shell)["status"] == "denied"
    assert shell.json("HUB", "guard", "--check", "git push --force")["held"]


def test_the_release_skips_every_event_of_a_held_command(shell, release):
    shell.join("HUB")
    release.join("OLD")
    shell.configure(leader="OLD", timeout_min=0.0001)
    shell.json("HUB", "approve", held(shell)["id"], "go")
    assert shell("HUB", "guard", "--", *HELD).code == 7
    shell.json("HUB", "deny", held(shell)["id"], "no")
    shell.json("HUB", "cancel", held(shell, "HUB", "git", "-C", "nowhere", "push", "--force")["id"], "no")
    lines = (shell.bus / "_decisions" / "log-HUB.jsonl").read_text().splitlines()
    assert (len(lines), {json.loads(line)["v"] for line in lines}) == (10, {2})
    assert [release.json("OLD", *words) for words in (["list", "--all"], ["pending"], ["asks"])] == [[], [], []]
    assert release.json("OLD", "tick")["actions"] == []
    assert "upgrade twinrail on this machine" in release("OLD", "doctor").out


def everything(shell):
    return {path: path.stat().st_mtime_ns for top in (shell.home, shell.bus) for path in top.rglob("*")}


@pytest.mark.parametrize(
    ("machine", "env"), [("HUB", {}), ("NEW", {}), ("HUB", {"CODEX_THREAD_ID": "1"}), ("HUB", {"TWINRAIL_AGENT": "!"})]
)
def test_a_check_in_a_fleet_knows_its_terms_and_writes_nothing(shell, machine, env):
    shell.join("HUB")
    put_terms(shell)
    before = everything(shell)
    assert shell.json(machine, "guard", "--check", "ssh zeus df", env=env)["held"]
    assert everything(shell) == before


def test_with_broken_settings_the_terms_count_as_they_were_last_read(shell):
    put_terms(shell)
    shell.join("HUB")
    run = shell("no name!", "guard", "--", "no-such-program", "zeus")
    assert (run.code, "the fleet's term 'zeus'" in run.err, "no name!" in run.err) == (1, True, True)
    assert shell("no name!", "guard", "--", sys.executable, "-c", "print(1)").out == "1\n"


def put_terms(shell):
    (shell.bus / TERMS).parent.mkdir(parents=True, exist_ok=True)
    (shell.bus / TERMS).write_text("zeus\n")
