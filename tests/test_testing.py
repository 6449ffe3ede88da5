"""`twinrail.testing`, as an application's tests use it. docs/test_examples.py runs the manual's example."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.pages import PAGES, blocks
from twinrail import BadInput
from twinrail.testing import Fleet


@pytest.fixture
def fleet():
    with Fleet() as made:
        yield made


def texts(node):
    return [message.text for message in node.read()]


def test_a_write_arrives_at_once_and_a_later_machine_catches_up(fleet, caplog):
    hub, laptop = fleet.add("HUB", "laptop")
    decision = hub.propose("reindex")
    laptop.accept(decision.id)
    assert hub.commit(decision.id).status == "committed"
    (pi,) = fleet.add("PI@camera")
    assert pi.decision(decision.id).status == "committed"
    assert {peer.name: list(peer.capabilities) for peer in hub.peers()} == {"HUB": [], "LAPTOP": [], "PI": ["camera"]}
    assert (hub.problems(), fleet.alerts, caplog.messages) == ([], [], [])


def test_each_side_of_a_partition_hears_itself_until_it_heals(fleet):
    hub, laptop, pi, nas = fleet.add("HUB", "LAPTOP", "PI", "NAS")
    fleet.partition(pi, nas)
    hub.send("ALL", "from the office")
    fleet.agent(pi, "cam").send("ALL", "from the shed")
    assert (texts(laptop), texts(nas)) == (["from the office"], ["from the shed"])
    fleet.sync(hub, nas)
    hub.send("NAS", "still apart")
    assert (texts(nas), texts(laptop)) == (["from the office"], [])
    fleet.heal()
    assert (texts(nas), texts(laptop)) == (["still apart"], ["from the shed"])


def test_a_file_that_is_handed_over_in_a_partition_arrives_after_it(fleet, tmp_path):
    hub, laptop = fleet.add("HUB", "LAPTOP")
    (tmp_path / "notes.txt").write_text("seven rows")
    fleet.partition(laptop)
    hub.handoff(tmp_path / "notes.txt", "LAPTOP")
    assert texts(laptop) == []
    fleet.heal()
    with open(laptop.read()[0].file) as file:
        assert file.read() == "seven rows"


def test_the_human_is_told_of_a_decision_that_nobody_answers(fleet):
    hub, _ = fleet.add("HUB", "LAPTOP")
    hub.propose("reindex at 03:30")
    assert (fleet.tick(), fleet.alerts) == ([], [])
    fleet.advance(minutes=31)
    assert [each.action for each in fleet.tick()] == ["escalate"]
    assert ["reindex at 03:30" in line for line in fleet.alerts] == [True]


def test_a_waiter_and_a_worker_run_in_threads(fleet):
    hub, laptop = fleet.add("HUB", "LAPTOP")
    with ThreadPoolExecutor() as pool:

        def serve():
            assert laptop.watch(30, peek=True)
            return laptop.work([sys.executable, "-c", "print(6 * 7)"], trust=["HUB"], once=True)

        fleet.partition(laptop)
        worker, task = pool.submit(serve), hub.task("LAPTOP", "multiply")
        waiter = pool.submit(hub.wait, task.id, 30)
        fleet.heal()
        assert waiter.result().result.text == "42"
        assert [each.id for each in worker.result()] == [task.id]


def test_nothing_is_lost_when_threads_send_while_partitions_come_and_go(fleet):
    hub, *senders = fleet.add("HUB", "A", "B")
    with ThreadPoolExecutor() as pool:
        sending = [pool.submit(node.send, "HUB", f"{node.name}{n}") for n in range(10) for node in senders]
        for each in sending:
            fleet.partition(hub)
            each.result()
            fleet.heal()
    assert sorted(texts(hub)) == [f"{name}{n}" for name in "AB" for n in range(10)]
    assert hub.problems() == []


def test_a_temporary_folder_goes_and_a_given_one_stays(tmp_path):
    with Fleet() as temporary, Fleet(tmp_path / "kept") as kept:
        temporary.add("HUB"), kept.add("HUB")
    assert (temporary.root.exists(), kept.root.exists()) == (False, True)


def test_a_machine_that_is_added_again_has_restarted(fleet):
    hub, laptop = fleet.add("HUB", "LAPTOP")
    hub.send("LAPTOP", "read before")
    laptop.read()
    hub.send("LAPTOP", "still unread")
    assert texts(*fleet.add("laptop")) == ["still unread"]


def test_slips_are_named(fleet):
    (hub,) = fleet.add("HUB")
    with pytest.raises(BadInput, match="one side"):
        fleet.partition()
    with pytest.raises(BadInput, match="a node that `add` returned"):
        fleet.partition("HUB")
    with Fleet() as other, pytest.raises(BadInput, match="not of this fleet"):
        other.agent(hub, "api")


def test_the_example_takes_nothing_from_its_surroundings(shell):
    """It runs inside a home folder that is a project, under the settings of a real fleet."""
    (shell.home / ".git").mkdir()
    (shell.home / "tmp").mkdir()
    (shell.home / ".twinrail.json").write_text("not even JSON")
    env = {**shell.env, "TMPDIR": str(shell.home / "tmp"), "MACHINE_KEY": "REAL", "CONSENSUS_NO_BUS": "1"}
    (code,) = [each for each in blocks("docs/LIBRARY.md", "python") if "fleet.partition" in each]
    done = subprocess.run([sys.executable, "-c", code], env=env, cwd=shell.home, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    assert sorted(path.name for path in shell.home.rglob("*")) == [".git", ".twinrail.json", "tmp"]
    assert not os.path.exists(shell.bus)


def test_every_member_is_in_the_manual(fleet):
    assert [name for name in dir(fleet) if name[0] != "_" and f"`{name}" not in PAGES["docs/LIBRARY.md"]] == []
