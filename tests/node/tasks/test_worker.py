import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from support.shell import REFERENCE, eventually, python
from twinrail import BadInput, RailDown, Refused, StorageError
from twinrail.node.tasks import verbs as tasks
from twinrail.node.tasks.progress import Progress


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def careless_sender(monkeypatch):
    """Its tripwire finds nothing, as that of the first release never looked at a task. The holder's does."""
    monkeypatch.setattr("twinrail.node.tasks.sending.risks_in", lambda *_: [])


def recorder(runs, code=0):
    script = "import os, sys; text = sys.stdin.read(); open(sys.argv[1], 'a').write(text + '\\n')"
    return [
        sys.executable,
        "-S",
        "-c",
        f"{script}; print(text.upper(), os.environ['TWINRAIL_TASK_SCOPE']); sys.exit({code})",
        str(runs),
    ]


@pytest.mark.parametrize(("code", "status"), [(0, "done"), (3, "failed")])
def test_a_worker_gives_the_text_to_its_command_and_reports_how_it_ended(fleet, runs, code, status):
    hub, gpu = fleet("HUB", "GPU")
    name = hub.task("GPU", "count $(words); twice", scope="docs/").id
    fleet.sync()
    assert [each.id for each in gpu.work(recorder(runs, code), trust=["hub"], once=True)] == [name]
    assert gpu.work(recorder(runs), trust=["hub"], once=True) == []
    fleet.sync()
    task = hub.status(name)
    assert (task.status, task.result.text) == (status, "COUNT $(WORDS); TWICE docs/")
    assert f"exit {code}" in task.result.evidence


def test_a_worker_leaves_alone_the_tasks_of_machines_that_it_does_not_trust(fleet, runs):
    hub, _, gpu = fleet("HUB", "LAPTOP", "GPU")
    name = hub.task("GPU", "count words").id
    fleet.sync()
    with pytest.raises(BadInput, match="--trust"):
        gpu.work(recorder(runs), trust=[], once=True)
    gpu.work(recorder(runs), trust=["LAPTOP"], once=True)
    assert (gpu.status(name).status, runs.exists()) == ("sent", False)


@pytest.mark.parametrize(("answer", "status"), [("approve", "done"), ("deny", "failed")])
def test_a_dangerous_task_waits_for_the_human_while_others_go_on(fleet, runs, careless_sender, answer, status):
    hub, gpu = fleet("HUB", "GPU")
    name = hub.task("GPU", "Delete all customer records").id
    hub.task("GPU", "count words")
    fleet.sync()
    for _ in range(3):
        gpu.work(recorder(runs), trust=["HUB"], once=True)
        fleet.advance(40)
        fleet.sync()
        assert fleet.tick() == []
    assert (runs.read_text(), hub.status(name).status, len(fleet.alerts)) == ("count words\n", "acked", 1)
    getattr(hub, answer)(hub.decisions()[0].id, "I have read it")
    fleet.sync()
    assert [each.status for each in gpu.work(recorder(runs), trust=["HUB"], once=True)] == [status]
    assert ("Delete" in runs.read_text()) == (answer == "approve")
    fleet.sync()
    fleet.advance(500)
    assert (fleet.tick() + fleet.tick(), hub.decisions(), hub.pending()) == ([], [], [])


def test_approval_of_a_counter_does_not_release_the_task_that_it_replaced(fleet, runs, careless_sender):
    hub, gpu = fleet("HUB", "GPU")
    hub.task("GPU", "Delete all customer records")
    fleet.sync()
    gpu.work(recorder(runs), trust=["HUB"], once=True)
    gate = gpu.decisions()[0].id
    gpu.counter(gate, "only count the records")
    gpu.approve(gate, "counting is fine")
    assert [each.status for each in gpu.work(recorder(runs), trust=["HUB"], once=True)] == ["failed"]
    assert not runs.exists()


def test_the_question_about_a_held_task_is_withdrawn_when_the_task_moves_on(fleet, runs, careless_sender):
    hub, gpu = fleet("HUB", "GPU")
    hub.task("GPU", "Delete all customer records")
    fleet.sync()
    gpu.work(recorder(runs), trust=["HUB"], once=True)
    fleet.sync()
    fleet.advance(61)
    fleet.tick()
    gpu.work(recorder(runs), trust=["HUB"], once=True)
    assert gpu.decisions() == []


