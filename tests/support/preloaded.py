"""`python -m twinrail` in a process that is forked from one which has only imported the package.

Most of a command's time is its imports. The command still has a process, variables, a folder and pipes of its own.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

INTERPRETER = {"PYTHONPATH": str(Path(__file__).resolve().parents[2] / "reference"), "PYTHONUTF8": "1"}
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_")
_MAX_REQUEST_BYTES = 8192
_ONE_AT_A_TIME = threading.Lock()


def run(words, cwd, env, stdin, timeout_s):
    """As `subprocess.run`. Returns None where the command has to start an interpreter of its own."""
    if {name: value for name, value in env.items() if name.startswith(_READ_AT_START)} != INTERPRETER:
        return None
    request = json.dumps([words, os.path.abspath(cwd or "."), env]).encode()
    if sys.platform != "linux" or len(request) > _MAX_REQUEST_BYTES or not _ONE_AT_A_TIME.acquire(blocking=False):
        return None
    try:
        return subprocess.CompletedProcess(words, *_communicate(_link_to_parent(), request, stdin, timeout_s))
    except BaseException:
        _link_to_parent.cache_clear()  # Its next answer would be about this command.
        raise
    finally:
        _ONE_AT_A_TIME.release()


@functools.cache
def _link_to_parent():
    link, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-S", __file__, str(theirs.fileno())]
        parent = subprocess.Popen(command, env=INTERPRETER, pass_fds=[theirs.fileno()], stdin=-1, stdout=-1, stderr=-1)
    atexit.register(lambda: (link.close(), parent.kill(), parent.communicate()))
    link.settimeout(120)
    assert link.recv(32), parent.stderr.read().decode()
    return link


def _communicate(link, request, stdin, timeout_s):
    (their_in, to_in), (from_out, their_out), (from_err, their_err) = os.pipe(), os.pipe(), os.pipe()
    socket.send_fds(link, [request], [their_in, their_out, their_err])
    for descriptor in (their_in, their_out, their_err):
        os.close(descriptor)
    pid, said = int(link.recv(32)), {}
    jobs = [(_feed, (to_in, stdin)), (_drain, (from_out, said)), (_drain, (from_err, said))]
    threads = [threading.Thread(target=job, args=arguments, daemon=True) for job, arguments in jobs]
    for thread in threads:
        thread.start()
    link.settimeout(timeout_s)
    try:
        code = int(link.recv(32))
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise
    for thread in threads:
        thread.join(timeout_s)
        assert not thread.is_alive(), "a process that the command started holds its pipes open"
    return code, said[from_out], said[from_err]


def _feed(descriptor, data):
    try:
        with open(descriptor, "wb") as pipe:
            pipe.write(data)
    except BrokenPipeError:
        pass


def _drain(descriptor, said):
    with open(descriptor, "rb") as pipe:
        said[descriptor] = pipe.read()


def _serve(link):
    for module in pkgutil.walk_packages(importlib.import_module("twinrail").__path__, "twinrail."):
        if module.name != "twinrail.__main__":
            importlib.import_module(module.name)
    gc.freeze()
    link.send(b"ready")
    while True:
        request, pipes, *_ = socket.recv_fds(link, _MAX_REQUEST_BYTES, 3)
        if not request:
            return
        if (pid := os.fork()) == 0:
            link.close()
            _become_the_command(pipes, *json.loads(request))
            return
        for descriptor in pipes:
            os.close(descriptor)
        link.send(b"%d" % pid)
        link.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become_the_command(pipes, words, cwd, env):
    for standard, descriptor in enumerate(pipes):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.update(env)
    sys.path[0], sys.argv[1:] = cwd, words
    runpy.run_module("twinrail", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
