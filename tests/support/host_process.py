"""A process that stands for an agent's host: it starts a server, hooks and shell commands as its children."""

import itertools
import json
import os
import socket
import subprocess
import sys
import threading

VARIABLES = {
    "claude": {
        "server": {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "{id}"},
        "hook": {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "{id}", "CLAUDE_PID": "{pid}"},
        "shell": {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "{id}", "CLAUDE_PID": "{pid}"},
    },
    "codex": {"server": {}, "hook": {}, "shell": {"CODEX_THREAD_ID": "{id}"}},
    "gemini": {"server": {"GEMINI_CLI": "1"}, "hook": {}, "shell": {"GEMINI_CLI": "1"}},
}
"""As the real hosts set them."""
_NUMBERS = itertools.count()


class HostProcess:
    """Its server's pipes are the test's own, so they stay open when it is killed."""

    def __init__(self, shell, client, kind, folder, id, env):
        self.kind, self.folder, self.id, self._shell, self._env = kind, folder, id, shell, env
        self._link, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-S", __file__, str(theirs.fileno())]
            self.tool = client(command, pass_fds=[theirs.fileno()], start_new_session=True)
        self._lines = self._link.makefile("r")

    def serve(self, through=(), env=None):
        self._start("server", ["mcp"], through=through, env=env)
        self.tool.ask("initialize")
        return self

    def start(self, *words, role="shell", **options):
        """Returns the file that gets its output, with a last line of its exit code."""
        out = self._shell.home / f"out-{next(_NUMBERS)}"
        out.touch()
        self._start(role, words, out=str(out), **options)
        return out

    def run(self, *words, **options):
        out = self.start(*words, wait=True, **options)
        return ended(out)

    def hook(self, event, *words, run=None, **fields):
        given = json.dumps({"hook_event_name": event, "session_id": self.id, "cwd": str(self.folder), **fields})
        return (run or self.run)("hook", "--host", self.kind, *words, role="hook", stdin=given)

    def kill(self):
        self.tool.process.kill()
        self.tool.process.wait()

    def close(self):
        self._lines.close()
        self._link.close()
        try:
            os.killpg(self.tool.process.pid, 9)
        except ProcessLookupError:
            pass
        self.tool.close()

    def _start(self, role, words, through=(), env=None, cwd=None, **options):
        own = {name: x.format(id=self.id, pid=self.tool.process.pid) for name, x in VARIABLES[self.kind][role].items()}
        command, env = self._shell._command("HUB", words, None, {**self._env, **own, **(env or {})})
        order = {"argv": [*through, *command], "env": env, "cwd": str(cwd or self.folder), **options}
        self._link.sendall(json.dumps(order).encode() + b"\n")
        assert self._lines.readline()


def ended(out):
    """The exit code and the output, or None while it runs."""
    text, _, code = out.read_text().rpartition("\nexit ")
    return (int(code), text.strip()) if code.endswith("\n") and code.strip().isdigit() and _ else None


def _obey(argv, env, cwd, out=None, stdin="", wait=False):
    if out is None:
        child = subprocess.Popen(argv, env=env, cwd=cwd)
    else:
        with open(out, "ab") as sink:
            argv = ["/bin/sh", "-c", '"$@"; printf "\\nexit %s\\n" $?', "sh", *argv]
            child = subprocess.Popen(argv, env=env, cwd=cwd, stdin=subprocess.PIPE, stdout=sink, stderr=sink)
        with child.stdin:
            child.stdin.write(stdin.encode())
    if wait:
        child.wait(120)
    else:
        threading.Thread(target=child.wait, daemon=True).start()


if __name__ == "__main__":
    link = socket.socket(fileno=int(sys.argv[1]))
    for line in link.makefile():
        _obey(**json.loads(line))
        link.sendall(b"\n")
