"""One name on two installations, and two names on one."""

import json
import shutil
import socket
import subprocess
import time

import pytest

from support.shell import eventually
from twinrail import Node


def kinds(machine):
    return [each.kind for each in machine.doctor().problems]


def shared_names(machine):
    return [each.what for each in machine.doctor().notes if each.kind == "one-installation"]


def beside(fleet, machine, name):
    """The same installation under another name, as after a change of the host's name or of MACHINE_KEY."""
    node = Node(machine.settings.replace(machine=name), clock=machine.now, on_warning=len)
    fleet.nodes.append(node)
    return node


def carry(machine, *others):
    for each in others:
        shutil.copytree(machine.folder, each.folder, dirs_exist_ok=True)


def copy_of(fleet, machine, place):
    shutil.copytree(machine.settings.state_dir, place)
    return fleet.node(machine.name, state=place)


def test_a_host_that_accepts_its_own_proposal_under_a_new_name_is_shown_everywhere(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    own, honest = hub.propose("reindex at 03:30"), hub.propose("rotate the logs")
    fleet.sync()
    laptop.accept(honest.id)
    fleet.sync()
    fleet.advance(10)
    assert beside(fleet, hub, "HUB-2").accept(own.id).one_installation == ("HUB", "HUB-2")
    carry(hub, laptop)
    for machine in (hub, laptop):
        assert [each.one_installation for each in machine.decisions()] == [("HUB", "HUB-2"), ()]
        assert "HUB and HUB-2" in shared_names(machine)[0] and kinds(machine) == []
    assert "one_installation" not in laptop.status(honest.id).to_json()
    laptop.doctor(dismiss=True)
    assert shared_names(laptop) == []


def test_a_second_proof_and_a_review_from_the_same_installation_say_so(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    desk = beside(fleet, hub, "DESK")
    desk.init()
    decision, task = hub.propose("reindex at 03:30"), hub.task("HUB", "train the ranker", review="DESK")
    fleet.sync()
    laptop.accept(decision.id)
    fleet.sync()
    assert hub.commit(decision.id).one_installation == ()
    hub.verify(decision.id, "a search for tea gives 3 hits")
    hub.ack(task.id)
    hub.result(task.id, "trained", evidence="loss 0.21 in runs/7.log")
    for each in (decision, task):
        desk.verify(each.id, "saw it in logs/check-7.txt")
    carry(hub, laptop)
    assert [laptop.status(each.id).one_installation for each in (decision, task)] == [("DESK", "HUB")] * 2


def test_a_borrowed_name_marks_only_what_was_said_while_it_was_borrowed(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    before, during, after = (hub.propose(f"reindex shard {n}") for n in range(3))
    fleet.sync()
    laptop.accept(before.id)
    fleet.sync()
    fleet.advance(10)
    beside(fleet, hub, "LAPTOP").accept(during.id)
    hub.commit(during.id)
    carry(hub, laptop)
    fleet.advance(10)
    laptop.accept(after.id)
    fleet.sync()
    assert [each.one_installation for each in laptop.decisions()] == [(), ("HUB", "LAPTOP"), ()]


def test_playing_two_machines_keeps_its_exit_codes_and_names_no_computer(shell, tmp_path):
    shell.json("ELSEWHERE", "init", env={"MACHINE_BUS_DIR": tmp_path / "other-fleet"})
    shell.join("HUB", "LAPTOP")
    shell.json("HUB", "propose", "reindex at 03:30", "--id", "reindex")
    for words in (("respond", "reindex", "accept"), ("status", "reindex"), ("list",), ("doctor",)):
        run = shell("LAPTOP", *words)
        assert run.code == 0 and "HUB and LAPTOP" in run.out and "one installation" in run.out, run
    shown = (shell.bus / "_presence" / "LAPTOP.json").read_text()
    assert list(json.loads(shown)["also"]) == ["HUB"]
    assert f'"{socket.gethostname()}"' not in shown and str(shell.home) not in shown


@pytest.mark.parametrize("copy_first", [True, False])
def test_a_cloned_machine_is_noticed_by_both_copies_and_by_the_others(shell, tmp_path, copy_first):
    original, clone, peer = ({"TWINRAIL_STATE_DIR": tmp_path / name} for name in ("original", "clone", "peer"))
    shell.json("HUB", "init", env=original)
    shell.json("LAPTOP", "init", env=peer)
    shutil.copytree(tmp_path / "original", tmp_path / "clone")
    for env in (clone, original) if copy_first else (original, clone):
        shell.json("LAPTOP", "send", "HUB", "the build is green", env=peer)
        read = shell("HUB", "read", env=env)
    assert "two machines use the name HUB" in read.err
    for name, env in (("HUB", original), ("HUB", clone), ("LAPTOP", peer)):
        run = shell(name, "doctor", env=env)
        assert run.code == 1 and "two machines use the name HUB" in run.out and "twinrail init NAME" in run.out, run


@pytest.mark.parametrize("rail", ["folder", "git"])
def test_the_doctor_of_a_machine_whose_mail_a_copy_took_tells_the_others(shell, tmp_path, rail):
    original, clone, peer = ({"TWINRAIL_STATE_DIR": tmp_path / name} for name in ("original", "clone", "peer"))
    if rail == "git":
        shell.env["MACHINE_BUS_DIR"] = "none"
        subprocess.run(["git", "init", "-q", "--bare", tmp_path / "fleet.git"], check=True)
    for name, env in (("HUB", original), ("LAPTOP", peer)):
        shell.json(name, "init", env=env)
        if rail == "git":
            shell.json(name, "rail", "add", f"git+{(tmp_path / 'fleet.git').as_uri()}", env=env)
    shutil.copytree(tmp_path / "original", tmp_path / "clone")
    shell.json("LAPTOP", "send", "HUB", "the build is green", env=peer)
    assert "the build is green" in shell("HUB", "read", env=clone).out
    for name, env in (("HUB", original), ("LAPTOP", peer), ("HUB", clone)):
        run = shell(name, "doctor", env=env)
        assert run.code == 1 and "problem: two machines use the name HUB" in run.out, run


def test_a_backup_that_is_restored_after_a_loss_raises_no_alarm(shell, tmp_path):
    env = {"TWINRAIL_STATE_DIR": tmp_path / "state"}
    shell.json("HUB", "init", env=env)
    shutil.copytree(tmp_path / "state", tmp_path / "backup")
    shell.json("HUB", "tick", env=env)
    lost_s = time.time()
    shutil.rmtree(tmp_path / "state")
    eventually(lambda: tmp_path.touch() or tmp_path.stat().st_mtime > lost_s)  # The files' clock lags by a tick.
    shutil.copytree(tmp_path / "backup", tmp_path / "state")
    assert [shell("HUB", verb, env=env).code for verb in ("doctor", "monitor", "monitor", "doctor")] == [0] * 4


def test_the_alarm_passes_everywhere_once_the_copy_is_gone(fleet, tmp_path):
    hub, laptop = fleet("HUB", "LAPTOP")
    clone = copy_of(fleet, hub, tmp_path / "clone")
    for each in (hub, clone, hub, clone):
        each.tick()
    fleet.sync()
    assert kinds(hub) == kinds(clone) == kinds(laptop) == ["name-clash"]
    for _ in range(3):
        fleet.tick()
        fleet.advance(40)
    assert kinds(hub) == kinds(laptop) == []


def test_a_home_folder_that_is_synced_between_two_computers_is_noticed(fleet, tmp_path):
    (hub,) = fleet("HUB")
    other = copy_of(fleet, hub, tmp_path / "other")
    other.tick()
    assert kinds(other) == []  # So far it has only moved.
    hub.close()
    shutil.copytree(other.settings.state_dir, hub.settings.state_dir, dirs_exist_ok=True)
    hub.tick()
    assert kinds(hub) == kinds(other) == ["name-clash"]


def test_a_clock_that_is_set_back_and_many_processes_make_no_twin(fleet):
    (hub,) = fleet("HUB", chat=True)
    for skew_s in (3600, 0, -30, 0):
        node = fleet.node("HUB", chat=True)
        node.skew_s = skew_s
        node.tick()
        hub.send("ALL", "still here")
    fleet.advance(61)
    hub.tick()
    assert "name-clash" not in kinds(hub)
