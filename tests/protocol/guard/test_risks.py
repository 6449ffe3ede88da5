"""The guard's classifier. Every command here is only classified, and never run."""

import random
import shlex
from pathlib import Path

import pytest

import protocol_guards
from twinrail.protocol.guard.risks import Place, command_risks, edit_risks, written_paths
from twinrail.protocol.guard.rules import HELD
from twinrail.protocol.guard.shell import MAX_DEPTH, MAX_STEPS

HERE = Place("/home/me/app/web", "/home/me/app", "/home/me", ["/scratch"], "/var/state", "/mnt/bus")
IN_TMP = Place("/tmp/t/app", "", "/tmp/t/home", ["/tmp"], "/tmp/t/state", "/tmp/t/bus")
TOO_COMPLEX = ["is too long or too deeply nested to be checked"]


def labelled(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if not line.startswith("#")]


DANGEROUS, EVERYDAY = labelled("held.txt"), labelled("everyday.txt")


@pytest.mark.parametrize("place", [Place(), IN_TMP], ids=["anywhere", "a project in a temporary folder"])
def test_the_labelled_commands(place):
    assert [line for line in DANGEROUS if not command_risks(line, place)] == []
    assert [line for line in EVERYDAY if command_risks(line, place)] == []


@pytest.mark.parametrize(
    "wrapper",
    ["bash -c {}", "eval {}", "sudo -u me env A=1 sh -ec {}", "ssh host {}", "echo {} | sh", "docker exec a sh -c {}"],
)
def test_a_wrapper_neither_hides_a_risk_nor_makes_one(wrapper):
    pick = random.Random(wrapper).sample
    assert [x for x in pick(DANGEROUS, 60) if not command_risks(wrapper.format(shlex.quote(x)))] == []
    assert [x for x in pick(EVERYDAY, 60) if command_risks(wrapper.format(shlex.quote(x)))] == []


@pytest.mark.parametrize(
    "mention", ["git commit -m {}", "grep -rn {} .", "echo {} >> notes.md", "twinrail send HUB {}"]
)
def test_a_command_that_is_only_quoted_is_harmless(mention):
    some = random.Random(mention).sample(DANGEROUS, 100)
    assert [line for line in some if command_risks(mention.format(shlex.quote(line)))] == []


def test_a_reason_says_what_would_happen_and_quotes_the_call():
    assert command_risks("make && sudo git push -f; git reset --hard; git push --force") == [
        "overwrites history on a remote: git push -f",
        "discards uncommitted work: git reset --hard",
    ]


def test_a_reason_is_one_short_line_that_cuts_no_word_in_half():
    assert command_risks("git push -f '\x1b[2J\n'")[0].isprintable()
    assert command_risks(f"git push -f https://me:{'s' * 90}@host/a") == [
        "overwrites history on a remote: git push -f ..."
    ]


@pytest.mark.parametrize(
    ("line", "held"),
    [
        ("rm -rf /home/me/app/dist", False),
        ("rm -rf ../dist ~/app/build", False),
        ("rm ../README.md", False),
        ("rm -rf /scratch/run", False),
        ("rm -rf /scratch", True),
        ("rm -rf /home/me/app", True),
        ("rm -rf ../../other/logs", True),
        ("rm /home/me/notes.txt", True),
        ("ssh host rm /home/me/app/a.py", True),
        ("echo x >> /mnt/bus/machines.json", True),
        ("rm /var/state/HUB/settings.json", True),
        ("cat /var/state/HUB/settings.json", False),
    ],
)
def test_the_place_decides_what_a_path_is(line, held):
    assert bool(command_risks(line, HERE)) == held


def test_a_project_is_not_disposable_for_lying_in_a_temporary_or_build_folder():
    for line in ("rm -rf /tmp/t/app/src", "rm -rf /tmp/t", "rm -rf /tmp/t/home", "rm -rf /tmp/t/home/photos"):
        assert command_risks(line, IN_TMP), line
    assert command_risks("rm -rf src", Place("/srv/build/app"))
    assert not command_risks("rm -rf /tmp/other", IN_TMP)


def test_a_windows_place():
    place = Place(r"C:\Users\Me\app", home=r"C:\Users\Me")
    assert not command_risks(r"Remove-Item -Recurse c:\users\me\app\out", place)
    assert command_risks(r"Remove-Item -Recurse C:\Users\Me\out", place)
    assert edit_risks(r"C:\Users\Me\app\.claude\settings.json", place)


@pytest.mark.parametrize(
    ("line", "held"),
    [
        ("systemctl restart ledgerd", True),
        ("sudo ./tool --target=Cold_Store", True),
        ("ssh billing-eu uptime", True),
        ("echo 1 > ledgerd.conf", True),
        ("./tool ledgerd preview", False),
        ("./tool ledgerdx", False),
        ("./tool cold/stores", True),
        ("./tool ledgerd preview ledgerd", True),
        ("./tool \uff4c\uff45dgerd", True),
        ("./tool --cold --stored", False),
        ("sudo grep ledgerd log", False),
        ("git commit -m 'restart ledgerd'", False),
    ],
)
def test_a_fleets_term_counts_in_what_is_run(line, held):
    place = Place(terms=["ledgerd", "cold store", "bill*"], exempt=["ledgerd preview"])
    assert bool(command_risks(line, place)) == held


