"""Running a real server on loopback for the length of a `with` block."""

import json
import os
import shutil
import socket
import subprocess
import time
import unittest
import urllib.error
import urllib.request


class MissingProgram(unittest.SkipTest):
    """pytest takes this as a skip."""


def find_program(name):
    tools = os.environ.get("TWINRAIL_CI_TOOLS") or os.path.expanduser("~/.cache/twinrail-ci")
    path = os.pathsep.join([os.environ.get("PATH", ""), os.path.join(tools, "bin"), "/usr/sbin"])
    program = shutil.which(name, path=path)
    if not program:
        raise MissingProgram(f"{name} is not installed; run .ci/install-programs")
    return program


def free_port():
    """The port is left in TIME_WAIT: a server may bind it, but for a minute no other test is given it."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname(), 30):
        probe.accept()[0].close()
        return probe.getsockname()[1]


class ServerProcess:
    """A server that can be stopped and started again. `ready` may raise `OSError` until the server is."""

    def __init__(self, argv, log_path, ready):
        self._argv, self._log_path, self._ready = argv, log_path, ready
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(kill=True)

    def start(self, timeout_s=90):
        with open(self._log_path, "ab") as log:
            self._process = subprocess.Popen(self._argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        deadline = time.monotonic() + timeout_s
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                if self._ready():
                    return
            except OSError:
                pass
            time.sleep(0.02)
        self.stop(kill=True)
        with open(self._log_path, errors="replace") as log:
            raise RuntimeError(f"{self._argv[0]} did not start:\n{log.read()[-2000:]}")

    def stop(self, kill=False):
        process, self._process = self._process, None
        if process is None:
            return
        try:
            if not kill:
                process.terminate()
                process.wait(15)
        finally:
            process.kill()
            process.wait()


_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def http(method, url, body=None, headers=None):
    """The reply's bytes. A body that is not bytes goes as JSON."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with _DIRECT.open(urllib.request.Request(url, data, headers or {}, method=method), timeout=30) as reply:
            return reply.read()
    except urllib.error.HTTPError as error:
        with error:
            raise OSError(f"{method} {url}: {error.code} {error.read()[:300]}") from None
