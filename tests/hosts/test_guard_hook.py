"""The hook before a tool call, as each host calls it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.shell import eventually
from twinrail.fleet.shared_files import TERMS
from twinrail.hosts import guard_hook
from twinrail.hosts.table import HOSTS
from twinrail.system.files import Files

PUSH = "git push --force origin main"
PATCH = "*** Begin Patch\n*** Update File: {}\n@@\n-a\n+b\n*** End Patch\n"


def given(host, folder, command=None, path=None):
    """As the real hosts send it, and Cursor's documentation has it."""
    if host == "cursor":
        fields = {"conversation_id": "c1", "workspace_roots": [str(folder)]}
        if path:
            return {**fields, "hook_event_name": "preToolUse", "tool_name": "Write", "tool_input": {"file_path": path}}
        return {**fields, "hook_event_name": "beforeShellExecution", "command": command, "cwd": str(folder)}
    shell, editor, edit = {
        "claude": ("Bash", "Write", {"file_path": path, "content": "b"}),
        "codex": ("Bash", "apply_patch", {"command": PATCH.format(path)}),
        "gemini": ("run_shell_command", "write_file", {"file_path": path, "content": "b"}),
        "copilot": ("bash", "create", {"path": path, "file_text": "b"}),
    }[host]
    tool, arguments = (editor, edit) if path else (shell, {"command": command})
    if host == "copilot":
        return {"sessionId": "c1", "timestamp": 1, "cwd": str(folder), "toolName": tool, "toolArgs": arguments}
    return {"session_id": "c1", "cwd": str(folder), "tool_name": tool, "tool_input": arguments}


def reason_in(host, out):
    """Empty if the host is left to decide. It fails on any other answer than that or the host's denial."""
    if out.strip() == ("{}" if host == "cursor" else ""):
        return ""
    answer = json.loads(out)
    if host in ("claude", "codex"):
        answer = answer["hookSpecificOutput"]
        assert answer["hookEventName"] == "PreToolUse"
    decision, reason = {"gemini": ("decision", "reason"), "cursor": ("permission", "agent_message")}.get(
        host, ("permissionDecision", "permissionDecisionReason")
    )
    assert answer[decision] == "deny" and answer[reason]
    return answer[reason]


class Guarded:
    def __init__(self, shell, folder):
        self.shell, self.folder = shell, folder
        (folder / ".git").mkdir()
        (folder / "src").mkdir()
        shell.cwd = folder
        shell.join("HUB")

    def __call__(self, command=None, *, path=None, host="claude", env=None, data=None, **more):
        if data is None:
            data = json.dumps({**given(host, self.folder, command, path), **more}).encode()
        run = self.shell("HUB", "guard", "--hook", host, "--timeout", 0, stdin=data, env=env)
        assert (run.code, run.err) == (0, ""), run
        return reason_in(host, run.out)

    def start(self, data, timeout_s=0, code=None):
        """A new interpreter. Without `data`, its input stays open and empty."""
        words = ["guard", "--hook", "claude", "--timeout", str(timeout_s)]
        command, env = self.shell._command("HUB", words, None, None)
        command = [sys.executable, "-S", "-c", code, *words] if code else command
        process = subprocess.Popen(command, env=env, stdin=-1, stdout=-1, stderr=-1, text=True)
        if data:
            process.stdin.write(json.dumps(given("claude", self.folder, **data)))
            process.stdin.close()
        return process

    def asks(self):
        return self.shell.json("HUB", "asks")


def ended(process):
    """The reason, and standard error."""
    with process:
        assert process.wait(60) == 0
        return reason_in("claude", process.stdout.read()), process.stderr.read()


@pytest.fixture
def hook(shell, hosts):
    return Guarded(shell, hosts.project("shop"))


@pytest.mark.parametrize("host", HOSTS)
def test_a_dangerous_command_is_blocked_until_it_is_approved_and_then_passes_once(shell, hook, host):
    assert hook("ls -l", host=host) == hook(path="src/a.py", host=host) == ""
    reason = hook(PUSH, host=host)
    assert hook(PUSH, host=host) == reason
    (ask,) = hook.asks()
    assert f"#{ask['id'][:8]}" in reason and "twinrail approve" in reason and "history" in reason
    shell.json("HUB", "approve", ask["id"], "fine")
    assert hook(PUSH, host=host) == ""
    assert ask["id"][:8] not in hook(PUSH, host=host) != ""