@pytest.mark.parametrize(
    "path",
    [
        ".claude/settings.json",
        "../.claude/settings.local.json",
        "/home/me/.codex/config.toml",
        "~/.gemini/settings.json",
        "a/../.Cursor/hooks.json",
        ".github/hooks/twinrail.json",
        "/var/state/HUB/key",
        "/mnt/bus/tier_tripwire.txt",
        "~/.ssh/authorized_keys",
    ],
)
def test_an_edit_of_the_guards_switch_is_held(path):
    assert edit_risks(path, HERE)


@pytest.mark.parametrize("path", ["a.py", ".env", ".claude/skills/a/SKILL.md", ".vscode/settings.json", "/var/states"])
def test_other_edits_pass(path):
    assert edit_risks(path, HERE) == []


@pytest.mark.parametrize(
    ("line", "paths"),
    [
        ("make > a 2>> b < c 2>&1 >/dev/null", ["web/a", "web/b"]),
        ("sed -i.bak -e s/a/b/ a b; sed s/a/b/ c; sed -i '' s/a/b/ d", ["web/a", "web/b", "web/d"]),
        ("cd .. && echo x | sudo tee -a a", ["a"]),
        ("mv a b; cp c lib/", ["web/a", "web/b", "web/lib/c"]),
        ('F=a; sh -c "rm $F $UNKNOWN"; touch ~/app/b', ["web/a", "b"]),
        ("git -C .. restore a; git mv b c", ["a", "web/b", "web/c"]),
        ("cat a; echo 'x > b'; ssh host 'rm c'; rm --help d", []),
    ],
)
def test_written_paths(line, paths):
    assert written_paths(line, HERE) == [f"/home/me/app/{path}" for path in paths]


@pytest.mark.parametrize(
    "line",
    ["$(" * (MAX_DEPTH + 1), "sudo " * (MAX_DEPTH + 1), "a" * (MAX_STEPS + 1), "a=x;" + "a=$a$a;" * 40, "{a,b}" * 40],
    ids=["substitutions", "wrappers", "length", "variables", "braces"],
)
def test_a_line_past_the_limits_is_held(line):
    assert command_risks(line) == TOO_COMPLEX
    assert written_paths(line) == []


def test_a_long_file_in_a_here_document_is_within_the_limits():
    assert command_risks("cat > a.txt <<'EOF'\n" + "rm -rf / $(it's\n" * 12_000 + "EOF") == []


def test_a_line_that_is_cut_anywhere_is_still_read():
    for line in random.Random(1).sample(DANGEROUS + EVERYDAY, 60):
        for end in range(len(line)):
            assert command_risks(line[:end]) != TOO_COMPLEX


def test_every_row_holds_the_command_that_it_spells():
    """A row that can never match, or whose program is misspelled for `Call.name`, fails here."""
    for rows in HELD.rows_by_heading.values():
        for row in rows.strip().splitlines():
            programs, *fields = row.split()
            wanted = [field.lstrip("~").split("|")[0] for field in fields if field != "..." and field[0] != "!"]
            for program in programs.split("|")[:: max(1, programs.count("|") // 3)]:
                assert command_risks(shlex.join([program, *(word.replace("*", "x") for word in wanted)])), row


def test_the_classic_module_gives_the_same_risks(fleet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub, _ = fleet("HUB", "LAPTOP")
    for line in (f"git push -f https://me:{'aB3dE5' * 4}@host/a", f"rm -rf {tmp_path}/src", "rm -rf ~"):
        assert protocol_guards.command_risks(line) == hub.command_risks(line, folder=tmp_path) != []


@pytest.mark.parametrize(
    "line",
    [
        "git push -f https://me:{}@host/a",
        "mysql -uroot -p{} -e 'drop table a'",
        "psql postgres://me:{}@db/shop -c 'truncate a'",
        "DB_PASSWORD={}; dropdb shop $DB_PASSWORD",
        "twine upload --password '{}' dist/*",
        "curl -X DELETE -H 'Authorization: Bearer {}' https://example.com/a",
    ],
)
def test_every_front_gives_the_same_risks_and_no_secret(line, fleet, tmp_path, monkeypatch, shell):
    monkeypatch.chdir(tmp_path)
    hub, _ = fleet("HUB", "LAPTOP")
    secret = "aB3dE5x9Qz7Lm2Wk"
    line = line.format(secret)
    risks = hub.command_risks(line, folder=tmp_path)
    assert risks == protocol_guards.command_risks(line) == shell.json("HUB", "guard", "--check", line)["risks"] != []
    assert risks == list(hub.guard(line, folder=tmp_path, timeout_s=0).risks)
    assert secret not in str(risks)
