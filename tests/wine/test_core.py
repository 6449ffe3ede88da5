"""The demo and the core tests, run by the CPython for Windows.

`core.txt` lists the core tests: those where the platform matters. `pytest @tests/wine/core.txt` runs them anywhere.
"""

import json
import re
from pathlib import Path

import pytest

from support.shell import ROOT
from support.wine import windows_path

pytestmark = pytest.mark.linux(reason="Wine is installed from Debian")
CORE = Path(__file__).with_name("core.txt").read_text().splitlines()
NEEDS_SSH_KEYGEN = "tests/rails/folder/test_keeping.py::test_a_keeper_that_cannot_sign"
"""Wine has none."""


def test_the_demo_passes(wine, tmp_path):
    report = tmp_path / "report.json"
    done = wine.run("-S", "demo/demo.py", "--json", windows_path(report), cwd=ROOT)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
    reasons = [each["reason"] for each in json.loads(report.read_text())["scenarios"] if each["status"] != "passed"]
    assert all(re.search(r"\b(ssh-keygen|git)\b.* not installed", each) for each in reasons), "Wine lacks only these"


def part_of(test):
    """Three of like size, and no more: under Wine, pytest takes longer to start than most of these tests take."""
    folder = test.split("/")[1]
    return folder if folder in ("ledger", "node") else "the rest"


@pytest.mark.parametrize("part", sorted(set(map(part_of, CORE))))
def test_the_core_tests_pass_and_none_is_skipped(wine, tmp_path, part):
    tests = [each for each in CORE if part_of(each) == part]
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", windows_path(tmp_path / "t")]
    done = wine.run("-m", "pytest", *options, "--deselect", NEEDS_SSH_KEYGEN, *tests, cwd=ROOT, TWINRAIL_NO_SKIPS="1")
    assert done.returncode == 0, done.stdout.decode(errors="replace")