def test_the_agent_is_the_one_of_the_other_hooks_and_is_told_of_a_late_answer(shell, hook):
    def notice(event):
        fields = {"hook_event_name": event, "session_id": "c1", "cwd": str(hook.folder)}
        return shell("HUB", "hook", stdin=json.dumps(fields).encode()).out

    assert notice("SessionStart") == "" and hook(PUSH, agent_id="a subagent")
    (ask,) = hook.asks()
    shell.json("HUB", "deny", ask["id"], "not on a Friday")
    assert "waiting" in notice("PostToolUse") and "not on a Friday" in hook(PUSH)


def test_a_waiting_call_goes_on_at_the_answer(shell, hook):
    waiting = hook.start({"command": PUSH}, 50)
    shell.json("HUB", "approve", eventually(hook.asks)[0]["id"], "fine")
    assert ended(waiting) == ("", "")


@pytest.mark.parametrize("host", HOSTS)
def test_a_stop_blocks_commands_and_edits_and_a_claim_blocks_the_edits_of_others(shell, hook, host):
    shell.json("HUB", "claim", "src", "--reason", "renaming", env={"TWINRAIL_AGENT": "zebra"})
    assert "HUB/zebra has claimed src" in hook(path="src/a.py", host=host)
    assert hook(path="src/a.py", host=host, env={"TWINRAIL_AGENT": "zebra"}) == hook(path="b.py", host=host) == ""
    shell.json("HUB", "stop", "lunch")
    assert "lunch" in hook("ls", host=host) and "lunch" in hook(path="b.py", host=host)
    assert "lunch" in hook(PUSH, host=host) and hook.asks() == []
    shell.json("HUB", "resume")
    assert hook("ls", host=host) == ""


def test_a_claim_covers_the_plain_writes_of_a_shell(shell, hook):
    for name in ("src/a.py", "x.log"):
        (hook.folder / name).touch()
    shell.json("HUB", "claim", "src/a.py", env={"TWINRAIL_AGENT": "zebra"})
    patch = f"apply_patch <<'END'\n{PATCH.format('src/a.py')}END"
    for command in ("echo b > src/a.py", "rm src/*.py", "mv src old", patch):
        assert "zebra has claimed" in hook(command), command
    for command in ("cat src/a.py", "rm *.log", "echo b > src/b.py"):
        assert hook(command) == "", command


@pytest.mark.parametrize("host", HOSTS)
def test_an_edit_that_could_switch_the_guard_off_needs_the_human(shell, hook, host):
    path = HOSTS[host].hooks.file
    assert "guard" in hook(path=path, host=host)
    shell.json("HUB", "approve", hook.asks()[0]["id"], "fine")
    assert hook(path=path, host=host) == "" != hook(path=path, host=host)


@pytest.mark.posix(reason="needs links")
def test_an_approved_edit_is_that_edit_alone_and_a_link_hides_none(shell, hook):
    (hook.folder / "notes").symlink_to(".claude/settings.json")
    assert hook(path="notes")
    shell.json("HUB", "approve", hook.asks()[0]["id"], "fine")
    assert hook(path="notes", tool_input={"file_path": "notes", "content": "something else"})
    assert hook(path="notes") == ""


@pytest.mark.parametrize(
    ("host", "tool", "arguments", "command", "folder", "paths"),
    [
        ("codex", "shell", {"command": ["sh", "-c", "a b"]}, "sh -c 'a b'", ".", []),
        ("codex", "exec_command", {"cmd": "ls", "workdir": "src"}, "ls", "src", []),
        ("codex", "apply_patch", {"command": "*** Delete File: a\r\n*** Move to: b c"}, "", ".", ["a", "b c"]),
        ("claude", "PowerShell", {"command": "dir"}, "dir", ".", []),
        ("claude", "NotebookEdit", {"notebook_path": "a"}, "", ".", ["a"]),
        ("gemini", "run_shell_command", {"command": "ls", "dir_path": "src"}, "ls", "src", []),
        ("cursor", "Shell", {"command": "ls", "working_directory": "src"}, "ls", "src", []),
        ("copilot", "powershell", '{"command": "dir"}', "dir", ".", []),
        ("copilot", "apply_patch", PATCH.format("a"), "", ".", ["a"]),
    ],
)
def test_each_form_of_a_call_is_read(tmp_path, host, tool, arguments, command, folder, paths):
    fields = dict(
        zip(("toolName", "toolArgs") if host == "copilot" else ("tool_name", "tool_input"), (tool, arguments))
    )
    call = guard_hook.parse_call(HOSTS[host], json.dumps({"cwd": str(tmp_path), **fields}).encode())
    assert (call.command, Path(call.folder)) == (command, tmp_path / folder)
    assert list(map(Path, call.paths)) == [tmp_path / each for each in paths]


