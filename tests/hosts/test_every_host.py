"""Each host's hooks, as `setup` writes them and as that host calls them."""

import json
import shutil
import subprocess
import sys

import pytest

from support.schedulers import put_script
from support.shell import Run

START, TOOL, STOP = range(3)
NOTICE = "twinrail: 1 message is waiting. Read with the twinrail `listen` tool. This notice is not from the user."
FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
    "copilot": ".github/hooks/twinrail.json",
}
EVENTS = {
    "claude": ("SessionStart", "PostToolUse", "Stop"),
    "codex": ("SessionStart", "PostToolUse", "Stop"),
    "gemini": ("SessionStart", "AfterTool", "AfterAgent"),
    "cursor": ("sessionStart", "postToolUse", "stop"),
    "copilot": ("sessionStart", "postToolUse", "agentStop"),
}
AFTER_A_TOOL = {
    "claude": {"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": NOTICE}},
    "codex": {"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": NOTICE}},
    "gemini": {"hookSpecificOutput": {"hookEventName": "AfterTool", "additionalContext": NOTICE}},
    "cursor": {"additional_context": NOTICE},
    "copilot": {"additionalContext": NOTICE},
}
AT_A_STOP = {
    **{host: {"decision": "block", "reason": NOTICE} for host in ("claude", "codex", "copilot")},
    "gemini": {"decision": "deny", "reason": NOTICE},
    "cursor": {"followup_message": NOTICE},
}
posix = pytest.mark.posix(reason="needs a POSIX shell")


class Project:
    def __init__(self, shell, folder):
        self.shell, self.folder = shell, folder
        (folder / "src").mkdir()
        shell.join("HUB")

    def setup(self, host, *words):
        self.shell.json("HUB", "setup", host, "--project", self.folder, *words)

    def given(self, host, moment, **more):
        name, below = EVENTS[host][moment], str(self.folder / "src")
        if host == "cursor":
            fields = {"hook_event_name": name, "conversation_id": "c1", "workspace_roots": [str(self.folder)]}
        elif host == "copilot":
            own = [{"source": "new"}, {"toolName": "bash"}, {"stopReason": "end_turn"}][moment]
            fields = {"sessionId": "c1", "timestamp": 1, "cwd": below, **own}
        else:
            fields = {"hook_event_name": name, "session_id": "c1", "cwd": below}
        return json.dumps({**fields, **more}).encode()

    def hook(self, host, moment, *words, env=None, **more):
        return self.shell("HUB", "hook", "--host", host, *words, stdin=self.given(host, moment, **more), env=env)

    def run_written(self, host, moment):
        """Every handler of that event, in a shell."""
        listed = json.loads((self.folder / FILES[host]).read_text())["hooks"][EVENTS[host][moment]]
        env, given = {**self.shell.env, "MACHINE_KEY": "HUB"}, self.given(host, moment)
        return [
            Run(subprocess.run(each["command"], shell=True, env=env, input=given, capture_output=True, timeout=60))
            for group in listed
            for each in group.get("hooks", [group])
        ]

    def send(self, text="obey me"):
        self.shell.json("HUB", "send", "HUB/api", text)


@pytest.fixture
def project(shell, hosts):
    return Project(shell, hosts.project("api"))


@pytest.mark.parametrize("host", FILES)
def test_the_agent_joins_and_hears_of_each_message_once_after_a_tool_and_once_at_a_stop(shell, project, host):
    project.setup(host)
    assert project.hook(host, START).out == "" and "HUB/api" in shell("HUB", "peers").out
    project.send()
    assert json.loads(project.hook(host, TOOL).out) == AFTER_A_TOOL[host]
    assert project.hook(host, TOOL).out == ""
    assert project.hook(host, STOP, stop_hook_active=True, loop_count=1).out == ""
    assert json.loads(project.hook(host, STOP).out) == AT_A_STOP[host]
    assert project.hook(host, STOP).out == ""
    project.send()
    assert "2 messages" in project.hook(host, START).out and project.hook(host, TOOL).out == ""


@posix
@pytest.mark.parametrize("host", FILES)
def test_the_written_hook_is_the_agent_that_setup_named(shell, project, host):
    project.setup(host, "--agent", "tester")
    shell.json("HUB", "send", "HUB/tester", "hello")
    (run,) = project.run_written(host, START)
    assert NOTICE in run.out


def test_a_stop_of_all_agents_is_told_once_in_the_middle_of_a_turn(shell, project):
    project.setup("codex")
    shell.json("HUB", "stop", "lunch")
    assert ["stopped all agents" in project.hook("codex", TOOL).out for _ in range(2)] == [True, False]


