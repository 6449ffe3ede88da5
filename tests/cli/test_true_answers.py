"""Once a verb has returned, its command gives the id and does not fail, since a retry would do it all twice."""

import errno
import io
import json
import sys

import pytest

from twinrail import Node
from twinrail.cli.classic import BUS_SEND
from twinrail.cli.main import TWINRAIL


def disk_is_full(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


class FullOutput(io.StringIO):
    write = disk_is_full


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    monkeypatch.setenv("MACHINE_KEY", "HUB")
    monkeypatch.setenv("MACHINE_BUS_DIR", str(tmp_path / "bus"))
    monkeypatch.setenv("TWINRAIL_STATE_DIR", str(tmp_path / "state"))
    with Node() as node:
        node.init()
        yield node


def test_a_task_whose_wait_fails_is_reported_as_open(hub, monkeypatch, capsys):
    monkeypatch.setattr(Node, "wait", disk_is_full)
    assert TWINRAIL.main(["task", "HUB", "count the words", "--wait", "--json"]) == 1
    out, err = capsys.readouterr()
    assert [json.loads(out)["id"]] == [each.id for each in hub.tasks()]
    assert "No space left" in err and "the task stays open" in err


def test_a_stop_and_its_lifting_are_reported_though_the_next_read_fails(monkeypatch, capsys):
    monkeypatch.setattr(Node, "rails", disk_is_full)
    monkeypatch.setattr(Node, "stops", disk_is_full)
    assert [TWINRAIL.main([word, "--json"]) for word in ("stop", "resume")] == [0, 0]
    stop, lifted = map(json.loads, capsys.readouterr().out.splitlines())
    assert lifted == [stop]


@pytest.mark.parametrize("text", ["hello", "TASK: count the words"])
def test_bus_send_py_succeeds_though_it_cannot_list_the_rails(monkeypatch, capsys, text):
    monkeypatch.setattr(Node, "rails", disk_is_full)
    assert BUS_SEND.main(["HUB", text, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["id"]


def test_a_removal_succeeds_though_what_is_left_cannot_be_listed(hub, monkeypatch, capsys):
    hub.add_launcher("coder", [sys.executable], trust=["HUB"])
    monkeypatch.setattr(Node, "launchers", disk_is_full)
    assert TWINRAIL.main(["launcher", "remove", "coder"]) == 0
    out, err = capsys.readouterr()
    assert (out, "No space left" in err) == ("", True)


def test_a_send_succeeds_though_the_node_cannot_be_closed(monkeypatch):
    close = Node.close
    with monkeypatch.context() as patch:
        patch.setattr(Node, "close", lambda node: close(node) or disk_is_full())
        assert TWINRAIL.main(["send", "HUB", "hello"]) == 0


@pytest.mark.parametrize(
    "words", ["send HUB hello", "task HUB count", "propose reindex", "note tea", "ask why", "stop"]
)
def test_an_answer_that_standard_output_does_not_take_goes_to_standard_error(monkeypatch, capsys, words):
    monkeypatch.setattr(sys, "stdout", FullOutput())
    assert TWINRAIL.main([*words.split(), "--json"]) == 0
    warning, answer = capsys.readouterr().err.splitlines()[-2:]
    assert "took effect" in warning and json.loads(answer)["id"]
