"""Every guard is switched off once, and something has to notice: the simulator, or the test that guards.json names."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

from support.servers import find_program

ROOT = Path(__file__).resolve().parents[2]
TEST_OF_GUARD = json.loads(Path(__file__).with_name("guards.json").read_text())


def guards():
    """By convention, a guard's name starts with `check_`."""
    source = ROOT / "reference"
    for path in (*source.glob("twinrail/protocol/**/*.py"), *source.glob("twinrail/ledger/trust/*.py")):
        module = ".".join(path.relative_to(source).with_suffix("").parts)
        for node in ast.parse(path.read_bytes()).body:
            owner, members = (
                (f"{module}.{node.name}", node.body) if isinstance(node, ast.ClassDef) else (module, [node])
            )
            yield from (f"{owner}.{x.name}" for x in members if getattr(x, "name", "").startswith("check_"))


def test_every_guard_has_a_planted_fault(monkeypatch):
    monkeypatch.syspath_prepend(str(ROOT / "paper"))
    from sim.planted import PLANTS

    without = set(guards()) - {plant.target for plant in PLANTS}
    named = {name for name in TEST_OF_GUARD if ".check_" in name}
    assert without == named, "name in tests/paper/guards.json a test that fails without the guard"


def test_each_test_that_is_named_fails_without_its_guard(tmp_path):
    find_program("ssh-keygen")
    guard_of_test = {test: guard for guard, test in TEST_OF_GUARD.items()}
    paths = os.pathsep.join(str(ROOT / folder) for folder in ("tests", "reference"))
    variables = {**os.environ, "GUARD_OF_TEST": json.dumps(guard_of_test), "PYTHONPATH": paths}
    options = ["-q", "-p", "support.switching_off", "-p", "no:cacheprovider", "--basetemp", str(tmp_path / "inner")]
    command = [sys.executable, "-m", "pytest", *options, *guard_of_test]
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert (done.returncode, f"{len(TEST_OF_GUARD)} passed" in done.stdout) == (0, True), done.stdout + done.stderr
