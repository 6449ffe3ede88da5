"""An ssh-agent of the caller's own, with no keys in it."""

import contextlib
import os
import socket
import subprocess
import tempfile
import time

from support.servers import find_program


@contextlib.contextmanager
def ssh_agent():
    """Yields the path of its socket, which has to be short."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "s")
        with subprocess.Popen([find_program("ssh-agent"), "-D", "-a", path], stdout=subprocess.DEVNULL) as agent:
            try:
                deadline = time.monotonic() + 30
                while not _listens(path):
                    assert agent.poll() is None and time.monotonic() < deadline, "ssh-agent did not start"
                    time.sleep(0.02)
                yield path
            finally:
                agent.terminate()


def _listens(path):
    """The socket's file is there a moment before it takes connections."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0