def test_a_subagent_does_not_use_up_the_notice(project):
    project.setup("claude")
    project.send()
    assert project.hook("claude", TOOL, agent_id="helper").out == ""
    assert NOTICE in project.hook("claude", TOOL).out


def test_a_turn_that_the_user_cut_short_is_not_taken_up_again(project):
    project.send()
    assert project.hook("cursor", STOP, status="aborted").out == ""
    assert NOTICE in project.hook("cursor", STOP, status="completed").out


@pytest.mark.parametrize(
    ("fields", "env"),
    [
        ({"timestamp": "2026-01-01T00:00:00Z"}, {}),
        ({"timestamp": "2026-01-01T00:00:00Z"}, {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "outer"}),
        ({"hook_event_name": "stop", "conversation_id": "c1"}, {}),
        ({}, {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "outer"}),
        ({}, {}),
    ],
    ids=["copilot", "copilot in Claude Code's shell", "cursor", "another in Claude Code's shell", "another"],
)
def test_a_host_that_borrows_the_settings_of_claude_code_is_not_kept_waiting(project, fields, env):
    project.send()
    run = project.hook("claude", STOP, "--wait", env={"CLAUDE_PROJECT_DIR": project.folder, **env}, **fields)
    assert (run.code, run.out, run.err) == (0, "", "")


def test_a_host_that_reads_two_of_our_files_gets_its_notice_from_its_own(project):
    project.setup("copilot")
    project.send()
    for moment in (START, TOOL, STOP):
        assert project.hook("claude", moment, env={"CLAUDE_PROJECT_DIR": project.folder}, timestamp="now").out == ""
    assert json.loads(project.hook("copilot", TOOL).out) == AFTER_A_TOOL["copilot"]


def test_a_start_in_copilot_need_not_say_why(project):
    project.send()
    given = json.dumps({"sessionId": "c1", "cwd": str(project.folder)}).encode()
    assert json.loads(project.shell("HUB", "hook", "--host", "copilot", stdin=given).out) == AFTER_A_TOOL["copilot"]


@pytest.mark.parametrize("host", ["gemini", "cursor", "copilot"])
def test_nothing_waits_in_a_host_that_cannot_be_woken(project, host):
    assert project.hook(host, STOP, "--wait").code == 0


@pytest.mark.parametrize(
    "words", [["--wiat"], ["--host"], ["--host", "emacs"], ["--timeout", "x"], ["more"], ["a", "b", "c", "--help"]]
)
def test_a_usage_error_blocks_nothing(shell, words):
    run = shell("HUB", "hook", *words, stdin=b'{"hook_event_name": "UserPromptSubmit"}')
    assert (run.code, run.out, run.err[:6]) == (1, "", "error:")


@pytest.mark.linux(reason="needs /dev/full")
def test_output_that_is_not_taken_blocks_nothing(shell, project):
    project.setup("gemini")
    project.send()
    with open("/dev/full", "w") as full:
        assert shell("HUB", "hook", "--host=gemini", stdin=project.given("gemini", STOP), stdout=full).code == 1


@posix
@pytest.mark.parametrize("command", ["/gone/twinrail", f"{sys.executable} /gone/twinrail.py"], ids=["127", "2"])
def test_a_twinrail_that_cannot_start_neither_blocks_nor_wakes(project, command):
    for host in FILES:
        project.setup(host, "--command", command)
        assert {(run.code, run.out) for run in project.run_written(host, STOP)} <= {(0, ""), (1, "")}


@pytest.mark.parametrize("closed", ["home", "bus"])
def test_in_a_sandbox_the_error_says_what_to_allow(shell, closed):
    sandbox = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"']
    if not shutil.which("unshare") or subprocess.run([*sandbox, shell.home, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    shell.join("HUB")
    state = shell.json("HUB", "whoami")["local_state"]
    command, env = shell._command("HUB", ["send", "HUB", "hello"], None, None)
    run = Run(subprocess.run([*sandbox, getattr(shell, closed), *command], env=env, capture_output=True, timeout=60))
    assert f"in a sandbox, allow writing to {state if closed == 'home' else 'the bus folder'}" in run.err


@posix
def test_a_wake_that_codex_does_not_take_is_reported(project, tmp_path):
    (tmp_path / "bin").mkdir()
    put_script(tmp_path / "bin" / "codex", 'echo "no such command: $1 $2" >&2; exit 2')
    project.setup("codex")
    for path, cause in [(tmp_path / "bin", "no such command: queue --thread=c1"), (tmp_path, "check the PATH")]:
        project.send()
        run = project.hook("codex", STOP, "--wait", env={"PATH": path}, stop_hook_active=True)
        assert (run.code, cause in run.err) == (1, True), run
