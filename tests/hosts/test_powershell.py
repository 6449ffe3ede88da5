"""The hook commands that `setup` writes for Windows, run by PowerShell 7."""

import json
import os
import subprocess
import sys

import pytest

from support.servers import find_program
from support.shell import Run
from twinrail.hosts.setup import plan
from twinrail.hosts.table import HOSTS

pytestmark = pytest.mark.posix(reason="the launcher is a shell script")
AWKWARD = "Anna's $HOME `tools` (Zoë’s)"


class Desktop:
    def __init__(self, shell, root, monkeypatch):
        self.shell, self.root, self._monkeypatch = shell, root, monkeypatch
        self.project = root / "api"
        self.project.mkdir()
        self.env = {**shell.env, "MACHINE_KEY": "HUB", "CLAUDE_PROJECT_DIR": str(self.project)}
        self.env.update(POWERSHELL_TELEMETRY_OPTOUT="1", POWERSHELL_UPDATECHECK="Off")
        shell.join("HUB")

    def install(self, folder):
        program = self.root / folder / "twinrail"
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S -m twinrail "$@"\n')
        program.chmod(0o755)
        return program

    def handler(self, host, program, words, agent=""):
        """The first one with these words."""
        with self._monkeypatch.context() as patch:
            patch.setattr(sys, "platform", "win32")
            edits = plan(host, [str(program)], agent, str(self.project), guard=True)
            (edit,) = (each for each in edits if each.path == HOSTS[host].hooks.file)
            text = edit.put("", "\n")
            assert edit.put(text, "\n") == text and " hook" not in edit.take_out(text, "\n"), "it knows its own lines"
        handlers = [y for each in json.loads(text)["hooks"].values() for x in each for y in x.get("hooks", [x])]
        return next(each for each in handlers if words in each.get("command", ""))

    def run(self, handler, shell="pwsh", **fields):
        start = (
            [find_program("pwsh"), "-NoProfile", "-NonInteractive", "-Command"] if shell == "pwsh" else [shell, "-c"]
        )
        given = json.dumps({"session_id": "c1", "cwd": str(self.project), **fields}).encode()
        command = [*start, handler["command"]]
        return Run(
            subprocess.run(command, cwd=self.project, env=self.env, input=given, capture_output=True, timeout=120)
        )


@pytest.fixture
def desktop(shell, tmp_path, monkeypatch):
    return Desktop(shell, tmp_path, monkeypatch)


@pytest.mark.parametrize("host", HOSTS)
def test_a_hook_tells_of_mail_wherever_twinrail_is_installed(shell, desktop, host):
    agent = "" if host == "claude" else "tester"
    handler = desktop.handler(host, desktop.install(AWKWARD), " hook", agent)
    assert handler.get("shell") == ("powershell" if host == "claude" else None)
    shell.json("HUB", "send", f"HUB/{agent or 'api'}", "hello")
    fields = {"hook_event_name": HOSTS[host].events[0].name, "source": "new", "workspace_roots": [str(desktop.project)]}
    run = desktop.run(handler, **fields)
    assert (run.code, "1 message is waiting" in run.out) == (0, True), run


@pytest.mark.parametrize(("folder", "interpreter"), [(AWKWARD, "pwsh"), ("plain", "pwsh"), ("plain", "bash")])
def test_the_code_that_wakes_claude_code_gets_through(shell, desktop, folder, interpreter):
    desktop.env["PATH"] += os.pathsep + str((program := desktop.install(folder)).parent)
    handler = desktop.handler("claude", program.name if folder == "plain" else program, "--wait")
    shell.json("HUB", "join", env={"TWINRAIL_AGENT": "api"})
    shell.json("HUB", "send", "HUB/api", "hello")
    run = desktop.run(handler, interpreter, hook_event_name="Stop", session_id="")
    assert (run.code, "1 message is waiting" in run.err) == (2, True), run


def test_the_guard_answers_and_only_the_guard_blocks_once_twinrail_is_gone(desktop):
    program = desktop.install(AWKWARD)
    guard, notice = (desktop.handler("codex", program, words) for words in ("guard --hook", " hook"))
    guard["command"] = guard["command"].replace("--timeout 90", "--timeout 0")

    def ask(command):
        return desktop.run(guard, tool_name="Bash", tool_input={"command": command})

    passed, held = ask("ls"), ask("git push --force")
    assert (passed.code, passed.out, '"deny"' in held.out) == (0, "", True), held
    program.unlink()
    assert (ask("ls").code, desktop.run(notice).code) == (2, 0)
