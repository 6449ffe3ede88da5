"""The service with which docs/LIBRARY.md opens, exactly as it stands there."""

import importlib.util
import os
import signal
import subprocess
import sys

import pytest

from support.pages import blocks
from support.shell import REFERENCE, eventually

SERVICE = blocks("docs/LIBRARY.md", "python")[0]


def test_the_service_has_thirty_lines_at_most():
    assert "work_async" in SERVICE
    assert len(SERVICE.splitlines()) <= 30


@pytest.mark.skipif(not importlib.util.find_spec("mypy"), reason="mypy is not installed")
def test_the_service_passes_mypy_strict(tmp_path):
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "-c", SERVICE]
    env = {**os.environ, "MYPYPATH": str(REFERENCE)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.posix(reason="a signal cannot be sent there")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_the_service_takes_tasks_answers_decisions_and_ends_cleanly(shell, how):
    shell.join("HUB", "GPU")
    command, env = [sys.executable, "-W", "error", "-c", SERVICE], {**shell.env, "MACHINE_KEY": "GPU"}
    with subprocess.Popen(command, env=env, cwd=shell.home, stderr=subprocess.PIPE) as service:
        try:
            other = shell.json("HUB", "propose", "rename the index")["id"]
            wanted = shell.json("HUB", "propose", "reindex at 03:30")["id"]
            task = shell.json("HUB", "task", "GPU", "one two three", "--wait", "--timeout", "60")
            eventually(lambda: shell.json("HUB", "status", wanted)["status"] == "agreed")
            service.send_signal(how)
            assert (service.communicate(timeout=30)[1], service.returncode) == (b"", 0)
        finally:
            service.kill()
    assert task["result"]["details"] == {"words": 3}
    assert shell.json("HUB", "status", other)["status"] == "proposed"
