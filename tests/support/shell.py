"""The command line as users run it: real processes, an empty home folder, and one bus folder for all machines."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from support import preloaded

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = ROOT / "reference"


class Run:
    def __init__(self, done):
        self.code = done.returncode
        self.out = (done.stdout or b"").decode(errors="replace").replace("\r\n", "\n")
        self.err = done.stderr.decode(errors="replace").replace("\r\n", "\n")
        assert "Traceback" not in self.err, self.err

    def __repr__(self):
        return f"exit {self.code}\n{self.out}{self.err}"


class Shell:
    def __init__(self, root):
        self.home, self.bus = root / "home", root / "bus"
        self.home.mkdir(exist_ok=True)
        self.env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        self.env.update(HOME=str(self.home), USERPROFILE=str(self.home), **preloaded.INTERPRETER)
        self.env.update(MACHINE_BUS_DIR=str(self.bus))
        self.cwd = None
        self.preload = True
        """False starts a new interpreter for every command, which takes several times as long."""
        self._started = []

    def __call__(self, machine, *words, program=None, env=None, stdin=b"", stdout=subprocess.PIPE):
        """`program` names a launcher. A value of None in `env` unsets the variable."""
        command, env = self._command(machine, words, program, env)
        may_fork = self.preload and not program and stdout == subprocess.PIPE
        if may_fork and (done := preloaded.run(list(map(str, words)), self.cwd, env, stdin, timeout_s=120)):
            return Run(done)
        return Run(subprocess.run(command, cwd=self.cwd, env=env, input=stdin, stdout=stdout, stderr=-1, timeout=120))

    def json(self, machine, verb, *words, **options):
        run = self(machine, verb, "--json", *words, **options)
        assert run.code == 0, run
        return json.loads(run.out)

    def start(self, machine, *words, program=None, env=None):
        command, env = self._command(machine, words, program, env)
        process = subprocess.Popen(command, cwd=self.cwd, env=env, stdin=subprocess.DEVNULL, stdout=-1, stderr=-1)
        self._started.append(process)
        return process

    def join(self, *names):
        """ "GPU1@gpu" has a capability."""
        for entry in names:
            name, *capabilities = entry.split("@")
            self.json(name, "init", *(f"--capability={each}" for each in capabilities))

    def configure(self, **policy):
        (self.bus / "_decisions" / "consensus.json").write_text(json.dumps(policy))

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
            process.stdout.close()
            process.stderr.close()

    def _command(self, machine, words, program, env):
        named = {} if machine is None else {"MACHINE_KEY": machine}
        env = {**self.env, **named, **({"PYTHONPATH": None} if program else {}), **(env or {})}
        start = [str(REFERENCE / program)] if program else ["-m", "twinrail"]
        return [sys.executable, "-S", *start, *map(str, words)], {k: str(v) for k, v in env.items() if v is not None}


def python(code):
    """A command, as one string, that runs `code`."""
    assert '"' not in code
    return f'"{sys.executable}" -S -c "{code}"'


def eventually(condition, timeout_s=30):
    """Waits for `condition()` to be true, and returns its value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value
