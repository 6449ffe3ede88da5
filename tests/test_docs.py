"""The docs say what the product does."""

import inspect
import re
import shlex
import subprocess
import sys

import pytest

import twinrail
from support.shell import ROOT
from twinrail.cli.main import commands
from twinrail.protocol.decision import VERBS

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)


@pytest.mark.parametrize("page", ["README.md", "docs/BUS.md"])
def test_the_commands_run(shell, page):
    lines = [line[2:] for block in blocks(page, "console") for line in block.splitlines() if line.startswith("$ ")]
    assert lines
    for line in lines:
        words = shlex.split(line, comments=True)
        start = words.index("twinrail")
        env = {"MACHINE_KEY": None, "MACHINE_BUS_DIR": None, **dict(word.split("=") for word in words[:start])}
        run = shell("", *words[start + 1 :], env=env)
        assert run.code == 0, (line, run)


@pytest.mark.parametrize("page", ["README.md", "docs/LIBRARY.md"])
def test_the_python_examples_run(shell, page):
    env = {**shell.env, "MACHINE_KEY": "HUB"}
    assert blocks(page, "python")
    for code in blocks(page, "python"):
        subprocess.run([sys.executable, "-c", code], env=env, cwd=shell.home, check=True, timeout=60)


def test_every_step_in_the_state_diagram_is_one_that_the_table_allows():
    (diagram,) = blocks("docs/PROTOCOL.md", "mermaid")
    steps = re.findall(r"^ +(\w+) --> (\w+): (\w+)$", diagram, re.M)
    assert {verb for _, _, verb in steps} == set(VERBS)
    for before, after, verb in steps:
        assert (before in VERBS[verb][0], after in VERBS[verb][1]) == (True, True), (before, verb, after)


def test_every_test_that_a_page_names_exists():
    defined = {
        name for path in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", path.read_text("utf-8"))
    }
    named = {name for text in PAGES.values() for name in re.findall(r"`(test_\w+)`", text)}
    assert named
    assert named - defined - set(dir(twinrail.Node)) == set()


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert (ROOT / page).parent.joinpath(target).exists(), (page, target)


def test_the_public_surface_is_listed():
    methods = [name for name, _ in inspect.getmembers(twinrail.Node) if not name.startswith("_")]
    assert [
        name for name in (*twinrail.__all__, *methods) if not re.search(rf"`{name}\b", PAGES["docs/LIBRARY.md"])
    ] == []
    assert [each.usage for each in commands() if each.usage.replace("|", "\\|") not in PAGES["docs/COMMANDS.md"]] == []