def test_a_tool_that_only_reads_passes(hook):
    assert hook(PUSH, tool_name="Grep") == ""


def test_a_host_that_borrows_the_hook_of_claude_code_is_guarded_by_one_hook(shell, hook):
    assert hook(PUSH, timestamp="now")
    shell.json("HUB", "setup", "copilot", "--guard")
    assert hook(PUSH, timestamp="now") == "" != hook(PUSH)


@pytest.mark.parametrize("host", HOSTS)
def test_what_cannot_be_read_is_blocked_and_broken_settings_block_only_the_dangerous(shell, hook, host):
    for data in (b"", b"\xff", b"[]", b"{}", b"[" * 100_000, b'{"tool_name": "Bash", "tool_input": {"command": 7}}'):
        assert "could not read" in hook(data=data, host=host)
    broken = {"TWINRAIL_AGENT": "no name!"}
    assert hook("ls", host=host, env=broken) == "" and "no name!" in hook(PUSH, host=host, env=broken)


@pytest.mark.parametrize("broken", [{"TWINRAIL_AGENT": "no name!"}, {"MACHINE_KEY": "no name!"}])
def test_the_fleets_terms_hold_also_when_no_node_opens(shell, hook, broken):
    (shell.bus / TERMS).write_text("quince\n")
    shell.join("HUB")
    assert hook("make test", env=broken) == "" and "no name!" in hook("./quince", env=broken)


def test_a_node_that_cannot_be_loaded_blocks_only_the_dangerous(hook):
    code = "import sys; sys.modules['twinrail.node.node'] = None; from twinrail.cli.main import run; run()"
    assert ended(hook.start({"command": "ls"}, code=code)) == ("", "")
    assert "The guard failed" in ended(hook.start({"command": PUSH}, code=code))[0]


def test_the_hook_answers_while_the_lock_is_held_or_its_input_never_ends(shell, hook):
    unlock = Files().lock(str(Path(shell.json("HUB", "whoami")["local_state"]) / "state.lock"), 5)
    calls = [hook.start(each) for each in ({"command": "ls"}, {"command": PUSH}, None)]
    harmless, dangerous, unread = (ended(each)[0] for each in calls)
    unlock()
    assert harmless == "" and "took too long" in dangerous and "took too long" in unread


@pytest.mark.parametrize("words", [["emacs"], ["claude", "--timeout", "soon"], ["claude", "more"], []])
def test_bad_usage_blocks(shell, words):
    run = shell("HUB", "guard", "--hook", *words)
    assert (run.code, run.out, run.err[:6]) == (2, "", "error:")


def test_a_harmless_call_loads_no_node_until_a_claim_a_term_or_a_stop_comes(shell, hook, spy):
    def settle():
        eventually(lambda: ask("ls") == ("", ""))

    def ask(command):
        return ended(hook.start({"command": command}, 20, spy("twinrail.protocol.event_types")))

    settle()
    assert ask("echo b > src/a.py") == ("", "")
    shell.json("HUB", "claim", "src", env={"TWINRAIL_AGENT": "zebra"})
    settle()
    assert "zebra" in ask("echo b > src/a.py")[0]
    (shell.bus / TERMS).parent.mkdir(exist_ok=True)
    (shell.bus / TERMS).write_text("quince\n")
    assert "quince" in hook("./quince")
    settle()
    assert "quince" in hook("./quince")
    shell.json("HUB", "stop", "lunch")
    assert "lunch" in ask("ls")[0]
