"""Launchers, and a worker's progress: local state that nothing else holds."""

import errno
import json
import sys

import pytest

from support.shell import eventually
from twinrail import BadInput, StorageError
from twinrail.system.files import Files

ECHO = [sys.executable, "-S", "-c", "print(input().upper())"]


class BadSector(Files):
    def __init__(self, name):
        self._name = name

    def read(self, path, offset, size):
        if path.endswith(self._name):
            raise OSError(errno.EIO, "Input/output error")
        return super().read(path, offset, size)


def stray_comma(machine, name):
    path = machine.local / name
    path.write_bytes(path.read_bytes()[:-1] + b",}")
    return machine, BadInput


def read_error(machine, name):
    return machine.fleet.node(machine.name, files=BadSector(name)), StorageError


@pytest.mark.parametrize("damage", [stray_comma, read_error])
def test_damaged_launchers_are_named_and_kept_and_their_tasks_wait(fleet, damage):
    hub, gpu = fleet("HUB", "GPU")
    gpu.add_launcher("coder", ECHO, trust=["HUB"])
    task = hub.task("GPU", "count words", new="coder")
    fleet.sync()
    gpu, error = damage(gpu, "launchers.json")
    before = (gpu.local / "launchers.json").read_bytes()
    for verb in (
        gpu.launchers,
        lambda: gpu.add_launcher("tester", ECHO, trust=["HUB"]),
        lambda: gpu.remove_launcher("coder"),
        lambda: gpu.work_as("coder", once=True),
        lambda: gpu.task("GPU", "count lines", new="coder"),
    ):
        with pytest.raises(error, match=r"launchers\.json"):
            verb()
    assert (gpu.tick().actions, gpu.status(task.id).status) == ([], "sent")
    assert any("launchers.json" in warning for warning in gpu.warnings)
    assert gpu.send("HUB", "all else works").delivered
    assert (gpu.local / "launchers.json").read_bytes() == before


@pytest.mark.parametrize(
    "launcher",
    [
        '"claude"',
        '{"name": "coder", "command": "claude -p", "trust": ["HUB"], "folder": "/"}',
        '{"name": "coder", "command": ["claude", 7], "trust": ["HUB"], "folder": "/"}',
        '{"name": "coder", "command": [], "trust": ["HUB"], "folder": "/"}',
        '{"name": "coder", "command": ["claude"], "trust": ["HUB"]}',
        '{"name": "coder", "command": ["claude"], "trust": ["all"], "folder": "/"}',
        '{"name": "coder", "command": ["claude"], "trust": ["HUB."], "folder": "/"}',
        '{"name": "tester", "command": ["claude"], "trust": ["HUB"], "folder": "/"}',
    ],
)
def test_a_launcher_of_the_wrong_shape_is_not_guessed_at(fleet, launcher):
    (hub,) = fleet("HUB")
    (hub.local / "launchers.json").write_text(f'{{"coder": {launcher}}}')
    with pytest.raises(BadInput, match=r"launchers\.json is damaged"):
        hub.launchers()


@pytest.mark.parametrize("damage", [stray_comma, read_error])
def test_a_worker_whose_progress_is_damaged_runs_nothing_again(fleet, damage):
    hub, gpu = fleet("HUB", "GPU")
    gpu.add_launcher("coder", ECHO, trust=["HUB"])
    task = hub.task("GPU", "count words", new="coder")
    fleet.sync()
    progress = gpu.local / "work.coder.json"
    progress.write_text(f'{{"{task.id}": ["42", "exit 0, 42 words", false]}}')
    whole = progress.read_bytes()
    damaged, error = damage(gpu, progress.name)
    before = progress.read_bytes()
    with pytest.raises(error, match=r"work\.coder\.json"):
        damaged.work_as("coder", once=True)
    assert (damaged.tick().actions, damaged.status(task.id).status, progress.read_bytes()) == ([], "sent", before)
    assert any(progress.name in warning for warning in damaged.warnings)
    progress.write_bytes(whole)
    assert [each.result.text for each in gpu.work_as("coder", once=True)] == ["42"]


@pytest.mark.parametrize("stage", ['"done"', '["42", "exit 0"]', '["42", "exit 0", "no"]', "null"])
def test_progress_of_the_wrong_shape_is_not_guessed_at(fleet, stage):
    (hub,) = fleet("HUB")
    (hub.local / "work.worker.json").write_text(f'{{"1234": {stage}}}')
    with pytest.raises(BadInput, match=r"work\.worker\.json is damaged"):
        hub.work(ECHO, trust=["HUB"], once=True)


def test_a_launcher_that_the_system_cannot_start_has_its_task_declined(fleet):
    (hub,) = fleet("HUB")
    hub.add_launcher("coder", ECHO, trust=["HUB"])
    path = hub.local / "launchers.json"
    path.write_text(json.dumps({"coder": {**json.loads(path.read_text())["coder"], "folder": "/tmp\0"}}))
    assert [each.status for each in hub.task("HUB", "count words", new="coder").receipts] == ["declined"]


def test_a_launcher_runs_this_copy_of_twinrail_wherever_its_folder_is(fleet, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (tmp_path / "twinrail.py").write_text("raise SystemExit('not this one')")
    (hub,) = fleet("HUB")
    hub.add_launcher("coder", ECHO, trust=["HUB"], folder=str(tmp_path))
    task = hub.task("HUB", "count words", new="coder")
    eventually(lambda: hub.status(task.id).status == "done")
    assert hub.status(task.id).result.text == "COUNT WORDS"