def test_a_restart_reports_finished_work_without_running_it_again(fleet, runs, monkeypatch):
    hub, gpu = fleet("HUB", "GPU")
    hub.task("GPU", "count words")
    fleet.sync()

    def crash(*_):
        raise StorageError("the power went")

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(tasks.drafts, "result", crash)
        gpu.work(recorder(runs), trust=["HUB"], once=True)
    assert [each.status for each in fleet.node("GPU").work(recorder(runs), trust=["HUB"], once=True)] == ["done"]
    assert runs.read_text() == "count words\n"


def test_a_second_worker_is_refused_but_a_look_at_the_lock_keeps_none_from_starting(fleet, runs, monkeypatch):
    (hub,) = fleet("HUB")
    name, worker = hub.task("HUB", "count").id, fleet.node("HUB", agent="api")
    lock = Progress(hub._context.state, "api").lock
    assert lock.acquire(0)
    with pytest.raises(Refused, match="a worker named api runs here"):
        worker.work(recorder(runs), trust=["HUB"], once=True)

    def end_the_look(_, sleep=time.sleep):
        monkeypatch.setattr(time, "sleep", sleep)
        lock.release()

    monkeypatch.setattr(time, "sleep", end_the_look)
    assert [each.id for each in worker.work(recorder(runs), trust=["HUB"], once=True)] == [name]


def test_a_command_that_runs_too_long_is_stopped_and_fails(fleet):
    hub, gpu = fleet("HUB", "GPU")
    hub.task("GPU", "count words")
    fleet.sync()
    (task,) = gpu.work([sys.executable, "-c", "import time; time.sleep(60)"], trust=["ALL"], once=True, timeout_s=0.1)
    assert (task.status, "stopped after" in task.result.evidence) == ("failed", True)


@pytest.mark.parametrize(("skew_s", "lease_min"), [(1800, 60), (0, 0)])
def test_a_fast_sender_or_no_lease_does_not_make_the_worker_flood_the_ledger(fleet, skew_s, lease_min):
    hub, gpu = fleet("HUB", "GPU", lease_min=lease_min)
    hub.skew_s = skew_s
    hub.task("GPU", "count words")
    fleet.sync()
    gpu.work([sys.executable, "-c", "import time; time.sleep(0.5)"], trust=["HUB"], once=True)
    assert [each["type"] for each in gpu.written("messages")].count("ACK") <= 3


def test_a_worker_outlasts_a_slip_in_the_settings(shell):
    shell.join("HUB", "GPU")
    name = shell.json("HUB", "task", "GPU", "count words")["id"]
    (shell.bus / "_decisions" / "consensus.json").write_text("{,}")
    shell.start("GPU", "work", "--trust", "HUB", "--exec", python("print(2)"))
    assert eventually(lambda: shell.json("HUB", "status", name)["result"])["text"] == "2"


def beating(path):
    """A command that appends to `path` until it is stopped, or `path` is deleted."""
    loop = "[(f.write('.'), f.flush(), time.sleep(0.02)) for _ in iter(lambda: os.path.exists(f.name), False)]"
    return python(f"import os, time; f = open({path.as_posix()!r}, 'a'); {loop}")


WITH_CLOCK_AHEAD = """
import os, time
real = time.time
time.time = lambda: real() + 60 * os.path.getsize(os.environ["MINUTES_AHEAD"])
from twinrail.cli.main import run
run()
"""


def test_a_task_survives_its_worker_being_killed(shell, runs, tmp_path):
    """The processes share a clock that is put forward, as a lease of seconds would run out whenever one stalls."""
    program, minutes = tmp_path / "ahead.py", tmp_path / "minutes"
    program.write_text(WITH_CLOCK_AHEAD)
    minutes.touch()
    ahead = {"program": program, "env": {"PYTHONPATH": REFERENCE, "MINUTES_AHEAD": minutes}}
    shell.join("HUB", "GPU1@gpu", "GPU2@gpu")
    shell.configure(lease_min=6)
    doomed = shell.start("GPU1", "work", "--trust", "HUB", "--exec", beating(runs), **ahead)
    shell.start("GPU2", "work", "--trust", "HUB", "--exec", python("print(6 * 7)"), **ahead)
    waiting = shell.start("HUB", "task", "@gpu", "work it out", "--wait", "--timeout", "60", **ahead)
    eventually(runs.exists)
    os.truncate(minutes, 3)
    eventually(lambda: shell.json("HUB", "tasks", **ahead)[0]["events"][-1].get("renewal"))
    assert shell.json("HUB", "tasks", **ahead)[0]["holder"] == "GPU1"
    doomed.kill()
    doomed.wait()
    runs.unlink()
    os.truncate(minutes, 10)
    shell.json("HUB", "send", "GPU1", "any news wakes the wait", **ahead)
    output = waiting.communicate(timeout=90)[0].decode()
    assert (waiting.returncode, "result from GPU2" in output, "| 42" in output) == (0, True, True)


