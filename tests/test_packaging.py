"""A wheel, and an install from a git URL, each give a working `twinrail` outside the checkout."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from support.shell import ROOT


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*words):
    """Compiling all of setuptools, for one build, would take most of the time."""
    run(sys.executable, "-m", "pip", *words, env={**os.environ, "PIP_COMPILE": "no"})


@pytest.fixture
def source(tmp_path):
    """A copy, so that the build leaves nothing in the checkout."""
    copy = tmp_path / "source"
    shutil.copytree(ROOT / "reference", copy / "reference", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def install_and_use(requirement, tmp_path):
    venv.create(tmp_path / "venv", symlinks=os.name != "nt")
    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    pip("--python", scripts / "python", "install", requirement)
    env = {**os.environ, "MACHINE_BUS_DIR": str(tmp_path / "bus"), "TWINRAIL_STATE_DIR": str(tmp_path / "state")}
    env.pop("PYTHONPATH", None)
    run(scripts / "twinrail", "init", "HUB", cwd=tmp_path, env=env)
    run(scripts / "python", "-c", "from twinrail import bus_send; bus_send('HUB', 'hello')", cwd=tmp_path, env=env)
    return run(scripts / "twinrail", "read", cwd=tmp_path, env=env)


def test_the_wheel_holds_the_whole_package_and_works(source, tmp_path):
    package = {path.relative_to(source / "reference").as_posix() for path in source.glob("reference/twinrail/**/*.*")}
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    (wheel,) = tmp_path.glob("twinrail-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == package
    assert "twinrail/py.typed" in package
    assert "| hello" in install_and_use(wheel, tmp_path)


TYPED_PROGRAM = """\
from twinrail import Decision, Node, Settings, Task

settings = Settings("HUB", "bus")
settings.agent = "api"
node = Node(settings)
decision: Decision = node.verify("id", "7 rows")
print(node.verify("id", "7 rows").proofs, node.reject("id").position, node.run_check("id", ["make"]).proofs)
print(decision.status == "committed", node.wait("id").status == "done", node.read().to_json()[0]["text"])
if isinstance(task := node.verify("id", "7 rows"), Task):
    print(task.reviews)
print(decision.details["index"], node.tasks()[0].details["lang"], node.pending()[0].details["index"])
print(decision.status == "done")  # comparison-overlap
print(node.tasks()[0].status == "committed")  # comparison-overlap
print(node.read()[0].kind == "mail")  # comparison-overlap
print(node.pending()[0].action == "accept")  # comparison-overlap
print(decision.proofs[0].grade == "proof")  # comparison-overlap
print(node.whoami().state == "away")  # comparison-overlap
print(node.send("ALL", "hi").rails["folder"] == "up")  # comparison-overlap
print(node.verify("id", "7 rows").proof)  # union-attr
node.read()[0].text = "changed"  # misc
settings.agnet = "api"  # attr-defined
Settings("HUB")  # call-arg
"""


@pytest.mark.skipif(not importlib.util.find_spec("mypy"), reason="mypy is not installed")
def test_mypy_finds_the_mistakes_in_a_program_that_uses_the_installed_package(source, tmp_path):
    venv.create(tmp_path / "venv", symlinks=os.name != "nt")
    python = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    pip("--python", python, "install", source)
    (tmp_path / "program.py").write_text(TYPED_PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "--python-executable", str(python), "program.py"]
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "MYPYPATH")}
    said = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300).stdout
    marked = [
        (str(n), line.partition("  # ")[2]) for n, line in enumerate(TYPED_PROGRAM.splitlines(), 1) if "#" in line
    ]
    assert re.findall(r":(\d+): error: .*\[([\w-]+)\]$", said, re.M) == marked, said


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_an_install_from_a_git_url_works(source, tmp_path):
    git = (
        "git",
        "-C",
        source,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    )
    for words in (["init"], ["add", "."], ["commit", "-m", "Import"]):
        run(*git, *words)
    assert "| hello" in install_and_use(f"git+{source.as_uri()}", tmp_path)
