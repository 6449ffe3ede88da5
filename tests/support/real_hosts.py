"""The real agent hosts that .ci/install-hosts installed, talking to a scripted model.

Each runs with the test's empty home and a made-up key, in namespaces of its own: its network is loopback alone, and
whatever it has started ends with it. The model stays in the test's process, on a socket that is opened inside.
One more port inside can lead to a server of the test's.
"""

import json
import os
import select
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from support.scripted_model import ScriptedModel
from support.servers import MissingProgram

_PORT = 8400
_URL, _KEY = f"http://127.0.0.1:{_PORT}", "made-up-key"
_UNSHARE = ("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child")
_INSIDE = """
import fcntl, socket, struct, subprocess, sys
assert [name for _, name in socket.if_nameindex()] == ["lo"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
with socket.socket(fileno=int(sys.argv[1])) as test:
    listeners = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[2].split()]
    socket.send_fds(test, [b"."], [each.fileno() for each in listeners])
sys.exit(subprocess.call(sys.argv[3:]))
"""


class RealHost:
    """Its user has trusted `project`, its hooks and its tools, and otherwise only lets a server start slowly."""

    def __init__(self, name, home, project, env, reaches=None):
        """`reaches` is the port of a server that the test has started."""
        programs = Path(os.environ.get("TWINRAIL_CI_TOOLS") or Path.home() / ".cache/twinrail-ci")
        programs /= "hosts/node_modules/.bin"
        if not (programs / name).exists():
            raise MissingProgram(f"{name} is not installed; run .ci/install-hosts")
        if sys.platform != "linux" or subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode:
            raise MissingProgram("a host is run only in a network namespace, which this system does not give")
        self._project, self._reaches = project, reaches
        self._name, self._program = name, str(programs / name)
        own_env = _PREPARE[name](home, project)
        self._env = {**env, **own_env, "HOME": str(home), "TERM": "xterm", "PATH": f"{programs}:/usr/bin:/bin"}

    @contextmanager
    def _started(self, turns, words, **streams):
        ours, theirs = socket.socketpair()
        with ours, theirs, ExitStack() as stack:
            sockets = (str(theirs.fileno()), f"{_PORT} {self._reaches or ''}")
            inside = [*_UNSHARE, sys.executable, "-I", "-c", _INSIDE, *sockets, self._program, *words]
            process = subprocess.Popen(inside, cwd=self._project, env=self._env, pass_fds=[theirs.fileno()], **streams)
            try:
                ours.settimeout(60)
                listener, *others = socket.recv_fds(ours, 1, 2)[1]
                for other in others:
                    stack.enter_context(_relaying(socket.socket(fileno=other), self._reaches))
                with ScriptedModel(turns, socket.socket(fileno=listener)) as model:
                    yield process, model
            finally:
                process.kill()
                process.wait()

    def run(self, prompt, turns, timeout_s=180):
        """One prompt, without a terminal, until the host exits. Returns what the model was asked at each turn."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with self._started(turns, [*_HEADLESS[self._name], prompt], **streams) as (process, model):
            output = process.communicate(timeout=timeout_s)[0].decode(errors="replace")
        assert (process.returncode, model.turns) == (0, []), output
        return model.asked

    @contextmanager
    def in_terminal(self, prompt, turns):
        """Gives the model, while the host stays open in a terminal into which nobody types."""
        screen, terminal = os.openpty()
        words = [*_INTERACTIVE[self._name], prompt]
        viewer = subprocess.Popen(["cat"], stdin=screen)  # A failed test shows what was on the screen.
        try:
            with self._started(turns, words, stdin=terminal, stdout=terminal, stderr=terminal) as (_, model):
                yield model
        finally:
            viewer.kill()
            viewer.wait()
            os.close(screen)
            os.close(terminal)


@contextmanager
def _relaying(listener, port):
    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=(listener.accept()[0],), daemon=True).start()

    def relay(inner):
        with suppress(OSError), inner, socket.create_connection(("127.0.0.1", port)) as outer:
            while data := (source := select.select([inner, outer], [], [])[0][0]).recv(1 << 16):
                (outer if source is inner else inner).sendall(data)

    with listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def installed(shell, folder):
    """Codex passes on no PYTHONPATH."""
    command, env = shell._command(None, [], None, None)
    script = folder / "twinrail"
    script.write_text(f'#!/bin/sh\nPYTHONPATH="{env["PYTHONPATH"]}" exec {" ".join(command)} "$@"\n')
    script.chmod(0o755)
    return script


def _claude(home, project):
    trusted = {"hasCompletedOnboarding": True, "projects": {str(project): {"hasTrustDialogAccepted": True}}}
    trusted["customApiKeyResponses"] = {"approved": [_KEY]}
    _write(home / ".claude.json", json.dumps(trusted))
    allowed = {"enableAllProjectMcpServers": True, "permissions": {"allow": ["Bash", "Write", "mcp__twinrail"]}}
    _write(home / ".claude/settings.json", json.dumps(allowed))
    return {"ANTHROPIC_BASE_URL": _URL, "ANTHROPIC_API_KEY": _KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def _codex(home, project):
    settings = f"""
model = "scripted"
model_provider = "scripted"
approval_policy = "never"
sandbox_mode = "danger-full-access"
# Without it, a turn that starts before the server is up has none of its tools.
mcp_optional_startup_grace_ms = 60000

[model_providers.scripted]
name = "scripted"
base_url = "{_URL}/v1"
env_key = "OPENAI_API_KEY"

[projects.{json.dumps(str(project))}]
trust_level = "trusted"
"""
    _write(home / ".codex/config.toml", settings)
    return {"OPENAI_API_KEY": _KEY}


def _gemini(home, project):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    _write(home / ".gemini/settings.json", json.dumps(settings))
    _write(home / ".gemini/trustedFolders.json", json.dumps({str(project): "TRUST_FOLDER"}))
    return {"GOOGLE_GEMINI_BASE_URL": _URL, "GEMINI_API_KEY": _KEY}


def _copilot(_home, _project):
    provider = {"BASE_URL": _URL, "TYPE": "anthropic", "API_KEY": _KEY}
    env = {"COPILOT_MODEL": "claude-sonnet-4", "COPILOT_OFFLINE": "true", "COPILOT_ALLOW_ALL": "true"}
    return {**env, **{f"COPILOT_PROVIDER_{name}": value for name, value in provider.items()}}


def _write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


_PREPARE = {"claude": _claude, "codex": _codex, "gemini": _gemini, "copilot": _copilot}
_TRUST_HOOKS = "--dangerously-bypass-hook-trust"  # Codex's flag for what a user does in /hooks.
_HEADLESS = {
    "claude": ["--print"],
    "codex": ["exec", "--skip-git-repo-check", _TRUST_HOOKS],
    "gemini": ["--model", "gemini-2.5-flash", "--yolo", "--prompt"],
    "copilot": ["--prompt"],
}
_INTERACTIVE = {"claude": [], "codex": [_TRUST_HOOKS]}
NAMES = tuple(_PREPARE)