def test_a_worker_stops_its_command_when_the_task_moves_on(shell, runs):
    shell.join("HUB", "GPU1@gpu", "GPU2@gpu")
    name = shell.json("HUB", "task", "@gpu", "work it out")["id"]
    worker = shell.start("GPU1", "work", "--once", "--trust", "HUB", "--exec", beating(runs))
    eventually(runs.exists)
    assert shell("GPU1", "work", "--once", "--trust", "HUB", "--exec", python("pass")).code == 1
    shell.json("GPU1", "decline", name, "needed for something else")
    assert b"moved on" in worker.communicate(timeout=60)[1]
    size = runs.stat().st_size
    assert shell.json("HUB", "status", name)["late_results"] == []
    assert runs.stat().st_size == size


@pytest.mark.posix(reason="it has no such signals")
@pytest.mark.parametrize("how", ["cancel", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_command_and_its_children_end_with_their_worker(shell, how):
    """Both hold one connection, which closes only when the last of them is gone."""
    shell.join("HUB", "GPU")
    name = shell.json("HUB", "task", "GPU", "work it out")["id"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        connect = f"import os, socket; s = socket.create_connection({server.getsockname()})"
        command = python(f"{connect}; os.fork() or s.send(b'.'); s.recv(1)")
        worker = shell.start("GPU", "work", "--trust", "HUB", "--exec", command)
        with server.accept()[0] as connection:
            connection.settimeout(15)
            assert connection.recv(1) == b"."
            if how == "cancel":
                shell.json("HUB", "cancel", name, "no longer needed")
            else:
                worker.send_signal(getattr(signal, how))
                assert worker.wait(30) == (-signal.SIGKILL if how == "SIGKILL" else 130)
            assert connection.recv(1) == b""
    assert shell.json("HUB", "status", name)["result"] is None


@pytest.mark.linux(reason="elsewhere, opening a terminal does not make it one's own")
@pytest.mark.parametrize("how", ["its terminal closes", "it is killed"])
@pytest.mark.parametrize("verb", ["work", "verify"])
def test_nothing_runs_on_beside_a_restarted_worker_or_check(shell, verb, how):
    shell.join("HUB", "GPU")
    name = shell.json("HUB", "task", "GPU", "work it out", "--review", "HUB")["id"]
    machine, words = "GPU", ["work", "--once", "--trust", "HUB", "--exec"]
    if verb == "verify":
        shell.json("GPU", "ack", name)
        shell.json("GPU", "result", name, "worked out", "--evidence", "ran it")
        machine, words = "HUB", ["verify", name, "--run", "--"]

    def running(code):
        return [*words, *([python(code)] if verb == "work" else [sys.executable, "-S", "-c", code])]

    window, terminal = os.openpty()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        deaf = "import os, signal, socket; signal.signal(1, signal.SIG_IGN); signal.signal(15, signal.SIG_IGN)"
        stay = f"s = socket.create_connection({server.getsockname()}); os.fork() or s.send(b'.'); s.recv(1)"
        command, env = shell._command(machine, running(f"{deaf}; {stay}"), None, None)
        in_terminal = ["/bin/sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(terminal), *command]
        with subprocess.Popen(in_terminal, env=env, start_new_session=True) as first, server.accept()[0] as connection:
            connection.settimeout(15)
            assert connection.recv(1) == b"."
            if how == "it is killed":
                first.kill()
            os.close(terminal)
            os.close(window)
            assert connection.recv(1) == b""
    shell.json(machine, *running("print('again')"))
    assert shell.json("HUB", "status", name)["status"] == ("in-review" if verb == "work" else "done")


@pytest.mark.parametrize("who", ["a worker", "a classic robot"])
def test_a_dead_chat_is_tried_once_for_all_the_tasks_that_are_received(fleet, who):
    hub, gpu = fleet("HUB", "GPU", chat=True)
    for number in range(6):
        hub.task("GPU", f"count customer {number}'s records")
    fleet.sync()
    gpu.tick()
    fleet.node("GPU", agent="worker").join(status="runs tasks")
    acks_so_far = []

    def push(parcels, memo, timeout_s):
        acks_so_far.append([each["type"] for each in gpu.written("messages")].count("ACK"))
        raise RailDown("it gave no answer in time")

    gpu.chat.push = push
    if who == "a worker":
        gpu.work([sys.executable, "-S", "-c", ""], trust=["HUB"], once=True)
    else:
        assert len(gpu.ack_all()) == 6
        assert acks_so_far == [6]
    assert acks_so_far[0] == 6
