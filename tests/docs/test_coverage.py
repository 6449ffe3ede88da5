"""No page shows a command that no test runs."""

import re

import pytest

from support.pages import PAGES, TOURS, examples, spans, steps
from support.reader import is_typed, parse
from support.shell import ROOT
from twinrail.cli.main import COMMANDS
from twinrail.cli.parser import options_in

# The starts of the commands that are run elsewhere or not at all, each with the reason.
EXCEPTIONS = {
    "python tests/run.py": "it runs these tests, as .ci/run does",
    ".ci/run": "it runs these tests",
    "pytest tests/": "it runs some of these tests",
    "pip install": "tests/test_packaging.py installs a copy of the checkout, as a wheel and by its git URL",
    'python -c "import json, sqlite3"': "the benchmark runs it as its floor",
    "nats-server": "the stage of add-a-rail.md starts it, on loopback",
    "ssh -L": "it needs a second host",
    "loginctl": "it would change the user's login settings",
}
PROGRAMS = ("twinrail", "python", "python3", "pip", "pytest", "ssh", "loginctl", ".ci/run")
"""Outside the fenced blocks, a span that starts with another program only talks about it."""


def typed_in_the_tour():
    """For each command, or launcher, every word that follows it somewhere."""
    found = {}
    for step in (step for text in TOURS.values() for step in steps(text)):
        words = parse(step.line)[1]
        name, *rest = words[1:] if words[0] == "twinrail" else words
        found.setdefault(name, set()).update(rest)
    return found


TYPED = typed_in_the_tour()


def untested(line):
    """What no test runs of a line that a page shows. Placeholders, brackets and texts do not matter."""
    words = re.sub(r"^(\w+=\S+ )+|\s#.*| -- .*", "", line).split()
    if " ".join(words).startswith(tuple(EXCEPTIONS)):
        return []
    if words[0] in ("python", "python3") and re.fullmatch(r"(paper|demo)/\w+\.py", words[1]):
        folder, script = words[1].split("/")
        tests = [path.read_text("utf-8") for path in ROOT.glob(f"tests/{folder}/test_*.py")]
        return [] if (ROOT / words[1]).exists() and any(script in text for text in tests) else [words[1]]
    if words[:3] == ["python", "-m", "twinrail"]:
        words = words[2:]
    if words[0] != "twinrail":
        return [words[0]]
    name, *rest = words[1:]
    if name in ("…", "COMMAND"):
        return []
    if name not in TYPED:
        return [name]
    wanted = re.findall(r"--[a-z][\w-]*", " ".join(rest))
    if re.match(r"\S+ ([a-z]|\[ACTION)", COMMANDS[name].usage):
        wanted += re.findall(r"^[a-z][\w-]*", " ".join(rest))
    return [word for word in wanted if word not in TYPED[name] and word not in ("--json", "--help")]


def shown(page):
    """Less the examples that `test_examples.py` types. In running text, `twinrail` itself is often left out."""
    found = [line for line in examples(page) if not is_typed(line)]
    for span in spans(PAGES[page]):
        first, _, rest = re.sub(r"^(\w+=\S+ )+", "", span).partition(" ")
        # With a line ending, it is the start of what gets signed.
        if first in PROGRAMS and (rest or "/" in first) and "\\n" not in span:
            found.append(span)
        elif first in COMMANDS and (" --" in span or first == "keys" or page == "docs/COMMANDS.md"):
            found.append(f"twinrail {span}")
    return found


@pytest.mark.parametrize("page", PAGES)
def test_every_command_on_a_page_is_run_by_a_test(page):
    assert {line: words for line in shown(page) if (words := untested(line))} == {}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_tour_has_every_action_and_option(name):
    command = COMMANDS[name]
    actions = re.findall(r"(?<![\w-])[a-z][\w-]*", command.usage)[1:]
    actions += re.findall(r"^  ([a-z-]+) ", command.notes, re.M) if "[ACTION]" in command.usage else []
    assert {*actions, *options_in(command.usage)} - TYPED[name] <= {"--json"}


def test_the_tour_has_every_command_of_the_classic_launchers():
    rows = re.findall(r"^\| `(\w+\.py)` \|([^|]*)\|", PAGES["docs/CLASSIC.md"], re.M)
    assert {launcher for launcher, _ in rows} == {path.name for path in ROOT.glob("reference/*.py")}
    for launcher, arguments in rows:
        assert set(re.findall(r"(?:`|\[)([a-z-]+)", arguments)) <= TYPED[launcher], launcher


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("twinrail frobnicate", ["frobnicate"]),
        ("MACHINE_KEY=HUB twinrail read [--peek] --all", ["--all"]),
        ("twinrail keys burn NAME", ["burn"]),
        ("python paper/missing.py --quick", ["paper/missing.py"]),
        ("make test", ["make"]),
    ],
)
def test_a_command_that_nothing_runs_is_found_out(line, words):
    assert untested(line) == words
