"""An ssh-agent of the caller's own, with no keys in it."""

import contextlib
import os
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
                while not os.path.exists(path):
                    assert agent.poll() is None and time.monotonic() < deadline, "ssh-agent did not start"
                    time.sleep(0.02)
                yield path
            finally:
                agent.terminate()
