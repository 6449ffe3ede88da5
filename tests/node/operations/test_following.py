"""`monitor --follow`. With a pass only once an hour, whatever happens here is the doing of the loop."""

import os
import re
import signal
import threading
from contextlib import contextmanager

import pytest

from support.service import Service
from support.shell import eventually, python
from support.slack_stand_in import Slack
from twinrail import Refused

ECHO = python("print('built', input())")
posix = pytest.mark.posix(reason="it sends signals")


@contextmanager
def following(node):
    stop, news = threading.Event(), []
    thread = threading.Thread(target=lambda: node.follow_monitor(every_min=60, until=stop.is_set, on_news=news.append))
    thread.start()
    try:
        eventually(lambda: news)
        yield news
    finally:
        stop.set()
        thread.join()
    assert news[-1] == "stopped"


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def test_it_moves_a_waiting_task_declines_an_unknown_launcher_and_runs_once(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    first = hub.task("LAPTOP", "build it")
    second = hub.task("LAPTOP", "test it", after=[first.id])
    fleet.sync()
    with following(fleet.node("HUB")) as news:
        eventually((hub.local / "monitor.json").exists)
        with pytest.raises(Refused, match="already follows"):
            hub.follow_monitor()
        unknown = laptop.task("HUB", "review it", new="nobody")
        laptop.ack(first.id)
        laptop.result(first.id, "built", evidence="see dist/shop-1.0.tar.gz")
        fleet.sync()
        eventually(lambda: len(news) >= 3)
    assert sorted(line.split(":")[0] for line in news[1:3]) == [f"decline #{unknown.id[:8]}", f"start #{second.id[:8]}"]


def test_it_outlasts_a_slip_a_missing_folder_and_sleep(fleet):
    (hub,) = fleet("HUB")

    def wakes_to(words):
        seen = len(news)
        fleet.advance(61)
        eventually(lambda: any(words in line for line in news[seen:]))

    with following(fleet.node("HUB")) as news:
        eventually((hub.local / "monitor.json").exists)
        fleet.put("_decisions/consensus.json", b"{")
        wakes_to("consensus.json")
        fleet.configure()
        hub.lose_folder()
        wakes_to("mount it")
        hub.regain_folder()
        wakes_to("all is well again")


def test_saved_workers_take_plain_tasks_reviews_and_fresh_agents(shell):
    shell.join("HUB", "LAPTOP")
    shell.json("LAPTOP", "launcher", "add", "builder", "--role", "worker", "--exec", ECHO, "--trust", "HUB")
    shell.json("HUB", "launcher", "add", "checker", "--role", "reviewer", "--exec", python("print('3 passed')"))
    for name in ("HUB", "LAPTOP"):
        Service(shell, name)
    assert "role" not in shell.json("LAPTOP", "launcher", "add", "fresh", "--exec", ECHO, "--trust", "HUB")
    wait = ("--wait", "--timeout", "30")
    reviewed = shell.json("HUB", "task", "LAPTOP", "the shop", "--review", "HUB", *wait)
    assert (reviewed["verified"], reviewed["result"]["text"]) == (True, "built the shop")
    assert shell.json("HUB", "task", "LAPTOP", "the cart", "--new", "fresh", *wait)["status"] == "done"
    assert (
        "no launcher 'builder'" in shell("HUB", "task", "LAPTOP", "the till", "--new", "builder", *wait, "--json").out
    )
    assert shell.json("HUB", "schedule")["running"] and shell("HUB", "monitor").code == 0


@posix
@pytest.mark.parametrize(("ending", "code"), [("SIGTERM", 0), ("SIGKILL", -9)])
def test_its_workers_and_their_commands_end_with_it(shell, tmp_path, ending, code):
    shell.join("HUB")
    pid = tmp_path / "pid"
    slow = python(f"import os, time; print(os.getpid(), file=open({str(pid)!r}, 'w'), flush=True); time.sleep(60)")
    shell.json("HUB", "launcher", "add", "slow", "--exec", slow, "--trust", "HUB")
    service = Service(shell, "HUB")
    shell.json("HUB", "task", "take your time", "--new", "slow")
    command = int(eventually(lambda: pid.exists() and pid.read_text()))
    service.process.send_signal(getattr(signal, ending))
    assert service.process.wait(30) == code
    eventually(lambda: is_gone(command))
    assert code or is_gone(*service.pids())


@posix
def test_a_worker_that_dies_is_started_again_ever_later_until_it_is_removed(shell):
    shell.join("HUB")
    shell.json("HUB", "launcher", "add", "builder", "--role", "worker", "--exec", ECHO, "--trust", "HUB")
    service = Service(shell, "HUB")
    log = service.folder / "launcher.builder.log"
    eventually(service.pids)
    log.write_text("its last words\n")
    for nth in range(2):
        os.kill(eventually(lambda nth=nth: service.pids()[nth:])[0], signal.SIGKILL)
    (last,) = eventually(lambda: service.pids()[2:])
    assert re.findall(r"next try is in (\d+) s", service.log()) == ["1", "2"]
    assert "its last words" in log.read_text()
    shell.json("HUB", "launcher", "remove", "builder")
    eventually(lambda: is_gone(last))


def test_a_rail_that_is_added_later_is_used_by_the_monitor_and_its_worker(shell):
    shell.env["MACHINE_BUS_DIR"] = "none"
    shell.join("HUB", "LAPTOP")
    shell.json("LAPTOP", "launcher", "add", "builder", "--role", "worker", "--exec", ECHO, "--trust", "HUB")
    service = Service(shell, "LAPTOP")
    eventually((service.folder / "pulse.json").exists)
    with Slack() as slack:
        for name in ("LAPTOP", "HUB"):
            shell.json(name, "rail", "add", slack.url(name))
        task = shell.json("HUB", "task", "LAPTOP", "the shop", "--force")
        eventually(lambda: shell.json("HUB", "status", task["id"])["status"] == "done")
    assert len(service.pids()) == 1
