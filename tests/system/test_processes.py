"""A command ends with its children, on every platform. They hold a connection, which closes when they are gone."""

import socket
import subprocess
import sys

import pytest

from twinrail.system.processes import Child

STAY = (
    "import socket, sys; s = socket.create_connection(('127.0.0.1', int(sys.argv[1]))); s.send(b'.'); s.send(s.recv(1))"
)
START = "import subprocess, sys; child = subprocess.Popen([sys.executable, '-S', '-c', *sys.argv[1:]])"


class Family:
    """A command whose grandchild is an orphan, so that no list of parents leads to it."""

    def __init__(self, server, folder):
        self._server, self._connection = server, None
        self.leaving = [sys.executable, "-S", "-c", START, STAY, str(server.getsockname()[1])]
        script = folder / "family.py"
        script.write_text(f"import subprocess, time; subprocess.run({self.leaving!a}); time.sleep(120)")
        self.staying = [sys.executable, "-S", str(script)]

    def has_started(self):
        self._connection = self._server.accept()[0]
        self._connection.settimeout(60)
        return self._connection.recv(1) == b"."

    def has_ended(self):
        with self._connection:
            try:
                return self._connection.recv(1) == b""
            except ConnectionResetError:
                return True

    def still_answers(self):
        with self._connection:
            self._connection.send(b"?")
            return self._connection.recv(1) == b"?"


@pytest.fixture
def family(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield Family(server, tmp_path)


def test_a_command_that_is_stopped_takes_its_children_with_it(family):
    with Child(family.staying) as child:
        assert family.has_started()
        child.stop()
        assert family.has_ended()


def test_what_a_finished_command_left_in_the_background_runs_on(family):
    with Child(family.leaving, tethered=True) as child:
        assert (family.has_started(), child.wait(60)) == (True, 0)
    assert family.still_answers()


@pytest.mark.parametrize("how", ["cancelled", "killed"])
def test_a_cancelled_or_killed_worker_leaves_nothing_of_its_command(shell, family, how):
    name = shell.json("HUB", "task", "HUB", "work it out")["id"]
    worker = shell.start("HUB", "work", "--trust", "HUB", "--exec", '"{}" {} "{}"'.format(*family.staying))
    assert family.has_started()
    worker.kill() if how == "killed" else shell.json("HUB", "cancel", name, "no longer needed")
    assert family.has_ended()


@pytest.mark.windows(reason="elsewhere the command takes the guard's place")
def test_a_guarded_command_ends_with_its_guard(shell, family):
    shell.join("HUB")
    guard = shell.start("HUB", "guard", "--", *family.staying)
    assert family.has_started()
    guard.kill()
    assert family.has_ended()


@pytest.mark.parametrize("code", [0, 7, -1])
def test_a_guarded_command_keeps_its_arguments_its_input_and_its_exit_code(shell, tmp_path, code):
    shell.join("HUB")
    script = tmp_path / "echo.py"
    script.write_text(f"import sys; print(ascii([*sys.argv[1:], sys.stdin.buffer.read()])); sys.exit({code})")
    words, data = ["two words", 'a "quote"', "ends\\", "", "%PATH% & $HOME", "größe 日本"], b"one\r\ntwo\n\x1a\xff"
    command = [sys.executable, "-S", script, *words]
    run = shell("HUB", "guard", "--", *command, stdin=data)
    assert (run.code, run.out) == (subprocess.run(command, input=b"").returncode, f"{[*words, data]!a}\n")


@pytest.mark.windows(reason="only there does a shell read a program's arguments unasked")
def test_no_second_command_gets_past_the_guard_in_the_argument_of_a_batch_file(shell, tmp_path):
    shell.join("HUB")
    shell.cwd = tmp_path
    (tmp_path / "greet.cmd").write_text("@echo hello %1")
    assert shell("HUB", "guard", "--", "greet", "you").out == "hello you\n"
    run = shell("HUB", "guard", "--", "greet", "you&echo>ran")
    assert (run.code, "batch file" in run.err, (tmp_path / "ran").exists()) == (126, True, False)
