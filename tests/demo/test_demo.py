import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
STORIES = sorted(path.stem for path in (ROOT / "demo" / "tour" / "stories").glob("[!_]*.py"))


class Checkout:
    """A fresh copy of the sources, and a user whose home, temporary and working folders are empty."""

    def __init__(self, root, *, bytecode):
        self.root, self.report = root, root / "report.json"
        ignore = None if bytecode else shutil.ignore_patterns("__pycache__")
        for name in ("demo", "reference"):
            shutil.copytree(ROOT / name, root / "fresh copy" / name, ignore=ignore)
        for name in ("home", "temp", "cwd"):
            (root / name).mkdir()
        self.demo = root / "fresh copy" / "demo"

    def run(self, *arguments, before="", **variables):
        """`before` is code that runs first, in the demo's process."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        env.update(dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(self.root / "home")))
        env.update(dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.root / "temp")), **variables)
        script = [str(self.demo / "demo.py")]
        if before:
            path = f"import runpy, sys; sys.path.insert(0, {str(self.demo.parent / 'reference')!r})"
            script = ["-c", f"{path}\n{before}\nrunpy.run_path({script[0]!r}, run_name='__main__')"]
        command = [sys.executable, "-S", *script, *map(str, arguments)]
        return subprocess.run(command, cwd=self.root / "cwd", env=env, capture_output=True, text=True, timeout=300)

    def outcomes(self, status):
        stories = json.loads(self.report.read_text())["scenarios"]
        return {story["name"]: story["reason"] for story in stories if story["status"] == status}

    def keep_stories(self, *names):
        for name in set(STORIES) - set(names):
            (self.demo / "tour" / "stories" / f"{name}.py").unlink()

    def add_story(self, name, body):
        source = f'"""Extra."""\nfrom tour.narrator import Skip\ndef play(stage):\n    {body}\n'
        (self.demo / "tour" / "stories" / f"{name}.py").write_text(source)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path, bytecode=True)


def test_it_passes_with_nothing_installed_and_leaves_nothing_behind(tmp_path):
    checkout = Checkout(tmp_path, bytecode=False)
    before = set(checkout.root.rglob("*"))
    done = checkout.run("--json", checkout.report, PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert done.stdout.isascii()
    assert set(checkout.root.rglob("*")) == before | {checkout.report}
    report = json.loads(checkout.report.read_text())
    assert report["ok"]
    assert [story["name"] for story in report["scenarios"]] == STORIES
    for story in report["scenarios"]:
        assert story["title"] in done.stdout
        assert story["status"] == "passed" and story["checks"]


def test_it_leaves_the_users_own_fleet_alone(checkout):
    home = checkout.root / "home"
    chat = f"\"{sys.executable}\" -c \"open('posted', 'w')\""
    done = checkout.run(
        MACHINE_KEY="MINE",
        MACHINE_BUS_DIR=str(home / "bus"),
        TWINRAIL_STATE_DIR=str(home / "state"),
        TWINRAIL_AGENT="coder",
        BUS_RAIL2_CMD=chat,
        HUMAN_ALERT_CMD=chat,
        CONSENSUS_DRY="1",
        CONSENSUS_NO_BUS="1",
    )
    assert done.returncode == 0, done.stdout
    assert not [*home.iterdir(), *(checkout.root / "cwd").iterdir()]


@pytest.mark.parametrize(
    ("module", "guard", "story"),
    [
        ("decisions.guards", "check_accept", "a_happy_path"),
        ("decisions.guards", "check_owner", "d_split_brain"),
        ("decisions.guards", "check_substance", "f_rubber_stamp"),
        ("tripwire.scan", "scan", "c_tripwire"),
        ("tasks.guards", "check_evidence", "h_failover"),
    ],
)
def test_it_fails_when_a_guard_is_switched_off(checkout, module, guard, story):
    nothing = [] if guard == "scan" else None
    off = f"import twinrail.protocol.{module} as guarded; guarded.{guard}; guarded.{guard} = lambda *_: {nothing}"
    checkout.keep_stories(story, "e_corrupt_line")
    done = checkout.run("--json", checkout.report, before=off)
    assert done.returncode == 1
    assert story in checkout.outcomes("failed")
    assert "Traceback" not in done.stderr
    assert "e_corrupt_line" in checkout.outcomes("passed")
    assert not json.loads(checkout.report.read_text())["ok"]
    assert not list((checkout.root / "temp").iterdir())


def test_a_story_in_a_new_file_can_skip_with_a_reason(checkout):
    checkout.keep_stories("a_happy_path")
    checkout.add_story("z_extra", "raise Skip('it needs ssh-keygen')")
    done = checkout.run("--json", checkout.report)
    assert done.returncode == 0
    assert "it needs ssh-keygen" in done.stdout
    assert checkout.outcomes("skipped") == {"z_extra": "it needs ssh-keygen"}


def test_without_git_the_plan_says_that_it_skips(checkout):
    checkout.keep_stories("p_plan")
    assert checkout.run("--json", checkout.report, PATH=str(checkout.root / "home")).returncode == 0
    assert checkout.outcomes("skipped") == {"p_plan": "it needs git, which is not installed"}


def test_a_story_that_crashes_or_checks_nothing_fails(checkout):
    checkout.keep_stories("a_happy_path")
    checkout.add_story("y_crash", "1 / 0")
    checkout.add_story("z_empty", "stage.say('trust me')")
    assert checkout.run("--json", checkout.report).returncode == 1
    assert list(checkout.outcomes("failed")) == ["y_crash", "z_empty"]


def test_a_report_that_cannot_be_written_is_a_clear_error(checkout):
    checkout.keep_stories("a_happy_path")
    done = checkout.run("--json", checkout.root / "missing" / "report.json")
    assert done.returncode == 2
    assert done.stderr.startswith("error: cannot write")


def test_it_uses_only_the_public_library():
    nodes = [node for path in (ROOT / "demo").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert {name for name in modules if name.startswith("twinrail")} == {"twinrail", "twinrail.testing"}
