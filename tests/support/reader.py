"""A reader of the manual, who types its command lines in an empty home folder."""

import os
import re
import shlex
import subprocess
import threading
from types import SimpleNamespace

from support.schedulers import put_schedulers, put_script
from support.servers import find_program
from support.shell import Run


def parse(line):
    """The variables that a line sets, and its words. The comment `# on NAME` says on which machine it is typed."""
    words, machine = shlex.split(line, comments=True), re.search(r"\s# on ([A-Z][A-Z0-9]+)\b", line)
    variables = {"MACHINE_KEY": machine[1]} if machine else {}
    while words and re.match(r"[A-Z][A-Z0-9_]*=", words[0]):
        variables.update([words.pop(0).split("=", 1)])
    return variables, words


def is_typed(line):
    """Whether a `Reader` runs this line of a page."""
    return parse(line)[1][0] in ("twinrail", "export", "curl", "mkdir")


class Reader:
    def __init__(self, shell):
        self.shell, self.home = shell, shell.home
        self.stands_for = {}
        """What is typed in place of a page's placeholders and hosts."""
        tools = shell.home.with_name("tools")
        put_schedulers(tools)
        put_script(tools / "claude", 'echo "reviewed: $(cat)"')
        shell.cwd = shell.home / "shop"
        shell.cwd.mkdir()
        shell.env["PATH"] = f"{tools}{os.pathsep}{shell.env['PATH']}"
        del shell.env["MACHINE_BUS_DIR"]

    def __call__(self, *lines):
        """Types lines that have to succeed, and returns the last one's output."""
        for line in lines:
            run = self.type(line)
            assert run.code == 0, (line, run)
        return run.out

    def type(self, line, stdin=""):
        """Of a command that goes on until it is interrupted, the first line of output is waited for."""
        variables, words = self.filled(line)
        if words[0] == "export":
            self.shell.env.update(word.split("=", 1) for word in words[1:])
            return SimpleNamespace(code=0, out="", err="")
        if words[0] in ("curl", "cp", "mkdir"):
            command = [find_program(words[0]), *words[1:], *["--fail"] * (words[0] == "curl")]
            return Run(subprocess.run(command, cwd=self.shell.cwd, env=self.shell.env, capture_output=True, timeout=60))
        assert words[0] == "twinrail" or words[0].endswith(".py"), line
        options = {"env": variables, "program": None if words[0] == "twinrail" else words[0]}
        serves = words[1:2] == ["console"] or "--http" in words
        if serves or ("--follow" in words and words[1] != "schedule"):
            port = ["--port", "0"] if serves and "--port" not in words else []
            return _first_line(self.shell.start(None, *words[1:], *port, **options))
        return self.shell(None, *words[1:], stdin=stdin.encode(), **options)

    def start(self, line):
        variables, words = self.filled(line)
        self.shell.start(None, *words[1:], env=variables)

    def filled(self, line):
        for placeholder, value in self.stands_for.items():
            line = re.sub(rf"(?<![\w-]){re.escape(placeholder)}(?![\w-])", lambda _, value=value: str(value), line)
        variables, words = parse(line)
        for word in (*variables.values(), *words):
            assert "://" not in word or re.search(r"[/@]127\.0\.0\.1:", word), f"{word} needs a stand-in on loopback"
        return variables, [re.sub(r"^~(?=/)", lambda _: str(self.home), word) for word in words]


def _first_line(process):
    limit = threading.Timer(60, process.kill)
    limit.start()
    out = process.stdout.readline().decode()
    limit.cancel()
    process.kill()
    return SimpleNamespace(code=0 if out else process.wait() or 1, out=out, err=process.stderr.read().decode())
