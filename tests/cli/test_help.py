import io
import re
import shlex
import signal
import sys

import pytest

from twinrail.cli import classic
from twinrail.cli.main import COMMANDS, TWINRAIL
from twinrail.fleet.settings import Settings


class Understood(Exception):
    """A command reads the settings once its words are in order, and can do nothing without them."""


@pytest.fixture
def typed(monkeypatch, capfd, tmp_path):
    """The exit code and the output of a command line. The code is None if the command went on to act."""

    def understood(*_):
        raise Understood

    def run(*words, front=TWINRAIL):
        try:
            code = front.main(words)
        except Understood:
            code = None
        return code, "".join(capfd.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    (tmp_path / "code" / "shop").mkdir(parents=True)
    monkeypatch.setattr(Settings, "from_env", understood)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"hook_event_name": "SessionStart"}')))
    return run


def listed(text):
    return re.findall(r"^  ([a-z-]+) ", text, re.M)


def examples(text):
    lines = text.partition("For example:\n")[2].partition("\n\n")[0].splitlines()
    return [shlex.split(line)[1:] for line in lines]


def test_help_shows_a_dozen_commands_in_groups_and_the_way_to_the_rest(typed):
    code, text = typed("--help")
    assert (code, len(listed(text)), len(re.findall(r"^[A-Z].*:$", text, re.M))) == (0, 12, 3)
    assert "`twinrail --help --all`" in text
    assert typed() == (2, text)


@pytest.mark.parametrize("words", ["--help --all", "--all --help", "help --all", "-h --all"])
def test_all_shows_every_command_once(typed, words):
    code, text = typed(*words.split())
    assert (code, sorted(listed(text))) == (0, sorted(COMMANDS))


def test_help_takes_a_commands_name_and_notices_a_slip(typed):
    assert typed("help", "Send") == typed("send", "--help")
    code, text = typed("help", "aprove")
    assert (code, "did you mean approve" in text) == (2, True)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example_that_it_understands(typed, name):
    found = examples(typed(name, "--help")[1])
    assert {words[0] for words in found} == {name}
    for words in found:
        code, text = typed(*words)
        assert code in (None, 0), text


def test_an_example_that_is_out_of_date_would_be_noticed(typed):
    assert [typed(*line.split())[0] for line in ("read --all", "commit a b", "keys burn", "result a b")] == [2] * 4


def test_a_classic_launcher_lists_all_its_commands_and_gives_its_own_examples(typed):
    assert "robot-scan" in listed(typed("--help", front=classic.MACHINE_BUS)[1])
    assert "  consensus.py commit reindex" in typed("commit", "--help", front=classic.CONSENSUS)[1]
    assert "  bus_send.py LAPTOP " in typed("--help", front=classic.BUS_SEND)[1]
    assert "example" not in typed("--help", front=classic.SYNC_MONITOR)[1]
